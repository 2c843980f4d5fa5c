package display

import (
	"slices"

	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// PrintAudit prints entries as a table.
func (p *Page) PrintAudit(entries []runs.AuditEntry) {
	rows := make([][]Cell, len(entries))
	for i, entry := range entries {
		rows[i] = []Cell{{Text: formatTime(entry.Time)}, {Text: entry.Actor}, {Text: string(entry.Action)}, {Text: entry.Flow}, {Text: entry.Run}, {Text: entry.Detail}}
	}
	p.PrintTable([]string{"TIME", "ACTOR", "ACTION", "FLOW", "RUN", "DETAIL"}, rows)
}

// printActivity prints the entries of one run, which are newest first, as fields in chronological order.
func (p *Page) printActivity(entries []runs.AuditEntry) {
	for _, entry := range slices.Backward(entries) {
		if entry.Action != runs.AuditStart {
			p.printField(string(entry.Action), joinNonEmpty(": ", formatTime(entry.Time)+" by "+entry.Actor, entry.Detail))
		}
	}
}

// PrintUsers prints users as a table.
func (p *Page) PrintUsers(users []access.User) {
	rows := make([][]Cell, len(users))
	for i, user := range users {
		rows[i] = []Cell{{Text: user.Name}, {Text: string(user.Role)}, {Text: formatTime(user.Created)}}
	}
	p.PrintTable([]string{"NAME", "ROLE", "CREATED"}, rows)
}
