package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/faults"
)

// PrintFaults prints the impact of each fault, by step. mocksFrom is the run that supplied the results, or "".
func (p *Page) PrintFaults(report *faults.Report, mocksFrom string) {
	for findings := report.Faults; len(findings) > 0; {
		count := slices.IndexFunc(findings, func(f faults.Finding) bool { return f.Step != findings[0].Step })
		if count < 0 {
			count = len(findings)
		}
		p.printStepFaults(findings[:count], report.Groups)
		findings = findings[count:]
	}
	source := "empty results"
	if mocksFrom != "" {
		source = "the results of run " + EscapeLine(mocksFrom)
	}
	p.Printf("\nSimulated %s, with %s.", FormatCount(len(report.Faults), "fault"), source)
	if report.Status != engine.Success {
		p.Printf("Without a fault the status is %s, so later steps are not covered. Run the flow once, or give simulate_faults() mocks.", report.Status)
		p.printLines("", "", report.Error)
	}
}

// printStepFaults prints the findings of one step, with one line for the faults that have the same impact.
func (p *Page) printStepFaults(findings []faults.Finding, groups map[string]string) {
	p.Printf("%s", p.ApplyAttribute(Bold, EscapeLine(formatGroup(findings[0].Step, findings[0].SimilarSteps))))
	var impacts []string
	kinds := map[string][]string{}
	for _, finding := range findings {
		impact := formatImpact(finding.Impact, groups)
		if kinds[impact] == nil {
			impacts = append(impacts, impact)
		}
		kinds[impact] = append(kinds[impact], string(finding.Kind))
	}
	for _, impact := range impacts {
		p.Printf("  %-17s %s", strings.Join(kinds[impact], ", "), impact)
	}
}

func formatImpact(impact faults.Impact, groups map[string]string) string {
	parts := []string{string(impact.Status)}
	if len(impact.NotRun) > 0 {
		parts = append(parts, "not run: "+formatNames(foldGroups(impact.NotRun, groups)))
	}
	if len(impact.Repeated) > 0 {
		parts = append(parts, "ran twice: "+formatNames(foldGroups(impact.Repeated, groups)))
	}
	if impact.Status != engine.Success || len(impact.Alerted) > 0 {
		parts = append(parts, "alerted: "+cmp.Or(strings.Join(impact.Alerted, ", "), "nobody"))
	}
	return strings.Join(parts, "; ")
}

// foldGroups replaces the names of each group of similar steps with one entry.
func foldGroups(names []string, groups map[string]string) (folded []string) {
	counts := map[string]int{}
	for _, name := range names {
		group := cmp.Or(groups[name], name)
		if counts[group]++; counts[group] == 1 {
			folded = append(folded, name)
		}
	}
	for i, name := range folded {
		folded[i] = formatGroup(name, counts[cmp.Or(groups[name], name)]-1)
	}
	return folded
}

func formatGroup(step string, similarCount int) string {
	if similarCount == 0 {
		return step
	}
	return fmt.Sprintf("%s and %s", step, FormatCount(similarCount, "similar step"))
}
