package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	// collapseThreshold is the step count above which a summary table is collapsed.
	collapseThreshold = 30
	// rowsPerStatus is the maximum number of rows per status in a collapsed table.
	rowsPerStatus  = 10
	previewColumns = 72
)

// printStepTable lists the steps. Above collapseThreshold, it only counts first-attempt successes, and lists at most
// rowsPerStatus steps of each status.
func (p *Page) printStepTable(report *engine.Report) {
	collapse := report.StepCount() > collapseThreshold
	var rows [][]Cell
	var collapsed labelCounts
	rowCounts := map[engine.Status]int{}
	for step := range report.AllSteps() {
		plain := step.Status == engine.Success && (step.Kept || step.Cached || step.Reason == "" && countLatestAttempts(step) <= 1)
		if collapse && (plain || rowCounts[step.Status] == rowsPerStatus) {
			collapsed.add(describeOutcome(step))
			continue
		}
		rowCounts[step.Status]++
		rows = append(rows, new(buildStepRow(report, step))[:])
	}
	if len(rows) > 0 {
		p.PrintTable(stepTitles[:], rows)
		if len(collapsed) > 0 {
			p.Printf("%s", p.ApplyAttribute(Faint, "… and "+collapsed.String()+"; all are in: "+p.Command("show", report.ID)))
		}
		p.Printf("")
	}
}

var stepTitles = [...]string{"STEP", "STATUS", "TIME", "DETAIL"}

type stepRow = [len(stepTitles)]Cell

func buildStepRow(report *engine.Report, step *engine.StepReport) stepRow {
	duration, attribute := "", selectStatusColor(step.Status)
	if !step.Started.IsZero() {
		duration = FormatDuration(view.ComputeStepElapsed(report, step))
	}
	if step.Status == engine.Failed && step.Step.AllowFailure {
		attribute = Yellow
	}
	detail := formatStepDetail(step)
	if detail == report.Error {
		detail = "" // the run's error is printed once, below the table
	}
	return stepRow{{Text: step.Step.Name}, {string(step.Status), attribute}, {Text: duration}, {Text: detail}}
}

func formatStepDetail(step *engine.StepReport) string {
	var origin, attempts string
	switch {
	case step.Kept:
		origin = "kept"
	case step.Cached:
		origin = "cached"
	case step.Status == engine.Failed && step.Step.AllowFailure:
		origin = "allowed"
	}
	if attemptCount := countLatestAttempts(step); step.Step.Kind != engine.KindWait {
		if attemptCount < step.Attempts && origin == "" && !step.Ended.IsZero() {
			origin = "ran again"
		}
		if attemptCount > 1 {
			attempts = FormatCount(attemptCount, "attempt")
		}
	}
	if step.ChildRun != "" && step.Status != engine.Waiting && !strings.Contains(step.Error, step.ChildRun) {
		attempts = joinNonEmpty("; ", attempts, "run "+step.ChildRun)
	}
	annotations := joinNonEmpty("; ", origin, attempts, step.Reason)
	message := extractFirstLine(step.Error)
	if step.Status == engine.Success {
		message = formatPreview(step.Result)
	}
	if annotations == "" || message == "" {
		return annotations + message
	}
	return "(" + annotations + ") " + message
}

// countLatestAttempts counts the attempts since the step last ended without an error, so that a rerun is not displayed
// as a retry.
func countLatestAttempts(step *engine.StepReport) int {
	attemptCount := 0
	for i, attempt := range step.AttemptRecords {
		if attemptCount++; i < len(step.AttemptRecords)-1 && attempt.Error == "" && !attempt.Ended.IsZero() {
			attemptCount = 0
		}
	}
	return attemptCount
}

// formatPreview returns the truncated value of result, or the first line of its output.
func formatPreview(result *engine.Result) string {
	if result == nil {
		return ""
	}
	if val := result.Fields.Get("value"); !value.IsNone(val) {
		return truncateEnd(secret.MaskCredentialFields(formatValue(val)), previewColumns)
	}
	if result.Output == nil || !isText(result.Output.Head) {
		return ""
	}
	line, _, more := strings.Cut(strings.TrimSpace(string(result.Output.Head)), "\n")
	if line = EscapeLine(secret.MaskCredentialFields(strings.TrimSpace(line))); more {
		line += " …"
	}
	return truncateEnd(line, previewColumns)
}

func isText(head []byte) bool { return !strings.ContainsRune(string(head), 0) }

func formatValue(value value.Value) string {
	text, _ := view.Value{Value: value}.MarshalJSON() // every value has a JSON form
	return string(text)
}

func describeOutcome(step *engine.StepReport) string {
	switch {
	case step.Kept:
		return "kept"
	case step.Cached:
		return "cached"
	case step.Status == engine.Success:
		return "succeeded"
	}
	return string(step.Status)
}

// labelCounts counts labels in order of first occurrence.
type labelCounts []labelCount

type labelCount struct {
	label string
	count int
}

func (t *labelCounts) add(label string) {
	if index := slices.IndexFunc(*t, func(entry labelCount) bool { return entry.label == label }); index >= 0 {
		(*t)[index].count++
	} else {
		*t = append(*t, labelCount{label, 1})
	}
}

func (t labelCounts) String() string {
	parts := make([]string, len(t))
	for i, entry := range t {
		parts[i] = fmt.Sprintf("%d %s", entry.count, entry.label)
	}
	return strings.Join(parts, ", ")
}

// PrintPlan prints the planned action for each step of a dry run, with its reason. Above collapseThreshold, kept steps
// with no reason are only counted.
func (p *Page) PrintPlan(report *engine.Report, commands map[string]view.Commands) {
	var rows [][]Cell
	var total labelCounts
	for i := range report.Steps {
		step := &report.Steps[i]
		verb, reason := describePlannedAction(step)
		total.add("to " + verb.Text)
		if verb.Text != keepLabel || reason != "" || len(report.Steps) <= collapseThreshold {
			rows = append(rows, []Cell{{Text: step.Step.Name}, verb, {Text: step.Step.Action}, {Text: reason}})
		}
	}
	if len(rows) > 0 {
		p.PrintTable([]string{"STEP", "WOULD", "ACTION", "DETAIL"}, rows)
		p.Printf("")
	}
	p.printCommands(report, commands)
	p.Printf("Dry run of %s: %s.", p.ApplyAttribute(Bold, EscapeLine(report.Flow)), joinNonEmpty("; ", total.String(), "nothing was run"))
	if report.Error != "" {
		p.Printf("%s: %s", p.ApplyAttribute(Red, "A real run would fail"), EscapeText(report.Error))
	}
}

const keepLabel = "keep"

func describePlannedAction(step *engine.StepReport) (verb Cell, reason string) {
	switch {
	case step.Cached && !step.Kept:
		return Cell{"reuse", Faint}, "cache hit"
	case step.Kept || step.Status == engine.Success:
		return Cell{keepLabel, Faint}, step.Reason
	case step.Status == engine.Skipped || step.Status == engine.Blocked || step.Step.When == engine.WhenFalse:
		return Cell{"skip", Faint}, step.Reason
	case step.Status == engine.Failed:
		return Cell{"fail", Red}, joinNonEmpty("; ", step.Error, step.Reason)
	case step.Reason != "":
		return Cell{"run", Cyan}, step.Reason
	}
	return Cell{"run", Cyan}, describeConditions(step.Step)
}
