package engine

import (
	"cmp"
	"slices"
)

// directives are the options of a resume that apply to the steps of earlier executions.
type directives struct {
	revision         int
	noCache, partial bool
	// verifiesOnce is true if kept once steps have their arguments compared.
	verifiesOnce bool
	// signalsAtResume counts the signals that were sent before this execution.
	signalsAtResume  int
	markDone         map[string]bool
	invalidArtifacts map[string]InvalidArtifact
	wasParked        bool
	wasSuspended     bool
	// continuesExecution is true if the previous execution's failures and stop request remain in effect. onlyFinalizers
	// is true if, in addition, only its hooks and handlers remain.
	continuesExecution, onlyFinalizers bool
	stop                               *stopRequest
}

// buildDirectives must be called before the state of the previous execution is reset.
func (s *State) buildDirectives(plan *Plan) directives {
	d := directives{markDone: newSet(plan.MarkDone), invalidArtifacts: map[string]InvalidArtifact{}, wasParked: s.parked}
	d.revision, d.noCache, d.partial = plan.Revision, plan.NoCache, plan.Partial
	d.wasSuspended = plan.WasSuspended
	for _, artifact := range plan.InvalidArtifacts {
		if artifact.Input || !d.invalidArtifacts[artifact.Step].Output {
			d.invalidArtifacts[artifact.Step] = artifact
		}
	}
	// Retrying a failed step would invalidate the notification or prompt that its failure triggered.
	d.continuesExecution = s.root.group != nil && s.finalStatus == "" && (plan.Recovery || plan.Cancel || s.Idle())
	if d.continuesExecution && len(plan.Rerun) == 0 && len(plan.MarkDone) == 0 && len(plan.Children) == 0 {
		d.onlyFinalizers, d.stop = s.stepsEnded, s.root.group.stop
	}
	d.verifiesOnce = d.revision >= revisionHookHistory && !d.onlyFinalizers && !plan.Cancel
	return d
}

// invalidateSteps marks the steps that plan reruns. The marks persist if this execution ends before the steps are
// declared again.
func (s *State) invalidateSteps(plan *Plan) {
	rerun := newSet(plan.Rerun)
	directives := map[string]*ChildDirective{}
	for i := range plan.Children {
		directives[plan.Children[i].Step] = &plan.Children[i]
	}
	markRerun := func(n *node) {
		history := n.editHistory()
		history.invalidReason, history.completion = "--rerun selected it", nil
		history.generation++
		n.sideEffectStarted, n.timeoutStart, n.mustRun = false, nil, true
	}
	s.root.walkPrevious(func(n *node) {
		name := n.step.Name
		if artifact := s.invalidArtifacts[name]; artifact.Input && n.invalidReason == "" && s.revision >= revisionHookHistory {
			n.editHistory().invalidReason = artifact.Reason
		}
		if directive := directives[name]; directive != nil {
			n.editHistory().directive = directive
		}
		if rerun[name] {
			markRerun(n)
			n.walkPrevious(markRerun)
		}
	})
}

func newSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// invalidatePrevious makes every previous descendant of n run again.
func (n *node) invalidatePrevious(reason string) {
	n.walkPrevious(func(child *node) { child.editHistory().invalidReason = cmp.Or(child.invalidReason, reason) })
}

// resumeDecision records whether a redeclared step runs again or keeps its result.
type resumeDecision struct {
	n, prior *node
	runs     bool
	// pinned is true if --mark-done or the once option keeps the step unconditionally.
	pinned bool
	// fullRestart is true if the step's children and its wait also restart.
	fullRestart bool
	reason      string
	// isUpstream and isRead are true if a step that runs depends on this step, or reads it.
	isUpstream, isRead bool
	subtree            invalidation
}

// invalidation contains the reasons why a finished step or a descendant may have to run again.
type invalidation struct{ rerunReason, cleanupReason, artifactReason, outputReason string }

// reconciliation propagates reruns through one set of siblings.
type reconciliation struct {
	state     *State
	decisions map[*node]*resumeDecision
	// worklist contains the reruns that have not been propagated yet.
	worklist []*resumeDecision
}

// reconcileSteps decides which nodes keep the results of their priors.
func (s *State) reconcileSteps(parent *node, nodes, priors []*node, reads []string) {
	if len(s.markDone) == 0 && !slices.ContainsFunc(priors, func(prior *node) bool { return prior != nil }) {
		return
	}
	r := reconciliation{state: s, decisions: make(map[*node]*resumeDecision, len(nodes))}
	decisions := make([]resumeDecision, len(nodes))
	for i, n := range nodes {
		decisions[i] = resumeDecision{n: n, prior: priors[i]}
		r.decisions[n] = &decisions[i]
	}
	for i := range decisions {
		r.decideStep(&decisions[i])
	}
	for i := range decisions {
		if parent.isUpstream {
			r.markUpstream(&decisions[i])
		}
		if parent.isRead {
			r.markRead(&decisions[i], parent.isUpstream)
		}
		r.propagateSpecialCases(&decisions[i])
	}
	// A return value needs no resource, unless the next iteration of a loop receives it.
	r.markReads(reads, s.revision < revisionHookHistory || parent.round >= 0 || reads != nil && parent.group.next.Action != "")
	for len(r.worklist) > 0 {
		f := r.worklist[0]
		r.worklist = r.worklist[1:]
		r.propagateToDependants(f)
		r.propagateToNeeds(f)
	}
	for i := range decisions {
		s.applyResumeDecision(&decisions[i])
	}
}

// decideStep applies the rules that do not depend on other steps.
func (r *reconciliation) decideStep(f *resumeDecision) {
	n, prior := f.n, f.prior
	if r.state.markDone[n.step.Name] {
		f.pinned = true
		return
	}
	if prior == nil {
		r.markToRun(f, "", false)
		return
	}
	f.subtree = r.state.findInvalidation(prior)
	succeeded := prior.status == Success || prior.completion != nil
	f.pinned = (n.once || prior.once) && prior.sideEffectStarted && succeeded && !prior.undone && n.step.Role == ""
	switch {
	case r.state.onlyFinalizers && !n.isFinalizer:
		f.pinned = true
	case prior.undone:
		r.markToRun(f, "its undo ran", true)
	case prior.removed:
		r.markToRun(f, "", true)
	case prior.invalidReason != "":
		r.markToRun(f, prior.invalidReason, true)
	case n.step.Role != "":
		r.markToRun(f, "", prior.status == Success)
	case r.state.wasSuspended && prior.isFinished() && f.subtree.rerunReason == "" && n.step.Fingerprint.WithoutScripts() == prior.step.Fingerprint.WithoutScripts():
	case prior.status == Skipped:
		if n.step.When != prior.step.When || n.step.RunOn != prior.step.RunOn || !slices.Equal(n.step.Needs, prior.step.Needs) {
			r.markToRun(f, "", false)
		}
	case r.state.continuesExecution && prior.status.Ended() && !prior.isFinished() && prior.status != Cancelled && !prior.needsConfirmation:
		if n.step.Fingerprint != prior.step.Fingerprint || f.subtree.rerunReason != "" {
			r.markToRun(f, "", false)
		}
	case !prior.isFinished() || prior.status == Failed && !n.step.AllowFailure:
		r.markToRun(f, "", false)
	case n.step.Fingerprint != prior.step.Fingerprint:
		r.markToRun(f, n.step.Fingerprint.DescribeChange(prior.step.Fingerprint), false)
	case f.subtree.rerunReason != "":
		r.markToRun(f, f.subtree.rerunReason, false)
	}
}

// isFinished reports whether n succeeded or ended with an allowed failure.
func (n *node) isFinished() bool {
	return n.status == Success || n.status == Failed && n.step.AllowFailure && !n.needsConfirmation
}

func (n *node) isRedacted() bool {
	return n.status == Success && n.result != nil && n.result.Redacted
}

// propagateSpecialCases handles steps that are marked done, which invalidate only their dependants, and redacted steps,
// which rerun without invalidating them.
func (r *reconciliation) propagateSpecialCases(f *resumeDecision) {
	switch {
	case r.state.markDone[f.n.step.Name]:
		if f.prior == nil || f.prior.status != Success && f.prior.completion == nil {
			r.propagateToDependants(f)
		}
	case f.prior != nil && f.prior.isRedacted():
		r.propagateToNeeds(f)
	}
}

func (s *State) findInvalidation(prior *node) (w invalidation) {
	inspect := func(n *node) {
		if (n.isFinalizer || n.removed) && n != prior {
			return
		}
		if n.directive != nil {
			w.rerunReason = n.directive.Reason
		}
		possessive := "its"
		if n != prior {
			possessive = n.step.Name + "'s"
			if n.undone {
				w.rerunReason = possessive + " undo ran"
			} else if n.invalidReason != "" && n.status != Cancelled || s.markDone[n.step.Name] {
				w.rerunReason = "its step " + n.step.Name + " must run again"
			}
		}
		if n.cleaned {
			w.cleanupReason = possessive + " cleanup ran, and a remaining step depends on it"
		}
		if artifact, found := s.invalidArtifacts[n.step.Name]; artifact.Input {
			w.rerunReason = artifact.Reason
		} else if artifact.Output {
			w.outputReason = artifact.Reason
		} else if found {
			w.artifactReason = artifact.Reason
		}
	}
	prior.walkPrevious(inspect)
	inspect(prior)
	return w
}

func (r *reconciliation) markToRun(f *resumeDecision, reason string, fullRestart bool) {
	f.reason = cmp.Or(f.reason, reason)
	if f.pinned {
		return
	}
	f.fullRestart = f.fullRestart || fullRestart
	if !f.runs {
		f.runs = true
		r.worklist = append(r.worklist, f)
	}
}

func (r *reconciliation) propagateToDependants(f *resumeDecision) {
	if f.n.parent.hookTargets != nil {
		return // the needs among a hook's targets specify only their order
	}
	for _, dependant := range f.n.dependants {
		if other := r.decisions[dependant]; other != nil {
			r.markToRun(other, "it needs "+f.n.step.Name+", which runs again", true)
		}
	}
}

func (r *reconciliation) propagateToNeeds(f *resumeDecision) {
	r.markReads(f.n.step.Reads, true)
	if f.n.step.Role == "" {
		r.markNeeds(f)
	}
}

func (r *reconciliation) markNeeds(f *resumeDecision) {
	for _, n := range f.n.needs {
		if need := r.decisions[n]; need != nil {
			r.markUpstream(need)
		}
	}
}

func (r *reconciliation) markUpstream(f *resumeDecision) {
	if f.isUpstream {
		return
	}
	f.isUpstream = true
	if f.subtree.cleanupReason != "" {
		r.markToRun(f, f.subtree.cleanupReason, f.prior.cleaned)
	} else if f.subtree.outputReason != "" {
		r.markToRun(f, f.subtree.outputReason, false)
	}
	r.markNeeds(f)
}

func (r *reconciliation) markReads(names []string, isUpstream bool) {
	for _, name := range names {
		if f := r.decisions[r.state.nodes[name]]; f != nil {
			r.markRead(f, isUpstream)
		}
	}
}

func (r *reconciliation) markRead(f *resumeDecision, isUpstream bool) {
	if isUpstream {
		r.markUpstream(f)
	}
	if f.isRead {
		return
	}
	f.isRead = true
	if reason := cmp.Or(f.subtree.outputReason, f.subtree.artifactReason); reason != "" {
		r.markToRun(f, reason, false)
	}
	// A function may have returned the path of a file that it received as an argument.
	if f.n.step.Kind == KindFunction || f.n.step.Kind == KindLoop {
		r.markReads(f.n.step.Reads, isUpstream)
	}
}
