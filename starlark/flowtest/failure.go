package flowtest

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// failedResult is the result of simulate() for a failed run. It records whether the test examines the failure.
type failedResult struct {
	starlark.HasAttrs
	test   *testRun
	report *engine.Report
	// isExpected is true if a mock simulates a failure, so that an assertion on any step may test its effect.
	isExpected bool
}

// Type is not "struct", because the interpreter would then compare the value as a *starlarkstruct.Struct.
func (r *failedResult) Type() string { return "simulation" }

func (r *failedResult) Attr(name string) (starlark.Value, error) {
	if name != "steps" || r.isExpected {
		r.test.markExamined(r.report)
	}
	return r.HasAttrs.Attr(name)
}

func (t *testRun) markExamined(report *engine.Report) {
	t.unexaminedRuns = slices.DeleteFunc(t.unexaminedRuns, func(other *engine.Report) bool { return other == report })
}

// isEvidenceOfFailure reports whether step is a hook or did not succeed.
func isEvidenceOfFailure(step *engine.StepReport) bool {
	return step.Status != engine.Success || step.Step.Role != ""
}

// mocksFailure reports whether a result in mocks has a field that fails an attempt.
func mocksFailure(mocks value.Dict) bool {
	return slices.ContainsFunc(mocks, func(mock value.Entry) bool {
		return slices.ContainsFunc(value.WrapInList(mock.Value), func(result value.Value) bool {
			fields, _ := result.(value.Dict)
			exitCode, _ := fields.Get("exit_code").(value.Int)
			statusCode, _ := fields.Get("status_code").(value.Int)
			return exitCode != 0 || statusCode >= 300 || !value.IsNone(fields.Get("error")) || fields.Get("timed_out") == value.Bool(true)
		})
	})
}

func newUnexaminedError(report *engine.Report) error {
	return lang.NewError("a simulated run failed, and this test does not examine the failure: "+report.Error,
		`if the failure is expected, add assert.eq(result.status, "failed")`)
}
