package modeltest

import (
	"fmt"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
)

// violation is the first property that a case broke.
type violation struct{ property, detail string }

func (s *scenario) reportViolation(property, format string, args ...any) {
	if s.violation == nil {
		s.violation = &violation{property, fmt.Sprintf(format, args...)}
	}
}

// checkActionStart requires a reason for every action that runs.
func (e *execution) checkActionStart(key string) {
	n := e.nodesByKey[key]
	if n == nil || !e.mayRerun[key] {
		e.reportViolation("finished-step-rerun", "%s ran, although it is not in the flow or had finished and nothing that it depends on changed", key)
		return
	}
	if _, started := e.previousOutputs[key]; !started {
		if e.previousOutputs[key] = missingValue; n.kind == kindFile {
			e.previousOutputs[key] = e.world.readFile(outputFile(key))
		}
	}
}

// checkMessageIsNew relies on the operator, who never passes --rerun for a message that was sent.
func (e *execution) checkMessageIsNew(key, messageID string) {
	switch {
	case !e.world.messages[messageID]:
	case slices.Contains(e.shiftedSteps, key):
		e.reportViolation("once-shifted-effect-repeated", "%s sent %s again; the resume had to stop for the once step that sent it", key, messageID)
	default:
		e.reportViolation("once-effect-repeated", "%s sent %s a second time", key, messageID)
	}
}

func (e *execution) checkResourceIsLive(readerKey, key string) {
	if e.world.readResource(key) == missingValue {
		e.reportViolation("resource-used-after-release", "%s ran after the resource of %s was released", readerKey, key)
	}
}

// checkExecution checks the properties that hold when the root run has stopped.
func (e *execution) checkExecution() {
	switch status := e.snapshot.root.Status; {
	case status == engine.Success:
		for _, n := range e.nodes {
			e.checkCleanResult(n)
		}
		e.checkReleased("cleanup")
		for _, resource := range e.world.resources {
			resource.exempt = true // a successful run keeps the resources that have an undo
		}
	case status.Ended():
		e.checkFailedOutputs()
		if !e.hooksMayBeDue {
			e.checkReleased("cleanup")
			// A blocked once step causes no rollback.
			if !slices.ContainsFunc(e.snapshot.root.Steps, func(step engine.StepReport) bool { return asksForConfirmation(step.Error) }) {
				e.checkReleased("undo")
			}
		}
	}
}

// checkCleanResult compares the effect of n with that of a clean run of the current flow.
func (e *execution) checkCleanResult(n *node) {
	var actual string
	switch n.kind {
	case kindMessage:
		if !e.world.messages[n.messageID()] {
			e.reportViolation("once-effect-missing", "the run succeeded, but %s of %s is not sent", n.messageID(), n.key)
		}
		return
	case kindRow:
		actual = e.world.readRow(n.key)
	case kindFile:
		actual = e.world.readFile(outputFile(n.key))
	default:
		if actual = e.snapshot.getValue(n.key); n.kind == kindSubflow {
			return // its last step has the value
		}
	}
	if actual != n.expectedValue {
		e.reportViolation(e.classifyWrongResult(n, actual), "the run succeeded, but %s has %s, expected %s", n.key, actual, n.expectedValue)
	}
}

// classifyWrongResult names the property by the likely cause of a wrong value.
func (e *execution) classifyWrongResult(n *node, actual string) string {
	step := e.snapshot.steps[n.key]
	switch {
	case n.kind == kindWait:
		return "signal-answered-other-question"
	case step != nil && step.Cached && actual == missingValue:
		return "undone-work-cached"
	case e.skippedOutputs[n.key]:
		return "untouched-output-accepted"
	case step != nil && step.Ended.Before(e.startTime) && !step.Cached:
		return "outdated-step-kept"
	case step != nil && step.Cached:
		return "outdated-cache-result"
	}
	return "wrong-result"
}

// checkReleased requires that this hook has released its resources. A failure
// of the root run does not undo the steps of a child run.
func (e *execution) checkReleased(hook string) {
	for _, resource := range e.world.resources {
		if resource.hook != hook || resource.released || resource.exempt || hook == "undo" && resource.runID != e.runID {
			continue
		}
		property := "resource-leaked"
		if resource.runID != e.runID {
			property = "resource-leaked-in-child-run"
		}
		e.reportViolation(property, "the run is %s, but no %s released %s of %s (attempt %d)",
			e.snapshot.root.Status, hook, resource.id, resource.group, resource.attemptNumber)
	}
}

// checkFailedOutputs checks the declared outputs of the top-level steps that failed in this execution.
func (e *execution) checkFailedOutputs() {
	for _, n := range e.nodes {
		previous, started := e.previousOutputs[n.key]
		if !started || n.kind != kindFile || n.parent != nil || e.snapshot.getStatus(n.key) != engine.Failed {
			continue
		}
		switch actual := e.world.readFile(outputFile(n.key)); {
		case previous == missingValue && actual != missingValue:
			e.reportViolation("failed-output-left", "%s failed and left the output that it created under its final name", n.key)
		case previous != missingValue && previous != partialContent && actual == missingValue:
			e.reportViolation("existing-output-removed", "%s failed, and its output from before is gone", n.key)
		}
	}
}

// checkCacheBypass requires that --rerun and --no-cache give no cache hit.
func (e *execution) checkCacheBypass(reruns []string, cacheDisabled bool) {
	for _, step := range e.snapshot.root.Steps {
		if step.Cached && step.Ended.After(e.startTime) && (cacheDisabled || slices.Contains(reruns, step.Step.Name)) {
			e.reportViolation("requested-rerun-cached", "%s was a cache hit in spite of --rerun or --no-cache", step.Step.Name)
		}
	}
}
