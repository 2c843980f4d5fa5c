package display

import (
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxDetailedSteps is the maximum number of failed or waiting steps that are described in detail.
const maxDetailedSteps = 5

// PrintSummary prints the step table, the failures and the suggested commands of a run that has stopped.
func (p *Page) PrintSummary(report *engine.Report) {
	p.printStepTable(report)
	p.PrintOutcome(report)
}

// PrintRun prints the metadata, steps, artifacts and outcome of a run. It reads report.Steps only if the run has not
// ended.
func (p *Page) PrintRun(report *engine.Report, listing Listing, activity []runs.AuditEntry) {
	p.Printf("Run %s of %s", p.ApplyAttribute(Bold, EscapeLine(report.ID)), p.ApplyAttribute(Bold, EscapeLine(report.Flow)))
	p.printField("status", string(report.Status))
	p.printField("notice", report.Notice)
	p.printField("file", ShortenPath(p.Dir, report.File))
	p.printField("started", joinNonEmpty(" by ", formatTime(report.Started), string(report.Trigger)))
	if report.Trigger == engine.TriggerSchedule || report.Trigger == engine.TriggerBackfill {
		p.printField("scheduled", formatTime(report.Time))
	}
	p.printField("event", report.Event.Key)
	p.printField("actor", report.Actor)
	p.printActivity(activity)
	p.printField("parent", joinNonEmpty(", step ", report.ParentRun, report.ParentStep))
	p.printField("params", formatParams(report.Params, "\n"))
	p.Printf("")
	p.printListedSteps(listing)
	p.printListedArtifacts(listing, report.ArtifactDir)
	p.printOutcome(report, listing.Outcome)
}

// PrintOutcome prints the failures, the run's status and the suggested next command.
func (p *Page) PrintOutcome(report *engine.Report) { p.printOutcome(report, newOutcome(report)) }

func (p *Page) printOutcome(report *engine.Report, outcome Outcome) {
	isErrorPrinted := report.Error == ""
	for _, failure := range outcome.Failures {
		p.printFailure(failure)
		isErrorPrinted = isErrorPrinted || failure.Error != "" && strings.Contains(report.Error, extractFirstLine(failure.Error))
	}
	if outcome.OmittedFailureCount > 0 {
		p.Printf("… and %s.\n", FormatCount(outcome.OmittedFailureCount, "more failed step"))
	}
	p.printRunStatus(report.Summary, outcome.Counts)
	if report.Status == engine.Success && outcome.StepCount == 0 {
		p.Printf("  It has no steps: nothing called step(). Is a function never called, or a list or glob() empty?")
	}
	if !isErrorPrinted {
		p.Printf("  %s", EscapeText(report.Error))
	}
	if failures := outcome.Failures; len(failures) > 0 && failures[0].ChildRun != "" {
		p.SuggestCommand("To see the subflow's steps", "show", failures[0].ChildRun)
	} else if len(failures) > 0 && failures[0].Tail != "" {
		p.SuggestCommand("To read all its output", "logs", report.ID, failures[0].Step)
	}
	p.printNextCommands(report)
}

func (p *Page) printFailure(failure failureGroup) {
	heading := "Step " + EscapeLine(failure.Step) + " failed"
	if failure.AttemptCount > 1 {
		heading += " after " + FormatCount(failure.AttemptCount, "attempt")
	}
	p.Printf("%s: %s", p.ApplyAttribute(Red, heading), strings.ReplaceAll(EscapeText(failure.Error), "\n", "\n  "))
	if failure.Position != "" {
		p.Printf("  at %s", p.formatPath(failure.Position))
	}
	p.printQuoted(failure.Tail)
	if failure.OtherCount > 0 {
		p.Printf("%s failed in the same way: %s", FormatCount(failure.OtherCount, "more step"), EscapeLine(strings.Join(failure.OtherSteps, ", ")))
	}
	p.Printf("")
}

func (p *Page) printRunStatus(report engine.Summary, counts string) {
	duration := FormatDuration(view.ComputeElapsed(report.Status, report.Started, report.Updated))
	phrase := "is " + string(report.Status)
	switch report.Status {
	case engine.Success:
		phrase = "succeeded in " + duration
	case engine.Failed:
		phrase = "failed after " + duration
	case engine.Cancelled, engine.Interrupted:
		phrase = "was " + string(report.Status) + " after " + duration
	case engine.Skipped:
		phrase = "was skipped"
	}
	if counts != "" {
		counts = " (" + counts + ")"
	}
	p.Printf("Run %s of %s %s%s.", EscapeLine(report.ID), EscapeLine(report.Flow), p.ApplyAttribute(selectStatusColor(report.Status), phrase), counts)
}

func (p *Page) printNextCommands(report *engine.Report) {
	switch report.Status {
	case engine.Failed:
		p.SuggestCommand("To continue once the cause is fixed", "resume", report.ID)
	case engine.Cancelled, engine.Interrupted:
		p.SuggestCommand("To continue it", "resume", report.ID)
	case engine.Waiting, engine.Running:
		p.printAwaitedSignals(report)
		if report.Paused {
			p.SuggestCommand("It is paused. To let it start new steps", "unpause --run", report.ID)
		}
		if report.Parked && !report.Wake.IsZero() {
			p.Printf("Its next timer is due at %s.", formatTime(report.Wake))
		}
		if report.Parked {
			p.SuggestResumeOfParked(report.Summary)
		}
	}
}

// SuggestResumeOfParked prints what continues the parked run. A server does so whoever started it.
func (p *Page) SuggestResumeOfParked(run engine.Summary) {
	if runs.IsServerRun(run) {
		p.SuggestCommand("A server continues it. To do so without one", "resume", run.ID)
	} else {
		p.SuggestCommand("If a server serves its flow, that continues it. Otherwise", "resume", run.ID)
	}
}

// buildSignalArguments returns arguments that answer only the wait of step. They approve a prompt, as the web UI does.
func buildSignalArguments(runID, step, signal, prompt string) []string {
	arguments := []string{runID, signal, FlagSeparator, "--step", step}
	if prompt != "" {
		arguments = append(arguments, "--data", "true")
	}
	return arguments
}

func (p *Page) printAwaitedSignals(report *engine.Report) {
	reportedCount := 0
	for i := range report.Steps {
		step := &report.Steps[i]
		if step.Status != engine.Waiting || step.Signal == "" {
			continue
		}
		if reportedCount++; reportedCount <= maxDetailedSteps {
			p.Printf("%s", joinNonEmpty(": ", "Step "+EscapeLine(step.Step.Name)+" waits for a signal", EscapeText(step.Prompt)))
			p.SuggestCommand("To send it (--data takes any JSON value)", "signal", buildSignalArguments(report.ID, step.Step.Name, step.Signal, step.Prompt)...)
		}
	}
	if reportedCount > maxDetailedSteps {
		p.Printf("… and %s.", FormatCount(reportedCount-maxDetailedSteps, "more waiting step"))
	}
}

func (p *Page) PrintHistory(runs []engine.Summary) {
	rows := make([][]Cell, len(runs))
	for i, run := range runs {
		detail := joinNonEmpty("; ", describeRelatedRuns(run), truncateEnd(formatParams(run.Params, " "), previewColumns), extractFirstLine(run.Error))
		rows[i] = []Cell{
			{Text: run.ID}, {Text: run.Flow}, {string(run.Status), selectStatusColor(run.Status)}, {Text: formatTime(run.Started)},
			{Text: FormatDuration(view.ComputeElapsed(run.Status, run.Started, run.Updated))}, {Text: detail},
		}
	}
	p.PrintTable([]string{"RUN", "FLOW", "STATUS", "STARTED", "TIME", "DETAIL"}, rows)
}

// describeRelatedRuns names the parent run and the first child run of run.
func describeRelatedRuns(run engine.Summary) string {
	var parent, children string
	if run.ParentRun != "" {
		parent = "step " + run.ParentStep + " of " + run.ParentRun
	}
	if len(run.ChildRuns) > 0 {
		children = "started " + run.ChildRuns[0]
	}
	if len(run.ChildRuns) > 1 {
		children += " and more"
	}
	return joinNonEmpty("; ", parent, children)
}

func formatParams(params value.Dict, separator string) string {
	parts := make([]string, len(params))
	for i, param := range params {
		parts[i] = param.Key + "=" + formatValue(param.Value)
	}
	return strings.Join(parts, separator)
}
