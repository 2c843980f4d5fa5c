// Package replay generates a test that reproduces a recorded run with mocks.
//
//   - [Write] generates the simulate() call and the assertions (replay.go).
//   - mocks.go converts results and signals to its arguments. It copies only content that was recorded as free of
//     secrets.
//   - sensitive.go generates placeholders for results that were not stored.
package replay

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
)

const testName = "test_replay"

type testGenerator struct {
	suite  flowtest.Suite
	report *engine.Report
	inputs *engine.Inputs
	// flow is evaluated from the run's recorded sources. It has no steps if the evaluation failed.
	flow *engine.Flow
	mask *secret.Mask
	// documents maps each step to the placeholder JSON to use if the step is sensitive.
	documents map[string]value.Value
	// notes describe the omitted data.
	notes []string
}

func newTestGenerator(ctx context.Context, suite flowtest.Suite, report *engine.Report, inputs *engine.Inputs) *testGenerator {
	flow, err := starlark.Loader(suite.Actions)(ctx, engine.LoadRequest{
		File: report.File, Root: suite.Root, RunID: report.ID, Time: report.Time, Started: report.Started, Recorded: inputs, Pinned: true,
	})
	if err != nil {
		flow = &engine.Flow{Inputs: *inputs}
	}
	environment, _ := secret.ReadEnvironment(filepath.Dir(report.File)) // on an error it still contains the process environment
	return &testGenerator{suite: suite, report: report, inputs: inputs, flow: flow, mask: secret.NewMask(flow, environment)}
}

// BuildMocks returns the mocks and signals that reproduce a run's results.
func BuildMocks(ctx context.Context, suite flowtest.Suite, report *engine.Report, inputs *engine.Inputs) (mocks, signals value.Dict) {
	w := newTestGenerator(ctx, suite, report, inputs)
	return w.buildMocks(), w.buildSignals()
}

// Write returns the source of the test for suite.File, and the test's error if it fails.
func Write(ctx context.Context, suite flowtest.Suite, report *engine.Report, inputs *engine.Inputs) (source string, failure error) {
	w := newTestGenerator(ctx, suite, report, inputs)
	call := w.formatCall()
	for _, assertions := range listAssertionSets(report.Status) {
		source = w.formatHeader(assertions) + call + w.formatAssertions(assertions)
		suite.Source = []byte(source)
		if failure = suite.Run(ctx, testName, func(string) {}); failure == nil {
			break
		}
	}
	return source, failure
}

// assertionSet selects the assertions in addition to the status of each ended step.
type assertionSet struct {
	// fullRun adds the run's status, and the steps that have not ended.
	fullRun bool
	// values adds the return values of functions, which may depend on data that differs in a simulation, such as a
	// path.
	values bool
}

// listAssertionSets returns the sets to try, strictest first. A simulation continues past the state of an unfinished
// run, unless it waits there indefinitely.
func listAssertionSets(status engine.Status) (list []assertionSet) {
	if status.Ended() || status == engine.Waiting {
		list = append(list, assertionSet{fullRun: true, values: true}, assertionSet{fullRun: true})
	}
	if !status.Ended() {
		list = append(list, assertionSet{values: true}, assertionSet{})
	}
	return list
}

func quoteString(text string) string { return starlark.Literal(value.String(text), "") }

func (w *testGenerator) formatHeader(assertions assertionSet) string {
	lines := []string{fmt.Sprintf("Replays run %s of %s from its recorded results.", quoteString(w.report.ID), quoteString(w.report.Flow))}
	if !assertions.fullRun {
		lines = append(lines, fmt.Sprintf("The run was %s, so only the steps that had ended are checked.", w.report.Status))
	}
	return "# " + strings.Join(append(lines, w.notes...), "\n# ") + "\n\ndef " + testName + "():\n"
}

func (w *testGenerator) formatCall() string {
	const indent = "        "
	path, err := filepath.Rel(filepath.Dir(w.suite.File), w.report.File)
	if err != nil {
		path = w.report.File
	}
	text := "    result = simulate(\n" + indent + quoteString(path) + ",\n"
	for _, argument := range w.buildArguments() {
		if entries, isDict := argument.Value.(value.Dict); !isDict || len(entries) > 0 {
			text += indent + argument.Key + " = " + starlark.Literal(argument.Value, indent) + ",\n"
		}
	}
	return text + "    )\n"
}

func (w *testGenerator) buildArguments() value.Dict {
	arguments := value.Dict{
		{Key: "params", Value: w.report.Params},
		{Key: "env", Value: w.buildEnv()},
		{Key: "state", Value: w.mask.Value(removeUnset(w.inputs.State))},
		{Key: "globs", Value: w.mask.Value(w.inputs.Globs)},
		{Key: "time", Value: value.String(w.report.Time.Format(time.RFC3339Nano))},
		{Key: "mocks", Value: w.buildMocks()},
		{Key: "signals", Value: w.buildSignals()},
	}
	if len(w.report.Only) > 0 {
		arguments = appendEntry(arguments, "only", value.Strings(w.report.Only))
	}
	if w.report.FailFast {
		arguments = appendEntry(arguments, "fail_fast", value.Bool(true))
	}
	if w.report.Status == engine.Cancelled {
		arguments = appendEntry(arguments, "cancel_after", formatInterval(w.report.Started, w.findCancelTime()))
	}
	return arguments
}

func appendEntry(dict value.Dict, key string, v value.Value) value.Dict {
	return append(dict, value.Entry{Key: key, Value: v})
}

func formatInterval(from, to time.Time) value.String {
	return value.String(max(to.Sub(from), 0).Round(time.Millisecond).String())
}

func removeUnset(read value.Dict) value.Dict {
	return slices.DeleteFunc(slices.Clone(read), func(entry value.Entry) bool { return value.IsNone(entry.Value) })
}

func (w *testGenerator) buildEnv() value.Dict {
	variables := removeUnset(w.inputs.ListVariables())
	for i, variable := range variables {
		variables[i].Value = value.String(secret.Masked) // for a credential, a run records only that it was set
		if text, isText := variable.Value.(value.String); isText {
			variables[i].Value = w.mask.Value(text)
		}
	}
	return variables
}

func (w *testGenerator) findCancelTime() time.Time {
	first := w.report.Updated
	for _, step := range w.report.Steps {
		if step.Status == engine.Cancelled && !step.Ended.IsZero() && step.Ended.Before(first) {
			first = step.Ended
		}
	}
	return first
}

func (w *testGenerator) formatAssertions(assertions assertionSet) string {
	var text strings.Builder
	assertEqual := func(got string, expected value.Value) {
		text.WriteString("    assert.eq(" + got + ", " + starlark.Literal(expected, "    ") + ")\n")
	}
	if assertions.fullRun {
		assertEqual("result.status", value.String(w.report.Status))
	} else {
		text.WriteString("    _ = result.error  # the steps that had not ended may fail\n")
	}
	for _, step := range w.report.Steps {
		if !assertions.fullRun && !step.Status.Ended() {
			continue
		}
		name := "result.steps[" + quoteString(step.Step.Name) + "]"
		assertEqual(name+".status", value.String(step.Status))
		if assertions.values && step.Step.Action == action.Call.Name && step.Result != nil {
			if val := step.Result.Fields.Get("value"); !value.IsNone(val) && !strings.Contains(starlark.Literal(val, ""), w.report.ID) {
				assertEqual(name+".value", val)
			}
		}
	}
	if assertions.fullRun {
		assertEqual("len(result.steps)", value.Int(len(w.report.Steps)))
	}
	return text.String()
}
