package workflow

import (
	"cmp"
	"encoding/json/jsontext"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// callActivity is a separate workflow for each call, so that the call survives
// both the run's continue-as-new and the ruflo worker that made it.
func callActivity(ctx workflow.Context, call protocol.ActivityCall) (result jsontext.Value, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: call.Queue, StartToCloseTimeout: cmp.Or(call.Timeout, protocol.NoTimeout), HeartbeatTimeout: call.HeartbeatTimeout,
		ScheduleToStartTimeout: call.QueueTimeout, RetryPolicy: disableRetries(),
		// Temporal delivers a cancellation only in the response to a heartbeat.
		WaitForCancellation: call.HeartbeatTimeout > 0,
	})
	var arguments []any
	if call.Input != nil {
		arguments = append(arguments, call.Input)
	}
	err = workflow.ExecuteActivity(ctx, call.Type, arguments...).Get(ctx, &result)
	return result, err
}

func disableRetries() *temporal.RetryPolicy { return &temporal.RetryPolicy{MaximumAttempts: 1} }
