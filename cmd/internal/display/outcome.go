package display

import (
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
)

// Outcome is what the last lines of a run's output report about its steps. Its size does not depend on their number.
type Outcome struct {
	StepCount int `json:"step_count"`
	// Counts is the number of steps with each status, as text.
	Counts              string         `json:"counts"`
	Failures            []failureGroup `json:"failures"`
	OmittedFailureCount int            `json:"omitted_failure_count"`
}

// failureGroup describes a failed step, and names the first of the other steps that failed in the same way.
type failureGroup struct {
	Step         string `json:"step"`
	AttemptCount int    `json:"attempt_count"`
	Error        string `json:"error"`
	Position     string `json:"position"`
	Tail         string `json:"tail"`
	// ChildRun is set if the step's child run has ended.
	ChildRun   string   `json:"child_run"`
	OtherSteps []string `json:"other_steps"`
	OtherCount int      `json:"other_count"`
}

func newOutcome(report *engine.Report) Outcome {
	failures := listRootFailures(report)
	outcome := Outcome{OmittedFailureCount: len(failures)}
	for _, group := range groupFailures(failures, maxDetailedSteps) {
		outcome.Failures = append(outcome.Failures, newFailureGroup(report, group[0], group[1:]))
		outcome.OmittedFailureCount -= len(group)
	}
	var counts labelCounts
	for step := range report.AllSteps() {
		outcome.StepCount++
		counts.add(describeOutcome(step))
	}
	if outcome.Counts = counts.String(); len(counts) == 1 && counts[0].label == "succeeded" {
		outcome.Counts = FormatCount(counts[0].count, "step")
	}
	return outcome
}

func newFailureGroup(report *engine.Report, step *engine.StepReport, others []*engine.StepReport) failureGroup {
	group := failureGroup{
		Step: step.Step.Name, AttemptCount: countLatestAttempts(step), Error: step.Error, Position: findUserPosition(report, step),
		Tail: step.Tail, OtherCount: len(others),
	}
	if step.Result != nil {
		group.ChildRun = step.ChildRun
	}
	for _, other := range others[:min(len(others), maxDetailedSteps)] {
		group.OtherSteps = append(group.OtherSteps, other.Step.Name)
	}
	if len(others) > maxDetailedSteps {
		group.OtherSteps = append(group.OtherSteps, "…")
	}
	return group
}

// listRootFailures returns the failed steps, excluding allowed failures and parents that failed because of a child.
func listRootFailures(report *engine.Report) []*engine.StepReport {
	if report.Status == engine.Success {
		return nil
	}
	hasFailedChild, allowed := map[string]bool{}, map[string]bool{}
	for step := range report.AllSteps() {
		if step.Step.AllowFailure || allowed[step.Parent] {
			allowed[step.Step.Name] = true
		} else if step.Status == engine.Failed && step.Step.Role == "" {
			hasFailedChild[step.Parent] = true
		}
	}
	var failures []*engine.StepReport
	for step := range report.AllSteps() {
		if step.Status == engine.Failed && !allowed[step.Step.Name] && !hasFailedChild[step.Step.Name] {
			failures = append(failures, new(*step))
		}
	}
	return failures
}

// groupFailures groups failures by error, output tail and position, and returns the first maxGroups groups.
func groupFailures(failures []*engine.StepReport, maxGroups int) (groups [][]*engine.StepReport) {
	for _, step := range failures {
		index := slices.IndexFunc(groups, func(group []*engine.StepReport) bool {
			return group[0].Error == step.Error && group[0].Tail == step.Tail && group[0].Step.Position == step.Step.Position
		})
		if index >= 0 {
			groups[index] = append(groups[index], step)
		} else if len(groups) < maxGroups {
			groups = append(groups, []*engine.StepReport{step})
		}
	}
	return groups
}

// findUserPosition returns the position of step, or of its nearest ancestor outside the standard library.
func findUserPosition(report *engine.Report, step *engine.StepReport) string {
	position, parent := step.Step.Position, step.Parent
	for parent != "" && strings.HasPrefix(position, "@std/") {
		name := parent
		parent = ""
		for other := range report.AllSteps() {
			if other.Step.Name == name {
				position, parent = other.Step.Position, other.Parent
				break
			}
		}
	}
	return position
}
