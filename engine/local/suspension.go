package local

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// A supervised run is suspended together with its child runs, once all of them only wait. The
// leaves park first, which ends their parents' subflow tasks, so that the parents can park too.

const (
	// parkTimeout is how long a run ignores timers and signals while its child runs park.
	parkTimeout = 5 * time.Second
	// eventsPerLingerSecond delays the suspension of a long history, because a resume replays it.
	eventsPerLingerSecond = 1000
)

// suspension is the state of a supervised run. run.mu guards children and parkDeadline.
type suspension struct {
	parent   *run
	children map[*run]struct{}
	// parkDeadline is in the future while the run tree is being suspended.
	parkDeadline time.Time

	// The other fields belong to the watchTimers of a root run. idleSince is when its tree reached eventCount.
	eventCount int
	idleSince  time.Time
	isWaiting  bool
}

func (r *run) isSupervisedRoot() bool {
	return r.session.Supervision != nil && r.session.AncestorFlows == nil
}

// joinTree registers a supervised run, and links a child run to its parent.
func (r *run) joinTree() {
	if r.session.Supervision == nil {
		return
	}
	r.children = map[*run]struct{}{}
	r.owner.supervised.Store(r.id, r)
	if parent, found := r.owner.supervised.Load(r.prepared.Plan.Run.ParentRun); found && r.session.AncestorFlows != nil {
		r.parent = parent.(*run)
		r.parent.mu.Lock()
		defer r.parent.mu.Unlock()
		r.parent.children[r] = struct{}{}
	}
}

func (r *run) leaveTree() {
	r.owner.supervised.CompareAndDelete(r.id, r)
	if r.parent != nil {
		r.parent.mu.Lock()
		defer r.parent.mu.Unlock()
		delete(r.parent.children, r)
	}
}

// notifyIfWaiting wakes the run and its root if the run may have begun to only wait.
func (r *run) notifyIfWaiting() {
	if _, onlyWaits := r.state.CountAwaitedSubflows(); !onlyWaits && !r.isQueued {
		return
	}
	for member := r; member != nil; member = member.parent {
		host.Notify(member.timerCh)
	}
}

func (r *run) isParking() bool { return !r.cancelled && time.Now().Before(r.parkDeadline) }

// lockWaitingTree locks the descendants of r, which is locked, and appends them to members. It
// stops and returns false at the first run that does not only wait.
func (r *run) lockWaitingTree(members *[]*run) bool {
	subflowCount, onlyWaits := r.state.CountAwaitedSubflows()
	if !r.started {
		return r.isQueued && !r.closed
	}
	if !onlyWaits || r.closed || subflowCount != len(r.children) {
		return false
	}
	for child := range r.children {
		child.mu.Lock()
		if *members = append(*members, child); !child.lockWaitingTree(members) {
			return false
		}
	}
	return true
}

// canSuspend is false if a resume would lose or repeat something.
func (r *run) canSuspend() bool {
	hasPermits := len(r.broker.Tickets) > 0 || r.broker.HasMoved || len(r.broker.Own.Windows) > 0
	return r.started && !r.cancelled && !hasPermits && !r.state.HasRedactedResult() && !r.runner.HasLiveResources()
}

// suspendIfWaiting begins to park the tree of a root run that only waits. If it
// cannot, it reports the wait to the server, and returns true to be called again.
func (r *run) suspendIfWaiting(now time.Time) (mustPoll bool) {
	members := []*run{r}
	isWaiting := r.lockWaitingTree(&members)
	defer func() {
		for _, child := range members[1:] {
			child.mu.Unlock()
		}
	}()
	eventCount, hasShortWait := 0, false
	for i := 0; i < len(members) && isWaiting; i++ {
		eventCount += members[i].state.Events()
		wake := members[i].state.NextWake()
		hasShortWait = hasShortWait || !wake.IsZero() && wake.Sub(now) < backend.MinSuspension
	}
	if eventCount != r.eventCount {
		r.eventCount, r.idleSince = eventCount, now
	}
	if isWaiting = isWaiting && !hasShortWait; !isWaiting {
		r.setWaiting(false)
		return false
	}
	canSuspend := now.Sub(r.idleSince) >= time.Duration(eventCount/eventsPerLingerSecond)*time.Second
	for _, member := range members {
		canSuspend = canSuspend && member.canSuspend()
	}
	if !canSuspend {
		r.setWaiting(true)
		return true
	}
	for _, member := range members {
		member.parkDeadline = now.Add(parkTimeout)
		host.Notify(member.timerCh)
	}
	return true
}

func (r *run) setWaiting(isWaiting bool) {
	if r.isSupervisedRoot() && r.isWaiting != isWaiting {
		r.isWaiting = isWaiting
		r.session.Supervision.SetWaiting(isWaiting)
	}
}

// acquireStepSlot blocks until a task of kind may open files, or ctx ends. The caller holds
// r.mu, which is released meanwhile.
func (r *run) acquireStepSlot(ctx context.Context, kind engine.Kind) (release func()) {
	if r.session.Supervision == nil || kind != engine.KindWork {
		return func() {}
	}
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case r.session.Supervision.StepSlots <- struct{}{}:
		return func() { <-r.session.Supervision.StepSlots }
	case <-ctx.Done():
		return func() {}
	}
}
