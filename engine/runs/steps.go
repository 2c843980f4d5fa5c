package runs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/spelling"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// selectSteps returns the steps named in only, their dependencies, and the handlers that reference no other
// step.
func selectSteps(steps []*engine.Step, only []string) ([]*engine.Step, error) {
	if len(only) == 0 {
		return steps, nil
	}
	byName := map[string]*engine.Step{}
	for _, step := range steps {
		if step.Role == "" {
			byName[step.Name] = step
		}
	}
	for _, name := range only {
		if byName[name] == nil {
			return nil, newUnknownStepError("--only", name, slices.Sorted(maps.Keys(byName)))
		}
	}
	selected := map[string]bool{}
	for queue := slices.Clone(only); len(queue) > 0; queue = queue[1:] {
		if step := byName[queue[0]]; step != nil && !selected[step.Name] {
			selected[step.Name] = true
			queue = append(queue, step.Needs...)
		}
	}
	return slices.DeleteFunc(slices.Clone(steps), func(step *engine.Step) bool {
		if step.Role == "" {
			return !selected[step.Name]
		}
		return slices.ContainsFunc(step.Needs, func(need string) bool { return byName[need] != nil && !selected[need] })
	}), nil
}

// countSteps does not count handlers.
func countSteps(steps []*engine.Step) (count int) {
	for _, step := range steps {
		if step.Role == "" {
			count++
		}
	}
	return count
}

// findSecretUse has an entry for each secret in the arguments of the flow's steps. It is
// true if one of those steps can run. A secret that a function reads fails its step instead.
func findSecretUse(flow *engine.Flow, partial bool) map[string]bool {
	used := map[string]bool{}
	addSecrets := func(v value.Value, canRun bool) {
		value.Walk(v, func(v value.Value) {
			if secret, ok := v.(value.Secret); ok {
				used[secret.Name] = used[secret.Name] || canRun
			}
		})
	}
	addSecrets(flow.Env, true)
	for _, trigger := range flow.Triggers {
		addSecrets(value.Secret{Name: trigger.Secret}, false)
		for _, step := range trigger.Steps {
			addSecrets(step.Work.Action.Args, false)
		}
	}
	isSkipped := predictSkips(flow.Steps)
	for _, owner := range flow.Steps {
		canRun := !isSkipped(owner.Name) && (!partial || owner.Role != engine.RoleOnSuccess)
		for _, step := range [...]*engine.Step{owner, owner.Undo, owner.Cleanup} {
			if step != nil {
				addSecrets(value.List{step.Work.Action.Args, step.Work.When}, canRun)
			}
		}
	}
	return used
}

// predictSkips returns a function that reports whether a step never runs because of a literal when = False.
func predictSkips(steps []*engine.Step) (isSkipped func(name string) bool) {
	byName, known := map[string]*engine.Step{}, map[string]bool{}
	for _, step := range steps {
		byName[step.Name] = step
	}
	isSkipped = func(name string) bool {
		step := byName[name]
		if _, found := known[name]; !found && step != nil && step.Role == "" {
			known[name] = step.When == engine.WhenFalse || step.RunOn == engine.OnSuccess && slices.ContainsFunc(step.Needs, isSkipped)
		}
		return known[name]
	}
	return isSkipped
}

// listStepNames returns the steps that --rerun and --mark-done may name.
func listStepNames(plan *engine.Plan, records []engine.StepRecord) (names []string) {
	for _, step := range plan.Steps {
		names = append(names, step.Name)
	}
	for _, record := range records {
		if record.Parent != "" {
			names = append(names, record.Step.Name)
		}
	}
	return names
}

// checkStepNames rejects a name in rerun or markDone that is not in known. prefix is prepended to names in errors.
func checkStepNames(rerun, markDone []string, prefix string, known []string) error {
	if len(rerun)+len(markDone) > 0 {
		slices.Sort(known)
	}
	for i, name := range slices.Concat(rerun, markDone) {
		flag := "--mark-done"
		if i < len(rerun) {
			flag = "--rerun"
		}
		if _, isKnown := slices.BinarySearch(known, name); !isKnown {
			for index := range known {
				known[index] = prefix + known[index]
			}
			return newUnknownStepError(flag, prefix+name, slices.Compact(known))
		}
		if i < len(rerun) && slices.Contains(markDone, name) {
			return fmt.Errorf("step %q is given to both --rerun and --mark-done; choose one", prefix+name)
		}
	}
	return nil
}

func newUnknownStepError(flag, name string, known []string) error {
	const limit = 10
	hint := "the steps are " + strings.Join(known[:min(len(known), limit)], ", ")
	if len(known) > limit {
		hint += fmt.Sprintf(" and %d more", len(known)-limit)
	}
	if match := spelling.FindNearest(name, known); match != "" {
		hint = "did you mean " + match + "?"
	}
	if parent, _, isChild := strings.Cut(name, "/"); isChild && slices.Contains(known, parent) {
		hint = fmt.Sprintf("%q declares its steps only as it runs, so name it instead", parent)
	}
	return fmt.Errorf("%s: there is no step %q; %s", flag, name, hint)
}
