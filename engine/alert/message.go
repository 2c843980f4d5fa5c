package alert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// The functions in this file return alerts for Alert.complete.

func formatTime(instant time.Time) string { return instant.Format(time.RFC3339) }

func describeFailure(report *engine.Report) Alert {
	alert := Alert{Kind: Failed, Flow: report.Flow, RunID: report.ID, Step: report.FailedStep, Error: report.Error, Title: report.Flow + " failed"}
	if index := slices.IndexFunc(report.Steps, func(step engine.StepReport) bool { return step.Step.Name == alert.Step }); index >= 0 {
		alert.LogTail, alert.Title = report.Steps[index].Tail, alert.Title+" in step "+alert.Step
	}
	alert.Text = "To continue the run: ruflo resume " + report.ID
	return alert
}

func describeBroken(flow, runID, errorText string) Alert {
	return Alert{Kind: Broken, Flow: flow, RunID: runID, Error: errorText, Title: flow + " cannot be evaluated"}
}

func describeMissed(flow string, last time.Time) Alert {
	return Alert{
		Kind: Missed, Flow: flow, Title: flow + " missed its schedule", Text: "ruflo backfill can run the missed slots.",
		Error: "slots passed without a run, the last at " + formatTime(last),
	}
}

func describeSkipped(run engine.Summary) Alert {
	return Alert{Kind: Skipped, Flow: run.Flow, RunID: run.ID, Error: run.Error, Title: "A run of " + run.Flow + " was skipped"}
}

func describeInterrupted(report *engine.Report) Alert {
	return Alert{
		Kind: Interrupted, Flow: report.Flow, RunID: report.ID, Step: findActiveStep(report, report.Updated).Name,
		Title: report.Flow + " was interrupted", Error: "the run's process stopped, and nothing has resumed the run",
		Text: "To continue the run: ruflo resume " + report.ID,
	}
}

func describeLate(report *engine.Report) Alert {
	step := findActiveStep(report, report.Deadline)
	alert := Alert{
		Kind: Late, Flow: report.Flow, RunID: report.ID, Step: step.Name, Title: report.Flow + " is late",
		Error: "the run had not ended by its deadline, " + formatTime(report.Deadline),
	}
	if step.Signal != "" {
		alert.Error += fmt.Sprintf("; step %s waits for the signal %q", step.Name, step.Signal)
	} else if step.Name != "" {
		alert.Error += "; it was in step " + step.Name
	}
	return alert
}

func describeOverdue(flow string, since time.Time, interval time.Duration) Alert {
	return Alert{
		Kind: Late, Flow: flow, Title: flow + " is late",
		Error: fmt.Sprintf("no run has succeeded since %s, and expect_success_every is %s", formatTime(since), interval),
	}
}

func describeRecovery(flow, runID string, closed []Kind) Alert {
	names := make([]string, len(closed))
	for i, kind := range closed {
		names[i] = string(kind)
	}
	slices.Sort(names)
	return Alert{Kind: Recovered, Flow: flow, RunID: runID, Title: flow + " has recovered", Text: "This resolves: " + strings.Join(slices.Compact(names), ", ") + "."}
}

type activeStep struct{ Name, Signal string }

// findActiveStep returns the first step of report that was active at instant, or its first active descendant.
func findActiveStep(report *engine.Report, instant time.Time) (active activeStep) {
	for _, step := range report.Steps {
		isActive := !step.Started.IsZero() && !step.Started.After(instant) && (step.Ended.IsZero() || step.Ended.After(instant))
		if isActive && step.Parent == active.Name {
			active = activeStep{step.Step.Name, step.Signal}
		}
	}
	return active
}

// ListSimulated returns the alerts of a simulated run. One that has not ended waits forever, and so passes any deadline.
func ListSimulated(report *engine.Report, project engine.Project) (alerts []Alert) {
	if !report.Deadline.IsZero() && (!report.Status.Ended() || report.Updated.After(report.Deadline)) {
		alerts = append(alerts, describeLate(report).complete(project, &secret.Mask{}))
	}
	if report.Status == engine.Failed {
		alerts = append(alerts, describeFailure(report).complete(project, &secret.Mask{}))
	}
	return alerts
}

// newSample returns the alert of ruflo alert test.
func newSample(kind Kind) Alert {
	return Alert{
		Kind: kind, Flow: "sample", RunID: "sample", Step: "load", Title: fmt.Sprintf("Test of a %q alert", kind),
		Error: "step load failed: exit code 1", LogTail: "connection refused", Text: "ruflo alert test sent this sample. Nothing has failed.",
	}
}
