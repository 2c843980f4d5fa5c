package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/changes"
)

const (
	// maxDifferences limits the differences that are printed for one run, and maxDetailLines the lines of each text.
	maxDifferences = 25
	maxDetailLines = 40
	// maxListedNames limits a list of step names.
	maxListedNames = 8
)

// PrintReplay prints the runs that would differ.
func (p *Page) PrintReplay(report changes.ReplayReport) {
	for _, run := range report.Runs {
		p.Printf("%s  %s  %s -> %s", p.ApplyAttribute(Bold, EscapeLine(run.ID)), formatTime(run.Started), run.Status, run.NewStatus)
		p.printDifferences(run.Differences)
		if len(run.UnknownSteps) > 0 {
			p.Printf("  unknown results: %s", formatNames(run.UnknownSteps))
		}
		p.Printf("")
	}
	for _, run := range report.NotReplayed {
		p.Printf("Run %s was not replayed: %s", EscapeLine(run.ID), EscapeText(run.Reason))
	}
	p.Printf("%d of %s would differ.", len(report.Runs), FormatCount(report.ReplayedCount, "run"))
}

// PrintDiff prints the differences between two runs.
func (p *Page) PrintDiff(report changes.DiffReport) {
	formatRun := func(run changes.ComparedRun) string {
		return fmt.Sprintf("%s (%s, %s)", p.ApplyAttribute(Bold, EscapeLine(run.ID)), run.Status, formatTime(run.Started))
	}
	p.Printf("From %s to %s", formatRun(report.Base), formatRun(report.Run))
	if report.First != nil {
		p.Printf("\nFirst difference upstream of the failure of %s:", EscapeLine(report.FailedStep))
		p.printDifference(*report.First)
	}
	if len(report.Differences) == 0 {
		p.Printf("No differences.")
		return
	}
	p.Printf("\nAll differences:")
	p.printDifferences(report.Differences)
}

func (p *Page) printDifferences(differences []changes.Difference) {
	for _, difference := range differences[:min(len(differences), maxDifferences)] {
		p.printDifference(difference)
	}
	if omittedCount := len(differences) - maxDifferences; omittedCount > 0 {
		p.Printf("  … and %s; --json lists all.", FormatCount(omittedCount, "more difference"))
	}
}

func (p *Page) printDifference(d changes.Difference) {
	subject := "  "
	if d.Step != "" {
		subject += p.ApplyAttribute(Bold, EscapeLine(d.Step)) + ": "
	}
	switch d.Kind {
	case changes.KindStatus, changes.KindDuration:
		p.Printf("%s%s -> %s", subject, d.Before, d.After)
		p.printLines("", "", d.Detail)
		return
	case changes.KindChanged:
		p.Printf("%s%s", subject, EscapeLine(d.Detail))
	case changes.KindInput:
		p.Printf("%sinput %s changed", subject, p.formatPath(d.Name))
	default:
		p.Printf("%s%s", subject, EscapeLine(joinNonEmpty(" ", string(d.Kind), d.Name)))
		p.printLines("", "", d.Detail)
	}
	p.printLines(Red, "- ", d.Before)
	p.printLines(Green, "+ ", d.After)
}

func (p *Page) printLines(attribute Attribute, prefix, text string) {
	lineCount := 0
	for line := range strings.Lines(text) {
		if lineCount++; lineCount > maxDetailLines {
			p.Printf("    …")
			return
		}
		p.Printf("    %s", p.ApplyAttribute(attribute, prefix+EscapeText(strings.TrimRight(line, "\r\n"))))
	}
}

// formatNames returns the first and the last of names, or "none".
func formatNames(names []string) string {
	text := strings.Join(names, ", ")
	if half := maxListedNames / 2; len(names) > maxListedNames {
		text = fmt.Sprintf("%s, … %d more …, %s", strings.Join(names[:half], ", "), len(names)-maxListedNames, strings.Join(names[len(names)-half:], ", "))
	}
	return cmp.Or(EscapeLine(text), "none")
}
