package local

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// maxSleep makes timers follow the wall clock, because the monotonic clock stops during a suspend.
const maxSleep = time.Second

// watchTimers delivers timers, signals and cancel requests to the run until it is closed.
func (r *run) watchTimers() {
	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for wasWoken := true; !host.IsClosed(r.closedCh); {
		// Signals are read first, so that a run does not park when one is pending.
		if wasWoken || r.session.NoWait {
			wasWoken = !r.readRequests()
		}
		r.fireTimers(timer)
		select {
		case <-r.closedCh:
		case <-r.wakeCh:
			wasWoken = true
		case <-r.timerCh:
		case <-timer.C:
		}
	}
}

// readRequests returns false if it has left the signals unread, because the run is about to park.
func (r *run) readRequests() (isComplete bool) {
	cancel := r.store.Locks.IsCancelRequested(r.id)
	if cancel {
		r.Cancel()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel && !r.state.Summary().Parked {
		if r.syncTo(r.state.Events()); r.fatalErr == nil {
			r.store.Locks.ClearCancelRequest(r.id)
		}
	}
	seen := r.state.SignalCount()
	r.mu.Unlock()
	signals, err := r.store.Signals.List(r.id, seen)
	r.mu.Lock()
	if err != nil {
		r.abort(err)
	}
	if r.isParking() {
		return false
	}
	for i := range signals {
		r.handleEvent(engine.Event{Kind: engine.SignalReceived, Signal: &signals[i]})
	}
	return true
}

// fireTimers fires the due timers and resets timer for the next. It parks an idle run under NoWait, or that is being suspended.
func (r *run) fireTimers(timer *time.Timer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, mustPoll := time.Now(), r.isParking()
	if !mustPoll {
		for event := range r.timers.Due(now.Round(0)) {
			r.handleEvent(event)
		}
		mustPoll = r.isSupervisedRoot() && r.suspendIfWaiting(now)
	}
	isParking := r.isParking()
	if (r.session.NoWait || isParking) && r.state.Idle() {
		r.handleEvent(engine.Event{Kind: engine.RunParked})
	}
	if timer.Stop(); !r.timers.Next().IsZero() && !isParking {
		timer.Reset(min(r.timers.Next().Sub(now.Round(0)), maxSleep))
	} else if mustPoll {
		timer.Reset(maxSleep)
	}
}
