package store

import (
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// A parked run is in the index keyDue once it has a Wake time. A deferred run is parked with the
// status Queued, is in the index keyDeferred, and has no Wake time while the overlap rule blocks it.

// claimedRetryDelay is the delay before ListDue is repeated for a due run whose lock was held.
const claimedRetryDelay = 500 * time.Millisecond

// sweepPageSize limits the time for which Sweep holds the lease.
const sweepPageSize = 1000

func (r *record) isDeferred() bool { return r.Parked && r.Status == engine.Queued }

func deferredPrefix(run engine.RunInfo) string {
	return keyDeferred + hashName(run.OverlapGroup()) + "/"
}

// dueEntry returns the run's entry in the index keyDue, if it has one.
func (r *record) dueEntry() (_ queueEntry, found bool) {
	position := uint64(max(1, r.Wake.UnixMicro()))
	if r.CancelRequested {
		position = 0
	}
	return queueEntry{keyDue, r.key(kv.FormatOrdinal(position))}, r.Parked && (r.CancelRequested || !r.Wake.IsZero())
}

func (r *record) queueEntries() (entries []queueEntry) {
	if r == nil || !r.Parked {
		return nil
	}
	if r.isDeferred() {
		entries = append(entries, queueEntry{deferredPrefix(r.RunInfo), r.key("")})
	}
	if entry, found := r.dueEntry(); found {
		entries = append(entries, entry)
	}
	return entries
}

// updateQueues replaces the entries of old, which may be nil, with those of r.
func updateQueues(t *kv.Txn, old, r *record) {
	before, after := old.queueEntries(), r.queueEntries()
	for _, entry := range before {
		if !slices.Contains(after, entry) {
			entry.remove(t)
		}
	}
	for _, entry := range after {
		if !slices.Contains(before, entry) {
			entry.add(t, r.ID)
		}
	}
}

// findFirstDeferred returns the oldest deferred run of the overlap group of run, or nil.
func findFirstDeferred(t *kv.Txn, run engine.RunInfo) *record {
	index := deferredPrefix(run)
	if head := readQueueHead(t, index); head != "" {
		return getRun(t, string(t.Get(index+head)))
	}
	return nil
}

// setDue makes the parked run r due at wake, unless it is due earlier.
func (rs Runs) setDue(t *kv.Txn, r *record, wake time.Time) {
	if due := r.Summary; due.Wake.IsZero() || wake.Before(due.Wake) {
		due.Wake = wake
		rs.put(t, r, due)
	}
}

// isUnblocked reports whether the oldest deferred run of the overlap group of run is not due although nothing blocks it.
func (rs Runs) isUnblocked(t *kv.Txn, run engine.RunInfo) bool {
	first := findFirstDeferred(t, run)
	return first != nil && first.Wake.IsZero() &&
		admission.Decide(first.RunInfo, engine.OverlapQueue, rs.listAhead(t, first.RunInfo, first, false)).Status == engine.Running
}

// unblockGroup makes the oldest deferred run of the overlap group of run due. Its admission defers it again if it is still blocked.
func (rs Runs) unblockGroup(t *kv.Txn, run engine.RunInfo) {
	if first := findFirstDeferred(t, run); first != nil {
		rs.setDue(t, first, first.Updated)
	}
}

// wakeDependants makes the runs due that waited for the end of ended.
func (rs Runs) wakeDependants(t *kv.Txn, ended *record) {
	if ended.Status != engine.Skipped {
		rs.unblockGroup(t, ended.RunInfo)
	}
	if ended.ParentRun == "" {
		return
	}
	if parent := getRun(t, ended.ParentRun); parent != nil && parent.Parked && !parent.isDeferred() {
		rs.setDue(t, parent, ended.Updated)
	}
}

// ListDue implements backend.Queue.
func (rs Runs) ListDue(now time.Time, limit int, skip func(engine.Summary) bool) (due []engine.Summary, next time.Time, err error) {
	err = rs.store.view(func(t *kv.Txn) {
		head := readQueueHead(t, keyDue)
		if head == "" {
			return
		}
		for _, id := range t.Scan(keyDue, head) {
			r := getRun(t, string(id))
			switch {
			case r == nil || !r.Parked: // an older ruflo has continued it
			case r.Wake.After(now) && !r.CancelRequested:
				if next.IsZero() || r.Wake.Before(next) {
					next = r.Wake
				}
				return
			case skip(rs.buildSummary(r)):
			case rs.store.Locks.IsAlive(r.ID):
				next = now.Add(claimedRetryDelay)
			default:
				if due = append(due, rs.buildSummary(r)); len(due) == limit {
					return
				}
			}
		}
	})
	return due, next, err
}

// RequestCancel sets CancelRequested if run id is parked and has no process, and reports whether it is.
func (rs Runs) RequestCancel(id string) (isParked bool, err error) {
	err = withRun(rs.store.update, id, func(t *kv.Txn, r *record) {
		if isParked = r.Parked && !rs.store.Locks.IsAlive(id); isParked {
			summary := r.Summary
			summary.CancelRequested = true
			rs.put(t, r, summary)
		}
	})
	return isParked, err
}

// Sweep implements backend.Queue. It also indexes the runs that were parked before the index keyDue existed.
func (rs Runs) Sweep() (interrupted []engine.Summary, hasBlocked bool, err error) {
	var repairs []string
	checkedGroups := map[string]bool{}
	needsRepair := func(t *kv.Txn, r *record) bool {
		if entry, found := r.dueEntry(); found {
			return t.Get(entry.index+entry.key) == nil
		}
		if !r.isDeferred() || checkedGroups[r.OverlapGroup()] {
			return false
		}
		checkedGroups[r.OverlapGroup()], hasBlocked = true, true
		return rs.isUnblocked(t, r.RunInfo)
	}
	err = rs.visitUnfinished(func(t *kv.Txn, r *record) {
		if needsRepair(t, r) {
			repairs = append(repairs, r.ID)
		} else if summary := rs.buildSummary(r); summary.Status == engine.Interrupted {
			interrupted = append(interrupted, summary)
		}
	})
	if slices.Reverse(interrupted); err != nil || len(repairs) == 0 {
		return interrupted, hasBlocked, err
	}
	return interrupted, hasBlocked, rs.store.update(func(t *kv.Txn) {
		for _, id := range repairs {
			if r := getRun(t, id); r != nil {
				updateQueues(t, nil, r)
				rs.unblockGroup(t, r.RunInfo)
			}
			t.Checkpoint()
		}
	})
}

// visitUnfinished calls visit for each unfinished run, newest first.
func (rs Runs) visitUnfinished(visit func(*kv.Txn, *record)) (err error) {
	for from, count := "", sweepPageSize; count == sweepPageSize && err == nil; {
		count = 0
		err = rs.store.view(func(t *kv.Txn) {
			for r := range scanRuns(t, statusScope(engine.Waiting), from) {
				visit(t, r)
				if from, count = kv.FormatOrdinal(^r.serial+1), count+1; count == sweepPageSize {
					return
				}
			}
		})
	}
	return err
}
