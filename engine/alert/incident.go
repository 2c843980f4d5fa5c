package alert

import (
	"maps"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// cause identifies one of a flow's concurrent incidents. It is the Kind of the incident's alert, or causeOverdue.
type cause string

// causeOverdue is the cause of the late alert for flow(expect_success_every=).
const causeOverdue cause = "overdue"

// maxClockSkew is how far another machine's clock may be ahead. A later stored time means that the clock was set back.
const maxClockSkew = time.Minute

// flowRecord is the stored alert state of a flow. It is one record, so that an incident opens atomically with its alert.
type flowRecord struct {
	// File locates the flow's project.
	File      string              `json:"file"`
	Incidents map[cause]*incident `json:"incidents,omitempty"`
	// Latest has the time of each cause's latest occurrence, also after its incident has closed.
	Latest map[cause]time.Time `json:"latest,omitempty"`
	// Interrupted maps the ID of each interrupted run that was reported to its Summary.Updated.
	Interrupted map[string]time.Time `json:"interrupted,omitempty"`
	// LastSuccess is zero until a server sees flow(expect_success_every=), which sets it to the current time.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Outbox has the alerts that are not in the log yet, oldest first.
	Outbox []*queuedAlert `json:"outbox,omitempty"`
}

// incident is a problem for which an alert was raised.
type incident struct {
	Kind Kind `json:"kind"`
	// Last and RunID are from the latest occurrence.
	Last  time.Time `json:"last"`
	RunID string    `json:"run_id,omitzero"`
	// IsInvalidFile is true if the flow's file itself failed to evaluate, so that an evaluation can close the incident.
	IsInvalidFile bool `json:"invalid_file,omitzero"`
}

// isKnown reports whether the occurrence of c at instant, or a later one, has been applied.
func (r *flowRecord) isKnown(c cause, instant, now time.Time) bool {
	return !instant.After(r.Latest[c]) && !r.Latest[c].After(now.Add(maxClockSkew))
}

// addOccurrence extends the incident of c, or else opens one and queues alert.
func (r *flowRecord) addOccurrence(c cause, instant time.Time, alert Alert) {
	if r.Incidents[c] == nil {
		r.Incidents[c] = &incident{Kind: alert.Kind}
		r.enqueue(alert)
	}
	r.Incidents[c].Last, r.Incidents[c].RunID, r.Latest[c] = instant, alert.RunID, instant
}

// isResolvedBy reports whether the successful run closes the incident of c. A run that was
// already active at the last occurrence does not, or a flow that is always slow would alert at every run.
func (i *incident) isResolvedBy(c cause, run engine.Summary, now time.Time) bool {
	isResumed := run.ID == i.RunID && i.Kind != Late
	if c == causeOverdue || isResumed {
		return run.Updated.After(i.Last)
	}
	return run.Started.After(i.Last) || i.Last.After(now.Add(maxClockSkew))
}

// closeIncidents deletes the incidents for which isResolved is true, and returns their kinds.
func (r *flowRecord) closeIncidents(isResolved func(cause, *incident) bool) (closed []Kind) {
	maps.DeleteFunc(r.Incidents, func(c cause, i *incident) bool {
		if !isResolved(c, i) {
			return false
		}
		closed = append(closed, i.Kind)
		return true
	})
	return closed
}

// replaceInterrupted forgets the runs that are not in current, and returns those of reportable that were not reported.
func (r *flowRecord) replaceInterrupted(current, reportable []engine.Summary) (unreported []engine.Summary) {
	previous := r.Interrupted
	r.Interrupted = map[string]time.Time{}
	for _, run := range current {
		if updated, isReported := previous[run.ID]; isReported && updated.Equal(run.Updated) {
			r.Interrupted[run.ID] = updated
		}
	}
	return slices.DeleteFunc(slices.Clone(reportable), func(run engine.Summary) bool {
		_, isReported := r.Interrupted[run.ID]
		r.Interrupted[run.ID] = run.Updated
		return isReported
	})
}
