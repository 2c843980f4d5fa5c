package starlark

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/library"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// recordedInputs contains the inputs of a previous evaluation of this run that must be reused.
type recordedInputs struct {
	engine.Inputs
	// sources contains every source if the evaluation is pinned, and otherwise those of @std.
	sources map[string][]byte
	// resolvedPaths is set only if the evaluation is pinned.
	resolvedPaths value.Dict
}

func newRecordedInputs(request engine.LoadRequest) (recorded recordedInputs) {
	if request.Recorded == nil {
		return recorded
	}
	recorded.Params = request.Recorded.Params
	if !request.Refresh {
		recorded.Inputs = *request.Recorded
	}
	if request.Pinned {
		recorded.resolvedPaths = request.Recorded.ResolvedPaths
	}
	for _, source := range request.Recorded.Sources {
		// The functions of @std are part of step fingerprints, so a resume with
		// another version's embedded copy would repeat finished steps.
		if name, _ := splitLibraryPath(source.Path); request.Pinned || !request.Refresh && name == library.Standard {
			putLazily(&recorded.sources, source.Path, source.Content)
		}
	}
	return recorded
}

// readRecordedInput returns the value of key from inputs, else from recorded, else from read, and adds it to inputs.
func readRecordedInput(inputs *value.Dict, recorded value.Dict, key string, read func() (value.Value, error)) (value.Value, error) {
	v, known := inputs.Lookup(key)
	if known {
		return v, nil
	}
	if v, known = recorded.Lookup(key); !known {
		var err error
		if v, err = read(); err != nil {
			return nil, err
		}
	}
	*inputs = append(*inputs, value.Entry{Key: key, Value: v})
	return v, nil
}

// appendUnique appends name to list, one of the flow's lists, unless it is present or s is a function's scope.
func (s *scope) appendUnique(list *[]string, kind, name string) {
	if key := [2]string{kind, name}; !s.inFunction() && !s.listedNames[key] {
		s.listedNames[key] = true
		*list = append(*list, name)
	}
}

func isVariableName(name string) bool { return name != "" && !strings.ContainsAny(name, "= \t\n\x00") }

func builtinGlob(c Call) (starlark.Value, error) {
	var pattern string
	if err := c.Unpack("pattern", &pattern); err != nil {
		return nil, err
	}
	parts := taint.Split(pattern)
	if err := action.CheckSegments(parts); err != nil {
		return nil, fmt.Errorf("glob(): %w", err)
	}
	matches, err := readRecordedInput(&c.flow.Inputs.Globs, c.recorded.Globs, c.getGlobKey(pattern, parts), func() (value.Value, error) {
		return artifact.Glob(c.flow.Workdir, parts)
	})
	if err != nil {
		return nil, fmt.Errorf("glob(%q): %w", pattern, err)
	}
	return importTainted(matches), nil
}

// getGlobKey returns the key under which a run records the matches of pattern.
// It is the pattern, unless an earlier call had the same text with its wildcards
// from another origin: a wildcard in data may be literal, so the matches can differ.
func (s *scope) getGlobKey(pattern string, parts value.Template) string {
	origin, other := "literal glob", "data glob"
	if slices.ContainsFunc(parts, func(part value.Part) bool {
		return part.Origin != value.OriginLiteral && strings.ContainsAny(part.Text, `*?[{\`)
	}) {
		origin, other = other, origin
	}
	if s.listedNames[[2]string{other, pattern}] {
		return pattern + " (" + origin + ")"
	}
	s.listedNames[[2]string{origin, pattern}] = true
	return pattern
}

func builtinReadFile(c Call) (starlark.Value, error) {
	var name string
	if err := c.Unpack("path", &name); err != nil {
		return nil, err
	}
	content, err := c.readText(host.Resolve(c.flow.Workdir, name))
	if strings.EqualFold(filepath.Ext(name), ".sql") {
		return taint.MarkSQLFile(content), err
	}
	return taint.MarkInput(content), err
}

func builtinStateGet(c Call) (starlark.Value, error) {
	var key string
	var fallback starlark.Value = starlark.None
	if err := c.Unpack("key", &key, "default?", &fallback); err != nil {
		return nil, err
	}
	flow := c.readFlowName("state.get()")
	v, err := readRecordedInput(&c.flow.Inputs.State, c.recorded.State, key, func() (value.Value, error) {
		if c.request.State == nil {
			return value.None{}, nil
		}
		v, found, err := c.request.State(flow, key)
		if !found {
			v = value.None{}
		}
		return v, err
	})
	if err != nil || value.IsNone(v) {
		return taintDefault(fallback), err
	}
	return importTainted(v), nil
}

func builtinHere(c Call) (starlark.Value, error) {
	var name string
	if err := c.Unpack("path", &name); err != nil {
		return nil, err
	}
	from := c.flow.File
	if m := c.modulesByName[c.position().File]; m != nil {
		from = m.path
	}
	absolute, err := c.resolveRelativePath(from, name)
	if err != nil {
		return nil, err
	}
	if c.appendUnique(&c.flow.Inputs.Scripts, "script", absolute); c.inFunction() {
		c.herePaths = append(c.herePaths, absolute)
	}
	return taint.MarkInput(absolute), nil
}

// taintDefault taints v if it is a string default of an input, so that the flow behaves the
// same whether or not the input is set.
func taintDefault(v starlark.Value) starlark.Value {
	s, isString := v.(starlark.String)
	switch {
	case isString && isNumberOrBoolText(string(s)):
		return taint.MarkInput(string(s))
	case isString && taint.GetLevel(s) == taint.None:
		return taint.Mark(string(s), taint.Trusted)
	}
	return v
}

// previousFlows lazily evaluates the sources of a run's previous executions.
type previousFlows struct {
	current *evaluation
	// workdir is the original work directory of current. A cluster worker may replace the flow's.
	workdir string

	mu    sync.Mutex
	flows map[int]*engine.Flow
}

func (e *evaluation) attachPreviousInputs() {
	e.flow.Inputs.Execution = 1
	if recorded := e.request.Recorded; recorded != nil {
		e.flow.Inputs.Execution, e.flow.Inputs.Earlier = recorded.Execution, recorded.Earlier
	}
	e.flow.LoadEarlier = (&previousFlows{current: e, workdir: e.flow.Workdir}).loadFlow
}

func (f *previousFlows) loadFlow(ctx context.Context, execution int) (*engine.Flow, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	previous := f.current.flow.Inputs.Earlier
	index := slices.IndexFunc(previous, func(inputs engine.Inputs) bool { return inputs.Execution == execution })
	if flow, found := f.flows[execution]; found || index < 0 {
		return flow, nil
	}
	request := f.current.request
	request.Recorded, request.Pinned, request.Refresh, request.Print = &previous[index], true, false, nil
	flow, err := newEvaluation(f.current.actions, request).evaluateFile(ctx)
	if err != nil {
		return nil, err
	}
	if flow.Workdir == f.workdir {
		flow.Workdir = f.current.flow.Workdir
	}
	putLazily(&f.flows, execution, flow)
	return flow, nil
}
