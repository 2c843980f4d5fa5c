package store

import (
	"iter"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Admission is a request to start a claimed run under its flow's overlap policy.
type Admission struct {
	Run     engine.RunInfo
	Overlap engine.Overlap
	// CanDefer parks the run if it is queued. MustDefer also queues it if Overlap would let it start.
	CanDefer, MustDefer bool
	// Snapshot, if not nil, replaces the run's stored inputs.
	Snapshot *Snapshot
	// Records are stored in the same commit.
	Records []backend.Record[[]byte]
}

// Admit stores the run as running, queued or skipped, and returns its summary and the blocking run, if any. A
// queued run calls it again. The lease serializes concurrent calls.
func (c *Claim) Admit(request Admission) (summary, blockingRun engine.Summary, err error) {
	s := c.store
	inputs, err := c.packInputs(request.Snapshot)
	if err != nil {
		return summary, blockingRun, err
	}
	err = s.update(func(t *kv.Txn) {
		old := getRun(t, c.id)
		summary = engine.Summary{RunInfo: request.Run, Status: engine.Running, Updated: time.Now()}
		overlap := request.Overlap
		if old != nil && old.Parked && !old.isDeferred() {
			overlap = engine.OverlapAllow // it was admitted before it parked
		} else if old != nil {
			overlap = admission.QueueInsteadOfSkip(overlap)
		}
		decision := admission.Decide(request.Run, overlap, s.Runs.listAhead(t, request.Run, old, request.CanDefer))
		blockingRun, summary.Status, summary.Error = decision.BlockingRun, decision.Status, decision.Error
		if request.MustDefer && summary.Status == engine.Running {
			summary.Status, summary.Wake = engine.Queued, summary.Updated
		}
		summary.Parked = request.CanDefer && summary.Status == engine.Queued
		if summary.Status == engine.Skipped {
			inputs = nil
		} else if summary.Status == engine.Queued && old != nil && old.Status == engine.Queued && inputs == nil {
			summary = s.Runs.buildSummary(old)
			return
		}
		for _, record := range request.Records {
			t.Put(keyRecord+record.Key, record.Value)
		}
		addSources(t, inputs)
		putInputs(t, s.Runs.put(t, old, summary), inputs)
	})
	return summary, blockingRun, err
}

// listAhead yields the unfinished runs of the flow of run, newest first, except those queued after current,
// which is nil for a new run. Of the deferred runs it yields only the oldest, and only if includesDeferred
// is true, because a command or a subflow must not depend on a server's free slots.
func (rs Runs) listAhead(t *kv.Txn, run engine.RunInfo, current *record, includesDeferred bool) iter.Seq[engine.Summary] {
	return func(yield func(engine.Summary) bool) {
		for r := range scanRuns(t, unfinishedScope(run.Flow), "") {
			if isBehind := r.Status == engine.Queued && current != nil && r.serial > current.serial; !isBehind && !yield(rs.buildSummary(r)) {
				return
			}
		}
		if !includesDeferred {
			return
		}
		if first := findFirstDeferred(t, run); first != nil && (current == nil || first.serial < current.serial) {
			yield(rs.buildSummary(first))
		}
	}
}
