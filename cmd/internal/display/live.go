package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	maxActiveRows = 10
	// maxNotableLines is the maximum number of notable events that are printed per label.
	maxNotableLines = 20
	barColumns      = 24
)

// liveRenderer redraws a progress bar and the active steps below the notable events.
type liveRenderer struct {
	// detectStyle is called for every frame, because the terminal may be resized.
	detectStyle func() Style
	style       Style
	started     time.Time
	active      map[string]activeStep
	labelCounts map[string]int
	counts      engine.Progress
	// drawnRows is the number of rows in the previous frame, which the next frame erases.
	drawnRows int
}

type activeStep struct {
	event
	startTime time.Time
}

func newLiveRenderer(detectStyle func() Style) *liveRenderer {
	return &liveRenderer{
		detectStyle: detectStyle, style: detectStyle(), started: time.Now(), active: map[string]activeStep{}, labelCounts: map[string]int{},
	}
}

func (l *liveRenderer) addEvent(pending []byte, e event) []byte {
	if e.Status == engine.Running || e.Status == engine.Waiting {
		l.active[e.Step] = activeStep{e, time.Now()}
	} else {
		delete(l.active, e.Step)
	}
	if !e.notable {
		return pending
	}
	l.labelCounts[e.label]++
	switch reportedCount := l.labelCounts[e.label]; {
	case reportedCount <= maxNotableLines:
		return appendEvent(pending, l.style, e)
	case reportedCount == maxNotableLines+1:
		return appendEvent(pending, l.style, event{label: e.label, attribute: e.attribute, Step: "… and more"})
	}
	return pending
}

func (l *liveRenderer) renderFrame(pending []byte, counts engine.Progress, last bool) []byte {
	var frame []byte
	if l.drawnRows > 0 {
		frame = fmt.Appendf(frame, "\r\x1b[%dA\x1b[J", l.drawnRows)
	}
	frame, l.drawnRows = append(frame, pending...), 0
	if counts.Total > 0 {
		l.counts = counts
	}
	if last || l.counts.Total == 0 {
		return frame
	}
	l.style = l.detectStyle()
	rows := append([]string{l.renderBar()}, l.renderActiveRows()...)
	l.drawnRows = len(rows)
	// Disable line wrapping, so that an underestimated row width cannot add a row.
	return fmt.Appendf(frame, "\x1b[?7l%s\n\x1b[?7h", strings.Join(rows, "\n"))
}

func (l *liveRenderer) renderBar() string {
	counts := l.counts
	text := fmt.Sprintf("%d/%d  %s", counts.Ended, counts.Total, formatSeconds(time.Since(l.started)))
	appendCount := func(n int, status engine.Status) {
		if n > 0 {
			text += fmt.Sprintf("  %d %s", n, status)
		}
	}
	appendCount(counts.Failed, engine.Failed)
	appendCount(counts.Running, engine.Running)
	appendCount(counts.Waiting, engine.Waiting)
	size := min(barColumns, l.style.Columns/4)
	filled, attribute := min(size*counts.Ended/counts.Total, size), Green
	if counts.Failed > 0 {
		attribute = Red
	}
	return l.style.ApplyAttribute(attribute, strings.Repeat("█", filled)) + l.style.ApplyAttribute(Faint, strings.Repeat("░", size-filled)) +
		" " + truncateEnd(text, l.style.Columns-size-2)
}

// renderActiveRows lists running steps before waiting steps, oldest first, so that slow steps are visible.
func (l *liveRenderer) renderActiveRows() []string {
	steps := slices.SortedFunc(maps.Values(l.active), func(a, b activeStep) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), a.startTime.Compare(b.startTime), cmp.Compare(a.Step, b.Step))
	})
	shown := min(len(steps), maxActiveRows, max(l.style.Rows-4, 0))
	availableColumns := l.style.Columns - 9
	var rows []string
	for _, step := range steps[:shown] {
		text := truncateEnd(joinNonEmpty("  ", truncateStart(EscapeLine(step.Step), availableColumns), extractFirstLine(step.detail)), availableColumns)
		rows = append(rows, l.style.ApplyAttribute(step.attribute, fmt.Sprintf("%6s", formatSeconds(time.Since(step.startTime))))+"  "+text)
	}
	if hidden := len(steps) - shown; hidden > 0 {
		rows = append(rows, l.style.ApplyAttribute(Faint, truncateEnd(fmt.Sprintf("        … and %d more", hidden), l.style.Columns-1)))
	}
	return rows
}

// formatSeconds formats d with one-second resolution, so that a live timer does not flicker.
func formatSeconds(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%ds", int(d.Seconds()))
	}
	return FormatDuration(d)
}
