package engine

import (
	"cmp"
	"slices"
	"strings"
)

// The decider only requests and releases permits. Package admission decides who gets them.

// permitPhase is the progress of a queued step towards its permits.
type permitPhase uint8

const (
	permitNone permitPhase = iota
	// permitBacklogged means that the step is in a permitQueue, and has no open request.
	permitBacklogged
	// permitRequested means that the request has no answer yet. It reserves a slot, so that a granted permit is not idle.
	permitRequested
	// permitDelayed means that the step is a waiter, which has no slot.
	permitDelayed
)

// maxKeyedQueues bounds the permitQueues that distinguish pool keys, and so the open requests of a run.
const maxKeyedQueues = 64

// maxDelayedCount is the number of waiters at which a permitQueue stops opening requests. More would only slow down the table.
const maxDelayedCount = 32

// permitQueue contains the steps that need the same permits. At most Settings.Parallel of
// them have an open request, so a large fan-out takes turns with the steps of other runs.
type permitQueue struct {
	signature string
	// returned contains the steps that were granted permits while they could not start. They precede backlog.
	returned, backlog       fifo
	openCount, delayedCount int
}

func (s *State) isPermitQueueFull(queue *permitQueue) bool {
	return queue.openCount >= s.workQueue.limit || queue.delayedCount >= maxDelayedCount
}

// permitState is the part of an execution that tracks requests for permits. A replay does not restore it.
type permitState struct {
	permitQueues []*permitQueue
	lineage      []string
	// reportedDelays contains the reasons for which a Change has been emitted.
	reportedDelays map[string]bool
}

// findPoolOwner returns the step whose pool option applies to the next or running task of n, or nil.
func (s *State) findPoolOwner(n *node) *Step {
	if len(s.settings.Pools) == 0 || n.checking || n.cancellation != nil || !n.kind.HasSideEffects() {
		return nil
	}
	return n.inheritOption(func(step *Step) *Step {
		if step.Pool != "" || len(step.PoolWeights) > 0 {
			return step
		}
		return nil
	})
}

func (s *State) listPoolUses(n *node, owner *Step) (uses []PoolUse) {
	add := func(name string, weight int) {
		use := PoolUse{ID: PoolID{Name: name}, Weight: weight, Limits: s.settings.Pools[name]}
		if !use.Limits.Shared {
			use.ID.Run = s.run.ID
		}
		if use.Limits.PerKey {
			use.ID.Key = n.inheritOption(func(step *Step) string { return step.PoolKey })
		}
		uses = append(uses, use)
	}
	if owner.Pool != "" {
		add(owner.Pool, 1)
	}
	for name, weight := range owner.PoolWeights {
		add(name, weight)
	}
	// A waiter queues for the first pool that it lacks, so the smallest is first.
	slices.SortFunc(uses, func(a, b PoolUse) int {
		return cmp.Or(cmp.Compare(uint(a.Limits.Size-1), uint(b.Limits.Size-1)), strings.Compare(a.ID.Name, b.ID.Name))
	})
	return uses
}

func (s *State) selectPermitQueue(uses []PoolUse) *permitQueue {
	var names, keys string
	for _, use := range uses {
		names, keys = names+use.ID.Name+"\n", keys+use.ID.Key
	}
	find := func(signature string) int {
		return slices.IndexFunc(s.permitQueues, func(q *permitQueue) bool { return q.signature == signature })
	}
	signature := names + "\n" + keys
	index := find(signature)
	if index < 0 && len(s.permitQueues) >= maxKeyedQueues {
		signature, index = names, find(names)
	}
	if index < 0 {
		index, s.permitQueues = len(s.permitQueues), append(s.permitQueues, &permitQueue{signature: signature})
	}
	return s.permitQueues[index]
}

// requestPermits requests the permits of n, for which a slot is free, or adds n to a backlog.
// It returns false if n needs no permit.
func (s *State) requestPermits(n *node) bool {
	owner := s.findPoolOwner(n)
	if owner == nil {
		return false
	}
	request := &PermitRequest{Run: s.run.ID, Flow: s.run.Flow, Step: n.step.Name, Uses: s.listPoolUses(n, owner), Lineage: s.lineage}
	if n.permitQueue == nil {
		n.editDetails().permitQueue = s.selectPermitQueue(request.Uses)
	}
	switch queue := n.permitQueue; {
	case s.isPermitQueueFull(queue):
		s.setPermitPhase(n, permitBacklogged)
		queue.backlog.push(n)
		return true
	case queue.delayedCount > 0:
		s.setPermitPhase(n, permitDelayed)
	default:
		s.setPermitPhase(n, permitRequested)
	}
	if n.kind == KindSubflow {
		request.ChildRun = s.computeChildRunID(n)
	}
	s.decision.Permits = append(s.decision.Permits, PermitChange{Step: n.step.Name, Request: request})
	return true
}

func (s *State) setPermitPhase(n *node, phase permitPhase) {
	count := func(delta int) {
		if n.permit >= permitRequested {
			n.permitQueue.openCount += delta
		}
		if n.permit == permitDelayed {
			n.permitQueue.delayedCount += delta
		} else if n.permit == permitRequested && n.kind == KindWork {
			s.workQueue.used += delta
		}
	}
	count(-1)
	n.permit = phase
	count(+1)
	if phase == permitNone {
		n.editDetails().permitQueue = nil
	}
}

// withdrawPermits is called when n leaves the phase queued without its permits.
func (s *State) withdrawPermits(n *node) {
	if n.permit >= permitRequested {
		s.decision.Permits = append(s.decision.Permits, PermitChange{Step: n.step.Name, Unused: true})
	}
	s.setPermitPhase(n, permitNone)
}

// releasePermits is called when the task of n has ended.
func (s *State) releasePermits(n *node, outcome *Outcome) {
	if s.findPoolOwner(n) == nil {
		return
	}
	release := PermitChange{
		Step: n.step.Name, Unused: outcome.Unstarted || outcome.Cached, Requeued: outcome.Kind == OutcomeLost || outcome.Kind == OutcomeParked,
	}
	if outcome.Kind == OutcomeFailed {
		release.RetryAfter = outcome.Delay
	}
	s.decision.Permits = append(s.decision.Permits, release)
}

// dispatchBacklogs requests permits for the backlogged steps that the limits allow, and deletes the empty queues.
func (s *State) dispatchBacklogs() {
	for _, queue := range s.permitQueues {
		for s.requestNext(queue, &queue.returned) || s.requestNext(queue, &queue.backlog) {
		}
	}
	s.permitQueues = slices.DeleteFunc(s.permitQueues, func(queue *permitQueue) bool {
		return queue.openCount == 0 && queue.returned.peek() == nil && queue.backlog.peek() == nil
	})
}

// requestNext dequeues one step from source, which belongs to queue. It returns false if it cannot.
func (s *State) requestNext(queue *permitQueue, source *fifo) bool {
	n := source.peek()
	if n == nil {
		return false
	}
	switch {
	case n.permit != permitBacklogged:
	case s.isBehindBarrier(n): // it must not block a hook's step in the same queue
		s.setPermitPhase(n, permitNone)
		s.deferred = append(s.deferred, n)
	case s.isPermitQueueFull(queue) || !s.canStart(n):
		return false
	default:
		s.requestPermits(n)
	}
	source.pop()
	return true
}

// applyPermitEvent applies an event of package admission. Only its consequences are recorded, and a delay that has a reason.
func (s *State) applyPermitEvent(event Event) {
	if s.eventCount == 0 || s.finalStatus != "" || s.parked {
		return
	}
	previousEvent := s.now
	s.now = event.Time.Round(0)
	switch n := s.nodes[event.Step]; {
	case event.Kind == PermitsAnswered:
		s.dispatch()
	case n == nil || n.permit < permitRequested:
	case event.Kind == PermitDelayed:
		if s.setPermitPhase(n, permitDelayed); event.Outcome != nil {
			s.applyEvent(event)
		}
	case event.Kind == PermitGranted:
		s.handleGrant(n)
	case event.Kind == PermitRejected:
		s.setPermitPhase(n, permitNone)
		s.recordEvent(Event{Kind: TaskStarted, Time: s.now, Step: event.Step})
		s.startTask(n)
		s.applyEvent(Event{Kind: TaskEnded, Time: s.now, Step: event.Step, Outcome: event.Outcome})
	}
	if len(s.decision.Events) == 0 {
		s.now = previousEvent
	}
}

// handleGrant starts n, or returns its permits if it cannot start, so that they are not idle.
func (s *State) handleGrant(n *node) {
	if s.setPermitPhase(n, permitBacklogged); s.canStart(n) {
		s.setPermitPhase(n, permitNone)
		s.launchTask(n)
		return
	}
	n.permitQueue.returned.push(n)
	s.decision.Permits = append(s.decision.Permits, PermitChange{Step: n.step.Name, Unused: true, Requeued: true})
}

// handleDelay sets the reason why n waits. It emits a Change only for the first step with that reason.
func (s *State) handleDelay(n *node, reason string) {
	if n.editHistory().reason = reason; s.reportedDelays[reason] {
		return
	}
	if s.reportedDelays == nil {
		s.reportedDelays = map[string]bool{}
	}
	s.reportedDelays[reason] = true
	s.decision.Changes = append(s.decision.Changes, Change{
		Step: n.step.Name, Status: Waiting, Kind: n.kind, Attempt: len(n.attempts), Reason: reason, AwaitsPool: true,
	})
}
