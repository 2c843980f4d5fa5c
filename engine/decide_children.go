package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// expandFunction declares the children and the next stage that the function of n returned in outcome.
func (s *State) expandFunction(n *node, outcome *Outcome) {
	if message := s.validateChildren(n, outcome.Children); message != "" {
		s.failAttempt(n, &Outcome{Error: message, Permanent: true})
		return
	}
	if len(outcome.Children) == 0 {
		s.beginStage(n, outcome.Next)
		return
	}
	s.awaitChildren(n, &childGroup{next: outcome.Next})
	s.declareSteps(n, outcome.Children, outcome.Next.Reads)
}

func (s *State) validateChildren(parent *node, children []*Step) string {
	if len(s.nodes)+len(children) > MaxSteps {
		return fmt.Sprintf("the run would have more than %d steps, the maximum", MaxSteps)
	}
	const hint = "; check that the recursion ends, or repeat with loop()"
	if parent.stage > maxStages {
		return fmt.Sprintf("the number of consecutive call() actions that functions returned exceeds the limit of %d%s", maxStages, hint)
	}
	for ancestor, depth := parent, 1; len(children) > 0 && ancestor.parent != nil; ancestor, depth = ancestor.parent, depth+1 {
		if depth > maxNesting {
			return fmt.Sprintf("steps are nested deeper than the limit of %d%s", maxNesting, hint)
		}
	}
	for _, child := range children {
		if other := s.nodes[child.Name]; other != nil {
			return fmt.Sprintf("there are two steps named %s, at %s and at %s", child.Name, other.step.Position, child.Position)
		}
		if parent.isFinalizer && child.Undo != nil {
			return fmt.Sprintf("step %s cannot have an undo: it is a descendant of a handler, an undo or a cleanup", child.Name)
		}
	}
	return ""
}

func (s *State) awaitChildren(n *node, group *childGroup) {
	n.editDetails().group, group.startIndex = group, len(n.children)
	s.setPhase(n, awaitingChildren)
	s.setTimer(n, n.ownDeadline())
}

func (s *State) beginStage(n *node, next *Stage) {
	if n.kind = next.Kind; next.Action != "" {
		n.setAction(next.Action)
	}
	s.enqueue(n)
}

func (s *State) handleChildEnd(child *node) {
	parent := child.parent
	group := parent.group
	if child.hasBlockingFailure() {
		group.failedCount++
		group.firstFailed = cmp.Or(group.firstFailed, child)
		if child.needsConfirmation {
			group.unconfirmedCount++
		}
		if child.once && child.sideEffectStarted || child.group != nil && child.group.hasStartedOnceStep {
			group.hasStartedOnceStep = true
		}
		s.handleStepFailure(child)
	}
	if group.unendedCount--; group.unendedCount == 0 && parent != s.root {
		s.handleGroupEnd(parent)
	}
}

func (s *State) handleGroupEnd(n *node) {
	group := n.group
	switch stop := s.findStopRequest(n); {
	case group.stop != nil:
		s.failAttempt(n, &Outcome{Error: fmt.Sprintf("timed out after %s%s", n.step.Timeout, n.describeLastTry()), Permanent: group.hasStartedOnceStep})
	case group.failedCount > 0:
		n.needsConfirmation = group.unconfirmedCount == group.failedCount
		group.cause = group.firstFailed.rootCause()
		s.failAttempt(n, &Outcome{Error: group.describeFailure(), Permanent: group.hasStartedOnceStep})
	case stop != nil:
		s.endWithReason(n, Cancelled, stop.reason)
	case group.next != nil:
		s.beginStage(n, group.next)
	default:
		s.handleIterationEnd(n, n.children[len(n.children)-1])
	}
}

// describeLastTry returns a suffix with the error of the last finished try, if n is a wait_until() and that try failed.
func (n *node) describeLastTry() string {
	for _, round := range slices.Backward(n.children) {
		for _, try := range round.children {
			if try.step.IsSensorTry && try.status == Failed && round.round >= 0 {
				return "; its last try failed: " + try.err
			} else if try.step.IsSensorTry && try.status == Success {
				return ""
			}
		}
	}
	return ""
}

// startRenaming queues a task that renames the outputs which the failed parent n created. It returns false if there are none.
func (s *State) startRenaming(n *node) bool {
	if n.group == nil || n.created == nil {
		return false
	}
	n.checking, n.renaming = true, true
	s.setPhase(n, queued)
	s.functionQueue.queue.push(n)
	return true
}

// rootCause returns the descendant whose failure caused n to fail, or n itself.
func (n *node) rootCause() *node {
	if n.group != nil && n.group.cause != nil {
		return n.group.cause
	}
	return n
}

func (n *node) describeFailure() string {
	cause := n.rootCause()
	return fmt.Sprintf("step %s failed: %s", cause.step.Name, cause.err)
}

func (b *childGroup) describeFailure() string {
	if b.failedCount > 1 {
		return fmt.Sprintf("%d of its steps failed; the first: %s", b.failedCount, b.firstFailed.describeFailure())
	}
	return b.firstFailed.describeFailure()
}

func (s *State) beginLoop(n *node, limit int) {
	s.awaitChildren(n, &childGroup{limit: limit})
	s.beginIteration(n, nil)
}

func (s *State) handleIterationEnd(loop, round *node) {
	switch {
	case round.isLastIteration:
		s.succeedStep(loop, round.getResult(nil))
	case round.round+1 >= loop.group.limit:
		s.failAttempt(loop, &Outcome{Error: fmt.Sprintf(
			"the loop reached its limit of %d rounds; return done(value) to end it, or raise limit=", loop.group.limit)})
	default:
		s.beginIteration(loop, round)
	}
}

func (s *State) beginIteration(loop, previous *node) {
	index := 0
	step := &Step{
		Template: &Template{Action: "call", Kind: KindFunction, Policy: loop.step.Policy, Position: loop.step.Position},
		// A changed limit does not invalidate finished iterations.
		Fingerprint: loop.step.Fingerprint.withoutPrefix("argument limit="),
	}
	// Options that the loop step sets apply to the whole loop, not to each iteration.
	step.AllowFailure, step.OwnTimeout = false, false
	if step.OwnRetries {
		step.Retries, step.OwnRetries = 0, false
	}
	if previous != nil {
		index, step.Template = previous.round+1, previous.step.Template
		step.Needs = []string{previous.step.Name}
		step.Reads = step.Needs
	}
	step.Name = loop.step.Name + "/" + strconv.Itoa(index)
	if message := s.validateChildren(loop, []*Step{step}); message != "" {
		s.failAttempt(loop, &Outcome{Error: message, Permanent: true})
		return
	}
	round := s.declareSteps(loop, []*Step{step}, nil)[0]
	round.round = index
	if !round.kept && !loop.group.previousInvalidated {
		loop.group.previousInvalidated = true
		loop.invalidatePrevious("an earlier round runs again")
	}
}
