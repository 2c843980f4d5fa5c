package engine

import (
	"slices"
	"strings"
)

// Completion is the success of a once step. It is retained until --rerun or an undo.
type Completion struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	Result      *Result     `json:"result,omitzero"`
	// Arguments is nil if they were not recorded.
	Arguments *Arguments `json:"arguments,omitzero"`
}

// OnceRecord is the state that a child run inherits from the run that it replaces: a once step that started, or an
// ancestor of such a step.
type OnceRecord struct {
	Step       *Step       `json:"step"`
	Started    bool        `json:"started,omitzero"`
	Undone     bool        `json:"undone,omitzero"`
	Completion *Completion `json:"completion,omitzero"`
	// UndoPending is true if a rollback must still undo the step.
	UndoPending bool `json:"undo_pending,omitzero"`
	// ChildRuns are the runs that a subflow step started, oldest first.
	ChildRuns []string     `json:"child_runs,omitzero"`
	Children  []OnceRecord `json:"children,omitzero"`
}

// OnceRecords returns the records that a replacement of this run inherits.
func (s *State) OnceRecords() []OnceRecord { return collectOnceRecords(s.root) }

func collectOnceRecords(parent *node) (records []OnceRecord) {
	for _, n := range slices.Concat(parent.children, parent.previous.list()) {
		if n.isFinalizer {
			continue
		}
		record := OnceRecord{Step: n.step, ChildRuns: n.startedChildRuns, Children: collectOnceRecords(n)}
		if record.Started = n.once && n.sideEffectStarted; record.Started {
			record.Undone, record.Completion, record.UndoPending = n.undone, n.completion, n.pendingUndo != nil
		}
		if record.Started || record.ChildRuns != nil || record.Children != nil {
			records = append(records, record)
		}
	}
	return records
}

// inheritOnceRecords adds records to parent as nodes of an earlier execution.
func inheritOnceRecords(parent *node, records []OnceRecord) {
	for _, record := range records {
		n := allocateNode(parent, record.Step)
		n.phase, n.editHistory().startedChildRuns = ended, record.ChildRuns
		n.once, n.sideEffectStarted, n.undone = record.Started, record.Started, record.Undone
		if n.editHistory().completion = record.Completion; n.completion != nil {
			n.status, n.result, n.unverified = Success, n.completion.Result, true
		}
		if record.UndoPending {
			n.editHistory().pendingUndo = &pendingHook{attempt: &startedAttempt{snapshot: n.snapshot()}, owner: n}
		}
		inheritOnceRecords(n, record.Children)
		parent.editDetails().previous = parent.previous.add(n)
	}
}

// completeOnce retains the success of n if it is a once step.
func (n *node) completeOnce() {
	if !n.once || !n.sideEffectStarted {
		return
	}
	n.editHistory().completion, n.unverified = &Completion{Fingerprint: n.step.Fingerprint, Result: n.getResult(nil)}, false
	if n.dependencies != nil {
		n.completion.Arguments = n.dependencies.Arguments
	}
}

// keepCompletion keeps a once step that succeeded earlier. invalidated is true if n would run again without the once
// option.
func (s *State) keepCompletion(n *node, invalidated bool) {
	if n.status != Success {
		n.setResult(n.completion.Result)
		n.editHistory().err, n.needsConfirmation, n.removed = "", false, false
		s.setStatus(n, Success)
	}
	n.unverified = n.unverified || invalidated
}

// hasEditedArguments reports whether n is a kept once step whose declaration has changed.
func (s *State) hasEditedArguments(n *node) bool {
	return s.verifiesOnce && n.kept && n.completion != nil && n.step.Fingerprint.Arguments() != n.completion.Fingerprint.Arguments()
}

// startVerification queues a task that compares the arguments of a kept once step
// with those that it ran with. It returns false if none is needed or possible yet.
func (s *State) startVerification(n *node) bool {
	if !s.hasEditedArguments(n) {
		if !s.verifiesOnce || !n.unverified || n.completion == nil || n.completion.Arguments == nil {
			return false
		}
		if status, _ := n.checkRunOn(); status != "" || s.findStopRequest(n) != nil {
			return false
		}
	}
	n.checking, n.verifying = true, true
	s.barriers++
	s.setPhase(n, queued)
	s.functionQueue.queue.push(n)
	return true
}

func (s *State) finishVerification(n *node, outcome *Outcome) {
	n.checking, n.verifying = false, false
	s.barriers--
	switch stop := s.findStopRequest(n); {
	case outcome.Kind == OutcomeSucceeded:
		n.unverified = false
		s.endStep(n, Success)
	case outcome.Kind == OutcomeFailed:
		n.kept, n.needsConfirmation, n.editHistory().err, n.editHistory().reason = false, true, outcome.Error, ""
		s.recordStepFailure(n)
		s.stopForConfirmation(n.step.Name)
		s.endStep(n, Failed)
	case stop != nil && stop.cause == causeKill || !s.startVerification(n):
		s.endStep(n, Success)
	}
}

// stopForConfirmation prevents further steps from starting, because one could repeat the side effect of step under
// another name.
func (s *State) stopForConfirmation(step string) {
	s.stopRun(&stopRequest{cause: causeConfirmation, reason: "once step " + step + " requires --mark-done or --rerun"})
}

// mustHold reports whether n could repeat the side effect of a once step that a child run has yet to verify.
func (s *State) mustHold(n *node) bool {
	return len(s.unverifiedSteps) > 0 && !s.unverifiedSteps[n] && !n.wasHeld && !n.checking && !n.isFinalizer &&
		(n.kind == KindSubflow || n.once && n.kind.HasSideEffects())
}

// inheritRenamedSteps gives each of nodes that has no prior the once state of a step that parent no longer declares and
// that has the same arguments.
func (s *State) inheritRenamedSteps(parent *node, nodes, priors []*node) {
	removed := map[Fingerprint][]*node{}
	for _, old := range parent.previous.list() {
		if key := old.step.Fingerprint.Arguments(); !old.hasSuccessor && (old.once && old.sideEffectStarted || old.startedChildRuns != nil) {
			removed[key] = append(removed[key], old)
		}
	}
	for i := 0; i < len(nodes) && len(removed) > 0 && s.verifiesOnce; i++ {
		n, key := nodes[i], nodes[i].step.Fingerprint.Arguments()
		if priors[i] != nil || n.isFinalizer || len(removed[key]) == 0 {
			continue
		}
		old := removed[key][0]
		removed[key], old.hasSuccessor = removed[key][1:], true
		n.sideEffectStarted = n.sideEffectStarted || n.once && old.once
		n.editHistory().startedChildRuns, n.editHistory().openChild, old.editHistory().openChild = old.startedChildRuns, old.openChild, ""
	}
}

func (s *State) isStoppedForConfirmation() bool {
	stop := s.root.group.stop
	return stop != nil && stop.cause == causeConfirmation
}

// findUnconfirmed returns the name of a once step that requires --mark-done or --rerun, if the run failed for no other
// reason.
func (s *State) findUnconfirmed() (name string) {
	if s.finalStatus == Failed && !s.rollBack {
		s.root.walkDescendants(func(n *node) {
			if name == "" && n.needsConfirmation && n.status == Failed && (n.group == nil || n.group.unconfirmedCount == 0) {
				name = strings.TrimSuffix(n.step.Name+"/"+n.unconfirmedChild, "/")
			}
		})
	}
	return name
}
