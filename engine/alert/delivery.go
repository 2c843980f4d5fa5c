package alert

import (
	"context"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	// attemptTimeout limits one execution of on_alert.
	attemptTimeout = time.Minute
	// claimTimeout is the delay until another process repeats an attempt whose process was killed.
	claimTimeout = attemptTimeout + 10*time.Second
	// shutdownGracePeriod lets an attempt finish, because one that is stopped may arrive and is repeated.
	shutdownGracePeriod = 5 * time.Second
	// The delay between attempts doubles from minRetryDelay to maxRetryDelay. A Retry-After counts up to maxRetryAfter.
	minRetryDelay, maxRetryDelay, maxRetryAfter = time.Second, 5 * time.Minute, time.Hour
	// maxAge is the age at which an undelivered alert is abandoned, and an unreported run is ignored.
	maxAge = 7 * 24 * time.Hour
)

// getDueTime returns NextAttempt, unless that is implausibly late because the clock was set back.
func (q *queuedAlert) getDueTime(now time.Time) time.Time {
	if q.NextAttempt.After(now.Add(maxRetryAfter + maxClockSkew)) {
		return now
	}
	return q.NextAttempt
}

// findNextDelivery returns the pending alert that is due first, and when. A claimed
// alert blocks the others, so that the alerts of a flow are not sent concurrently.
func (r *flowRecord) findNextDelivery(now time.Time) (next *queuedAlert, due time.Time) {
	for _, queued := range r.Outbox {
		switch dueTime := queued.getDueTime(now); {
		case queued.Status != Pending:
		case queued.IsClaimed:
			return queued, dueTime
		case next == nil || due.After(now) && dueTime.Before(due):
			next, due = queued, dueTime
		}
	}
	return next, due
}

func (q *queuedAlert) applyResult(result handlerResult, now time.Time) {
	q.IsClaimed, q.NextAttempt, q.DeliveryError, q.Completed = false, time.Time{}, result.errorText, result.completed
	switch {
	case result.errorText == "" && result.hasSideEffects:
		q.Status, q.Sent = Sent, now
	case result.errorText == "":
		q.Status = Ignored
	case now.Sub(q.Raised) > maxAge:
		q.Status = Abandoned
	default:
		backoff := min(minRetryDelay<<min(q.Attempts-1, 16), maxRetryDelay)
		q.Status, q.NextAttempt = Pending, now.Add(max(backoff, min(result.retryAfter, maxRetryAfter)))
	}
}

// deliverDue makes one attempt for each due alert of flow. It returns when the next attempt is due, or the zero time.
// The alerts stay pending if project has no OnAlert.
func (s *Service) deliverDue(ctx context.Context, flow string, project engine.Project) (next time.Time, _ error) {
	if project.OnAlert == nil {
		return next, nil
	}
	for start := s.Runs.Now(); ctx.Err() == nil; {
		var claimed *queuedAlert
		err := s.updateRecord(ctx, flow, func(r *flowRecord) bool {
			queued, due := r.findNextDelivery(start)
			if claimed, next = nil, due; queued == nil || due.After(start) {
				return false
			}
			queued.IsClaimed, queued.NextAttempt, queued.Attempts = true, s.Runs.Now().Add(claimTimeout), queued.Attempts+1
			claimed = queued
			return true
		})
		if err != nil {
			return next, err
		} else if claimed == nil {
			return next, s.archiveAlerts(ctx, flow)
		} else if err := s.deliverClaimed(ctx, project, *claimed); err != nil {
			return next, err
		}
	}
	return next, ctx.Err()
}

func (s *Service) deliverClaimed(ctx context.Context, project engine.Project, claimed queuedAlert) error {
	uncancelled := context.WithoutCancel(ctx)
	attemptCtx, stop := context.WithCancel(uncancelled)
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGracePeriod, stop) })()
	result := runHandler(attemptCtx, project, s.Runs.Actions, claimed)
	claimed.applyResult(result, s.Runs.Now().Round(0))
	err := s.updateRecord(uncancelled, claimed.Flow, func(r *flowRecord) bool {
		// If this process was suspended, another may have claimed the alert since.
		index := slices.IndexFunc(r.Outbox, func(queued *queuedAlert) bool { return queued.ID == claimed.ID && queued.Attempts == claimed.Attempts })
		if index >= 0 {
			r.Outbox[index] = &claimed
		}
		return index >= 0
	})
	if s.OnDelivery != nil {
		s.OnDelivery(claimed.Alert)
	}
	return err
}
