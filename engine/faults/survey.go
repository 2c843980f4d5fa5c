package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// maxUnfoldedSteps is the size above which a group of similar steps is represented by its first step.
const maxUnfoldedSteps = 8

// Report is the result of Survey.
type Report struct {
	// Status and Error are those of the simulation without a fault.
	Status engine.Status `json:"status"`
	Error  string        `json:"error"`
	Faults []Finding     `json:"faults"`
	// Groups maps each step of a large group of similar steps to the group's first step.
	Groups map[string]string `json:"-"`
}

// Finding is the impact of one fault.
type Finding struct {
	runs.Fault
	// SimilarSteps counts the other steps that Step represents.
	SimilarSteps int `json:"similar_steps"`
	Impact
}

// Survey simulates request with each fault. Of a large group of similar steps, only the first receives faults.
func Survey(ctx context.Context, simulate runs.Simulator, request runs.Simulation) (*Report, error) {
	baseline, err := simulate(ctx, request)
	if err != nil {
		return nil, err
	}
	report := &Report{Status: baseline.Report.Status, Error: baseline.Report.Error, Groups: map[string]string{}}
	similarCounts := map[string]int{}
	for _, group := range groupSteps(baseline.Report.Steps) {
		for i := 0; len(group) > maxUnfoldedSteps && i < len(group); i++ {
			report.Groups[group[i]], similarCounts[group[0]] = group[0], len(group)-1
		}
	}
	for _, request.Fault = range List(baseline) {
		if first, isFolded := report.Groups[request.Fault.Step]; isFolded && first != request.Fault.Step {
			continue
		}
		faulty, err := simulate(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request.Fault, err)
		}
		report.Faults = append(report.Faults, Finding{request.Fault, similarCounts[request.Fault.Step], MeasureImpact(baseline, faulty, request.Flow.Project)})
	}
	return report, nil
}

// groupSteps groups the names of the steps that have the same source position, options and status, and whose parents,
// needs and dependants do too.
func groupSteps(steps []engine.StepReport) map[string][]string {
	declarations, neighbours := map[string]string{}, map[string]map[string]bool{}
	for _, step := range steps {
		s := step.Step
		declarations[s.Name] = engine.Digest(fmt.Append(nil, s.Position, s.Role, s.RunOn, s.Policy, s.Undo != nil, s.Cleanup != nil, step.Action, step.Status))
		neighbours[s.Name] = map[string]bool{}
	}
	for _, step := range steps {
		name := step.Step.Name
		for _, need := range step.Step.Needs {
			if neighbours[need] != nil {
				neighbours[name]["need "+declarations[need]], neighbours[need]["dependant "+declarations[name]] = true, true
			}
		}
	}
	groups := map[string][]string{}
	for _, step := range steps {
		name := step.Step.Name
		key := fmt.Sprint(declarations[name], declarations[step.Parent], slices.Sorted(maps.Keys(neighbours[name])))
		groups[key] = append(groups[key], name)
	}
	return groups
}
