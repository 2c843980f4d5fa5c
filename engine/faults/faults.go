// Package faults lists the faults of a simulated flow and compares their simulations with the one without a fault
// (faults.go). [Survey] does so for a whole flow (survey.go).
package faults

import (
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// List returns the faults of each step and hook that ran an action in baseline.
func List(baseline *runs.Simulated) (faults []runs.Fault) {
	for _, step := range baseline.Report.Steps {
		task, hasRun := baseline.Tasks[step.Step.Name]
		if !hasRun || task.Action == action.Join.Name {
			continue
		}
		hasTimeout := task.Timeout > 0 && (task.Kind == engine.KindWork || step.Step.OwnTimeout)
		for _, kind := range []runs.FaultKind{runs.FaultFailure, runs.FaultTimeout, runs.FaultCancel, runs.FaultCrash} {
			if kind != runs.FaultTimeout || hasTimeout {
				faults = append(faults, runs.Fault{Kind: kind, Step: task.Step, Stage: task.Stage})
			}
		}
	}
	return faults
}

// Impact is what a fault changes.
type Impact struct {
	Status engine.Status `json:"status"`
	// NotRun names the steps and hooks that start only without the fault, except on_success.
	NotRun []string `json:"not_run"`
	// Repeated names the steps whose side effect is applied more than once because of the fault.
	Repeated []string `json:"repeated"`
	// Alerted has "on_failure" if that handler succeeded, and "on_alert" if the project's handler receives an alert.
	Alerted []string `json:"alerted"`
}

// MeasureImpact compares the simulation with a fault to baseline.
func MeasureImpact(baseline, faulty *runs.Simulated, project engine.Project) Impact {
	impact := Impact{Status: faulty.Report.Status}
	for _, step := range baseline.Report.Steps {
		_, ranBefore := baseline.Tasks[step.Step.Name]
		if _, ran := faulty.Tasks[step.Step.Name]; ranBefore && !ran && step.Step.Role != engine.RoleOnSuccess {
			impact.NotRun = append(impact.NotRun, step.Step.Name)
		}
	}
	for _, step := range faulty.Report.Steps {
		name := step.Step.Name
		if faulty.EffectCounts[name] > max(baseline.EffectCounts[name], 1) {
			impact.Repeated = append(impact.Repeated, name)
		}
		if step.Step.Role == engine.RoleOnFailure && step.Status == engine.Success {
			impact.Alerted = append(impact.Alerted, string(engine.RoleOnFailure))
		}
	}
	if project.OnAlert != nil && len(alert.ListSimulated(faulty.Report, project)) > 0 {
		impact.Alerted = append(impact.Alerted, "on_alert")
	}
	return impact
}
