package engine

import (
	"fmt"
	"slices"
)

// declareSteps adds steps as children of parent, and keeps those that an earlier execution finished. reads names the
// steps that the parent's next stage reads.
func (s *State) declareSteps(parent *node, steps []*Step, reads []string) []*node {
	nodes, priors := s.attachNodes(parent, steps)
	s.reconcileSteps(parent, nodes, priors, reads)
	s.inheritRenamedSteps(parent, nodes, priors)
	delete(s.unverifiedSteps, parent)
	for _, n := range nodes {
		if !n.kept && n.matchesAnyPrevious(func(m *node) bool { return m.childUnverified || m.startedChildRuns != nil && m.invalidReason != "" }) {
			s.unverifiedSteps[n] = true
		}
		s.redeclareHooks(n)
		if n.isHandler() {
			s.handlers = append(s.handlers, n)
			continue
		}
		parent.group.unendedCount++
		parent.editDetails().unreleasedChildren++
		for _, need := range n.needs {
			if need.phase != ended {
				n.editLinks().unendedNeeds++
			}
		}
		if n.unendedNeeds == 0 {
			s.ready.push(n)
		}
	}
	if index := slices.IndexFunc(nodes, s.hasEditedArguments); index >= 0 {
		s.stopForConfirmation(nodes[index].step.Name)
	}
	return nodes
}

// attachNodes creates nodes for steps and links their needs. priors contains each step's node from an earlier
// execution, or nil.
func (s *State) attachNodes(parent *node, steps []*Step) (nodes, priors []*node) {
	nodes, priors = make([]*node, len(steps)), make([]*node, len(steps))
	for i, step := range steps {
		nodes[i], priors[i] = s.newNode(parent, step)
	}
	parent.editDetails().children = append(parent.children, nodes...)
	for _, n := range nodes {
		if len(n.step.Needs) > 0 {
			n.editLinks().needs = make([]*node, 0, len(n.step.Needs))
		}
		for _, name := range n.step.Needs {
			need := s.nodes[name]
			if need == nil {
				continue
			}
			n.editLinks().needs = append(n.needs, need)
			if n.isHandler() {
				continue
			}
			if need.phase != ended || need.parent == parent {
				need.editLinks().dependants = append(need.dependants, n)
			}
			if need.parent == parent {
				need.editLinks().unreleasedDependants++
			}
		}
	}
	return nodes, priors
}

func (s *State) newNode(parent *node, step *Step) (n, prior *node) {
	n = allocateNode(parent, step)
	n.isFinalizer = parent.isFinalizer || step.Role != ""
	n.once = n.inheritOption(func(step *Step) bool { return step.Once })
	s.nodes[step.Name] = n
	s.progress.addCount(Pending, +1)
	if prior = parent.previous.remove(step.Name); prior != nil && prior.previous != nil {
		n.editDetails().previous = prior.previous
	}
	return n, prior
}

// evaluateNeeds queues or ends a step whose needs have all ended.
func (s *State) evaluateNeeds(n *node) {
	if n.kept {
		if !s.startVerification(n) {
			s.endStep(n, n.status)
		}
		return
	}
	status, reason := n.checkRunOn()
	stop := s.findStopRequest(n)
	switch {
	case stop != nil && status != Blocked:
		s.endWithReason(n, Cancelled, stop.reason)
	case status != "":
		s.endWithReason(n, status, reason)
	case n.step.When == WhenFalse:
		s.endWithReason(n, Skipped, reasonConditionFalse)
	case n.step.When == whenRemoved:
		s.endWithReason(n, Skipped, reasonRemoved)
	default:
		n.checking = n.step.When != ""
		s.enqueue(n)
	}
}

const reasonConditionFalse = "its when is false"

// checkRunOn returns the final status of n if its run_on condition is not met, or "".
func (n *node) checkRunOn() (status Status, reason string) {
	var failedOrBlocked, cancelled, skipped *node
	anyFailure, skippedCount := false, 0
	for _, need := range slices.Backward(n.needs) {
		switch {
		case need.hasBlockingFailure() || need.status == Blocked:
			failedOrBlocked, anyFailure = need, true
		case need.status == Failed:
			anyFailure = true
		case need.status == Cancelled:
			cancelled = need
		case need.status == Skipped:
			skipped = need
			skippedCount++
		}
	}
	switch runOn := n.step.RunOn; {
	case runOn == OnAlways, runOn == OnFailure && anyFailure:
		return "", ""
	case failedOrBlocked != nil && failedOrBlocked.status == Blocked:
		return Blocked, fmt.Sprintf("it needs %s, which was blocked", failedOrBlocked.step.Name)
	case failedOrBlocked != nil:
		return Blocked, fmt.Sprintf("it needs %s, which failed", failedOrBlocked.step.Name)
	case cancelled != nil:
		return Cancelled, fmt.Sprintf("it needs %s, which was cancelled", cancelled.step.Name)
	case runOn == OnFailure:
		return Skipped, "it runs on failure, and nothing that it needs failed"
	case runOn == OnAnySuccess && skipped != nil && skippedCount == len(n.needs):
		return Skipped, "all the steps that it needs were skipped"
	case runOn == OnSuccess && skipped != nil:
		return Skipped, fmt.Sprintf("it needs %s, which was skipped", skipped.step.Name)
	}
	return "", ""
}

func (s *State) endWithReason(n *node, status Status, reason string) {
	n.setReason(reason)
	s.endStep(n, status)
}

// endStep sets the final status of n and notifies its dependants and its parent.
func (s *State) endStep(n *node, status Status) {
	if s.cancelChildRuns(n, status) || status == Failed && s.startRenaming(n) {
		return
	}
	delete(s.unverifiedSteps, n)
	if attempt := n.lastAttempt(); n.phase != awaitingNeeds && n.stage > 0 && attempt.Ended.IsZero() {
		attempt.Ended = s.now
	}
	s.setPhase(n, ended)
	s.setStatus(n, status)
	n.recordAttempt(status)
	n.clearSignal()
	s.emitChange(n)
	if !n.kept && (n.children != nil || n.childOutputs != "") {
		n.editHistory().childOutputs = digestOutputs(n.children)
	}
	if n.kept || status != Success {
		s.adoptPreviousChildren(n)
	} else {
		s.adoptRemovedSteps(n)
		s.discardPreviousChildren(n)
	}
	if n.cached || n.reusesOutputs || n.step.Incremental || n.kind == KindSubflow {
		n.parent.reusesOutputs = true
	}
	for _, dependant := range n.dependants {
		if dependant.editLinks().unendedNeeds--; dependant.unendedNeeds == 0 {
			s.ready.push(dependant)
		}
	}
	s.releasable.push(n)
	if n.step.Role != "" {
		s.handleFinalizerEnd(n)
	} else {
		s.handleChildEnd(n)
	}
}
