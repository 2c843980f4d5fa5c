package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxHookStages limits the function calls that identifyAction makes.
const maxHookStages = 100

var errSourcesMissing = errors.New("the sources that declare it are not stored with the run")

// hookFunction implements a hook that has targets. It declares one child for each distinct action, newest attempt first.
type hookFunction struct {
	runner *Runner
	hook   engine.StepSnapshot
}

func (r *Runner) newHookStep(hook engine.StepSnapshot) locatedStep {
	step := *hook.Step
	step.Work = &engine.Work{Action: &engine.Action{Name: action.Call.Name, Kind: engine.KindFunction, Function: hookFunction{r, hook}}}
	return locatedStep{Step: &step, runner: r}
}

func (f hookFunction) Call(ctx context.Context, in engine.Invocation) (engine.Expansion, error) {
	var children []*engine.Step
	seen, onlyCurrent := map[string]bool{}, true
	for _, target := range f.hook.HookTargets {
		hook, err := f.findHook(ctx, target)
		if err != nil && !errors.Is(err, errSourcesMissing) {
			return engine.Expansion{}, fmt.Errorf("cannot find the %s of attempt %d: %w", f.hook.Step.Role, target.Owner.Attempts, err)
		}
		identity := ""
		if err == nil {
			identity, err = identifyAction(ctx, hook)
		}
		// A failed attempt may lack the fields that the hook reads.
		if err != nil && (hook.Step == nil || !target.Current && target.Owner.Status != engine.Success) {
			in.Print(fmt.Sprintf("attempt %d has no %s: %v", target.Owner.Attempts, f.hook.Step.Role, err))
		} else if err != nil || identity != "" && !seen[identity] {
			seen[identity], onlyCurrent = true, onlyCurrent && target.Current
			children = append(children, f.declareChild(hook, target, children))
		}
	}
	if len(children) == 1 && onlyCurrent {
		return engine.Expansion{Action: children[0].Work.Action}, nil
	}
	return engine.Expansion{Children: children, Value: value.None{}}, nil
}

func (f hookFunction) declareChild(hook locatedStep, target engine.HookTarget, earlier []*engine.Step) *engine.Step {
	child, owner := *hook.Step, target.Owner
	child.Name = fmt.Sprintf("%s/attempt-%d", f.hook.Step.Name, owner.Attempts)
	template := child.EditTemplate()
	template.Role, template.RunOn, child.Needs, child.Reads = "", engine.OnAlways, nil, nil
	if len(earlier) > 0 {
		child.Needs = []string{earlier[len(earlier)-1].Name}
	}
	// An attempt that failed with no output has most likely created nothing.
	hasOutput := owner.Result != nil && owner.Result.Output != nil && owner.Result.Output.Size > 0
	template.AllowFailure = !target.Current && owner.Status != engine.Success && !hasOutput
	f.runner.targetRunners.Store(child.Name, hook.runner)
	return &child
}

// findHook returns the hook that was declared for target, with a Runner that reads target's results.
func (f hookFunction) findHook(ctx context.Context, target engine.HookTarget) (locatedStep, error) {
	runner, err := f.runner.newTargetRunner(ctx, target)
	if err != nil {
		return locatedStep{}, err
	}
	lookupRunner := runner
	if target.Current {
		lookupRunner = f.runner // it has already called the functions of the ancestors
	}
	owner, err := lookupRunner.findStep(ctx, target.Owner.Step.Name)
	if err != nil {
		return locatedStep{}, err
	}
	hook := owner.Hook(f.hook.Step.Role)
	if hook == nil {
		return locatedStep{}, errSourcesMissing
	}
	return locatedStep{Step: hook, runner: runner}, nil
}

// identifyAction returns a digest of hook's resolved action, or "" if its function returns no action.
func identifyAction(ctx context.Context, hook locatedStep) (string, error) {
	dryResolver := resolver{runner: hook.runner, dryRun: true}
	hookAction := hook.Work.Action
	var identity []byte
	for stage := 0; stage < maxHookStages && hookAction != nil && hookAction.Kind == engine.KindFunction && hookAction.Function != nil; stage++ {
		in, err := dryResolver.newInvocation(hook, hookAction)
		if err != nil {
			return "", err
		}
		expansion, err := hookAction.Function.Call(ctx, in)
		if err != nil {
			return "", err
		}
		if hookAction = expansion.Action; len(expansion.Children) > 0 {
			for _, child := range expansion.Children {
				identity = append(identity, child.Fingerprint...)
			}
			hookAction = nil // it may reference the children
		}
	}
	if hookAction != nil {
		args, err := dryResolver.resolve(hookAction.Args)
		if err != nil {
			return "", err
		}
		identity = value.AppendStored(append(identity, hookAction.Name...), args)
	}
	if identity == nil {
		return "", nil
	}
	flow := hook.runner.config.Flow
	return engine.Digest(value.AppendStored(append(identity, flow.Workdir...), flow.Env)), nil
}

// newTargetRunner returns a Runner for the flow and the results that target refers to.
func (r *Runner) newTargetRunner(ctx context.Context, target engine.HookTarget) (*Runner, error) {
	scoped := &Runner{runnerState: r.runnerState, config: r.config, declared: r.declared}
	if flow := r.config.Flow; target.Execution != flow.Inputs.Execution {
		earlier, err := flow.LoadEarlier(ctx, target.Execution)
		if err != nil {
			return nil, err
		}
		if earlier == nil {
			return nil, errSourcesMissing
		}
		scoped.config.Flow, scoped.declared = earlier, indexSteps(earlier.Steps)
	}
	history := targetHistory{r.config.History, map[string]engine.StepSnapshot{target.Owner.Step.Name: target.Owner}}
	for _, source := range target.Sources {
		history.snapshots[source.Step.Name] = source
	}
	scoped.config.History = history
	return scoped, nil
}

// targetHistory overrides a run's history with the snapshots of a hook's target.
type targetHistory struct {
	engine.History
	snapshots map[string]engine.StepSnapshot
}

func (h targetHistory) Snapshot(step string) (engine.StepSnapshot, bool) {
	if snapshot, found := h.snapshots[step]; found {
		return snapshot, true
	}
	return h.History.Snapshot(step)
}
