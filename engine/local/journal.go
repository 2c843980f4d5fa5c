package local

import (
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/callstack"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/store"
)

const (
	// commitDelay is how long events are buffered if no task waits for them and their loss would repeat no side
	// effect.
	commitDelay = 5 * time.Millisecond
	// minCommitInterval groups a burst of results into one commit on a fast disk. It does not delay a task that
	// waits for a sync.
	minCommitInterval = time.Millisecond
	// maxSummaryAge bounds how far the stored Summary.Updated may lag.
	maxSummaryAge = time.Second
	// maxPendingEvents is the number of uncommitted events above which tasks wait for a commit.
	maxPendingEvents = 4096
)

// journal buffers the uncommitted records of a run. The first goroutine that needs a sync commits for all
// of them.
type journal struct {
	events  []engine.Event
	changes []timedChange
	cached  []engine.CacheEntry
	// checkpoint, if set, is the state before events.
	checkpoint []byte
	// spareEvents and spareChanges are the buffers of the previous commit, for reuse.
	spareEvents  []engine.Event
	spareChanges []timedChange

	// syncedCount is the number of durable events. planEventCount is the number of events up to this
	// execution's plan.
	syncedCount, planEventCount int
	// recorded is the run's entry in the index.
	recorded engine.Summary

	committing bool
	committed  sync.Cond
	// commitRequests triggers a commit. delayed is true while a timer for one is set.
	commitRequests chan struct{}
	delayed        bool
}

type timedChange struct {
	engine.Change
	timestamp time.Time
}

func (r *run) queueDecision(decision engine.Decision) {
	if len(decision.Events) == 0 {
		return
	}
	r.events = append(r.events, decision.Events...)
	for _, change := range decision.Changes {
		r.changes = append(r.changes, timedChange{change, decision.Events[0].Time})
	}
	if !r.delayed {
		r.delayed = true
		time.AfterFunc(commitDelay, r.commitDelayedEvents)
	}
}

func (r *run) commitDelayedEvents() {
	callstack.Grow()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delayed = false
	r.syncTo(r.state.Events())
}

func (r *run) commitWhenDue() {
	callstack.Grow()
	for {
		select {
		case <-r.closedCh:
			return
		case <-r.commitRequests:
			r.mu.Lock()
			r.syncTo(r.state.Events())
			r.mu.Unlock()
			select {
			case <-r.closedCh:
			case <-time.After(minCommitInterval):
			}
		}
	}
}

// syncTo returns once count events are durable, or the run is aborted. Like commit, it releases the mutex
// while it waits.
func (r *run) syncTo(count int) {
	for r.syncedCount < count && r.fatalErr == nil {
		if r.committing {
			r.committed.Wait()
		} else {
			r.commit(store.Commit{Summary: r.buildInterimSummary()})
		}
	}
}

// buildInterimSummary returns nil if the stored summary needs no update. Only commitLast stores a final or
// parked status.
func (r *run) buildInterimSummary() *engine.Summary {
	now, previous := r.state.Summary(), r.recorded
	same := now.Status == previous.Status && now.Paused == previous.Paused && now.Error == previous.Error && now.Wake.Equal(previous.Wake) && len(now.ChildRuns) == len(previous.ChildRuns) &&
		now.Approvers.Equal(previous.Approvers) && now.Updated.Sub(previous.Updated).Abs() < maxSummaryAge
	if same || now.Status.Ended() || now.Parked {
		return nil
	}
	return &now
}

// commit adds the buffered records to c, syncs it, and then emits its changes.
func (r *run) commit(c store.Commit) {
	c.From, c.Events, c.Cache = r.syncedCount, r.events, r.cached
	if len(c.Events) > 0 {
		c.Checkpoint, r.checkpoint = r.checkpoint, nil
	}
	changes := r.changes
	r.events, r.changes, r.cached, r.committing = r.spareEvents, r.spareChanges, nil, true
	r.mu.Unlock()
	err := r.claim.Commit(c)
	if err == nil {
		r.emitChanges(changes)
	}
	r.mu.Lock()
	r.spareEvents, r.spareChanges, r.committing = c.Events[:0], changes[:0], false
	r.committed.Broadcast()
	if err != nil {
		r.abort(err)
		return
	}
	if r.syncedCount += len(c.Events); c.Summary != nil {
		r.recorded = *c.Summary
	}
}

func (r *run) emitChanges(changes []timedChange) {
	for _, change := range changes {
		if change.Status != engine.Running && !change.Kept {
			r.log.Write(runs.LogChange(change.Change, change.timestamp))
		}
		if r.session.Observer != nil {
			r.session.Observer.Changed(change.Change)
		}
	}
}

// commitLast commits the remaining records, with the final status and the flow state if the run has ended.
// It returns the summary that readers will see.
func (r *run) commitLast() engine.Summary {
	for r.committing {
		r.committed.Wait()
	}
	if r.fatalErr == nil && (r.started || r.cancelled && r.state.Events() == 0) {
		summary := r.state.Summary()
		if !r.started {
			summary = engine.Summary{RunInfo: r.recorded.RunInfo, Status: engine.Cancelled, Updated: time.Now()}
		}
		r.commit(store.Commit{Summary: &summary, SignalsSeen: r.state.SignalCount(), State: r.state.StateChanges()})
	}
	summary := r.recorded
	if summary.Status.Ended() {
		r.store.Locks.ClearCancelRequest(r.id)
	} else if !summary.Parked {
		summary.Status = engine.Interrupted
	}
	return summary
}
