package transfer

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxNestedEvaluations limits the evaluations below a flow's direct children,
// because a recursive flow can generate new parameters without end.
const maxNestedEvaluations = 1000

// discoverSubflows evaluates the subflows below flow, and the flow files among
// inheritedFiles. It returns one flow for each file, whose Inputs are all that the
// file read with any of the parameters that it is given.
func discoverSubflows(ctx context.Context, load engine.Loader, flow *engine.Flow, inheritedFiles []string, now time.Time) (children []*engine.Flow) {
	pending, visited, byFile := append(listSubflows(flow), listFlowFiles(inheritedFiles)...), map[string]bool{}, map[string]*engine.Flow{}
	for limit := len(pending) + maxNestedEvaluations; len(pending) > 0 && ctx.Err() == nil; pending = pending[1:] {
		request := pending[0]
		requestKey := string(value.AppendStored([]byte(request.File), request.Params.Typed))
		if visited[requestKey] || len(visited) >= limit && byFile[request.File] != nil {
			continue
		}
		visited[requestKey] = true
		request.Describe, request.Time, request.Started = true, now, now
		// The subflow step reports an error, and an earlier step may still create the file.
		child, _ := load(ctx, request)
		if child == nil || len(child.Inputs.Sources) == 0 {
			continue
		}
		pending = append(pending, listSubflows(child)...)
		if first := byFile[request.File]; first != nil {
			mergeInputs(&first.Inputs, child.Inputs)
			first.Files, first.Secrets = append(first.Files, child.Files...), append(first.Secrets, child.Secrets...)
		} else {
			byFile[request.File], children = child, append(children, child)
		}
	}
	return children
}

func mergeInputs(target *engine.Inputs, additions engine.Inputs) {
	key := func(entry value.Entry) string { return entry.Key }
	target.Env, target.Globs, target.ResolvedPaths = mergeByKey(target.Env, additions.Env, key), mergeByKey(target.Globs, additions.Globs, key), mergeByKey(target.ResolvedPaths, additions.ResolvedPaths, key)
	target.Sources = mergeByKey(target.Sources, additions.Sources, func(source engine.Source) string { return source.Path })
	target.Scripts = mergeByKey(target.Scripts, additions.Scripts, func(path string) string { return path })
}

func mergeByKey[S ~[]T, T any](items, additions S, name func(T) string) S {
	for _, item := range additions {
		if !slices.ContainsFunc(items, func(known T) bool { return name(known) == name(item) }) {
			items = append(items, item)
		}
	}
	return items
}

// listSubflows returns the files that flow passes to subflow(), each with the parameters that are known before the run.
func listSubflows(flow *engine.Flow) (declaredPaths []engine.LoadRequest) {
	for _, owner := range flow.Steps {
		for _, step := range [...]*engine.Step{owner, owner.Undo, owner.Cleanup} {
			if step == nil || step.Kind != engine.KindSubflow {
				continue
			}
			args := action.Args(step.Work.Action.Args)
			if path, known := args.Get("path").(value.String); known {
				params := slices.DeleteFunc(slices.Clone(args.Dict("params")), func(param value.Entry) bool { return value.HasReference(param.Value) })
				declaredPaths = append(declaredPaths, engine.LoadRequest{File: host.Resolve(flow.Workdir, string(path)), Params: engine.Params{Typed: params}})
			}
		}
	}
	// A function calls subflow() only when it runs, so its flow is known only from flow(files=).
	files, _ := expandFiles(flow) // uploadFiles reports an error
	return append(declaredPaths, listFlowFiles(files)...)
}

func listFlowFiles(paths []string) (requests []engine.LoadRequest) {
	for _, path := range paths {
		if filepath.Ext(path) == ".star" {
			requests = append(requests, engine.LoadRequest{File: path})
		}
	}
	return requests
}
