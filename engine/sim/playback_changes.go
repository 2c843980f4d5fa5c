package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// DescribeActionChange names the differences between two resolved actions, or returns "" if they are equal.
func DescribeActionChange(before, after *engine.Action) string {
	if before.Name != after.Name {
		return "its action changed"
	}
	if value.AreEqual(before.Args, after.Args) {
		return ""
	}
	return describeFingerprintChange(fingerprintArguments(before), fingerprintArguments(after))
}

func fingerprintArguments(a *engine.Action) (fingerprint engine.Fingerprint) {
	for _, argument := range a.Args {
		fingerprint += engine.ValueFingerprintPart("argument "+argument.Key, argument.Value)
	}
	return fingerprint
}

func describeFingerprintChange(before, after engine.Fingerprint) string {
	if before == after {
		return ""
	}
	return after.DescribeChange(before)
}

// DescribeDeclarationChange names a difference between two declarations of a step, or returns "" if there is none.
func DescribeDeclarationChange(before, after *engine.Step) string {
	switch {
	case before.When != after.When:
		return "its when changed"
	case before.RunOn != after.RunOn || !slices.Equal(slices.Sorted(slices.Values(before.Needs)), slices.Sorted(slices.Values(after.Needs))):
		return cmp.Or(describeFingerprintChange(before.Fingerprint, after.Fingerprint), "its needs changed")
	}
	return describeFingerprintChange(before.Fingerprint, after.Fingerprint)
}

// DescribeScriptChange names the scripts and flow settings that differ between two fingerprints, or returns "". It
// ignores a script that did not exist at the evaluation of before, because a step generated it.
func DescribeScriptChange(before, after engine.Fingerprint) string {
	if before == after {
		return ""
	}
	selectParts := func(fingerprint engine.Fingerprint) (parts engine.Fingerprint) {
		arguments := string(fingerprint.Arguments())
		for line := range strings.Lines(string(fingerprint)) {
			label, _, _ := strings.CutLast(line, "=")
			if !strings.Contains(arguments, line) && !strings.Contains(string(before), string(engine.FingerprintPart(label, nil))) {
				parts += engine.Fingerprint(line)
			}
		}
		return parts
	}
	return describeFingerprintChange(selectParts(before), selectParts(after))
}

// findDeclarations returns the recorded and the current declaration of step, which for a loop iteration are the loop's.
func (p *player) findDeclarations(step string) (before, after *engine.Step) {
	snapshot, _ := p.simulation.state.Snapshot(step)
	if snapshot.Round >= 0 && p.recorded[snapshot.Parent] != nil {
		return p.findDeclarations(snapshot.Parent)
	}
	return p.recorded[step].Step, snapshot.Step
}

// describeContextChange names a change outside the arguments of step that invalidates its recorded result, or returns "".
func (p *player) describeContextChange(step string) string {
	before, after := p.findDeclarations(step)
	if reason := DescribeScriptChange(before.Fingerprint, after.Fingerprint); reason != "" {
		return reason
	}
	recorded := p.recorded[step]
	hasFailed := recorded.Status == engine.Failed
	if hasFailed && after.Retries > before.Retries || after.Retries < before.Retries && after.Retries < len(recorded.AttemptRecords)-1 && !hasFailed {
		return "its retries changed"
	}
	if before.Timeout == after.Timeout && before.OwnTimeout == after.OwnTimeout {
		return ""
	}
	isTooSlow := func(attempt engine.AttemptRecord) bool {
		return after.Timeout > 0 && attempt.Ended.Sub(attempt.Started) > after.Timeout
	}
	if hasFailed && strings.Contains(recorded.Error, "timed out") || slices.ContainsFunc(recorded.AttemptRecords, isTooSlow) {
		return "its timeout changed"
	}
	return ""
}

// describeDeclarationChange returns why the recorded outcome may not apply to a task that cannot be evaluated, or "".
func (p *player) describeDeclarationChange(task engine.Task) string {
	if p.Baseline == nil {
		return ""
	}
	before, after := p.findDeclarations(task.Step)
	generated := *before
	if DescribeScriptChange(before.Fingerprint, after.Fingerprint) == "" && before.Fingerprint.Arguments() == after.Fingerprint.Arguments() {
		generated.Fingerprint = after.Fingerprint
	}
	if reason := cmp.Or(DescribeDeclarationChange(&generated, after), p.describeContextChange(task.Step)); reason != "" || !p.hasDiverged {
		return reason
	}
	return "it may read a changed result, and needs a value that is not stored"
}
