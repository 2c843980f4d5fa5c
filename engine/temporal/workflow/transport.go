package workflow

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// transport sends the messages of the lease protocol. A reportHandler is called once, after the method has returned.
type transport interface {
	Now() time.Time
	// getWorkflowTaskID has the same result during replay.
	getWorkflowTaskID() int
	sendOffer(queue string, offer protocol.Offer, allowEager bool, handle reportHandler) (cancel func())
	sendWatch(worker string, heartbeatTimeout time.Duration, handle reportHandler) (cancel func())
	sendStop(worker string, command protocol.StopCommand)
}

type reportHandler = func(protocol.Report, error)

// maxLocalActivities limits consecutive local activities, because Temporal records nothing and delivers
// no signal while they run. Each counts as one, plus one per localTimeUnit and per localBytesUnit of result.
const maxLocalActivities, localTimeUnit, localBytesUnit = 250, 10 * time.Millisecond, 4 << 10

// activityTransport implements transport with Temporal activities.
type activityTransport struct {
	*eventLoop
	prefix protocol.Prefix
	head   *cluster.Head
	// localBudget is the remainder of maxLocalActivities. It is 0 while a command or a response would be delayed by one.
	localBudget int
}

func (t *activityTransport) getWorkflowTaskID() int {
	return workflow.GetInfo(t.ctx).GetCurrentHistoryLength()
}

func (t *activityTransport) startActivity[T any](options workflow.ActivityOptions, name string, argument any, handle func(T, error)) (cancel func()) {
	ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(t.ctx, options))
	t.localBudget = 0
	t.handleResult(workflow.ExecuteActivity(ctx, name, argument), func(result T, err error) {
		t.localBudget = maxLocalActivities
		handle(result, err)
	})
	return cancel
}

func (t *activityTransport) sendOffer(queue string, offer protocol.Offer, allowEager bool, handle reportHandler) (cancel func()) {
	if queue == localQueue && t.localBudget > 0 {
		// The SDK does not encode the argument of a local activity, and the worker must not share the decider's memory.
		if clone, err := protocol.CloneMessage(offer); err == nil {
			t.startLocalOffer(clone, handle)
			return func() {}
		}
	}
	return t.startActivity(workflow.ActivityOptions{
		TaskQueue: t.prefix.FormatTaskQueue(cmp.Or(queue, t.head.Queue)), StartToCloseTimeout: protocol.WorkerTimeout, RetryPolicy: disableRetries(),
		WaitForCancellation: true, Summary: fmt.Sprintf("%.100s", offer.Tasks[0].Task.Step), DisableEagerExecution: !allowEager,
	}, protocol.OfferActivity, offer, handle)
}

func (t *activityTransport) startLocalOffer(offer protocol.Offer, handle reportHandler) {
	t.localBudget--
	ctx := workflow.WithLocalActivityOptions(t.ctx, workflow.LocalActivityOptions{StartToCloseTimeout: protocol.WorkerTimeout, RetryPolicy: disableRetries()})
	start := t.Now()
	t.handleResult(workflow.ExecuteLocalActivity(ctx, protocol.OfferActivity, offer), func(report protocol.Report, err error) {
		t.localBudget -= int(t.Now().Sub(start)/localTimeUnit) + report.InlineBytes/localBytesUnit
		handle(report, err)
	})
}

func (t *activityTransport) sendWatch(worker string, heartbeatTimeout time.Duration, handle reportHandler) (cancel func()) {
	return t.startActivity(workflow.ActivityOptions{
		TaskQueue: worker, RetryPolicy: disableRetries(), WaitForCancellation: true,
		ScheduleToStartTimeout: protocol.WorkerTimeout, HeartbeatTimeout: heartbeatTimeout, StartToCloseTimeout: protocol.NoTimeout,
	}, protocol.WatchActivity, t.head.Execution, handle)
}

// sendStop ignores the result, because an unreachable worker reclaims its tasks and then gets the command again.
func (t *activityTransport) sendStop(worker string, command protocol.StopCommand) {
	command.Execution, t.localBudget = t.head.Execution, 0
	options := workflow.ActivityOptions{TaskQueue: worker, StartToCloseTimeout: protocol.WorkerTimeout, ScheduleToCloseTimeout: time.Minute}
	workflow.ExecuteActivity(workflow.WithActivityOptions(t.ctx, options), protocol.StopActivity, command)
}

// newArchiveOptions is for the idempotent activities that access the archive. Temporal retries them without limit.
func (t *activityTransport) newArchiveOptions(initialInterval, maxInterval time.Duration) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		TaskQueue: t.prefix.FormatRecordQueue(), StartToCloseTimeout: time.Hour, HeartbeatTimeout: protocol.WorkerTimeout,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: initialInterval, MaximumInterval: maxInterval},
	}
}
