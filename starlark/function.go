package starlark

import (
	"context"
	"fmt"
	"io"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// Function wraps each function that a script defines with def or lambda.
type Function struct {
	*starlark.Function
	code   *lang.Function
	module *module
}

func newFunction(thread *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	fn := args[0].(*starlark.Function)
	position := lang.PositionOf(fn.Position())
	m := getScope(thread).modulesByName[position.File]
	return &Function{fn, m.Functions[position], m}, nil
}

func (f *Function) SourcePosition() lang.Position { return lang.PositionOf(f.Function.Position()) }

// Position returns the builtin file, which excludes the wrapper's frame from error messages.
func (f *Function) Position() syntax.Position {
	return syntax.MakePosition(new(lang.BuiltinFile), 0, 0)
}

// Freeze does nothing, because captureFunction freezes the variables. The interpreter's
// Freeze does not terminate for a recursive nested function.
func (f *Function) Freeze() {}

func (f *Function) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	const framesPerCall = 2
	if thread.CallStackDepth() > framesPerCall*maxCallDepth {
		return nil, lang.NewError("calls are nested deeper than the limit of 5,000", "check that the recursion in "+f.Name()+" terminates")
	}
	return starlark.Call(thread, f.Function, args, kwargs)
}

// AcceptsArgCount reports whether f can be called with count positional arguments.
func (f *Function) AcceptsArgCount(count int) bool {
	positional := f.NumParams() - f.NumKwonlyParams()
	for _, variadic := range [...]bool{f.HasVarargs(), f.HasKwargs()} {
		if variadic {
			positional--
		}
	}
	if count < positional {
		return f.ParamDefault(count) != nil
	}
	return count == positional || f.HasVarargs()
}

const capturedArgument = "captured"

// stepFunction is the engine.Function of a call() or loop().
type stepFunction struct {
	evaluation *evaluation
	fn         *Function
	// builtin is set instead of fn for call(len, x), and by bindFunction.
	builtin *starlark.Builtin
	closure *closure
}

func (f *stepFunction) callee() starlark.Callable {
	if f.builtin != nil {
		return f.builtin
	}
	return f.fn
}

func (f *stepFunction) position() lang.Position {
	if f.builtin != nil {
		return f.closure.position
	}
	return f.fn.SourcePosition()
}

func builtinCall(c Call) (starlark.Value, error) {
	if len(c.args) == 0 {
		return nil, lang.NewError("call() requires a function as its first argument", "write call(fn, arguments...)")
	}
	return c.newCall(c.args[0], c.args[1:], c.kwargs)
}

func (c Call) newCall(callee starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	e := exporter{allowHandles: true}
	positional, err := e.exportList(args)
	if err != nil {
		return nil, err
	}
	var keywords value.Dict // a nil dict needs no allocation
	if len(kwargs) > 0 {
		if keywords, err = e.exportPairs(kwargs); err != nil {
			return nil, err
		}
	}
	if fn, ok := callee.(*Function); ok {
		if err := fn.checkArguments(len(args), keywords); err != nil {
			return nil, err
		}
	}
	return c.newFunctionAction(action.Call, callee, value.Entry{Key: "args", Value: positional}, value.Entry{Key: "kwargs", Value: keywords})
}

// checkArguments reports at evaluation time the argument errors that would fail the step.
func (f *Function) checkArguments(positional int, keywords value.Dict) error {
	if len(keywords) == 0 && f.AcceptsArgCount(positional) || len(keywords) > 0 && f.HasKwargs() {
		return nil
	}
	var names []string
	for i := range f.NumParams() {
		name, _ := f.Param(i)
		names = append(names, name)
	}
	if len(keywords) == 0 {
		return fmt.Errorf("%s, defined at %s with the parameters %v, cannot be called with %d arguments", f.Name(), f.SourcePosition(), names, positional)
	}
	for _, keyword := range keywords {
		if !slices.Contains(names, keyword.Key) {
			return newKeywordError(f.Name()+"()", keyword.Key, names)
		}
	}
	return nil
}

func builtinLoop(c Call) (starlark.Value, error) {
	var callee, state, limit starlark.Value = nil, starlark.None, starlark.MakeInt(1000)
	if err := c.Unpack("fn", &callee, "state?", &state, "limit??", &limit); err != nil {
		return nil, err
	}
	values, err := (&exporter{allowHandles: true}).exportList(starlark.Tuple{state, limit})
	if err != nil {
		return nil, err
	}
	if _, err := (option{"limit", values[1]}).parseCount(1); err != nil {
		return nil, err
	}
	if fn, ok := callee.(*Function); ok && !fn.AcceptsArgCount(1) {
		return nil, fmt.Errorf("the function of a loop() must accept one argument, the state, but %s does not", fn.Name())
	}
	return c.newFunctionAction(action.Loop, callee, value.Entry{Key: "state", Value: values[0]}, value.Entry{Key: "limit", Value: values[1]})
}

func (c Call) newStepFunction(definition *action.Definition, callee starlark.Value) (*stepFunction, error) {
	hint := "pass the function itself, followed by its arguments: call(fn, x), not call(fn(x))"
	switch callee := callee.(type) {
	case *Function:
		return c.captureFunction(callee, c.position())
	case *starlark.Builtin:
		// These builtins capture nothing, so the fingerprint is their name.
		name := callee.Name()
		if pure := starlark.Universe.Has(name) || name == "sum" || name == "round" || name == "decimal"; pure && c.predeclared[name] == callee && definition == action.Call {
			fingerprint := engine.FingerprintPart("function "+name, nil)
			return &stepFunction{evaluation: c.evaluation, builtin: callee, closure: &closure{position: c.position(), fingerprint: fingerprint}}, nil
		}
		hint = "call it inside a function, as in lambda x: json.decode(x)"
	}
	return nil, lang.NewError(fmt.Sprintf("%s() expects a function defined with def or lambda, not a value of type %s", definition.Name, callee.Type()), hint)
}

func (c Call) newFunctionAction(definition *action.Definition, callee starlark.Value, first, second value.Entry) (starlark.Value, error) {
	captured, err := c.newStepFunction(definition, callee)
	if err != nil {
		return nil, err
	}
	return c.buildFunctionAction(definition, captured, first, second), nil
}

func (c Call) buildFunctionAction(definition *action.Definition, captured *stepFunction, first, second value.Entry) *actionValue {
	a := &actionValue{definition: definition, fields: c.allFields, function: captured}
	a.Action = &engine.Action{Name: definition.Name, Kind: definition.Kind, Function: captured}
	if len(captured.closure.references) > 0 || captured.closure.isIncomplete {
		a.Args = value.Dict{first, second, {Key: capturedArgument, Value: captured.closure.references}}
	} else {
		a.Args = value.Dict{first, second}
	}
	if captured.closure.isIncomplete {
		c.incompleteActions = append(c.incompleteActions, a)
	}
	return a
}

type doneValue struct{ value starlark.Value }

func (f *doneValue) Type() string          { return "done" }
func (f *doneValue) String() string        { return "done(...)" }
func (f *doneValue) Freeze()               {}
func (f *doneValue) Truth() starlark.Bool  { return true }
func (f *doneValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: done") }

func builtinDone(c Call) (starlark.Value, error) {
	final := &doneValue{starlark.None}
	return final, c.Unpack("value?", &final.value)
}

func (f *stepFunction) Call(ctx context.Context, in engine.Invocation) (engine.Expansion, error) {
	if in.Cache != nil {
		return f.callRound(ctx, in)
	}
	return f.callOnce(ctx, in, nil)
}

// callOnce calls f, and stores the return value in cache unless that is nil.
func (f *stepFunction) callOnce(ctx context.Context, in engine.Invocation, cache *loopCache) (expansion engine.Expansion, err error) {
	s := &scope{evaluation: f.evaluation, prefix: in.Step + "/", resolve: in.Resolve}
	arguments := importer{level: taint.Untrusted, getResult: s.getResult}
	err = s.runThread(ctx, in.Print, func(thread *starlark.Thread) error {
		returned, err := starlark.Call(thread, f.callee(), arguments.importList(in.Args), arguments.importPairs(in.Kwargs))
		if err != nil {
			return err
		}
		if expansion, err = s.convertReturnValue(returned, in, cache); err != nil {
			return f.position().Wrap(fmt.Errorf("the return value of %s is invalid: %w", f.callee().Name(), err))
		}
		expansion.Scripts = s.herePaths
		expansion.Children, err = s.finalizeSteps()
		return err
	})
	return expansion, err
}

// convertReturnValue is newExpansion with faster conversions for large data.
func (s *scope) convertReturnValue(returned starlark.Value, in engine.Invocation, cache *loopCache) (engine.Expansion, error) {
	// A child or a captured function may use the state later, and capturing freezes it.
	if len(s.declarations)+len(s.orderedFunctions)+len(s.summaries) == 0 {
		if cache != nil && cache.updateState(returned) {
			return engine.Expansion{Value: cache.state.exported, IsResolved: true}, nil
		}
		if in.AllowsStreaming && isStreamable(returned) {
			return engine.Expansion{WriteValue: func(output io.Writer) error { return writeStored(output, returned) }}, nil
		}
	}
	return newExpansion(returned, in.Round)
}

func newExpansion(returned starlark.Value, inLoop bool) (expansion engine.Expansion, err error) {
	if final, ok := returned.(*doneValue); ok {
		if !inLoop {
			return expansion, lang.NewError("done() is only for the function of a loop()",
				"to end a loop from a step's result, its function returns call(fn, ...) itself, not a step that runs it; elsewhere, return the plain value")
		}
		returned, expansion.Done = final.value, true
	}
	if a, ok := returned.(*actionValue); ok && !expansion.Done {
		expansion.Action = a.Action
		return expansion, nil
	}
	expansion.Value, err = (&exporter{allowHandles: true}).exportValue(returned)
	return expansion, err
}
