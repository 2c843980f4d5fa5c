package display

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func (p *Page) PrintStep(report *engine.Report, s *engine.StepReport) {
	step := view.FromStep(report, s)
	p.Printf("Step %s of run %s", p.ApplyAttribute(Bold, EscapeLine(step.Name)), EscapeLine(report.ID))
	status := string(step.Status)
	if step.Kept || step.Cached {
		status += " (" + describeOutcome(s) + ")"
	}
	p.printField("status", status)
	p.printField("description", step.Description)
	p.printField("action", step.Action)
	p.printField("declared", ShortenPath(p.Dir, step.Position))
	p.printField("needs", formatNeeds(step.Needs))
	p.printField("reason", step.Reason)
	p.printField("error", step.Error)
	p.printField("prompt", step.Prompt)
	p.printField("child run", step.ChildRun)
	if !step.Started.IsZero() {
		p.printField("started", formatTime(step.Started))
		p.printField("time", FormatDuration(view.ComputeStepElapsed(report, s)))
	}
	if len(step.AttemptRecords) > 1 {
		for i, attempt := range step.AttemptRecords {
			p.printField(fmt.Sprintf("attempt %d", i+1), formatAttempt(attempt))
		}
	}
	for _, file := range step.Artifacts {
		p.printField("artifact", p.formatArtifact(file))
	}
	fields, _ := step.Result.Value.(value.Dict)
	p.printResultFields(fields)
	// The result fields already include the output, unless it is truncated.
	if step.Tail != "" && (isTruncated(s.Result) || s.Result.Output == nil) {
		p.Printf("\nIts last lines:")
		p.printQuoted(secret.MaskCredentialFields(step.Tail))
	}
}

func isTruncated(result *engine.Result) bool {
	exceedsInline := func(stream *engine.Stream) bool { return stream != nil && stream.Size > engine.InlineBytes }
	return result == nil || exceedsInline(result.Output) || exceedsInline(result.Stderr)
}

func formatAttempt(attempt view.Attempt) string {
	if attempt.Ended.IsZero() {
		return formatTime(attempt.Started) + ", did not end"
	}
	return joinNonEmpty(": ", formatTime(attempt.Started)+", "+FormatDuration(attempt.Ended.Sub(attempt.Started)), extractFirstLine(attempt.Error))
}

func (p *Page) printResultFields(fields value.Dict) {
	for _, field := range fields {
		text, isString := field.Value.(value.String)
		switch {
		case value.IsNone(field.Value):
		case !isString:
			p.printField(field.Key, secret.MaskCredentialFields(formatValue(field.Value)))
		case strings.HasSuffix(field.Key, "_file"):
			p.printField(field.Key, ShortenPath(p.Dir, string(text)))
		case isText([]byte(text)):
			p.printField(field.Key, secret.MaskCredentialFields(string(text)))
		}
	}
}

func (p *Page) formatArtifact(file view.Artifact) string {
	return fmt.Sprintf("%s (%s)", ShortenPath(p.Dir, file.Path), humanize.Bytes(uint64(file.Size)))
}
