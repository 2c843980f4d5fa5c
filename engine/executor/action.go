package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// runAction runs an action that has side effects.
func (j *job) runAction(ctx context.Context, definition *action.Definition, args action.Args) engine.Outcome {
	if j.runner.isSimulated() {
		return j.runner.config.Simulator.Perform(ctx, j.Task, definition, args)
	}
	if definition.Kind == engine.KindSubflow {
		return j.runSubflow(ctx, args)
	}
	if definition.Run == nil {
		return newRejectedOutcome(fmt.Errorf("%s runs only on a cluster; add --temporal", definition.Name))
	}
	if outcome, isHit := j.LookUp(ctx); isHit {
		return outcome
	}
	if err := errors.Join(j.syncPaths(), ctx.Err()); err != nil {
		return newRejectedOutcome(err)
	}
	if err := j.prepareOutputs(ctx); err != nil {
		return NewFailedOutcome(err)
	}
	attempt, started := j.newAttempt(args), time.Now()
	fields, err := j.superviseAction(ctx, definition, attempt)
	j.RecordImports(ctx, attempt.imports, started)
	j.RecordWrittenFiles(ctx)
	if err == nil && definition.Output {
		attempt.Output() // creates .output even if nothing was written
	}
	result, recordErr := attempt.recordResult(fields)
	var outcome engine.Outcome
	switch {
	case recordErr != nil:
		outcome = NewFailedOutcome(errors.Join(recordErr, err))
	case errors.Is(err, value.ErrNone):
		outcome = newRejectedOutcome(j.addNoneCause(err))
	case err != nil:
		outcome = NewFailedOutcome(err)
		outcome.Result = result
	default:
		outcome = j.recordSuccess(result)
	}
	if outcome.Kind != engine.OutcomeSucceeded {
		outcome.Tail = strings.Trim(attempt.output.readLastLines(10)+"\n"+attempt.stderr.readLastLines(20), "\n")
		if j.Task.Sensitive && attempt.stderr != nil {
			outcome.Tail = "(the output of a sensitive step is not stored)"
		}
	}
	return outcome
}

func (j *job) newAttempt(args action.Args) *attemptState {
	runner := j.runner
	a := &attemptState{runner: runner, task: j.Task, flowEnv: j.FlowEnv, cached: j.MissReason != ""}
	a.api = action.Attempt{
		Runtime: a, Args: args, Declared: j.Action, RunID: runner.config.Run.ID, Step: j.Task.Step, Number: j.Task.Attempt, Key: j.Task.Key,
		Workdir: j.Flow.Workdir, RunResources: &runner.shared, BackendResources: cmp.Or(runner.config.Resources, &runner.fallbackResources),
	}
	return a
}

func (j *job) resolveFlowEnv() error {
	for _, entry := range j.Flow.Env {
		v, err := j.resolve(entry.Value)
		if err == nil {
			_, err = value.Text(v)
		}
		if err == nil {
			j.FlowEnv = append(j.FlowEnv, value.Entry{Key: entry.Key, Value: v})
		} else if j.step.Role != engine.RoleOnFailure { // on_failure must be able to report a missing secret
			return fmt.Errorf("flow(env=) %s: %w", entry.Key, err)
		}
	}
	return nil
}

// superviseAction calls definition.Run with the task's timeout and heartbeat monitor.
func (j *job) superviseAction(ctx context.Context, definition *action.Definition, attempt *attemptState) (value.Dict, error) {
	ctx, cancel := j.applyTimeout(ctx)
	defer cancel()
	if j.Task.Heartbeat > 0 {
		return runWithHeartbeat(ctx, definition, attempt)
	}
	return runDefinition(ctx, definition, attempt)
}

// runDefinition calls definition.Run, and converts a panic to a permanent error.
func runDefinition(ctx context.Context, definition *action.Definition, attempt *attemptState) (fields value.Dict, err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = action.Permanent(action.NewPanicError(panicValue))
		}
	}()
	fields, err = definition.Run(ctx, &attempt.api)
	return fields, replaceWithCause(ctx, err)
}

// recordSuccess adds the declared outputs to result and stores it in the cache.
func (j *job) recordSuccess(result *engine.Result) engine.Outcome {
	if err := j.recordOutputs(result); err != nil {
		outcome := NewFailedOutcome(err)
		outcome.Result = result
		return outcome
	}
	return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: result, Note: j.StoreResult(result)}
}
