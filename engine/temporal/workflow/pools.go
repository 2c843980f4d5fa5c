package workflow

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

const (
	// taskSetupTime is added to the time at which a worker reports a task as running, because
	// the worker may still have to evaluate the flow and download files before the action starts.
	taskSetupTime = 2 * time.Second
	// ownerWatchTimeout is the heartbeat timeout of WatchOwnersActivity. It is long, because each heartbeat is billed.
	ownerWatchTimeout = time.Minute
)

// poolClient sends the broker's changes to the cluster's table of shared pools, one update at a time.
// The workflow owns its permits, so they end when it does. It sends nothing if no step needs a shared pool.
type poolClient struct {
	transport  *activityTransport
	broker     *admission.Broker
	applyEvent func(engine.Event)

	sequence int
	// dead and wake are admission.Update.Dead and admission.Reply.Wake.
	dead []string
	wake time.Time
	// watched are the owners that the open WatchOwnersActivity waits for.
	watched     []string
	cancelWatch func()

	isWakeDue, isUpdateDue, isUpdating, isForgotten bool
	// err is the failure of an activity. It ends the workflow, so the run is interrupted.
	err error
}

func (c *poolClient) markStarted(step string) {
	c.isWakeDue = c.broker.MarkStarted(step, c.transport.Now().Add(taskSetupTime)) || c.isWakeDue
}

func (c *poolClient) saveState() *protocol.PoolState {
	if c.broker.LastSerial == 0 {
		return nil
	}
	return &protocol.PoolState{Broker: c.broker.BrokerState, Sequence: c.sequence}
}

func (c *poolClient) restoreState(saved *protocol.PoolState) {
	if saved != nil {
		c.broker.Restore(saved.Broker, c.transport.Now())
		c.sequence, c.isWakeDue = saved.Sequence, true
	}
}

// runIteration sends an update if one is due. While the workflow drains, the changes stay in the broker's state.
func (c *poolClient) runIteration(isFinished, isDraining bool) {
	if c.isWakeDue {
		c.isWakeDue = false
		c.applyEvent(admission.WakeEvent())
	}
	if !c.wake.IsZero() && !c.wake.After(c.transport.Now()) {
		c.wake, c.isUpdateDue = time.Time{}, true
	}
	isDue := c.isUpdateDue || len(c.broker.Outbox) > 0 || isFinished && c.sequence > 0
	if !isDue || c.isUpdating || c.isForgotten || isDraining && !isFinished {
		return
	}
	c.sequence++
	info := workflow.GetInfo(c.transport.ctx)
	// All times in the table are from the Temporal server's clock.
	update := admission.Update{
		Owner: protocol.FormatOwner(info.WorkflowExecution.ID, info.FirstRunID), Sequence: c.sequence, Time: c.transport.Now(),
		Changes: c.broker.TakeChanges(), Dead: c.dead, Forget: isFinished,
	}
	c.dead, c.isUpdateDue, c.isUpdating, c.isForgotten = nil, false, true, isFinished
	options := c.transport.newArchiveOptions(100*time.Millisecond, protocol.HeartbeatInterval)
	c.transport.startActivity(options, protocol.PermitActivity, protocol.PermitUpdate{Execution: c.transport.head.Execution, Update: update}, c.handleReply)
}

func (c *poolClient) handleReply(result protocol.PermitReply, err error) {
	c.isUpdating, c.err, c.wake = false, err, result.Reply.Wake
	c.broker.ReceiveAnswers(result.Reply.Answers)
	c.applyEvent(admission.WakeEvent())
	if slices.ContainsFunc(result.Reply.Watch, func(owner string) bool { return !slices.Contains(c.watched, owner) }) {
		c.watchOwners(result.Reply.Watch)
	}
}

// watchOwners replaces the open watch. A watch that is no longer needed is left to end with one of its workflows.
func (c *poolClient) watchOwners(owners []string) {
	if c.cancelWatch != nil {
		c.cancelWatch()
	}
	options := c.transport.newArchiveOptions(time.Second, protocol.HeartbeatInterval)
	options.StartToCloseTimeout, options.HeartbeatTimeout = protocol.NoTimeout, ownerWatchTimeout
	c.watched = owners
	c.cancelWatch = c.transport.startActivity(options, protocol.WatchOwnersActivity, owners, func(dead string, err error) {
		if err == nil { // it is retried until it is cancelled
			c.dead, c.isUpdateDue, c.watched = append(c.dead, dead), true, nil
		}
	})
}
