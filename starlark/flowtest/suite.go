// Package flowtest runs the tests in a _test.star file.
//
//   - suite.go lists and runs the tests of a [Suite], and partition.go divides a file with many tests.
//   - assert.go implements the assert module.
//   - simulate.go implements simulate(), and result.go its return value.
//   - faults.go implements simulate_faults().
//   - failure.go fails a test that does not examine a failed run.
package flowtest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	evaluator "github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const (
	testPrefix     = "test_"
	simulatedRunID = "simulated"
)

// Suite is one test file. Its tests run sequentially, each in a separate evaluation.
type Suite struct {
	Actions  []*action.Definition
	Simulate runs.Simulator
	// File and Root are the fields of engine.LoadRequest.
	File, Root string
	// Source, unless nil, replaces the content of File.
	Source []byte
	// UnsavedFiles is the field of engine.LoadRequest.
	UnsavedFiles map[string]string

	lastSandbox *evaluator.Sandbox
	// partition is set by Tests if the file has many tests.
	partition *partition
}

// testRun is one evaluation of a test file.
type testRun struct {
	*Suite
	ctx       context.Context
	sandbox   *evaluator.Sandbox
	printLine func(string)
	// lastReport is the report of the latest simulation, whose error a failed assertion prints.
	lastReport *engine.Report
	// lastFault is the fault of lastReport, or the zero value.
	lastFault runs.Fault
	// allowedStepCount counts the steps declared at the top level of the file or inside assert.fails.
	allowedStepCount int
	// unexaminedRuns are the failed simulations whose failure the test has not read.
	unexaminedRuns []*engine.Report
}

// ListBuiltins returns the additional builtins of a test file, for the manual.
func ListBuiltins() []evaluator.Builtin { return new(testRun).listBuiltins() }

func (t *testRun) listBuiltins() []evaluator.Builtin {
	return []evaluator.Builtin{
		{Name: "simulate", Signature: "simulate(flow, params, mocks, signals, env, state, time, globs, only, fail_fast, cancel_after)", Func: t.simulateFlow,
			Doc: "Runs a flow file, or a function that declares steps, on a virtual clock and with no side effects."},
		{Name: "simulate_faults", Signature: "simulate_faults(flow, params, mocks, signals, env, state, time, globs, only, fail_fast, cancel_after)",
			Func: t.simulateFaults,
			Doc:  "Returns a result of simulate() for each step and each fault: a failure, a timeout, a cancellation, and a crash with a resume."},
		{Name: "assert.eq", Signature: "assert.eq(got, want, msg)", Func: t.newEqualityAssertion("want", true), Doc: "Fails the test unless got equals want."},
		{Name: "assert.ne", Signature: "assert.ne(got, other, msg)", Func: t.newEqualityAssertion("other", false), Doc: "Fails the test if got equals other."},
		{Name: "assert.true", Signature: "assert.true(condition, msg)", Func: t.assertTrue, Doc: "Fails the test unless condition is true."},
		{Name: "assert.contains", Signature: "assert.contains(whole, part, msg)", Func: t.assertContains, Doc: "Fails the test unless part is in whole."},
		{Name: "assert.fails", Signature: "assert.fails(fn, pattern)", Func: t.assertFails,
			Doc: "Calls fn, and fails the test unless fn fails with a message that contains or matches pattern. Returns the message."},
	}
}

func (s *Suite) newSandbox(request engine.LoadRequest, env map[string]string, globs value.Dict) *evaluator.Sandbox {
	request.Root, request.RunID, request.Started = s.Root, simulatedRunID, request.Time
	request.UnsavedFiles = s.UnsavedFiles
	return evaluator.NewSandbox(s.Actions, request, env, globs)
}

// getDefaultTime returns a fixed start time, which makes tests deterministic.
func getDefaultTime() time.Time { return time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) }

func (s *Suite) newTestRun(ctx context.Context, printLine func(string)) *testRun {
	// Describe lets a test load functions from a flow that has required parameters.
	sandbox := s.newSandbox(engine.LoadRequest{File: s.File, Time: getDefaultTime(), Describe: true, Print: printLine}, nil, nil)
	if s.lastSandbox != nil {
		sandbox.ReuseCompiledModules(s.lastSandbox)
	}
	if s.lastSandbox = sandbox; s.Source != nil {
		sandbox.SetSource(s.Source)
	}
	t := &testRun{Suite: s, ctx: ctx, sandbox: sandbox, printLine: printLine}
	sandbox.Declare(t.listBuiltins())
	return t
}

// Tests returns the names of the file's tests in source order.
func (s *Suite) Tests(ctx context.Context) (names []string, err error) {
	err = s.newTestRun(ctx, func(string) {}).sandbox.ExecuteFile(ctx, func(_ *starlark.Thread, file *lang.File, globals starlark.StringDict) error {
		tree, err := file.Parse()
		if err != nil {
			return err
		}
		isDefined := map[string]bool{}
		if names, err = listDefinedTests(tree, isDefined); err != nil {
			return err
		}
		if s.partition = nil; len(names) > minGroupSize {
			s.partition = newPartition(file.Text, tree)
		}
		for _, name := range globals.Keys() {
			if _, isFunction := globals[name].(*evaluator.Function); isFunction && strings.HasPrefix(name, testPrefix) && !isDefined[name] {
				names = append(names, name)
			}
		}
		if len(names) == 0 {
			return lang.Position{File: file.Name}.Wrap(lang.NewError("this file has no tests", "a test is a function whose name starts with "+testPrefix))
		}
		return nil
	})
	return names, err
}

// listDefinedTests returns the tests that tree defines with def, and adds them to isDefined. It rejects a
// duplicate name, because the first definition would never run.
func listDefinedTests(tree *syntax.File, isDefined map[string]bool) (names []string, err error) {
	for _, statement := range tree.Stmts {
		def, isDef := statement.(*syntax.DefStmt)
		if !isDef || !strings.HasPrefix(def.Name.Name, testPrefix) {
			continue
		}
		if isDefined[def.Name.Name] {
			return nil, lang.PositionOf(def.Name.NamePos).Wrap(lang.NewError("there is already a test named "+def.Name.Name, "rename one of the tests"))
		}
		names, isDefined[def.Name.Name] = append(names, def.Name.Name), true
	}
	return names, nil
}

// Run runs the test with this name and returns its failure, or nil.
func (s *Suite) Run(ctx context.Context, name string, printLine func(string)) error {
	t := s.newTestRun(ctx, printLine)
	if s.partition != nil {
		t.sandbox.SetSource(s.partition.getSource(name))
	}
	return t.sandbox.ExecuteFile(ctx, func(thread *starlark.Thread, file *lang.File, globals starlark.StringDict) error {
		test, isFunction := globals[name].(*evaluator.Function)
		if !isFunction {
			return fmt.Errorf("%s in %s is not a function", name, file.Name)
		}
		if !test.AcceptsArgCount(0) {
			return test.SourcePosition().Wrap(lang.NewError("a test cannot have required parameters", "if this is a helper, remove the prefix "+testPrefix+" from its name"))
		}
		t.allowedStepCount, t.unexaminedRuns = t.sandbox.StepCount(), nil
		if _, err := starlark.Call(thread, test, nil, nil); err != nil {
			return err
		}
		if t.sandbox.StepCount() > t.allowedStepCount {
			return test.SourcePosition().Wrap(lang.NewError("this test declares steps that nothing runs", "declare them in a function, and pass that function to simulate()"))
		}
		if len(t.unexaminedRuns) > 0 {
			return test.SourcePosition().Wrap(newUnexaminedError(t.unexaminedRuns[0]))
		}
		return nil
	})
}
