package engine

// readyQueue is a queue of steps with a concurrency limit. An entry is skipped if its step has changed phase or queue
// since it was added.
type readyQueue struct {
	queue       fifo
	used, limit int
}

func (s *State) selectQueue(n *node) *readyQueue {
	switch {
	case n.cancellation != nil:
		return &s.unbounded
	case !n.checking && n.kind == KindWork:
		return &s.workQueue
	case !n.checking && n.kind == KindSubflow:
		return &s.unbounded
	}
	return &s.functionQueue
}

func (s *State) enqueue(n *node) {
	if stop := s.findStopRequest(n); stop != nil {
		s.endWithReason(n, Cancelled, stop.reason)
		return
	}
	if n.openChild != "" && n.openChild != s.computeChildRunID(n) && s.cancelChildRuns(n, Pending) {
		return
	}
	if n.once && n.sideEffectStarted && !n.checking && n.kind.HasSideEffects() && !n.childParked {
		n.needsConfirmation = true
		n.editHistory().err = "it is a once step and has already started; check its effects, then resume with " +
			"--mark-done to skip it or --rerun to run it again"
		s.endStep(n, Failed)
		return
	}
	s.setPhase(n, queued)
	n.syncEventCount = s.eventCount
	s.selectQueue(n).queue.push(n)
}

// dispatch starts every task that the concurrency limits allow.
func (s *State) dispatch() {
	if s.barriers == 0 && !s.isPaused() {
		for _, n := range s.deferred {
			s.selectQueue(n).queue.push(n)
		}
		s.deferred = nil
	}
	s.dispatchBacklogs()
	for _, taskQueue := range [...]*readyQueue{&s.workQueue, &s.functionQueue, &s.unbounded} {
		for s.startNext(taskQueue) {
		}
	}
	// If only held steps are active, the unverified steps may depend on them.
	if len(s.held) > 0 && (len(s.unverifiedSteps) == 0 || s.activeCount <= len(s.held)) {
		s.deferred, s.held = append(s.deferred, s.held...), nil
		s.dispatch()
	}
}

// startNext dequeues one step from source. It returns false if source is empty or at its limit.
func (s *State) startNext(source *readyQueue) bool {
	if source.used >= source.limit {
		return false
	}
	switch n := source.queue.pop(); {
	case n == nil:
		return false
	case n.phase != queued || s.selectQueue(n) != source || n.permit != permitNone:
	case s.isBehindBarrier(n):
		s.deferred = append(s.deferred, n)
	case s.mustHold(n):
		s.held, n.wasHeld = append(s.held, n), true
	case !s.requestPermits(n):
		s.launchTask(n)
	}
	return true
}

func (s *State) isBehindBarrier(n *node) bool {
	return s.barriers > 0 && n.kind.HasSideEffects() && !n.checking && !n.isFinalizer || s.isHeld(n)
}

// canStart reports whether the queued step n could start now, if it had its permits.
func (s *State) canStart(n *node) bool {
	taskQueue := s.selectQueue(n)
	return taskQueue.used < taskQueue.limit && !s.isBehindBarrier(n)
}

func (s *State) launchTask(n *node) {
	s.recordEvent(Event{Kind: TaskStarted, Time: s.now, Step: n.step.Name})
	s.startTask(n)
	s.decision.Start = append(s.decision.Start, s.buildTask(n))
}

type fifo struct {
	nodes []*node
	head  int
}

func (q *fifo) push(n *node) { q.nodes = append(q.nodes, n) }

func (q *fifo) peek() *node {
	if q.head == len(q.nodes) {
		q.nodes, q.head = q.nodes[:0], 0
		return nil
	}
	return q.nodes[q.head]
}

func (q *fifo) pop() *node {
	n := q.peek()
	if n != nil {
		q.head++
	}
	return n
}
