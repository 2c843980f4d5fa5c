package runs

import (
	"fmt"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

func LogChange(change engine.Change, timestamp time.Time) engine.LogEntry {
	level, summary := "info", string(change.Status)
	switch {
	case change.Redo:
		summary = "runs again"
	case change.Kept:
		summary += " (kept)"
	case change.Cached:
		summary += " (cached)"
	case change.Status == engine.Running:
		summary = "started"
	case change.Duration > 0:
		summary += " after " + change.Duration.Round(time.Millisecond).String()
	}
	if change.Status == engine.Failed && !change.Allowed {
		level = "error"
	} else if change.Error != "" || change.Status == engine.Blocked || change.Status == engine.Cancelled {
		level = "warn"
	}
	return engine.LogEntry{Time: timestamp, Level: level, Step: change.Step, Attempt: change.Attempt,
		Message: joinDetails(summary, change.Error, change.Reason)}
}

// LogPlan returns the log entry for a RunStarted or RunResumed event.
func LogPlan(event engine.Event) engine.LogEntry {
	summary := "started"
	if event.Kind == engine.RunResumed {
		summary = "resumed"
	}
	return engine.LogEntry{Time: event.Time, Level: "info",
		Message: fmt.Sprintf("run %s of %s %s", event.Plan.Run.ID, event.Plan.Run.Flow, summary)}
}

func LogStatus(run engine.Summary, timestamp time.Time) engine.LogEntry {
	level := "info"
	if run.Status == engine.Failed {
		level = "error"
	}
	return engine.LogEntry{Time: timestamp, Level: level, Message: joinDetails("run "+string(run.Status), run.Error, "")}
}

func joinDetails(summary, errorText, reason string) string {
	switch {
	case errorText == "" && reason == "":
		return summary
	case errorText == "" || reason == "":
		return summary + ": " + errorText + reason
	}
	return summary + ": " + strings.TrimRight(errorText, "\n") + "; " + reason
}
