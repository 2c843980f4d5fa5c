package starlark

import (
	"context"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// Sandbox is an evaluation with fixed inputs and additional builtins, for package flowtest.
type Sandbox struct{ e *evaluation }

// NewSandbox returns a sandbox whose only environment variables are env. globs maps patterns to fixed matches.
func NewSandbox(actions []*action.Definition, request engine.LoadRequest, env map[string]string, globs value.Dict) *Sandbox {
	e := newEvaluation(actions, request)
	e.recorded.Globs, e.hasFixedEnvironment = globs, true
	e.environment = func() (secret.Environment, error) { return secret.NewFixedEnvironment(env), nil }
	return &Sandbox{e}
}

// Declare predeclares builtins.
func (s *Sandbox) Declare(builtins []Builtin) {
	for _, b := range builtins {
		declareBuiltin(s.e.predeclared, b.Name, b.Func)
	}
}

// SetSource replaces the content of the request's file.
func (s *Sandbox) SetSource(content []byte) { s.e.sources[s.e.request.File] = content }

// ReuseCompiledModules avoids recompiling the files of previous, which must have finished.
func (s *Sandbox) ReuseCompiledModules(previous *Sandbox) { s.e.reusableModules = previous.e.modules }

// ExecuteFile executes the request's file, then calls use on the same thread and within the same limits.
func (s *Sandbox) ExecuteFile(ctx context.Context, use func(*starlark.Thread, *lang.File, starlark.StringDict) error) error {
	return s.e.top.runThread(ctx, s.e.request.Print, func(thread *starlark.Thread) error {
		m, err := s.e.importModule(thread, s.e.request.File)
		if err != nil {
			return err
		}
		return use(thread, &m.File, m.globals)
	})
}

// EvaluateFile returns the flow that the request's file declares.
func (s *Sandbox) EvaluateFile(ctx context.Context) (*engine.Flow, error) {
	return s.e.evaluateFile(ctx)
}

// AdoptModules lets s call the functions that owner defined. Until restore is called,
// their predeclared names, such as run and time, are those of s.
func (s *Sandbox) AdoptModules(owner *Sandbox) (restore func()) {
	s.e.modules, s.e.modulesByName, s.e.libraryDirs = owner.e.modules, owner.e.modulesByName, owner.e.libraryDirs
	original := maps.Clone(owner.e.predeclared)
	maps.Copy(owner.e.predeclared, s.e.predeclared)
	return func() { maps.Copy(owner.e.predeclared, original) }
}

// EvaluateFunction returns the flow that build declares.
func (s *Sandbox) EvaluateFunction(ctx context.Context, build *Function) (*engine.Flow, error) {
	return s.e.evaluateFlow(ctx, func(thread *starlark.Thread) error {
		returned, err := starlark.Call(thread, build, nil, nil)
		if a, isAction := returned.(*actionValue); isAction {
			return lang.NewError("the function returned "+a.String()+", which no step runs", `declare a step: simulate(lambda: step("name", action))`)
		}
		return err
	})
}

// StepCount returns the number of top-level steps declared so far.
func (s *Sandbox) StepCount() int { return len(s.e.top.declarations) }

// OwnsCall reports whether c was made by the top-level thread of s.
func (s *Sandbox) OwnsCall(c Call) bool { return c.scope == s.e.top }

// Handle is a step handle.
type Handle interface {
	starlark.HasAttrs
	starlark.HasBinary
}

// NewHandle returns a handle for step that has the result fields of all actions, and extraFields.
func (s *Sandbox) NewHandle(step string, extraFields ...string) Handle {
	return &handle{step, slices.Concat(s.e.allFields, extraFields)}
}

// TryCall calls fn without arguments and returns its result or its diagnosed error.
func (c Call) TryCall(fn starlark.Callable) (result starlark.Value, failure *lang.Error) {
	err := recoverTruthPanic(func() (err error) {
		result, err = starlark.Call(c.thread, fn, nil, nil)
		return err
	})
	if err != nil {
		return nil, c.diagnoseError(err, nil)
	}
	return result, nil
}
