package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/cache"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// job is the execution state of one task.
type job struct {
	*resolver
	cache.Record
	step  locatedStep
	stage stage
	// outputVersions contains the versions of each of Outputs before the action started, or is nil if they are not compared.
	outputVersions [][]artifact.Version
	// created becomes Outcome.Created.
	created []string
}

func (j *job) evaluateCondition() engine.Outcome {
	v, err := j.resolve(j.step.Work.When)
	switch {
	case err != nil:
		return newRejectedOutcome(fmt.Errorf("when: %w", err))
	case v == value.Bool(true):
		return engine.Outcome{Kind: engine.OutcomeSucceeded}
	case v == value.Bool(false):
		return engine.Outcome{Kind: engine.OutcomeConditionFalse}
	case value.IsNone(v):
		return newRejectedOutcome(fmt.Errorf("when must be True or False, but %w", j.newNoneError(j.step.Work.When)))
	}
	return newRejectedOutcome(fmt.Errorf(`when must be True or False, but %s is of type %s; compare it with something, as in == "yes" or > 0`,
		action.DescribeReference(j.step.Work.When), v.Type()))
}

func (j *job) run(ctx context.Context) engine.Outcome {
	definition, args, err := j.prepareArguments(ctx)
	if err == nil && j.step.Role == engine.RoleUndo && j.Task.Stage == 0 {
		err = j.AdvanceUndoEpoch()
	}
	if err != nil {
		return newRejectedOutcome(err)
	}
	switch stageAction := j.stage.action; {
	case stageAction == nil:
		return j.recordReturnValue(engine.Expansion{Value: j.stage.value})
	case stageAction.Name == action.Join.Name:
		return j.recordSuccess(&engine.Result{})
	case stageAction.Kind == engine.KindLoop:
		return j.startLoop()
	case stageAction.Function != nil:
		return j.callFunction(ctx)
	}
	switch definition.Name {
	case action.Sleep.Name:
		return startSleep(args, j.runner.config.Run.Started)
	case action.WaitFor.Name:
		return awaitSignal(args, j.runner.mask)
	case action.SetState.Name:
		return j.setState(args)
	case action.DeleteState.Name:
		return j.changeState(args.String("key"), value.None{})
	}
	outcome := j.runAction(ctx, definition, args)
	// Retrying a parent would repeat its children, which only the flow may request.
	if outcome.Kind == engine.OutcomeFailed && definition.DefaultRetries != nil && !j.stage.hasChildren {
		outcome.DefaultRetries = definition.DefaultRetries(args)
	}
	return outcome
}

// prepareArguments resolves the paths and arguments of the task and records its dependencies.
// definition and args are nil unless the stage is an action with no function.
func (j *job) prepareArguments(ctx context.Context) (definition *action.Definition, args action.Args, err error) {
	if err := j.resolveDeclaredPaths(); err != nil {
		return nil, nil, err
	}
	if stageAction := j.stage.action; stageAction != nil && stageAction.Function == nil && stageAction.Name != action.Join.Name {
		if definition = j.runner.definitions[stageAction.Name]; definition == nil {
			return nil, nil, fmt.Errorf("this version of ruflo has no action %s", stageAction.Name)
		}
		if args, err = j.resolveArguments(definition, stageAction.Args); err == nil && stageAction.Kind == engine.KindWork && !j.runner.isSimulated() {
			err = j.resolveFlowEnv()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	err = j.RecordDependencies(ctx, definition, args)
	if j.Task.Stage == 0 {
		if missingErr := requirePaths("input", j.ListUnreadInputs()); missingErr != nil {
			j.Dependencies = nil
			return nil, nil, missingErr
		}
	}
	if j.Task.Once && j.IsTracked() {
		j.Dependencies = cmp.Or(j.Dependencies, &engine.Dependencies{})
		j.Dependencies.Arguments = j.describeArguments(ctx)
	}
	return definition, args, err
}

func (j *job) resolveDeclaredPaths() (err error) {
	if j.Inputs, err = j.resolvePaths("inputs", j.step.Work.Inputs); err == nil {
		j.Outputs, err = j.resolvePaths("outputs", j.step.Work.Outputs)
	}
	for i, input := range j.Inputs {
		j.Inputs[i] = j.runner.config.Remote.LocateScript(input)
	}
	if err == nil {
		err = j.runner.config.Remote.FetchDeclared(j.Task, j.Inputs, j.Outputs)
	}
	return err
}

func (j *job) resolvePaths(option string, declared value.Value) ([]string, error) {
	if value.IsNone(declared) {
		return nil, nil
	}
	v, err := j.resolve(declared)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	var paths []string
	value.Walk(v, func(v value.Value) {
		switch v := v.(type) {
		case value.List:
		case value.None:
			err = fmt.Errorf("%s must be paths, but %w", option, j.newNoneError(declared))
		case value.String:
			if paths = append(paths, host.Resolve(j.Flow.Workdir, string(v))); v == "" {
				err = fmt.Errorf("%s contains an empty path", option)
			}
		default:
			err = fmt.Errorf("%s must be paths, but contains a value of type %s", option, v.Type())
		}
	})
	if j.runner.isSimulated() {
		return nil, err
	}
	return paths, err
}

func (j *job) applyTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if j.Task.Timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, j.Task.Timeout-j.Task.Elapsed, TimeoutError(j.Task.Timeout))
}

type TimeoutError time.Duration

func (e TimeoutError) Error() string {
	return fmt.Sprintf("timed out after %s; give the step a longer timeout, or timeout=None for no limit", action.FormatDuration(time.Duration(e)))
}

func (TimeoutError) Unwrap() error { return context.DeadlineExceeded }

// replaceWithCause returns context.Cause(ctx) instead of a non-nil err if ctx is done.
func replaceWithCause(ctx context.Context, err error) error {
	if deadline, hasDeadline := ctx.Deadline(); err != nil && hasDeadline && !time.Now().Before(deadline) {
		<-ctx.Done() // a connection's deadline can expire before ctx is done
	}
	if err != nil && ctx.Err() != nil {
		return action.PreserveWarning(err, context.Cause(ctx))
	}
	return err
}
