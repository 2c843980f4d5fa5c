package flowtest

import (
	"errors"
	"maps"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/faults"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	evaluator "github.com/ruflo-engine/ruflo/starlark"
)

// faultSeries is the state that the results of one simulate_faults() call share. It retains only the simulation that
// was read last, because all of them require memory that is quadratic in the number of steps.
type faultSeries struct {
	test      *testRun
	evaluated evaluatedScenario
	baseline  *runs.Simulated

	fault     runs.Fault
	simulated *runs.Simulated
	fields    starlark.StringDict
}

func (t *testRun) simulateFaults(c evaluator.Call) (starlark.Value, error) {
	evaluated, err := t.evaluateScenario(c)
	if err != nil {
		return nil, err
	}
	series := &faultSeries{test: t, evaluated: evaluated}
	if series.baseline, err = t.runSimulation(evaluated, runs.Fault{}); err != nil {
		return nil, err
	}
	var results []starlark.Value
	for _, fault := range faults.List(series.baseline) {
		results = append(results, &faultResult{series, fault})
	}
	return starlark.NewList(results), nil
}

// selectFault simulates fault unless it is the retained one, and makes failed assertions name it.
func (s *faultSeries) selectFault(fault runs.Fault) error {
	if fault != s.fault {
		simulated, err := s.test.runSimulation(s.evaluated, fault)
		if err != nil {
			return err
		}
		project := s.evaluated.request.Flow.Project
		impact := faults.MeasureImpact(s.baseline, simulated, project)
		s.fault, s.simulated, s.fields = fault, simulated, s.test.listResultFields(simulated, project)
		maps.Copy(s.fields, starlark.StringDict{
			"not_run":  evaluator.Import(value.Strings(impact.NotRun)),
			"repeated": evaluator.Import(value.Strings(impact.Repeated)),
			"alerted":  evaluator.Import(value.Strings(impact.Alerted)),
		})
	}
	s.test.lastReport, s.test.lastFault = s.simulated.Report, fault
	return nil
}

// faultResult is an element of the list that simulate_faults() returns. It is simulated when a field is read.
type faultResult struct {
	series *faultSeries
	fault  runs.Fault
}

func (r *faultResult) String() string       { return "<simulation of a " + r.fault.String() + ">" }
func (r *faultResult) Type() string         { return "simulation" }
func (r *faultResult) Freeze()              {}
func (r *faultResult) Truth() starlark.Bool { return true }

func (r *faultResult) Hash() (uint32, error) { return 0, errors.New("unhashable type: simulation") }

func (r *faultResult) AttrNames() []string {
	return []string{"alerted", "alerts", "duration", "error", "fault", "not_run", "repeated", "state", "status", "steps"}
}

func (r *faultResult) Attr(name string) (starlark.Value, error) {
	if name == "fault" {
		r.series.test.lastReport, r.series.test.lastFault = nil, r.fault
		return starlarkstruct.FromStringDict(starlark.String("fault"), starlark.StringDict{
			"kind": starlark.String(r.fault.Kind), "step": starlark.String(r.fault.Step),
		}), nil
	}
	if err := r.series.selectFault(r.fault); err != nil {
		return nil, err
	}
	return r.series.fields[name], nil
}
