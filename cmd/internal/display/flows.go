package display

import (
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

// PrintFlows prints a table of flows, followed by their errors.
func (p *Page) PrintFlows(flows []view.ListedFlow) {
	rows := make([][]Cell, len(flows))
	for i, flow := range flows {
		sources, last := []string{flow.Schedule}, Cell{}
		for _, trigger := range flow.Triggers {
			sources = append(sources, trigger.Description)
		}
		if run := flow.LastRun; run != nil {
			last = Cell{string(run.Status) + " " + formatTime(run.Started), selectStatusColor(run.Status)}
		}
		rows[i] = []Cell{{flow.Name, Bold}, describeNextRun(flow), last, {Text: joinNonEmpty("; ", sources...)}}
	}
	p.PrintTable([]string{"FLOW", "NEXT", "LAST RUN", "STARTED BY"}, rows)
	for _, flow := range flows {
		p.printFlowError(flow.Name, flow.Error)
		for _, trigger := range flow.Triggers {
			p.printFlowError(flow.Name+", "+trigger.Description, trigger.Error)
		}
		p.printFlowError(flow.Name, flow.EventError)
	}
}

func describeNextRun(flow view.ListedFlow) (next Cell) {
	switch {
	case flow.Error != "":
		next = Cell{"broken", Red}
	case !flow.PausedSince.IsZero():
		next = Cell{"paused", Yellow}
	case !flow.NextRun.IsZero():
		next.Text = formatTime(flow.NextRun)
	}
	if flow.QueuedEvents > 0 {
		next.Text = joinNonEmpty(", ", next.Text, FormatCount(flow.QueuedEvents, "queued event"))
	}
	return next
}

func (p *Page) printFlowError(subject, message string) {
	if message != "" {
		p.Printf("\n%s: %s", p.ApplyAttribute(Red, EscapeLine(subject)), strings.ReplaceAll(EscapeText(message), "\n", "\n  "))
	}
}
