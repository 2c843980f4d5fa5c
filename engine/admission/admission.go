// Package admission decides whether a run or a step may start, given the others. It does no I/O and reads no clock.
//
//   - admission.go applies the overlap rule to a run.
//   - A [Table] has the holders, waiters and rate windows of pools (table.go), and grant.go decides who is served next.
//   - deadlock.go finds cycles through pools and the overlap rule.
//   - A [Broker] connects one run's decider to a Table (broker.go).
//   - A back end stores one [SharedTable] for the project's pools (shared.go), which status.go describes.
package admission

import (
	"iter"

	"github.com/ruflo-engine/ruflo/engine"
)

// IsExclusive reports whether overlap admits one run of a flow at a time.
func IsExclusive(overlap engine.Overlap) bool {
	return overlap == engine.OverlapSkip || overlap == engine.OverlapQueue
}

// QueueInsteadOfSkip returns the overlap rule for a run that must not be skipped.
func QueueInsteadOfSkip(overlap engine.Overlap) engine.Overlap {
	if overlap == engine.OverlapSkip {
		return engine.OverlapQueue
	}
	return overlap
}

// Decision is the result of Decide.
type Decision struct {
	// Status is Running, Queued or Skipped.
	Status engine.Status
	// BlockingRun is the nearest run ahead, unless Status is Running.
	BlockingRun engine.Summary
	// Error is the Summary.Error of a skipped run.
	Error string
}

// Decide applies overlap to run and the runs with its OverlapKey. ahead yields the unfinished runs of the flow that
// precede it, nearest first. The back end must keep that order stable during the call.
func Decide(run engine.RunInfo, overlap engine.Overlap, ahead iter.Seq[engine.Summary]) Decision {
	decision := Decision{Status: engine.Running}
	if !IsExclusive(overlap) {
		return decision
	}
	for other := range ahead {
		if other.ID == run.ID || other.Status == engine.Interrupted || other.OverlapKey != run.OverlapKey {
			continue
		}
		if decision.Status == engine.Running {
			reason := "run " + other.ID + " of this flow is still " + string(other.Status) + `, and overlap is "skip"`
			decision = Decision{engine.Skipped, other, reason}
		}
		if overlap == engine.OverlapQueue || isBlockedByBackfill(run, other) {
			return Decision{Status: engine.Queued, BlockingRun: decision.BlockingRun}
		}
	}
	return decision
}

// isBlockedByBackfill reports whether run is a scheduled slot that would be lost because of a backfill.
func isBlockedByBackfill(run engine.RunInfo, other engine.Summary) bool {
	return run.Trigger == engine.TriggerSchedule && (other.Trigger == engine.TriggerBackfill || other.Backfilled)
}
