package runs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// AllSteps is the pattern of ResumeRequest.Rerun that matches every step.
const AllSteps = "*"

// stepTree is a step with its children, which for a subflow step are the steps of its run.
type stepTree struct {
	// name includes the names of the subflow steps above it.
	name     string
	children []*stepTree
	// isOnce is true for a once step that has started. isKeptFailure is true for a failure that a resume does not retry.
	isOnce, isFailed, isKeptFailure bool
}

// selectReruns returns the names of the steps that request reruns, with its patterns and RerunFailed expanded.
func (s *Service) selectReruns(ctx context.Context, plan *engine.Plan, request backend.ResumeRequest, stored backend.StoredRun) ([]string, error) {
	if !request.RerunFailed && !slices.ContainsFunc(request.Rerun, isPattern) {
		return request.Rerun, nil
	}
	steps, err := s.buildStepTrees(ctx, stored.State, "", false)
	if err != nil {
		return nil, err
	}
	selector := rerunSelector{request: request, steps: selectDeclared(steps, plan.Steps)}
	for _, name := range request.Rerun {
		if err := selector.addPattern(name); err != nil {
			return nil, err
		}
	}
	if request.RerunFailed {
		selector.addMatches(selector.steps, func(step *stepTree) bool {
			return step.isKeptFailure && !slices.ContainsFunc(step.children, func(child *stepTree) bool { return child.isFailed })
		})
	}
	for _, name := range selector.onceSteps[:min(len(selector.onceSteps), maxChangeNotices)] {
		request.Notify(fmt.Sprintf("%s is a once step, so it runs again only with --rerun %[1]s", name))
	}
	if len(selector.names) == 0 && stored.Summary.Status == engine.Success {
		return nil, backend.Conflictf("run %s has succeeded, and none of its steps is selected to run again", stored.Summary.ID)
	}
	return selector.names, nil
}

func isPattern(name string) bool { return strings.Contains(name, "*") }

// buildStepTrees returns the steps of state, except hooks and handlers. keepsFailures is true if the
// failure of the subflow step above them is allowed.
func (s *Service) buildStepTrees(ctx context.Context, state *engine.State, prefix string, keepsFailures bool) ([]*stepTree, error) {
	root := &stepTree{}
	byName, keepsFailure := map[string]*stepTree{"": root}, map[string]bool{"": keepsFailures || state.Idle()}
	for _, record := range state.StepRecords() { // a parent precedes its children
		name, parent := record.Step.Name, byName[record.Parent]
		if parent == nil || record.Step.Role != "" {
			continue
		}
		keepsFailure[name] = (keepsFailure[record.Parent] || record.Step.AllowFailure) && !record.Step.IsSensorTry
		step := &stepTree{name: prefix + name, isOnce: record.Step.Once && record.Attempts > 0 || record.Completed, isFailed: record.Status == engine.Failed}
		step.isKeptFailure = step.isFailed && keepsFailure[name]
		byName[name], parent.children = step, append(parent.children, step)
		if record.ChildRun == "" {
			continue
		}
		child, err := s.readHistory(ctx, record.ChildRun)
		if err == nil {
			step.children, err = s.buildStepTrees(ctx, child.State, step.name+"/", step.isKeptFailure)
		}
		if err != nil && !errors.Is(err, backend.ErrNotFound) { // the child run may have been pruned
			return nil, err
		}
	}
	return root.children, nil
}

// selectDeclared returns a tree for each step of declared, which is the recorded one if there is one.
func selectDeclared(recorded []*stepTree, declared []*engine.Step) (steps []*stepTree) {
	byName := map[string]*stepTree{}
	for _, step := range recorded {
		byName[step.name] = step
	}
	for _, step := range declared {
		if tree := byName[step.Name]; tree != nil {
			tree.isOnce = tree.isOnce || step.Once
			steps = append(steps, tree)
		} else if step.Role == "" {
			steps = append(steps, &stepTree{name: step.Name})
		}
	}
	return steps
}

// containsMatch reports whether isMatch is true for t or a descendant.
func (t *stepTree) containsMatch(isMatch func(*stepTree) bool) bool {
	return isMatch(t) || slices.ContainsFunc(t.children, func(child *stepTree) bool { return child.containsMatch(isMatch) })
}

// rerunSelector collects the steps to rerun. It selects a once step only by its exact name.
type rerunSelector struct {
	request          backend.ResumeRequest
	steps            []*stepTree
	names, onceSteps []string
}

// addPattern selects the step named pattern or, if there is none, the steps that match it.
func (r *rerunSelector) addPattern(pattern string) error {
	all := stepTree{children: r.steps}
	if !isPattern(pattern) || all.containsMatch(func(step *stepTree) bool { return step.name == pattern }) {
		r.names = append(r.names, pattern)
		return nil
	}
	expression := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")), `\*`, ".*") + "$")
	isMatch := func(step *stepTree) bool { return step.name != "" && expression.MatchString(step.name) }
	if !all.containsMatch(isMatch) {
		var names []string
		for _, step := range r.steps {
			names = append(names, step.name)
		}
		return newUnknownStepError("--rerun", pattern, names)
	}
	r.addMatches(r.steps, isMatch)
	return nil
}

func (r *rerunSelector) addMatches(steps []*stepTree, isMatch func(*stepTree) bool) {
	isExcluded := func(step *stepTree) bool { return step.isOnce || slices.Contains(r.request.MarkDone, step.name) }
	for _, step := range steps {
		switch {
		case !isMatch(step):
			r.addMatches(step.children, isMatch)
		case !step.containsMatch(isExcluded):
			r.names = append(r.names, step.name)
		case !isExcluded(step):
			// A rerun of step would include its excluded descendants.
			r.addMatches(step.children, func(*stepTree) bool { return true })
		case step.isOnce && !slices.Contains(r.request.Rerun, step.name):
			r.onceSteps = append(r.onceSteps, step.name)
		}
	}
}
