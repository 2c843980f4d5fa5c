package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const defaultLoopLimit = 1000

var (
	errTooLarge = fmt.Errorf("the value is larger than %d MB, the limit for a value; pass large data with .output_file",
		value.MaxValueBytes>>20)
	errCachedParent = errors.New("a step with children cannot have cache=; set it on the children")
)

func (j *job) startLoop() engine.Outcome {
	if policy := j.step.Work.Cache; policy != nil && policy.Own {
		return newRejectedOutcome(errCachedParent)
	}
	v, err := j.resolve(j.stage.action.Args.Get("limit"))
	if err != nil {
		return newRejectedOutcome(fmt.Errorf("limit: %w", err))
	}
	limit, _ := v.(value.Int)
	if value.IsNone(j.stage.action.Args.Get("limit")) {
		limit = defaultLoopLimit
	}
	if limit < 1 {
		return newRejectedOutcome(fmt.Errorf("limit must be an integer of at least 1, not %s", value.AppendStored(nil, v)))
	}
	if err := j.claimOutputs(); err != nil {
		return NewFailedOutcome(err)
	}
	return engine.Outcome{Kind: engine.OutcomeLooping, Limit: int(limit)}
}

func (r *resolver) newInvocation(step locatedStep, call *engine.Action) (in engine.Invocation, err error) {
	in = engine.Invocation{Step: step.Name, Round: step.isRound, Resolve: r.resolve, Print: func(string) {}}
	r.keepHandles = true
	defer func() { r.keepHandles = false }()
	in.Args, in.Kwargs = slices.Clone(action.Args(call.Args).List("args")), slices.Clone(action.Args(call.Args).Dict("kwargs"))
	for i := 0; i < len(in.Args) && err == nil; i++ {
		in.Args[i], err = r.resolveFunctionArgument(call.Function, in.Args[i])
	}
	for i := 0; i < len(in.Kwargs) && err == nil; i++ {
		in.Kwargs[i].Value, err = r.resolveFunctionArgument(call.Function, in.Kwargs[i].Value)
	}
	return in, err
}

func (j *job) callFunction(ctx context.Context) engine.Outcome {
	if outcome, isHit := j.LookUp(ctx); isHit {
		return outcome
	}
	in, err := j.newInvocation(j.step, j.stage.action)
	if err != nil {
		return newRejectedOutcome(err)
	}
	if !j.Task.Sensitive {
		runner, step, attempt := j.runner, j.Task.Step, j.Task.Attempt
		in.Print = func(line string) { runner.logOutput(step, attempt, "stdout", runner.Mask(line)+"\n") }
	}
	in.AllowsStreaming = !j.step.isRound && !j.Task.Sensitive && !j.runner.isSimulated()
	if state := j.getLoopState(); state != nil && j.Task.Stage == 0 {
		in.Cache = &state.functionCache
	}
	timeoutCtx, cancel := j.applyTimeout(ctx)
	defer cancel()
	expanded, err := j.stage.action.Function.Call(timeoutCtx, in)
	if err = replaceWithCause(timeoutCtx, err); err != nil {
		return NewFailedOutcome(err)
	}
	j.runner.tracker.AddScripts(expanded.Scripts)
	if expanded.Action == nil && len(expanded.Children) == 0 {
		j.stage.done = j.stage.done || expanded.Done
		return j.recordReturnValue(expanded)
	}
	if err := errors.Join(j.checkChildren(expanded.Children), j.syncPaths()); err != nil {
		return NewFailedOutcome(action.Permanent(err))
	}
	if len(expanded.Children) > 0 {
		if err := j.claimOutputs(); err != nil {
			return NewFailedOutcome(err)
		}
	}
	j.runner.memoizeExpansion(j.step, j.Task.Stage, expanded)
	return engine.Outcome{Kind: engine.OutcomeExpanded, Children: expanded.Children, Next: newNextStage(expanded)}
}

// checkChildren rejects names that contain a secret and masks the descriptions, because both are stored.
func (j *job) checkChildren(children []*engine.Step) error {
	if policy := j.step.Work.Cache; len(children) > 0 && policy != nil && policy.Own {
		return errCachedParent
	}
	for _, child := range children {
		if mask := j.runner.mask; j.secretReadCount > 0 && mask.Contains(child.Name) || mask.Discloses(child.Name) {
			return mask.NewNameError(child.Name)
		}
		if description, key := j.runner.Mask(child.Description), j.runner.Mask(child.PoolKey); description != child.Description || key != child.PoolKey {
			template := child.EditTemplate()
			template.Description, template.PoolKey = description, key
		}
	}
	return nil
}

func newNextStage(expanded engine.Expansion) *engine.Stage {
	next, used := &engine.Stage{Kind: engine.KindFunction}, expanded.Value
	if returned := expanded.Action; returned != nil {
		next.Action, next.Kind, used = returned.Name, returned.Kind, returned.Args
	}
	seen := make(map[string]bool, len(expanded.Children))
	value.Walk(used, func(v value.Value) {
		if ref, isRef := v.(value.Ref); isRef && !isStatusField(ref.Field) && !seen[ref.Step] {
			seen[ref.Step] = true
			next.Reads = append(next.Reads, ref.Step)
		}
	})
	return next
}

// recordReturnValue resolves the value of returned and records it as the step's .value.
func (j *job) recordReturnValue(returned engine.Expansion) engine.Outcome {
	val, err := returned.Value, error(nil)
	if !returned.IsResolved {
		val, err = j.resolve(val)
	}
	if err = errors.Join(err, j.syncPaths()); err != nil {
		return NewFailedOutcome(action.Permanent(fmt.Errorf("the returned value: %w", err)))
	}
	var result *engine.Result
	switch state := j.getLoopState(); {
	case returned.WriteValue != nil:
		result, err = j.recordStoredValue(returned.WriteValue)
	case state != nil && !j.stage.done:
		result, err = j.recordRoundValue(state, val)
	default:
		if result, err = j.recordValue(val); state != nil {
			j.runner.loops.Delete(getLoopName(j.step.Name))
		}
	}
	if err != nil {
		return NewFailedOutcome(err)
	}
	return j.recordSuccess(result)
}

// recordValue returns the result whose .value is val.
func (j *job) recordValue(val value.Value) (*engine.Result, error) {
	if !j.runner.isSimulated() && !j.Task.Sensitive {
		if stored := j.runner.encodeIfSpilled(val); stored != nil {
			return j.recordStoredValue(func(output io.Writer) error {
				_, err := output.Write(stored)
				return err
			})
		}
	}
	return &engine.Result{Fields: value.Dict{{Key: "value", Value: val}}}, nil
}

// recordStoredValue returns the result whose .value has the stored form that write produces.
func (j *job) recordStoredValue(write func(io.Writer) error) (*engine.Result, error) {
	attempt := j.newAttempt(nil)
	_ = write(attempt.openField("value")) // recordResult reports the error
	result, err := attempt.recordResult(nil)
	if err == nil && len(result.Spilled) > 0 && result.Spilled[0].Unavailable != "" {
		err = action.Permanent(errTooLarge)
	}
	return result, err
}
