package changes

import "github.com/ruflo-engine/ruflo/engine"

// findFirstDifference returns the first difference upstream of the run's failure, or nil if no step failed it. If no
// such step differs, that is the first difference of the whole run, or else the failure itself.
func (c *runComparison) findFirstDifference() *Difference {
	failed := c.run.steps[c.run.FailedStep]
	if failed == nil {
		return nil
	}
	firstByStep, failures := map[string]*Difference{}, map[string]*Difference{}
	for i := len(c.differences) - 1; i >= 0; i-- {
		difference := &c.differences[i]
		if difference.Kind == KindStatus && difference.After == string(engine.Failed) && !c.isFailureAllowed(difference.Step) {
			failures[difference.Step] = difference
		} else if difference.Kind != KindDuration {
			firstByStep[difference.Step] = difference
		}
	}
	var firstFailure *Difference
	for _, step := range c.listUpstreamSteps(failed) {
		if child := c.children[step]; child.First != nil {
			return child.First // it points into child.Differences, whose steps have the prefix
		} else if firstByStep[step] == nil && len(child.Differences) > 0 {
			return &child.Differences[0]
		}
		if firstByStep[step] != nil {
			return firstByStep[step]
		}
		if firstFailure == nil {
			firstFailure = failures[step]
		}
	}
	if firstByStep[""] != nil {
		return firstByStep[""]
	}
	return firstFailure
}

func (c *runComparison) isFailureAllowed(step string) bool {
	return c.run.steps[step] != nil && c.run.steps[step].Step.AllowFailure
}

// listUpstreamSteps returns failed and the steps that lead to it, each after those that lead to it.
func (c *runComparison) listUpstreamSteps(failed *engine.StepReport) (order []string) {
	children := map[string][]*engine.StepReport{}
	for i := range c.run.Steps {
		if step := &c.run.Steps[i]; step.Step.Role == "" {
			children[step.Parent] = append(children[step.Parent], step)
		}
	}
	entered, completed := map[*engine.StepReport]bool{nil: true}, map[*engine.StepReport]bool{nil: true}
	var enterStep, completeStep func(step *engine.StepReport)
	// enterStep adds what the start of step requires, and completeStep also what its end requires.
	enterStep = func(step *engine.StepReport) {
		if entered[step] {
			return
		}
		entered[step] = true
		enterStep(c.run.steps[step.Parent])
		for _, need := range step.Step.Needs {
			completeStep(c.run.steps[need])
		}
		order = append(order, step.Step.Name)
	}
	completeStep = func(step *engine.StepReport) {
		if completed[step] {
			return
		}
		completed[step] = true
		enterStep(step)
		for _, child := range children[step.Step.Name] {
			if step.Status != engine.Failed || child.Status == engine.Failed {
				completeStep(child)
			}
		}
	}
	completeStep(failed)
	return order
}
