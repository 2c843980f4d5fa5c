package transfer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// expandFiles returns the absolute paths that flow(files=) names or matches.
func expandFiles(flow *engine.Flow) (paths []string, err error) {
	for _, pattern := range flow.Files {
		matches := value.List{value.String(pattern)}
		if !pathExists(host.Resolve(flow.Workdir, pattern)) {
			found, err := artifact.Glob(flow.Workdir, value.Template{{Origin: value.OriginTainted, Text: pattern}}) // it may start with here()
			if err != nil {
				return nil, fmt.Errorf("flow(files=) of %s: %q: %w", flow.File, pattern, err)
			}
			if matches = found.(value.List); len(matches) == 0 {
				return nil, fmt.Errorf("flow(files=) of %s: no file matches %q", flow.File, pattern)
			}
		}
		for _, match := range matches {
			path := host.Resolve(flow.Workdir, string(match.(value.String)))
			if version, _ := statVersion(path, true); isDotenvFile(path, version) { // the upload reports an error
				return nil, fmt.Errorf("flow(files=) of %s: %s can contain secrets, and is never uploaded; its other variables are", flow.File, path)
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// uploadFiles stores flow(files=) of flows in the run's tree, and adds their paths to bundle.
func (u Parent) uploadFiles(ctx context.Context, store cluster.Tree, flows []*engine.Flow, bundle *cluster.Bundle) error {
	var roots []string
	for _, flow := range flows {
		if u.HasSubflow(flow.File) || len(flow.Files) == 0 {
			continue // an ancestor run has uploaded them
		}
		if u.Origin != nil && !u.SharedDirectory {
			return fmt.Errorf("cannot upload flow(files=) of %s, because this worker does not have the flow's directory; "+
				"add that file to the parent's flow(files=)", flow.File)
		}
		paths, err := expandFiles(flow)
		if err != nil {
			return err
		}
		roots = append(roots, paths...)
	}
	bundle.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Files, roots))))
	if len(roots) == 0 {
		return nil
	}
	if err := newFileTree(store, flowDirectory{}, bundle.Files).commit(ctx, commitRequest{roots: roots, uploaded: true}); err != nil {
		return fmt.Errorf("cannot upload flow(files=): %w", err)
	}
	return nil
}

// maxListedFiles limits one element of Bundle.Listings. A larger directory has to be in flow(files=).
const maxListedFiles = 10000

var errListingTooLong = errors.New("the directory has too many files to list")

// listDeclaredPaths adds the flow's literal inputs and outputs to listings: a
// directory that is an input with its files, and a path that does not exist with none.
func listDeclaredPaths(flow *engine.Flow, listings map[string][]string) {
	visitLiterals := func(declared value.Value, visit func(path string)) {
		if value.IsNone(declared) || value.HasReference(declared) {
			return
		}
		value.Walk(declared, func(v value.Value) {
			if name, isString := v.(value.String); isString {
				path := host.Resolve(flow.Workdir, string(name))
				if _, isListed := listings[path]; !isListed && host.IsWithin(path, filepath.Dir(flow.File)) {
					visit(path)
				}
			}
		})
	}
	for _, step := range flow.Steps {
		if step.Work == nil {
			continue
		}
		visitLiterals(step.Work.Outputs, func(path string) {
			if !pathExists(path) {
				listings[path] = nil
			}
		})
		visitLiterals(step.Work.Inputs, func(path string) {
			if files, err := listFiles(path); err == nil && !slices.Contains(files, path) {
				listings[path] = files
			}
		})
	}
}

func listFiles(root string) (files []string, err error) {
	err = walkVersions(root, func(path string, version fileVersion) error {
		if !version.mode.IsDir() {
			files = append(files, path)
		}
		if len(files) > maxListedFiles {
			return errListingTooLong
		}
		return nil
	})
	return files, err
}

// ListDownloads returns the periods in which DownloadOutputs wrote to the flow's directory.
func ListDownloads(ctx context.Context, store cluster.Tree) ([]engine.Interval, error) {
	tree := newFileTree(store, flowDirectory{}, nil)
	err := tree.refresh(ctx)
	return tree.downloads, err
}

// DownloadOutputs writes the declared outputs of remote workers to the flow's
// directory, as a local run would, if this machine has that directory.
func DownloadOutputs(ctx context.Context, archive cluster.Archive, head cluster.Head, notify func(string)) error {
	if head.Summary.ParentRun == "" {
		if found, err := archive.HasTree(ctx, head.Execution.Run); !found {
			return err
		}
	}
	launch, err := head.ExecutionPlan.Open(ctx, archive, head.Execution.Run)
	if err != nil || launch.Directory == nil || !isSharedDirectory(launch.Directory) {
		return err
	}
	tree := newFileTree(archive.Tree(head.Execution.Run, launch.Origin), flowDirectory{}, launch.Files)
	tree.notify = notify
	if err := tree.refresh(ctx); err != nil {
		return err
	}
	// A worker must not be able to overwrite arbitrary files of this machine.
	roots := []string{filepath.Dir(launch.Directory.FlowFile)}
	if current, err := os.Getwd(); err == nil && host.IsWithin(roots[0], current) {
		roots[0] = current
	}
	for _, entry := range tree.listEntries("/") {
		if !entry.shared && entry.SHA256 != "" && !host.IsWithin(entry.Path, roots...) {
			notify(fmt.Sprintf("The output %s is outside the flow's directory and the current one, so it stays in %s.",
				entry.Path, tree.store.Blobs().Location(entry.SHA256)))
		}
	}
	return tree.downloadEntries(ctx, tree.listEntries(roots...))
}
