package engine

import "cmp"

// stopRequest stops a run, or the children of one step.
type stopRequest struct {
	cause  stopCause
	reason string
}

// stopCause is ordered by priority: a greater cause overrides a lesser one.
type stopCause uint8

const (
	// causeConfirmation means that a once step requires --mark-done or --rerun. Running tasks continue.
	causeConfirmation stopCause = iota
	causeFailFast
	causeTimeout
	causeRejection
	causeCancel
	causeKill
)

// isExempt reports whether step and its descendants continue despite the request.
func (h *stopRequest) isExempt(step *Step) bool {
	switch {
	case h.cause == causeKill:
		return false
	case step.Role != "":
		return true
	case step.RunOn == OnAlways:
		return h.cause != causeRejection && h.cause != causeConfirmation
	}
	return step.RunOn == OnFailure && h.cause == causeFailFast
}

func (s *State) findStopRequest(n *node) *stopRequest {
	if !s.hasStopRequest {
		return nil
	}
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		if ancestor.group == nil || ancestor.group.stop == nil {
			continue
		}
		stop, exempt := ancestor.group.stop, false
		for current := n; current != ancestor && !exempt; current = current.parent {
			exempt = stop.isExempt(current.step)
		}
		if !exempt {
			return stop
		}
	}
	return nil
}

func (s *State) stopRun(stop *stopRequest) {
	s.overridesPause = s.overridesPause || stop.cause >= causeTimeout
	// After the steps have ended, only exempt hooks and handlers remain.
	if s.stepsEnded && stop.cause != causeKill {
		return
	}
	if earlier := s.root.group.stop; earlier != nil && earlier.cause >= stop.cause {
		return
	}
	if stop.cause == causeTimeout || stop.cause == causeRejection {
		s.recordFailure(stop.reason)
	}
	s.stopChildren(s.root, stop)
}

func (s *State) stopChildren(parent *node, request *stopRequest) {
	parent.group.stop, s.hasStopRequest = request, true
	parent.walkDescendants(func(n *node) {
		if stop := s.findStopRequest(n); stop != nil {
			s.stopStep(n, stop)
		}
	})
}

// stopStep stops n if it is queued, running or waiting. A step that awaits its needs or children is evaluated when they
// have ended.
func (s *State) stopStep(n *node, stop *stopRequest) {
	if n.cancellation != nil || n.verifying || n.renaming {
		return
	}
	switch n.phase {
	case running:
		if !n.stopping && stop.cause != causeConfirmation {
			n.stopping = true
			s.decision.Stop = append(s.decision.Stop, n.step.Name)
		}
	case queued, awaitingRetry, waiting:
		if n.signal != "" {
			s.removeListener(n)
		}
		s.endWithReason(n, Cancelled, stop.reason)
	}
}

// handleStepFailure records the failure of n and applies --fail-fast, unless an ancestor allows the failure or may
// retry.
func (s *State) handleStepFailure(n *node) {
	for ancestor := n.parent; ancestor != s.root; ancestor = ancestor.parent {
		mayRetry := ancestor.step.OwnRetries && ancestor.retriesUsed < ancestor.step.Retries
		if ancestor.step.AllowFailure || mayRetry {
			return
		}
	}
	s.recordStepFailure(n)
	if s.run.FailFast && s.failFastStep == nil {
		s.failFastStep = n
	}
}

func (s *State) recordFailure(text string) { s.failure = cmp.Or(s.failure, text) }

func (s *State) recordStepFailure(n *node) {
	if s.failure == "" {
		s.failure, s.failedStep, s.failureTail = n.describeFailure(), n.rootCause().step.Name, n.rootCause().tail
	}
}
