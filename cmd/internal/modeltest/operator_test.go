package modeltest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

var stepNamePattern = regexp.MustCompile(`\bs\d[\w/]*`)

// asksForConfirmation reports whether an error message is that of a blocked once step.
func asksForConfirmation(message string) bool { return strings.Contains(message, "--mark-done") }

// answerBlockedSteps finds the outermost run whose errors name a blocked once
// step, or else the root. It adds --mark-done to request for each such step whose
// message the world has, and --rerun for the others.
func (s *scenario) answerBlockedSteps(request *backend.ResumeRequest) *runSnapshot {
	root := s.snapshot.runs[0]
	for _, run := range s.snapshot.runs {
		names := s.findBlockedSteps(run)
		if len(names) == 0 {
			continue
		}
		if run != root {
			*request = backend.ResumeRequest{}
		}
		for _, name := range names {
			if s.world.messages[s.nodesByKey[run.getKey(name)].messageID()] {
				request.MarkDone = append(request.MarkDone, name)
			} else {
				request.Rerun = append(request.Rerun, name)
			}
		}
		for _, name := range s.shiftedSteps {
			if run == root && s.world.messages[s.nodesByKey[name].messageID()] && !slices.Contains(names, name) {
				request.MarkDone = append(request.MarkDone, name)
			}
		}
		return run
	}
	return root
}

// findBlockedSteps returns the names of the once steps that the errors of run ask about.
func (s *scenario) findBlockedSteps(run *runSnapshot) (names []string) {
	messages := []string{s.resumeErrors[run.ID]}
	if run.parentStep != nil && run.Status != engine.Success && run.Updated.Before(run.parentStep.Ended) {
		messages = append(messages, run.parentStep.Error)
	}
	for _, step := range run.Steps {
		if step.Status == engine.Failed {
			messages = append(messages, step.Step.Name+": "+step.Error)
		}
	}
	for _, message := range slices.DeleteFunc(messages, func(message string) bool { return !asksForConfirmation(message) }) {
		for _, name := range stepNamePattern.FindAllString(message, -1) {
			if n := s.nodesByKey[run.getKey(name)]; n != nil && n.kind == kindMessage && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// answerWaits sends each waiting step its own prompt as the value, sometimes twice.
func (s *scenario) answerWaits() {
	if s.snapshot.answered {
		return
	}
	s.snapshot.answered = true
	for _, run := range s.snapshot.runs {
		for _, step := range run.Steps {
			n := s.nodesByKey[run.getKey(step.Step.Name)]
			if !run.awaited || step.Status != engine.Waiting || n == nil || n.kind != kindWait {
				continue
			}
			address := s.pickAddress(n, step.Step.Name)
			s.logf("signal %s %s --step %q --data %s", n.key, step.Signal, address, step.Prompt)
			s.requireNoError(sendSignal(s.workspace.driver, run.ID, step.Signal, address, step.Prompt))
			if s.random.drawPercent(40) {
				s.logf("    and a duplicate")
				_ = sendSignal(s.workspace.driver, run.ID, step.Signal, address, step.Prompt) // a duplicate may be rejected
			}
		}
	}
}

// sendLateDuplicate repeats the signal of a finished wait.
func (s *scenario) sendLateDuplicate() {
	for _, run := range s.snapshot.runs {
		for _, step := range run.Steps {
			n := s.nodesByKey[run.getKey(step.Step.Name)]
			if n == nil || n.kind != kindWait || step.Status != engine.Success || step.Result == nil || s.random.drawPercent(60) {
				continue
			}
			address := s.pickAddress(n, step.Step.Name)
			err := sendSignal(s.workspace.driver, run.ID, step.Result.Signal, address, s.snapshot.getValue(n.key))
			s.logf("signal %s %s --step %q again, after the wait finished: error %v", n.key, step.Result.Signal, address, err)
			if err == nil && address != "" {
				s.reportViolation("signal-accepted-without-wait", "a signal addressed to %s was accepted although the step had finished", n.key)
			}
		}
	}
	s.stopIfViolated()
}

// pickAddress returns the value of --step for a signal to n, which may be empty if no other wait uses its signal name.
func (s *scenario) pickAddress(n *node, stepName string) string {
	if n.sharesSignal || s.random.drawPercent(50) {
		return stepName
	}
	return ""
}
