package worker

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxInputBytes is below Temporal's payload size limit.
const maxInputBytes = 1 << 20

// taskKey is the context key of an activity() step's engine.Task.
type taskKey struct{}

type activityCaller struct {
	*session
	workflowQueue string
}

func (c activityCaller) callActivity(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	task := ctx.Value(taskKey{}).(engine.Task)
	if task.Sensitive {
		return nil, action.Permanent(protocol.ErrSensitiveHistory)
	}
	request := protocol.ActivityCall{Type: attempt.Args.String("name"), Queue: cmp.Or(task.Queue, protocol.DefaultQueue), Timeout: task.Timeout, HeartbeatTimeout: task.Heartbeat}
	if attempt.Args.Has("version") {
		request.Type += "@" + attempt.Args.String("version")
	}
	if attempt.Args.Has("input") {
		var err error
		if request.Input, err = c.encodeInput(attempt.Args.Get("input")); err != nil {
			return nil, action.Permanent(err)
		}
	}
	w := c.worker
	// After a lost attempt, the workflow is still running, and this attempt waits for its result.
	running, err := w.Client.ExecuteWorkflow(context.WithoutCancel(ctx), client.StartWorkflowOptions{
		ID: string(w.Prefix) + "-activity-" + task.Key, TaskQueue: w.Prefix.FormatTaskQueue(c.workflowQueue),
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, protocol.ActivityWorkflow, request)
	if err != nil {
		return nil, err
	}
	val, err := c.awaitResult(ctx, attempt, running)
	if err != nil {
		return nil, convertActivityError(err, request)
	}
	var parsed value.Value = value.None{}
	if len(val) > 0 {
		parsed, err = value.ParseJSON(val)
	}
	return value.Dict{{Key: "value", Value: parsed}}, err
}

func (c activityCaller) encodeInput(v value.Value) ([]byte, error) {
	text, err := value.AppendJSON(nil, v)
	var payload *common.Payload
	if err == nil {
		// The SDK writes each <, > and & as six bytes.
		payload, err = converter.GetDefaultDataConverter().ToPayload(jsontext.Value(text))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("input: %w", err)
	case len(payload.Data) > maxInputBytes:
		return nil, fmt.Errorf("input is %d bytes as escaped JSON, and the limit for an activity is %d MB; pass a URL or a key instead",
			len(payload.Data), maxInputBytes>>20)
	case !value.AreEqual(c.runner.SharedMask().Value(v), v):
		return nil, action.ErrSecretInput
	}
	return text, nil
}

// awaitWorkflow retries during a server outage.
func awaitWorkflow(ctx context.Context, running client.WorkflowRun, result any) error {
	for {
		if err := running.Get(ctx, result); err == nil || protocol.IsError[*temporal.WorkflowExecutionError](err) {
			return err
		}
		if err := host.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// awaitResult cancels the activity if ctx ends.
func (c activityCaller) awaitResult(ctx context.Context, attempt *action.Attempt, running client.WorkflowRun) (value jsontext.Value, err error) {
	if err = awaitWorkflow(ctx, running, &value); err == nil || ctx.Err() == nil {
		return value, err
	}
	if c.worker.isDraining() && c.ctx.Err() != nil {
		return nil, ctx.Err() // this worker is killed, and the next attempt reuses the workflow
	}
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	go func() {
		select {
		case <-attempt.Killed():
			time.AfterFunc(time.Second, cancel)
		case <-stopCtx.Done():
		}
	}()
	if c.worker.Client.CancelWorkflow(stopCtx, running.GetID(), running.GetRunID()) == nil {
		_ = running.Get(stopCtx, nil) // the step is stopped regardless of the result
	}
	return nil, ctx.Err()
}

// convertActivityError removes Temporal's wrapping from err, and preserves its retry settings.
func convertActivityError(err error, request protocol.ActivityCall) error {
	if timeout, found := errors.AsType[*temporal.TimeoutError](err); found {
		if timeout.TimeoutType() == enums.TIMEOUT_TYPE_HEARTBEAT {
			return fmt.Errorf("no heartbeat for %s from the activity %s", request.HeartbeatTimeout, request.Type)
		}
		return fmt.Errorf("timed out after %s; give the step a longer timeout, or timeout=None for no limit", request.Timeout)
	}
	if failed, found := errors.AsType[*temporal.ApplicationError](err); found {
		return &action.Failure{
			Err:       fmt.Errorf("the activity %s failed: %s", request.Type, failed.Message()),
			Permanent: failed.NonRetryable(), RetryAfter: failed.NextRetryDelay(),
		}
	}
	return err
}
