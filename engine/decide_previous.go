package engine

import "slices"

// adoptPreviousChildren restores the children of a parent that did not declare them in this execution, so that they are
// reported and their hooks can run.
func (s *State) adoptPreviousChildren(parent *node) {
	previous := slices.DeleteFunc(parent.previous.list(), func(child *node) bool {
		return child.step.Role != "" || s.nodes[child.step.Name] != nil || child.removed && !child.matchesAnyPrevious((*node).hasPendingHook)
	})
	for _, n := range s.adoptNodes(parent, previous) {
		if !n.status.Ended() {
			s.setStatus(n, Cancelled)
			n.editHistory().reason = parent.step.Name + " did not continue"
		}
		if n.outdatedChildren = parent.outdatedChildren || !parent.kept || n.removed; !n.outdatedChildren {
			s.redeclareHooks(n)
		}
		s.adoptPreviousChildren(n)
	}
}

// adoptNodes adds the previous nodes to parent as ended steps.
func (s *State) adoptNodes(parent *node, previous []*node) []*node {
	if len(previous) == 0 {
		return nil
	}
	steps := make([]*Step, len(previous))
	for i, child := range previous {
		steps[i] = child.step
	}
	nodes, priors := s.attachNodes(parent, steps)
	for i, n := range nodes {
		s.restoreNode(n, priors[i])
		n.kind, n.phase = priors[i].kind, ended
		parent.editDetails().unreleasedChildren++
	}
	return nodes
}

// discardPreviousChildren deletes the previous children that the successful step n did not declare. A child that has a
// once record or a child run is retained, in case it is declared again.
func (s *State) discardPreviousChildren(n *node) {
	for _, child := range n.previous.list() {
		if s.revision >= revisionHookHistory && child.matchesAnyPrevious(func(n *node) bool { return n.once && n.sideEffectStarted || n.startedChildRuns != nil }) {
			child.markRemoved()
		} else if child.once && child.sideEffectStarted {
			child.editHistory().invalidReason = ""
		} else if child.step.Role == "" {
			n.previous.remove(child.step.Name)
		}
	}
}

// markRemoved records that the flow no longer declares n or its descendants, so they do not invalidate an ancestor.
func (n *node) markRemoved() {
	n.removed = true
	n.walkPrevious(func(child *node) { child.removed = !child.isFinalizer })
}

func (s *State) applyResumeDecision(f *resumeDecision) {
	n, prior := f.n, f.prior
	n.isUpstream, n.isRead = f.isUpstream, f.isRead
	switch {
	case s.markDone[n.step.Name]:
		delete(s.markDone, n.step.Name)
		if prior != nil {
			s.restoreNode(n, prior)
		}
		if n.completion != nil && !n.undone {
			n.setResult(n.completion.Result)
		} else if n.status != Success {
			n.setResult(nil)
		}
		history := n.editHistory()
		history.err, history.tail, history.reason, history.invalidReason = "", "", "marked done", ""
		n.kept, n.needsConfirmation, n.undone, n.removed = true, false, false, false
		n.dependencies, history.directive, history.childHookExecution = nil, nil, 0
		n.walkPrevious(func(child *node) { child.editHistory().childHookExecution = 0 })
		n.sideEffectStarted = n.sideEffectStarted || n.once && s.revision >= revisionHookHistory
		n.completeOnce()
		s.setStatus(n, Success)
	case prior == nil:
	case f.runs:
		s.restartNode(n, prior, f)
	case prior.isRedacted():
		s.restartNode(n, prior, &resumeDecision{fullRestart: true, reason: "it is sensitive, so its result was not stored"})
	default:
		s.restoreNode(n, prior)
		if n.completion != nil && !s.onlyFinalizers {
			s.keepCompletion(n, f.reason != "")
			n.editHistory().directive = nil
		}
		if n.invalidReason != "" {
			n.editHistory().invalidReason = ""
		}
		if f.reason != "" && !s.onlyFinalizers {
			n.editHistory().reason = "it is a once step, so it is kept although " + f.reason + "; --rerun runs it again"
		}
	}
}

func (s *State) restoreNode(n, prior *node) {
	s.setStatus(n, prior.status)
	once := n.once || prior.once
	n.persistentState, n.kept, n.round = prior.persistentState, true, prior.round
	if n.stepHistory != zeroHistory {
		n.stepHistory = new(*n.stepHistory)
	}
	n.setAction(prior.getAction())
	n.once, n.outdatedChildren = once, n.step.Fingerprint != prior.step.Fingerprint
}

func (s *State) restartNode(n, prior *node, f *resumeDecision) {
	history := n.editHistory()
	n.attempts, history.generation, history.pendingHooks = prior.attempts, prior.generation, prior.pendingHooks
	n.once, n.sideEffectStarted = n.once || prior.once, prior.sideEffectStarted
	edited := n.step.Fingerprint != prior.step.Fingerprint
	// A parent or subflow that is only resumed does not invalidate its other descendants.
	continuesChild := prior.directive != nil && !f.fullRestart && !edited
	if prior.status == Success && !continuesChild || prior.undone || prior.removed {
		history.generation++
	}
	n.mustRun = prior.mustRun && !prior.isFinished() || (prior.isFinished() || prior.undone) && !continuesChild
	if history.ignoredSignals = prior.ignoredSignals; prior.firstStart != nil && (prior.isFinished() || f.fullRestart || edited) && s.revision >= revisionHookHistory {
		history.ignoredSignals = s.signalsAtResume
	}
	if !f.fullRestart {
		n.dependencies = prior.dependencies
	}
	n.inheritChildLink(prior, f.fullRestart)
	if prior.status != Success && prior.status != Failed {
		history.created = prior.created
	}
	if !f.fullRestart && (n.startedChildRuns == nil || n.childRun != "") {
		history.renamed = prior.renamed // its finished descendants are kept, so what they wrote must be restored
	}
	if f.fullRestart {
		reason := f.reason
		if reason == "" || prior.invalidReason == "" {
			reason = n.step.Name + " runs again"
		}
		n.invalidatePrevious(reason)
	} else if !edited && !prior.isFinished() && prior.status != Failed {
		s.inheritWait(n, prior)
	}
	if prior.isFinished() && f.reason != "" && n.step.Role == "" {
		history.reason = f.reason
		s.decision.Changes = append(s.decision.Changes,
			Change{Step: n.step.Name, Status: Pending, Kind: n.kind, Reason: f.reason, Redo: true})
	}
}

// inheritWait continues the unfinished wait of prior as the same attempt of n.
func (s *State) inheritWait(n, prior *node) {
	wasWaiting := prior.continuesAttempt || prior.kind == KindWait || prior.childParked || s.wasParked && prior.phase == awaitingChildren
	if wasWaiting && prior.timeoutStart != nil {
		n.timeoutStart, n.firstStart, n.editHistory().retriesUsed, n.continuesAttempt = prior.timeoutStart, prior.firstStart, prior.retriesUsed, true
	}
}
