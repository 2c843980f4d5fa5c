package engine

import (
	"fmt"
	"slices"
)

// pendingHooks lists, newest first, the attempts of a step that still need its undo or cleanup.
type pendingHooks struct{ pendingUndo, pendingCleanup *pendingHook }

type pendingHook struct {
	attempt  *startedAttempt
	previous *pendingHook
	// owner is the latest declaration of the step that has the same fingerprint and this hook. nodes contains the steps
	// of the owner's execution.
	owner     *node
	nodes     map[string]*node
	execution int
}

// startedAttempt is the state of one attempt that a hook may read.
type startedAttempt struct {
	snapshot StepSnapshot
	needs    []*node
}

// HookTarget is an attempt for which a hook must run.
type HookTarget struct {
	// Owner is the step's state at the end of the attempt.
	Owner StepSnapshot `json:"owner"`
	// Sources are snapshots, from that execution, of the other steps that the hook may read.
	Sources []StepSnapshot `json:"sources,omitzero"`
	// Execution selects the sources that declare the hook: see Inputs.Earlier.
	Execution int `json:"execution,omitzero"`
	// Current is true if the step's current declaration and result are those of the attempt.
	Current bool `json:"current,omitzero"`
}

func (p *pendingHooks) selectList(role Role) **pendingHook {
	if role == RoleUndo {
		return &p.pendingUndo
	}
	return &p.pendingCleanup
}

func (p pendingHooks) getList(role Role) *pendingHook { return *p.selectList(role) }

func (p pendingHooks) hasPendingHook() bool { return p.pendingUndo != nil || p.pendingCleanup != nil }

func (s *Step) Hook(role Role) *Step {
	if role == RoleUndo {
		return s.Undo
	}
	return s.Cleanup
}

var hookRoles = [...]Role{RoleUndo, RoleCleanup}

// isSameConstantHook reports whether both hooks are one action that depends on no result.
func isSameConstantHook(a, b *Step) bool {
	return a != nil && b != nil && a.Fingerprint == b.Fingerprint && len(a.Needs) == 0
}

// addPendingHooks records that the hooks of n are due for the attempt that starts now.
func (s *State) addPendingHooks(n *node) {
	if n.stepDetails == zeroDetails && !n.hasPendingHook() && n.step.Undo == nil && n.step.Cleanup == nil {
		return
	}
	n.editDetails().savedHooks, n.editDetails().attempt = n.pendingHooks, nil
	if s.revision < revisionHookHistory {
		n.editHistory().pendingHooks = pendingHooks{}
	}
	for _, role := range hookRoles {
		hook, list := n.step.Hook(role), n.editHistory().selectList(role)
		if hook == nil {
			continue
		}
		if n.attempt == nil {
			n.editDetails().attempt = &startedAttempt{snapshot: n.snapshot(), needs: n.needs}
		}
		previous := *list
		if previous != nil && (previous.attempt.snapshot.Attempts == len(n.attempts) || isSameConstantHook(hook, previous.owner.step.Hook(role))) {
			previous = previous.previous
		}
		*list = &pendingHook{attempt: n.attempt, previous: previous, owner: n, nodes: s.nodes, execution: s.Executions()}
	}
}

// recordAttempt stores the final status of the current attempt, for its hooks.
func (n *node) recordAttempt(status Status) {
	if n.attempt != nil {
		n.attempt.snapshot = n.snapshot()
		n.attempt.snapshot.Status, n.editDetails().attempt = status, nil
	}
}

// redeclareHooks makes the pending hooks of an unedited step use its current declaration, so that an edit to a failing
// hook takes effect.
func (s *State) redeclareHooks(n *node) {
	for _, role := range hookRoles {
		for pending := n.getList(role); pending != nil && n.step.Hook(role) != nil; pending = pending.previous {
			if pending.owner.step.Fingerprint == n.step.Fingerprint || isSameConstantHook(n.step.Hook(role), pending.owner.step.Hook(role)) {
				pending.owner, pending.nodes, pending.execution = n, s.nodes, s.Executions()
			}
		}
	}
}

func (s *State) isHookPending(n *node, role Role) bool {
	return n.getList(role) != nil && (s.revision >= revisionHookHistory || n.step.Hook(role) != nil)
}

// HasPendingHook reports whether a step that started, in this run or a child run, has a cleanup, or an undo that is or
// may become due, which has not succeeded yet.
func (s *State) HasPendingHook() (isPending bool) {
	if s.finalStatus == Success {
		return false
	}
	mayUndo := s.finalStatus == "" || !s.stepsEnded || s.rollBack
	s.root.walkAll(func(n *node) {
		isPending = isPending || n.pendingCleanup != nil || n.pendingUndo != nil && mayUndo || n.childHookExecution > 0
	})
	return isPending
}

// HookExecutions returns the executions whose sources declare a pending hook.
func (s *State) HookExecutions() map[int]bool {
	executions := map[int]bool{}
	s.root.walkAll(func(n *node) {
		for _, role := range hookRoles {
			for pending := n.getList(role); pending != nil; pending = pending.previous {
				executions[pending.execution] = true
			}
		}
	})
	return executions
}

// planHook returns the step that runs the pending hook of n with this role. Unless that is the declared hook applied to
// the current result, it is a function step with targets.
func (s *State) planHook(n *node, role Role) (*Step, []HookTarget) {
	newest := n.getList(role)
	isCurrent := func(pending *pendingHook) bool {
		snapshot := pending.attempt.snapshot
		return pending.owner == n && (snapshot.Attempts == len(n.attempts) && snapshot.Result == n.getResult(nil) || len(n.step.Hook(role).Needs) == 0)
	}
	if s.revision < revisionHookHistory || newest.previous == nil && isCurrent(newest) {
		return n.step.Hook(role), nil
	}
	var targets []HookTarget
	for pending := newest; pending != nil; pending = pending.previous {
		targets = append(targets, HookTarget{
			Owner: pending.attempt.snapshot, Sources: pending.collectSources(), Execution: pending.execution, Current: isCurrent(pending),
		})
	}
	step := *newest.owner.step.Hook(role)
	template := step.EditTemplate()
	template.Action, template.Kind = "call", KindFunction
	return &step, targets
}

// collectSources returns snapshots of the attempt's needs, then of the steps that its ancestors' functions read on
// replay.
func (p *pendingHook) collectSources() (sources []StepSnapshot) {
	added := map[string]bool{}
	add := func(n *node) {
		if n != nil && !added[n.step.Name] {
			added[n.step.Name], sources = true, append(sources, n.snapshot())
		}
	}
	for _, need := range p.attempt.needs {
		add(need)
	}
	for n := p.owner; n.parent != nil; n = n.parent {
		if n != p.owner {
			add(n)
		}
		for _, name := range n.step.Needs {
			add(p.nodes[name])
		}
	}
	return sources
}

// isUndoDone starts the undo of n if it is due, and reports whether n has no unfinished undo.
func (s *State) isUndoDone(n *node) bool {
	switch {
	case n.undo != nil:
	case !s.isHookPending(n, RoleUndo):
		return true
	case s.rollBack, n.removed && n.undone:
		n.editDetails().undo = s.launchHook(n, RoleUndo)
	case !s.stepsEnded:
		s.undoCandidates = append(s.undoCandidates, n)
		return false
	default:
		return true
	}
	return n.undo.released
}

// isCleanupDone starts the cleanup of n if it is due, and reports whether n has no unfinished cleanup.
func (s *State) isCleanupDone(n *node) bool {
	if n.cleanup == nil {
		if !s.isHookPending(n, RoleCleanup) {
			return true
		}
		n.editDetails().cleanup = s.launchHook(n, RoleCleanup)
	}
	return n.cleanup.released
}

func (s *State) launchHook(owner *node, role Role) *node {
	step, targets := s.planHook(owner, role)
	duplicate := s.nodes[step.Name]
	hook, prior := s.newNode(owner, step)
	if targets != nil {
		hook.editDetails().hookTargets = &targets
	}
	if owner.removed {
		s.barriers++ // a renamed step may be about to create the same resource
	}
	s.reconcileSteps(owner, []*node{hook}, []*node{prior}, nil)
	switch {
	case duplicate != nil:
		s.nodes[step.Name] = duplicate
		hook.editHistory().err = fmt.Sprintf("the step at %s has the same name; rename it", duplicate.step.Position)
		s.endStep(hook, Failed)
	case hook.kept && s.revision >= revisionHookHistory:
		s.endStep(hook, hook.status) // --mark-done
	default:
		s.enqueue(hook)
	}
	if hook.phase != ended || hook.kept {
		// Even an interrupted hook invalidates the owner's work.
		owner.undone = owner.undone || role == RoleUndo
		owner.cleaned = owner.cleaned || role == RoleCleanup
	}
	return hook
}

func (s *State) handleFinalizerEnd(n *node) {
	if n.hasBlockingFailure() {
		s.recordStepFailure(n)
	}
	if n.isHandler() {
		return
	}
	if n.parent.removed {
		s.barriers--
	}
	if n.status == Success {
		*n.parent.editHistory().selectList(n.step.Role) = nil
	}
}

// adoptRemovedSteps adds the steps that parent no longer declares and that have
// pending hooks, at any depth, so that those hooks run.
func (s *State) adoptRemovedSteps(parent *node) {
	if s.revision < revisionHookHistory || parent.previous == nil {
		return
	}
	removed := slices.DeleteFunc(parent.previous.list(), func(n *node) bool {
		return n.step.Role != "" || s.nodes[n.step.Name] != nil || !n.matchesAnyPrevious((*node).hasPendingHook)
	})
	for _, n := range s.adoptNodes(parent, removed) {
		n.markRemoved()
		n.kept, n.needsConfirmation = false, false
		n.editHistory().err, n.editHistory().reason = "", reasonRemoved
		s.setStatus(n, Skipped)
		s.adoptRemovedSteps(n)
		s.releasable.push(n)
	}
}

const reasonRemoved = "the flow no longer declares it"
