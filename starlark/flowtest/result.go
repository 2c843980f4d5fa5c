package flowtest

import (
	"fmt"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	evaluator "github.com/ruflo-engine/ruflo/starlark"
)

func (t *testRun) listResultFields(run *runs.Simulated, project engine.Project) starlark.StringDict {
	report := run.Report
	steps := starlark.NewDict(len(report.Steps))
	for i := range report.Steps {
		name := report.Steps[i].Step.Name
		handle := t.sandbox.NewHandle(name, "args", "calls", "reason", "prompt", "started", "duration")
		_ = steps.SetKey(starlark.String(name), &simulatedStep{handle, t, run, &report.Steps[i]}) // cannot fail: the dict is new and the key is a string
	}
	var alerts value.List
	for _, raised := range alert.ListSimulated(report, project) {
		alerts = append(alerts, raised.Argument())
	}
	return starlark.StringDict{
		"status":   starlark.String(report.Status),
		"error":    starlark.String(report.Error),
		"duration": startime.Duration(report.Updated.Sub(report.Started)),
		"state":    evaluator.Import(run.State),
		"alerts":   evaluator.Import(alerts),
		"steps":    steps,
	}
}

// simulatedStep is a step of a simulated run. Its fields are computed lazily, because one such as .json can fail.
type simulatedStep struct {
	evaluator.Handle
	test   *testRun
	run    *runs.Simulated
	report *engine.StepReport
}

func (s *simulatedStep) String() string {
	return fmt.Sprintf("<step %q: %s>", s.report.Step.Name, s.report.Status)
}

func (s *simulatedStep) Attr(name string) (starlark.Value, error) {
	if _, err := s.Handle.Attr(name); err != nil {
		return nil, err
	}
	if isEvidenceOfFailure(s.report) {
		s.test.markExamined(s.run.Report)
	}
	if name == "duration" && !s.report.Ended.IsZero() {
		return startime.Duration(s.report.Ended.Sub(s.report.Started)), nil
	}
	v, err := s.resolveField(name)
	return evaluator.Import(v), err
}

func (s *simulatedStep) resolveField(name string) (value.Value, error) {
	calls := s.run.Calls[s.report.Step.Name]
	switch {
	case name == "args" && len(calls) > 0:
		return calls[len(calls)-1], nil
	case name == "calls":
		list := make(value.List, len(calls))
		for i, args := range calls {
			list[i] = args
		}
		return list, nil
	case name == "reason":
		return value.String(s.report.Reason), nil
	case name == "prompt" && len(calls) > 0:
		return calls[len(calls)-1].Get(name), nil
	case name == "started" && !s.report.Started.IsZero():
		return value.Time{Time: s.report.Started}, nil
	}
	return s.run.Field(s.report.Step.Name, name)
}
