package executor

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/cache"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// stage is the work of one task: an action to run, or a value to resolve.
type stage struct {
	action *engine.Action
	value  value.Value
	// done is true if this stage or an earlier one was wrapped in done().
	done bool
	// hasChildren is true if an earlier stage declared children.
	hasChildren bool
}

// expansion memoizes the stages and children of one attempt of a step. If it is missing or stale, the functions are replayed.
type expansion struct {
	mu sync.Mutex
	// attemptPath contains the attempt counts of the step and its ancestors.
	attemptPath string
	stages      []stage
	children    map[string]*engine.Step
}

// locatedStep is a step whose Work is set.
type locatedStep struct {
	*engine.Step
	isRound bool
	// runner has the flow that declares the step, and the results that it reads.
	runner *Runner
}

func (r *Runner) newJob(ctx context.Context, task engine.Task) (job, error) {
	step, err := r.findStep(ctx, task.Step)
	if err != nil {
		return job{}, err
	}
	runner := step.runner
	j := job{resolver: &resolver{runner: runner}, step: step, stage: stage{action: step.Work.Action}}
	if task.Stage > 0 && !task.Check {
		err = runner.replayUntil(ctx, step, func(e *expansion) bool {
			j.stage = e.stages[min(task.Stage, len(e.stages)-1)]
			return task.Stage < len(e.stages)
		})
	}
	j.Record = cache.Record{
		Tracker: r.tracker, Resolver: keyResolver{runner}, Flow: runner.config.Flow,
		Task: task, Step: step.Step, Action: j.stage.action, HasChildren: j.stage.hasChildren,
	}
	if j.Action != nil && r.definitions[j.Action.Name] != nil {
		j.Uncached = r.definitions[j.Action.Name].Uncached
	}
	return j, err
}

func (r *Runner) findStep(ctx context.Context, name string) (locatedStep, error) {
	if step := r.declared[name]; step != nil {
		return locatedStep{Step: step, runner: r}, nil
	}
	snapshot, known := r.config.History.Snapshot(name)
	if !known || snapshot.Parent == "" {
		return locatedStep{}, fmt.Errorf("the flow has no step %q", name)
	}
	if snapshot.HookTargets != nil {
		return r.newHookStep(snapshot), nil
	}
	parent, err := r.findStep(ctx, snapshot.Parent)
	if err != nil {
		return locatedStep{}, err
	}
	switch {
	case snapshot.Step.Role != "" && parent.Hook(snapshot.Step.Role) != nil:
		return locatedStep{Step: parent.Hook(snapshot.Step.Role), runner: parent.runner}, nil
	case snapshot.Round >= 0:
		return parent.runner.findRound(ctx, parent, snapshot)
	}
	child := locatedStep{runner: parent.runner}
	err = parent.runner.replayUntil(ctx, parent, func(e *expansion) bool {
		child.Step = e.children[name]
		return child.Step != nil
	})
	if runner, isTarget := parent.runner.targetRunners.Load(name); isTarget {
		child.runner = runner.(*Runner)
	}
	return child, err
}

// findRound returns the step for a loop round, which calls the loop's function with the previous round's value.
func (r *Runner) findRound(ctx context.Context, parent locatedStep, snapshot engine.StepSnapshot) (locatedStep, error) {
	var loop *engine.Action
	err := r.replayUntil(ctx, parent, func(e *expansion) bool {
		loop = e.stages[len(e.stages)-1].action
		return loop != nil && loop.Kind == engine.KindLoop
	})
	if err != nil {
		return locatedStep{}, err
	}
	state := loop.Args.Get("state")
	if snapshot.Round > 0 {
		previous := value.Ref{Step: parent.Name + "/" + strconv.Itoa(snapshot.Round-1)}
		if _, result, _ := r.findResult(previous.Step); hasField(result, "value") {
			previous.Field = "value"
		}
		state = previous
	}
	round := *snapshot.Step
	round.Work = &engine.Work{Outputs: parent.Work.Outputs, Action: &engine.Action{
		Name: action.Call.Name, Kind: engine.KindFunction, Function: loop.Function,
		Args: value.Dict{{Key: "args", Value: value.List{state}}},
	}}
	return locatedStep{Step: &round, isRound: true, runner: r}, nil
}

// replayUntil calls the functions of step, stage by stage, until isComplete returns true.
func (r *Runner) replayUntil(ctx context.Context, step locatedStep, isComplete func(*expansion) bool) error {
	e := r.lockExpansion(step)
	defer e.mu.Unlock()
	for !isComplete(e) {
		last := e.stages[len(e.stages)-1]
		if last.action == nil || last.action.Kind != engine.KindFunction || last.action.Function == nil {
			return fmt.Errorf("the function of %q returned a different result on replay; rerun that step", step.Name)
		}
		replayResolver := resolver{runner: r}
		in, err := replayResolver.newInvocation(step, last.action)
		var expanded engine.Expansion
		if err == nil {
			expanded, err = last.action.Function.Call(ctx, in)
		}
		if err == nil {
			err = replayResolver.syncPaths()
		}
		if err != nil {
			return fmt.Errorf("cannot replay the function of %q: %w", step.Name, err)
		}
		r.tracker.AddScripts(expanded.Scripts)
		e.add(expanded)
	}
	return nil
}

// memoizeExpansion stores the result of the function at stageIndex of step.
func (r *Runner) memoizeExpansion(step locatedStep, stageIndex int, expanded engine.Expansion) {
	e := r.lockExpansion(step)
	defer e.mu.Unlock()
	if stageIndex == 0 {
		e.children = nil
	}
	if stageIndex < len(e.stages) {
		e.stages = e.stages[:stageIndex+1]
		e.add(expanded)
	}
}

func (e *expansion) add(expanded engine.Expansion) {
	last := e.stages[len(e.stages)-1]
	e.stages = append(e.stages, stage{
		action: expanded.Action, value: expanded.Value,
		done: last.done || expanded.Done, hasChildren: last.hasChildren || len(expanded.Children) > 0,
	})
	if e.children == nil && len(expanded.Children) > 0 {
		e.children = make(map[string]*engine.Step, len(expanded.Children))
	}
	for _, child := range expanded.Children {
		e.children[child.Name] = child
	}
}

// lockExpansion locks and returns the expansion of the current attempt of step.
func (r *Runner) lockExpansion(step locatedStep) *expansion {
	var attemptPath []byte
	for name := step.Name; name != ""; {
		snapshot, _ := r.config.History.Snapshot(name)
		attemptPath, name = append(strconv.AppendInt(attemptPath, int64(snapshot.Attempts), 10), '.'), snapshot.Parent
	}
	stored, known := r.expansions.Load(step.Name)
	if !known {
		stored, _ = r.expansions.LoadOrStore(step.Name, &expansion{})
	}
	e := stored.(*expansion)
	e.mu.Lock()
	if e.attemptPath != string(attemptPath) {
		e.attemptPath, e.stages, e.children = string(attemptPath), []stage{{action: step.Work.Action}}, nil
	}
	return e
}

// canReleaseWork reports whether the Work of a successful step, which dominates the memory of a fan-out,
// is no longer needed. A Runner without a ProcessLock may receive a task twice.
func (j *job) canReleaseWork() bool {
	return j.runner.config.ProcessLock != nil && j.Task.Stage == 0 && j.step.Kind == engine.KindFunction &&
		j.step.Role == "" && j.step.Undo == nil && j.step.Cleanup == nil
}
