package changes

import (
	"cmp"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/sim"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// stepComparison compares the playback of the current flow with that of the recorded sources.
type stepComparison struct {
	formatter
	baseline, current *playedRun
	children          map[string]ReplayedRun
	differences       []Difference
}

func (c *stepComparison) compareSteps() (differences []Difference, unknownSteps []string) {
	hasChildren := map[string]bool{}
	for i := range c.current.Report.Steps {
		step := &c.current.Report.Steps[i]
		name := step.Step.Name
		if hasChildren[step.Parent] = true; !step.Status.Ended() {
			unknownSteps = append(unknownSteps, name)
		}
		if child := c.children[name]; len(child.Differences) > 0 {
			c.differences = append(c.differences, prefixSteps(name, child.Differences)...)
		} else if before := c.baseline.steps[name]; before != nil {
			c.compareStep(before, step)
		} else {
			c.addDifference(Difference{Kind: KindAdded, Step: name, After: c.formatAction(cmp.Or(c.current.Actions[name], getDeclaredAction(step.Step)))})
		}
	}
	for i := range c.baseline.Report.Steps {
		if step := &c.baseline.Report.Steps[i]; c.current.steps[step.Step.Name] == nil {
			c.compareAbsentStep(step, hasChildren)
		}
	}
	return c.differences, unknownSteps
}

func (c *stepComparison) addDifference(difference Difference) {
	difference = maskTainted(difference, c.baseline, c.current)
	difference.Step, difference.Detail = c.Text(difference.Step), c.Text(difference.Detail)
	c.differences = append(c.differences, difference)
}

func (c *stepComparison) compareStep(before, after *engine.StepReport) {
	name := after.Step.Name
	beforeAction, afterAction := c.baseline.Actions[name], c.current.Actions[name]
	reason := c.current.Unknown[name]
	if reason == "" && beforeAction != nil && afterAction != nil {
		reason = sim.DescribeActionChange(beforeAction, afterAction)
	}
	wasOmitted := before.Status == engine.Skipped || before.Status == engine.Blocked
	switch {
	case wasOmitted && len(after.AttemptRecords) > 0 && !after.Status.Ended():
		c.addDifference(Difference{Kind: KindStatus, Step: name, Before: string(before.Status), After: "runs", Detail: c.formatAction(afterAction)})
	case reason != "":
		if beforeAction == nil || afterAction == nil {
			beforeAction, afterAction = getDeclaredAction(before.Step), getDeclaredAction(after.Step)
		}
		c.addChange(name, reason, beforeAction, afterAction)
	case !after.Status.Ended():
		if len(after.AttemptRecords) == 0 {
			c.compareDeclarations(before.Step, after.Step)
		}
	case before.Status != after.Status:
		c.addDifference(Difference{Kind: KindStatus, Step: name, Before: string(before.Status), After: string(after.Status), Detail: cmp.Or(after.Error, after.Reason)})
	case before.Result != nil && after.Result != nil:
		if beforeValue, afterValue := before.Result.Fields.Get("value"), after.Result.Fields.Get("value"); !value.AreEqual(beforeValue, afterValue) {
			c.addDifference(Difference{Kind: KindResult, Step: name, Name: "value", Before: c.formatValue(beforeValue), After: c.formatValue(afterValue)})
		}
	}
}

func (c *stepComparison) addChange(step, reason string, before, after *engine.Action) {
	difference := Difference{Kind: KindChanged, Step: step, Detail: reason}
	difference.Before, difference.After = c.formatActions(before, after)
	c.addDifference(difference)
}

// compareDeclarations compares a step that the playback did not reach, so its references are unresolved.
func (c *stepComparison) compareDeclarations(before, after *engine.Step) {
	if reason := sim.DescribeDeclarationChange(before, after); reason != "" {
		c.addChange(after.Name, reason, getDeclaredAction(before), getDeclaredAction(after))
	}
}

// compareAbsentStep reports a step of the baseline as removed, unless a step with an unknown result may yet declare it.
func (c *stepComparison) compareAbsentStep(step *engine.StepReport, hasChildren map[string]bool) {
	ancestor := step.Parent
	for ancestor != "" && c.current.steps[ancestor] == nil {
		ancestor = c.baseline.steps[ancestor].Parent
	}
	if owner := c.current.steps[ancestor]; owner != nil && !c.current.Report.Status.Ended() {
		isChild := ancestor == step.Parent
		if hook := owner.Step.Hook(step.Step.Role); isChild && step.Step.Role != "" && hook != nil {
			c.compareDeclarations(step.Step, hook)
			return
		}
		if isDecided := isChild && (step.Step.Role != "" || hasChildren[ancestor] && step.Round < 0); !isDecided && (!isChild || !owner.Status.Ended()) {
			return
		}
	}
	name := step.Step.Name
	c.addDifference(Difference{Kind: KindRemoved, Step: name, Before: c.formatAction(cmp.Or(c.baseline.Actions[name], getDeclaredAction(step.Step)))})
}
