package runs

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	// writePollInterval limits the delay until a signal from another process is detected.
	writePollInterval = 500 * time.Millisecond
	// sweepInterval limits the delay until the runs of a crashed server are detected.
	sweepInterval = 30 * time.Second
	// sweepCostFactor times the duration of a sweep is the interval while runs are queued behind one that may crash.
	sweepCostFactor = 100
	// resumeRetryInterval is the backoff after a failed resume.
	resumeRetryInterval = time.Minute
)

// Recovery resumes the interrupted runs of a server, and wakes the deferred and parked runs as slots become free.
type Recovery struct {
	manager  *Manager
	isServed func(file string) bool
	// lastDispatch is the start time of the last dispatch, and nextDispatch, unless zero, the deadline for the next.
	lastDispatch, nextDispatch time.Time
	// lastSweep and sweepDuration describe the last Sweep. hasBlocked is its result.
	lastSweep     time.Time
	sweepDuration time.Duration
	hasBlocked    bool

	mu sync.Mutex
	// retryTimes maps the ID of a run that is being resumed, or that failed to resume, to the time of its next attempt.
	retryTimes map[string]time.Time
}

// NewRecovery returns a Recovery for the runs whose flow file satisfies isServed. From then on, manager
// defers and suspends runs, so Watch must be called.
func NewRecovery(manager *Manager, isServed func(file string) bool) *Recovery {
	manager.hasRecovery = true
	return &Recovery{manager: manager, isServed: isServed, retryTimes: map[string]time.Time{}}
}

// RequestDispatch makes Watch look for due runs immediately. It does not block.
func (r *Recovery) RequestDispatch() { host.Notify(r.manager.dispatchCh) }

// Watch continues runs when a timer is due, a slot is free or the storage changes, until the manager shuts down.
func (r *Recovery) Watch() {
	for isRequested := true; r.manager.ctx.Err() == nil; {
		now := r.manager.Service.Now().Round(0)
		// A time before the last sweep or dispatch means that the clock was set back.
		if now.Sub(r.lastSweep) >= r.selectSweepInterval() || now.Before(r.lastSweep) {
			r.Sweep()
			isRequested = true
		}
		if isDue := !r.nextDispatch.IsZero() && !now.Before(r.nextDispatch); isRequested || isDue || now.Before(r.lastDispatch) || r.hasNewWrites() {
			r.logError(errors.Join(r.dispatch(), r.manager.collectDetached()))
		}
		delay := writePollInterval
		if !r.nextDispatch.IsZero() {
			delay = min(delay, r.nextDispatch.Sub(r.manager.Service.Now()))
		}
		select {
		case <-r.manager.ctx.Done():
		case <-r.manager.dispatchCh:
			isRequested = true
		case <-time.After(delay):
			isRequested = false
		}
	}
}

func (r *Recovery) selectSweepInterval() time.Duration {
	if r.hasBlocked || r.manager.hasDeferred.Load() {
		return min(max(time.Second, sweepCostFactor*r.sweepDuration), sweepInterval)
	}
	return sweepInterval
}

func (r *Recovery) hasNewWrites() bool {
	// File modification times are coarse, so a write shortly before lastDispatch also counts.
	return r.manager.Service.LastWrite().After(r.lastDispatch.Add(-50 * time.Millisecond))
}

func (r *Recovery) logError(err error) {
	if err != nil && r.manager.ctx.Err() == nil {
		r.manager.log.Error().Msg(err.Error())
	}
}

// Sweep resumes the interrupted server runs, oldest first. It defers those for which no slot is free.
func (r *Recovery) Sweep() {
	m, started := r.manager, time.Now()
	r.lastSweep = m.Service.Now().Round(0)
	m.hasDeferred.Store(false)
	interrupted, hasBlocked, err := m.Service.Sweep(m.ctx)
	r.sweepDuration, r.hasBlocked = time.Since(started), hasBlocked
	r.logError(err)
	for _, run := range interrupted {
		if IsServerRun(run) && r.isServed(run.File) && r.beginAttempt(run.ID) {
			_, err := m.resumeRun(m.ctx, run, backend.ResumeRequest{Pinned: true, Recovery: true}, m.slots.TryAcquire(false))
			r.endAttempt(run, err)
		}
	}
}

// dispatch wakes as many due runs as there are free slots.
func (r *Recovery) dispatch() error {
	m := r.manager
	r.lastDispatch = m.Service.Now().Round(0)
	r.mu.Lock()
	maps.DeleteFunc(r.retryTimes, func(_ string, until time.Time) bool { return !until.IsZero() && !until.After(r.lastDispatch) })
	skipped := make(map[string]bool, len(r.retryTimes))
	for id := range r.retryTimes {
		skipped[id] = true
	}
	r.mu.Unlock()
	for {
		// One more than the free slots shows whether a backlog remains.
		limit := m.slots.CountFree() + 1
		due, next, err := m.Service.ListDue(m.ctx, r.lastDispatch, limit, func(run engine.Summary) bool { return skipped[run.ID] })
		if r.nextDispatch = next; err != nil {
			r.nextDispatch = r.lastDispatch.Add(10 * writePollInterval)
			return err
		}
		for _, run := range due {
			if skipped[run.ID] = true; !r.wakeRoot(run) {
				m.slots.SetBacklog(true)
				return nil
			}
		}
		if len(due) < limit {
			m.slots.SetBacklog(false)
			return nil
		}
	}
}

// wakeRoot wakes run or, for a subflow, its root run once that is parked too. It returns false if no slot is free.
func (r *Recovery) wakeRoot(run engine.Summary) bool {
	m := r.manager
	root, err := m.Service.FindRootRun(m.ctx, run)
	if r.logError(err); err != nil || root.ID != run.ID && (!root.Parked || root.Status == engine.Queued) || !r.isServed(root.File) {
		return true
	}
	if !r.beginAttempt(root.ID) {
		return true
	}
	slot := m.slots.TryAcquire(false)
	if slot == nil && !root.CancelRequested {
		r.endAttempt(root, nil)
		return false
	}
	go r.wakeRun(root, slot)
	return true
}

func (r *Recovery) wakeRun(run engine.Summary, slot *admission.Slot) {
	err := r.manager.wakeRun(run, slot)
	r.endAttempt(run, err)
	if !errors.Is(err, backend.ErrConflict) {
		r.RequestDispatch() // the run may already be due again
	}
}

// beginAttempt returns false if the run id is being resumed, or is in backoff.
func (r *Recovery) beginAttempt(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, found := r.retryTimes[id]
	if !found {
		r.retryTimes[id] = time.Time{}
	}
	return !found
}

func (r *Recovery) endAttempt(run engine.Summary, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// ErrConflict means that another process resumed the run first.
	if err == nil || errors.Is(err, backend.ErrConflict) || errors.Is(err, context.Canceled) {
		delete(r.retryTimes, run.ID)
		return
	}
	r.retryTimes[run.ID] = r.manager.Service.Now().Add(resumeRetryInterval)
	r.manager.log.Error().Str("flow", run.Flow).Str("run", run.ID).Msg("cannot continue: " + err.Error())
}
