package modeltest

import (
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// This file maintains scenario.mayRerun, an upper bound on the steps that
// docs/resume.md lets a resume run. A step leaves the set when it succeeds.

// allowRerun adds n and its body, and reports whether the set grew.
func (s *scenario) allowRerun(n *node) (grew bool) {
	for _, other := range s.nodes {
		if !s.mayRerun[other.key] && (other == n || n.body != nil && other.isInside(n)) {
			s.mayRerun[other.key], grew = true, true
		}
	}
	return grew
}

func (s *scenario) allowRerunOfInstances(step *stepSpec) {
	for _, n := range s.nodes {
		if n.stepSpec == step {
			s.allowRerun(n)
		}
	}
}

func (s *scenario) allowRerunAfterSourceEdit(n *node) {
	s.allowRerunOfInstances(n.stepSpec)
	s.allowRerunOfFunctions(n.parent)
}

// allowRerunOfFunctions adds the calls and loops whose code contains the body of parent.
func (s *scenario) allowRerunOfFunctions(parent *node) {
	for ; parent != nil && parent.kind != kindSubflow; parent = parent.parent {
		s.allowRerunOfInstances(parent.stepSpec)
	}
}

func (s *scenario) allowRerunOfNamedSteps(run *runSnapshot, request backend.ResumeRequest) {
	for _, name := range slices.Concat(request.Rerun, request.MarkDone) {
		s.allowRerun(s.nodesByKey[run.getKey(name)])
	}
}

// extendRerunSet adds the steps that are unfinished or undone, and then computes the closure.
func (s *scenario) extendRerunSet() {
	for _, n := range s.nodes {
		if s.snapshot.getStatus(n.key) != engine.Success || n.hook == "undo" && s.snapshot.hasStartedHook(n.key, "undo") {
			s.mayRerun[n.key] = true
		}
	}
	for grew := true; grew; {
		grew = false
		for _, n := range s.nodes {
			grew = s.propagateRerun(n) || grew
		}
	}
}

// propagateRerun applies the rules that involve n, and reports whether the set grew.
func (s *scenario) propagateRerun(n *node) (grew bool) {
	if slices.ContainsFunc(n.dependencies, func(need *node) bool { return s.mayRerun[need.key] }) {
		grew = s.allowRerun(n)
	}
	if !s.mayRerun[n.key] {
		return grew
	}
	if n.retries > 0 {
		grew = s.allowRerun(n) || grew
	}
	if n.parent != nil && !s.mayRerun[n.parent.key] {
		s.mayRerun[n.parent.key], grew = true, true
	}
	for _, other := range s.nodes {
		isCleaned := other.hook == "cleanup" && !s.mayRerun[other.key] && s.snapshot.hasStartedHook(other.key, "cleanup")
		if isCleaned && dependsOn(n, other) || isInLaterRound(other, n) {
			grew = s.allowRerun(other) || grew
		}
	}
	return grew
}

// dependsOn reports whether n depends transitively on target or on a step that contains it.
func dependsOn(n, target *node) bool {
	return isInLaterRound(n, target) || slices.ContainsFunc(n.dependencies, func(need *node) bool {
		return need == target || target.isInside(need) || dependsOn(need, target)
	})
}

// isInLaterRound reports whether n is a step of a loop that has earlier in a previous round.
func isInLaterRound(n, earlier *node) bool {
	if n.parent == nil || n.parent.kind != kindLoop || !earlier.isInside(n.parent) {
		return false
	}
	roundIndex := len(n.parent.key) + 1
	return n.key[roundIndex] > earlier.key[roundIndex]
}

// updateRerunSet removes the steps that succeeded in this execution.
func (e *execution) updateRerunSet() {
	for _, n := range e.nodes {
		if step := e.snapshot.steps[n.key]; step != nil && step.Status == engine.Success && step.Ended.After(e.startTime) {
			delete(e.mayRerun, n.key)
		}
		// After a kill, or outside the step's own run, a change to logFile cannot be attributed to the run.
		if n.declaresLog && (e.killed || len(e.snapshot.runs) > 1) {
			e.mayRerun[n.key] = true
		}
	}
}
