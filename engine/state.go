package engine

import (
	"cmp"
	"slices"
	"time"
)

// State is the result of applying a run's events, and decides which tasks start next. It is not safe for concurrent
// use.
type State struct {
	run      RunInfo
	settings Settings
	// root represents the flow: the top-level steps are its children.
	root  *node
	nodes map[string]*node

	eventCount int
	now        time.Time
	// decision accumulates the effects of the current event.
	decision Decision

	signalCount     int
	bufferedSignals map[string][]receivedSignal
	childRuns       []string
	activity        []Interval
	directiveID     string
	pauseRequested  bool

	execution
}

// execution is the part of State that each start or resume resets.
type execution struct {
	// ready contains steps whose needs have ended, and releasable those whose hooks may be able to start. Both are
	// empty between events.
	ready, releasable        fifo
	workQueue, functionQueue readyQueue
	// unbounded contains tasks that have no concurrency limit.
	unbounded readyQueue
	permitState
	// barriers counts the verifications and hooks that must end before another step with side effects starts. deferred
	// contains the steps that wait for them.
	barriers int
	deferred []*node
	// unverifiedSteps contains the unended steps whose child runs may find that the arguments of a once step changed.
	// held contains the once steps and subflows that wait for them.
	unverifiedSteps map[*node]bool
	held            []*node

	// lineages and parentAncestries memoize lineage.go.
	lineages         map[*node]lineage
	parentAncestries map[*node]ancestry

	listeners map[string][]*node
	// hasApprovers is true if a wait of this execution has had approvers.
	hasApprovers bool
	timerNodes   map[*node]struct{}
	deadline     time.Time
	// activeCount counts steps that are queued, running or awaiting a retry, and waitingCount those that wait for a
	// timer or a signal.
	activeCount, waitingCount int
	progress                  Progress
	queuedCount               int

	directives
	// hasStopRequest lets findStopRequest skip the ancestor search when it is false.
	hasStopRequest bool
	overridesPause bool
	termination
	parked bool
}

func NewState() *State {
	return &State{root: allocateNode(nil, &Step{Template: &Template{}}), nodes: map[string]*node{}, bufferedSignals: map[string][]receivedSignal{}}
}

// Apply applies event and returns the events to record and the tasks to start or stop.
func (s *State) Apply(event Event) Decision {
	s.decision = Decision{Events: make([]Event, 0, 2)} // most often an end and a start
	switch event.Kind {
	case PermitGranted, PermitDelayed, PermitRejected, PermitsAnswered:
		s.applyPermitEvent(event)
	default:
		// After a release, the waiters have priority for the free slot.
		if s.applyEvent(event) && len(s.decision.Permits) == 0 {
			s.dispatch()
		}
	}
	return s.decision
}

// Replay applies a stored event. Task starts are read from the history instead of being decided again, so a stored run
// does not depend on scheduling order.
func (s *State) Replay(event Event) {
	s.decision = Decision{Events: s.decision.Events[:0], Changes: s.decision.Changes[:0]}
	before := s.eventCount
	s.applyEvent(event)
	s.eventCount = before + 1
}

// applyEvent applies event and its consequences, except task starts. If event is stale, it returns false and changes
// nothing.
func (s *State) applyEvent(event Event) bool {
	n := s.nodes[event.Step]
	if !s.acceptsEvent(event, n) {
		return false
	}
	previousEvent := s.now
	s.recordEvent(event)
	switch event.Kind {
	case RunStarted, RunResumed:
		s.beginInterval(previousEvent, event.Plan.PreviousEnd)
		s.beginExecution(event.Plan)
	case RunCancelled:
		s.stopRun(&stopRequest{cause: causeCancel, reason: "the run was cancelled"})
	case RunKilled:
		s.stopRun(&stopRequest{cause: causeKill, reason: "the run was cancelled"})
	case RunParked:
		s.parked = true
	case TaskStarted:
		s.startTask(n)
	case TaskEnded:
		s.handleTaskEnd(n, event.Outcome)
	case TimerFired:
		s.handleTimer(n)
	case SignalReceived:
		s.receiveSignal(*event.Signal)
	case PermitDelayed:
		s.handleDelay(n, event.Outcome.Note)
	}
	s.propagate()
	return true
}

func (s *State) acceptsEvent(event Event, n *node) bool {
	switch event.Kind {
	case RunStarted, RunResumed:
		return event.Plan != nil
	}
	if s.eventCount == 0 || s.finalStatus != "" || s.parked {
		return false
	}
	switch event.Kind {
	case RunCancelled, RunKilled:
		return true
	case RunParked:
		return s.Idle()
	case TaskStarted:
		return n != nil && n.phase == queued
	case PermitDelayed:
		return n != nil && n.phase == queued && event.Outcome != nil
	case TaskEnded:
		return n != nil && n.phase == running && event.Outcome != nil
	case TimerFired:
		due := s.deadline
		if n != nil {
			due = n.wakeTime
		} else if event.Step != "" {
			return false
		}
		return !due.IsZero() && !event.Time.Before(due)
	case SignalReceived:
		return event.Signal != nil
	}
	return false
}

func (s *State) recordEvent(event Event) {
	s.eventCount++
	// Strip the monotonic clock reading, so that times compare as they do in a replay.
	s.now = event.Time.Round(0)
	s.decision.Events = append(s.decision.Events, event)
}

// beginInterval ends the previous execution at the later of lastEvent and interrupted, and begins the next.
func (s *State) beginInterval(lastEvent, interrupted time.Time) {
	if last := len(s.activity) - 1; last >= 0 {
		s.activity[last].End = slices.MaxFunc([]time.Time{lastEvent, interrupted}, time.Time.Compare)
	}
	s.activity = append(s.activity, Interval{Start: s.now})
}

func (s *State) beginExecution(plan *Plan) {
	directives, deadline := s.buildDirectives(plan), s.deadline
	s.root.archiveChildren()
	inheritOnceRecords(s.root, plan.Inherited)
	s.root.releasing, s.root.editDetails().unreleasedChildren = true, 0
	s.directiveID = cmp.Or(plan.DirectiveID, s.directiveID)
	s.run, s.settings = plan.Run, plan.Settings
	s.nodes = make(map[string]*node, len(plan.Steps))
	parallel := max(plan.Settings.Parallel, 1)
	s.execution = execution{
		workQueue: readyQueue{limit: parallel}, functionQueue: readyQueue{limit: parallel}, unbounded: readyQueue{limit: MaxSteps},
		listeners: map[string][]*node{}, timerNodes: map[*node]struct{}{}, directives: directives,
		lineages: map[*node]lineage{}, parentAncestries: map[*node]ancestry{}, unverifiedSteps: map[*node]bool{},
	}
	s.lineage = plan.Lineage
	s.invalidateSteps(plan)
	for _, signal := range plan.Signals {
		s.receiveSignal(signal)
	}
	s.signalsAtResume = s.signalCount
	s.root.editDetails().group = &childGroup{}
	s.declareSteps(s.root, plan.Steps, nil)
	s.cancelRemovedSubflows()
	s.adoptRemovedSteps(s.root)

	switch {
	case plan.Cancel:
		s.stopRun(&stopRequest{cause: causeCancel, reason: "the run was cancelled"})
	case directives.stop != nil:
		s.stopRun(directives.stop)
	case plan.Rejection != "":
		s.stopRun(&stopRequest{cause: causeRejection, reason: plan.Rejection})
	case s.settings.Timeout > 0:
		// The run's deadline is not reset by parking.
		if s.deadline = s.now.Add(s.settings.Timeout); directives.wasParked && !deadline.IsZero() {
			s.deadline = deadline
		}
		s.decision.Timers = append(s.decision.Timers, Timer{At: s.deadline})
	}
}

// propagate processes the ready and releasable queues until the state is stable.
func (s *State) propagate() {
	for {
		if n := s.ready.pop(); n != nil {
			s.evaluateNeeds(n)
		} else if n := s.releasable.pop(); n != nil {
			s.tryRelease(n)
		} else if !s.advanceTermination() {
			return
		}
	}
}

// setPhase changes the phase of n, updates the counters and clears the timer of n.
func (s *State) setPhase(n *node, phase phase) {
	count := func(delta int) {
		switch n.phase {
		case queued:
			s.activeCount, s.queuedCount = s.activeCount+delta, s.queuedCount+delta
		case running, awaitingRetry:
			s.activeCount += delta
		case waiting:
			s.waitingCount += delta
		}
	}
	count(-1)
	n.phase = phase
	count(+1)
	if n.permit != permitNone {
		s.withdrawPermits(n)
	}
	if !n.wakeTime.IsZero() {
		n.editDetails().wakeTime = time.Time{}
		delete(s.timerNodes, n)
	}
}

func (s *State) setStatus(n *node, status Status) {
	s.progress.addCount(n.status, -1)
	n.status = status
	s.progress.addCount(status, +1)
}

func (p *Progress) addCount(status Status, delta int) {
	p.Total += delta
	switch {
	case status == Running:
		p.Running += delta
	case status == Waiting:
		p.Waiting += delta
	case status.Ended():
		p.Ended += delta
	}
	if status == Failed {
		p.Failed += delta
	}
}

func (s *State) emitChange(n *node) {
	change := Change{
		Step: n.step.Name, Status: n.status, Kind: n.kind, Attempt: len(n.attempts), Reason: n.reason, Error: n.err,
		Signal: n.signal, Prompt: n.prompt, Kept: n.kept, Cached: n.cached,
		Allowed: n.status == Failed && n.step.AllowFailure,
	}
	if n.signalRun != "" {
		change.Signal, change.Prompt = "", "" // the child run has already reported them
	}
	if attempt := n.lastAttempt(); n.status.Ended() && n.status != Skipped && n.status != Blocked && !attempt.Ended.IsZero() {
		change.Duration = max(attempt.Ended.Sub(attempt.Started), 0)
	}
	s.decision.Changes = append(s.decision.Changes, change)
}
