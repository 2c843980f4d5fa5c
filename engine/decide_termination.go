package engine

import "fmt"

// A run terminates in this order: its steps; their undos, if it failed, and their cleanups, both in reverse dependency
// order; a handler; the final status.

// termination is the run's progress through that sequence.
type termination struct {
	// failure is the message of the first failure.
	failure string
	// failedStep and failureTail are the name and the last output of the step that caused it, if a step did.
	failedStep, failureTail string
	failFastStep            *node
	stepsEnded              bool
	rollBack                bool
	// undoCandidates are the steps whose undo waits until rollBack is determined.
	undoCandidates []*node
	// handlers have not been evaluated yet; activeHandler is the latest that has.
	handlers      []*node
	activeHandler *node
	finalStatus   Status
}

func (s *State) tryRelease(n *node) {
	if n == s.root || n.released || n.phase != ended || n.unreleasedDependants > 0 || !n.parent.releasing {
		return
	}
	if !n.releasing {
		n.releasing = true
		for _, child := range n.children {
			s.releasable.push(child)
		}
	}
	if n.unreleasedChildren > 0 || !s.isUndoDone(n) || !s.isCleanupDone(n) {
		return
	}
	n.released = true
	s.releasable.push(n.parent)
	if n.step.Role != "" {
		return
	}
	n.parent.editDetails().unreleasedChildren--
	for _, need := range n.needs {
		if need.parent == n.parent {
			if need.editLinks().unreleasedDependants--; need.unreleasedDependants == 0 {
				s.releasable.push(need)
			}
		}
	}
}

// advanceTermination performs the next termination stage, and returns false if none is possible yet.
func (s *State) advanceTermination() bool {
	steps := s.root.group
	switch {
	case s.finalStatus != "":
		return false
	case s.failFastStep != nil && steps.stop == nil && !s.stepsEnded:
		s.stopRun(&stopRequest{cause: causeFailFast, reason: s.failFastStep.step.Name + " failed, and the run fails fast"})
	case !s.stepsEnded && steps.unendedCount == 0:
		// A once step that requires confirmation does not cause a rollback.
		s.stepsEnded, s.rollBack = true, steps.failedCount > steps.unconfirmedCount || steps.stop != nil && steps.stop.cause > causeFailFast
		for _, n := range s.undoCandidates {
			s.releasable.push(n)
		}
	case !s.stepsEnded || s.root.unreleasedChildren > 0 || s.activeHandler != nil && !s.activeHandler.released:
		if s.activeCount > 0 || s.waitingCount > 0 {
			return false
		}
		s.failure = "the run stalled: unfinished steps remain, but none can start. This is a bug in ruflo"
		s.finishRun()
	case len(s.handlers) > 0:
		s.evaluateHandler()
	default:
		s.finishRun()
	}
	return true
}

// evaluateHandler starts or skips the next handler. on_success is first, so that its failure triggers on_failure.
func (s *State) evaluateHandler() {
	last := len(s.handlers) - 1
	if s.handlers[0].step.Role == RoleOnSuccess {
		s.handlers[0], s.handlers[last] = s.handlers[last], s.handlers[0]
	}
	s.activeHandler, s.handlers = s.handlers[last], s.handlers[:last]
	requiredStatus := Success
	if s.activeHandler.step.Role == RoleOnFailure {
		requiredStatus = Failed
	}
	if finalStatus := s.computeFinalStatus(); finalStatus == Success && s.partial && requiredStatus == Success {
		s.endWithReason(s.activeHandler, Skipped, "--only excluded steps")
	} else if finalStatus == requiredStatus {
		s.enqueue(s.activeHandler)
	} else {
		s.endWithReason(s.activeHandler, Skipped, fmt.Sprintf("the run's status is %s", finalStatus))
	}
}

// computeFinalStatus returns the status that the run would have if it ended now.
func (s *State) computeFinalStatus() Status {
	switch stop := s.root.group.stop; {
	case stop != nil && stop.cause >= causeCancel:
		return Cancelled
	case s.failure != "" || s.isStoppedForConfirmation():
		return Failed
	}
	return Success
}

func (s *State) finishRun() {
	s.finalStatus = s.computeFinalStatus()
	s.decision.Finished = true
}
