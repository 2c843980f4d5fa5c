package engine

import (
	"cmp"
	"slices"
)

// maxListedChildren limits Summary.ChildRuns, which is rewritten with every summary update.
const maxListedChildren = 100

// ChildRunID returns the ID of the run that a subflow task with this idempotency key starts.
func ChildRunID(key string) string { return "sub-" + key }

// childLink is a step's record of the child runs that it started.
type childLink struct {
	childRun string
	// openChild is a child run whose end has not been recorded.
	openChild string
	// childParked is true if openChild was parked when the last task ended.
	childParked bool
	// startedChildRuns lists every run that the step started, oldest first.
	startedChildRuns []string
	// directive is forwarded to the child run by the next task.
	directive *ChildDirective
	// unconfirmedChild is the Outcome.Unconfirmed of the last task.
	unconfirmedChild string
	// childUnverified is true if the next child run has yet to accept the once records of an earlier execution.
	childUnverified bool
	// childHookExecution is the last execution that tried a hook of a child run which is still pending, or 0.
	childHookExecution int32
}

// childCancellation is a task that cancels a step's abandoned child runs and retries their failed hooks. Without it, a
// child run that has no process would never run its cleanups.
type childCancellation struct {
	runs []string
	// nextStatus is the step's status after the cancellation, or Pending if the step then runs.
	nextStatus Status
}

func (s *State) computeChildRunID(n *node) string { return ChildRunID(s.idempotencyKey(n)) }

func (s *State) startChild(n *node) {
	n.editHistory().childRun, n.editHistory().childParked = s.computeChildRunID(n), false
	n.editDetails().reattaches, n.editHistory().openChild = n.openChild == n.childRun, n.childRun
	if count := len(n.startedChildRuns); count == 0 || n.startedChildRuns[count-1] != n.childRun {
		n.editHistory().startedChildRuns = append(slices.Clip(n.startedChildRuns), n.childRun)
	}
	if len(s.childRuns) < maxListedChildren && !slices.Contains(s.childRuns, n.childRun) {
		s.childRuns = append(s.childRuns, n.childRun)
	}
}

// recordChildOutcome records whether the child run is still unfinished after outcome, and stops the run if the child
// requires a confirmation.
func (s *State) recordChildOutcome(n *node, outcome *Outcome) {
	history := n.editHistory()
	notReattached := outcome.Unstarted && n.reattaches
	if history.childParked = outcome.Kind == OutcomeParked; !n.childParked && outcome.Kind != OutcomeLost && !notReattached {
		history.openChild = ""
	}
	if outcome.Result != nil {
		history.directive, history.childHookExecution = nil, 0
	}
	if outcome.ChildHookPending {
		history.childHookExecution = int32(s.Executions())
	}
	n.needsConfirmation, history.unconfirmedChild = outcome.Unconfirmed != "", outcome.Unconfirmed
	history.childUnverified = n.needsConfirmation || n.childUnverified && outcome.Kind != OutcomeSucceeded && outcome.Result == nil
	if n.needsConfirmation && s.revision >= revisionHookHistory {
		history.err = outcome.Error
		s.recordFailure(n.describeFailure())
		s.stopForConfirmation(n.step.Name + "/" + n.unconfirmedChild)
	}
}

// awaitChild makes n wait for the timer or signal of its parked child run.
func (s *State) awaitChild(n *node, outcome *Outcome) {
	wake := outcome.Wake
	if deadline := n.ownDeadline(); wake.IsZero() || !deadline.IsZero() && deadline.Before(wake) {
		wake = deadline
	}
	details := n.editDetails()
	details.signal, details.prompt, details.signalRun = outcome.Signal, outcome.Prompt, outcome.SignalRun
	s.beginWait(n, wake, "waiting for run "+n.childRun)
}

// reattachChild queues another task for the same attempt and child run.
func (s *State) reattachChild(n *node) {
	n.stage--
	n.continuesAttempt = n.stage == 0
	n.clearSignal()
	s.enqueue(n)
}

// inheritChildLink copies the child runs of prior to n. After a full restart the parameters may differ, so n starts a
// new child run.
func (n *node) inheritChildLink(prior *node, fullRestart bool) {
	history := n.editHistory()
	history.childLink = prior.childLink
	if fullRestart && prior.childRun != "" && n.generation == prior.generation {
		history.generation++
	}
	if n.generation != prior.generation || n.step.Fingerprint != prior.step.Fingerprint {
		history.childRun, history.childParked, history.childUnverified = "", false, n.startedChildRuns != nil
	}
}

// cancelChildRuns queues a childCancellation and returns true if n abandons a child run by moving to nextStatus.
func (s *State) cancelChildRuns(n *node, nextStatus Status) bool {
	var runs []string
	for _, link := range s.listAbandonedLinks(n, nextStatus) {
		if link.childHookExecution > 0 && nextStatus != Pending {
			runs = append(runs, link.startedChildRuns...)
		} else {
			runs = append(runs, link.openChild)
		}
	}
	if len(runs) == 0 || nextStatus == Cancelled && s.isStoppedForConfirmation() {
		return false
	}
	n.editDetails().cancellation, n.syncEventCount = &childCancellation{runs: runs, nextStatus: nextStatus}, s.eventCount
	s.setPhase(n, queued)
	s.unbounded.queue.push(n)
	return true
}

// listAbandonedLinks returns the links that have an open child run, or one with a pending hook that this execution has
// not tried. Those of previous descendants count only if n ends; if it runs, its own task retries the hooks.
func (s *State) listAbandonedLinks(n *node, nextStatus Status) (links []*childLink) {
	retriesHooks := nextStatus != Pending && (!n.kept || !s.continuesExecution)
	collect := func(n *node) {
		isHookDue := n.childHookExecution > 0 && int(n.childHookExecution) < s.Executions()
		if n.openChild != "" || isHookDue && retriesHooks {
			links = append(links, &n.editHistory().childLink)
		}
	}
	if collect(n); nextStatus != Pending {
		n.walkPrevious(collect)
	}
	return links
}

// whenRemoved is Step.When for the placeholder of a step that an edit removed.
const whenRemoved = "removed"

// cancelRemovedSubflows declares a placeholder for each removed step that has unfinished child runs. Skipping the placeholder
// cancels those runs.
func (s *State) cancelRemovedSubflows() {
	var placeholders []*Step
	for _, prior := range s.root.previous.list() {
		if step := prior.step; len(s.listAbandonedLinks(prior, Skipped)) > 0 {
			placeholders = append(placeholders, &Step{Name: step.Name, Template: &Template{Action: step.Action, Kind: step.Kind, When: whenRemoved}})
		}
	}
	s.declareSteps(s.root, placeholders, nil)
}

func (s *State) handleCancellationEnd(n *node, outcome *Outcome) {
	nextStatus := n.cancellation.nextStatus
	n.editDetails().cancellation = nil
	for _, link := range s.listAbandonedLinks(n, nextStatus) {
		link.openChild, link.childParked = "", false
		if outcome.ChildHookPending {
			link.childHookExecution = int32(s.Executions())
		} else if nextStatus != Pending {
			link.childHookExecution = 0
		}
	}
	if nextStatus == Pending {
		s.enqueue(n)
		return
	}
	if outcome.ChildHookPending && (nextStatus == Success || nextStatus == Skipped) {
		nextStatus, n.kept, n.editHistory().reason = Failed, false, ""
	}
	n.editHistory().err = cmp.Or(n.err, outcome.Error)
	s.endStep(n, nextStatus)
}
