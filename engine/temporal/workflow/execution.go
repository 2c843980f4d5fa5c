package workflow

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Each history records the currentVersion of the worker that started it. A worker
// fails the workflow task of a history outside this range, so another worker retries it.
const minVersion, currentVersion = 1, 1

// Registry is the part of a Temporal worker or replayer that Register needs.
type Registry interface {
	RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions)
}

// Register adds ruflo's workflows to registry.
func Register(registry Registry, prefix protocol.Prefix) {
	registry.RegisterWorkflowWithOptions(func(ctx workflow.Context, input protocol.Input, journal protocol.Journal) error {
		workflow.GetVersion(ctx, protocol.RunWorkflow, minVersion, currentVersion)
		return newExecution(ctx, prefix, input.Head, journal).runWorkflow(ctx, input)
	}, workflow.RegisterOptions{Name: protocol.RunWorkflow})
	registry.RegisterWorkflowWithOptions(callActivity, workflow.RegisterOptions{Name: protocol.ActivityWorkflow})
}

// execution is the workflow of one start or resume of a run.
type execution struct {
	*eventLoop
	transport  *activityTransport
	dispatcher *dispatcher
	recorder   recorder
	pools      *poolClient

	head             cluster.Head
	state            *engine.State
	settings         engine.Settings
	deliveredSignals cluster.DeliveredSignals
	timers           runs.Timers

	cancelled, finished bool
	// recheckAdmission is true if a run ahead in the flow's queue has ended since the last check.
	recheckAdmission bool
}

func newExecution(ctx workflow.Context, prefix protocol.Prefix, head cluster.Head, journal protocol.Journal) *execution {
	// Cleanup steps must still run after a cancellation from Temporal's own tools.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	e := &execution{eventLoop: &eventLoop{ctx: ctx}, head: head, state: engine.NewState(), deliveredSignals: cluster.DeliveredSignals{}}
	e.transport = &activityTransport{eventLoop: e.eventLoop, prefix: prefix, head: &e.head, localBudget: maxLocalActivities}
	e.dispatcher = newDispatcher(e.transport, &e.head, e.state, e.applyEvent)
	e.pools = &poolClient{transport: e.transport, broker: admission.NewBroker(e.state), applyEvent: e.applyEvent}
	e.dispatcher.leases.onRunning = e.pools.markStarted
	e.recorder = recorder{transport: e.transport, startOffset: journal.EventCount, offset: journal.EventCount}
	for _, event := range journal.Events {
		e.state.Replay(event)
		e.trackEvent(event)
	}
	return e
}

func (e *execution) runWorkflow(cancellable workflow.Context, input protocol.Input) (err error) {
	e.handleSignals(protocol.CancelSignal, e.handleCancel)
	e.handleSignals(protocol.AdmitSignal, func(struct{}) { e.recheckAdmission = true })
	workflow.Go(e.ctx, func(ctx workflow.Context) {
		cancellable.Done().Receive(ctx, nil)
		e.handleCancel(protocol.CancelRequest{})
	})
	if input.Continuation != nil {
		e.timers.Add(e.state.Timers())
		e.dispatcher.restoreState(input.Continuation)
		e.pools.restoreState(input.Continuation.Pools)
	} else if input.Plan, err = e.waitForAdmission(input.Plan); err != nil {
		return err
	} else if e.cancelled && e.state.Events() == 0 {
		return e.cancelUnstarted()
	} else {
		e.applyPlan(input.Plan)
	}
	e.handleSignals(protocol.ReclaimSignal, e.dispatcher.leases.handleReclaim)
	e.handleSignals(protocol.PermitSignal, func(struct{}) { e.pools.isUpdateDue = true })
	e.handleSignals(protocol.UserSignal, e.handleUserSignal)
	e.handleSignals(protocol.ControlSignal, e.handleUserSignal)
	if err := workflow.SetUpdateHandler(e.ctx, protocol.CompletionUpdate, e.handleCompletion); err != nil {
		return err
	}
	return e.runLoop()
}

func (e *execution) runLoop() error {
	for e.recorder.err == nil && e.pools.err == nil {
		e.dirty = false
		e.runIteration()
		switch isIdle := !e.dirty && e.recorder.isFlushed() && !e.pools.isUpdating; {
		case isIdle && e.finished:
			return e.convertFinalStatus()
		case isIdle && e.isDrained() && len(workflow.GetUnhandledSignalNames(e.ctx)) == 0:
			return e.continueAsNew()
		}
		if err := workflow.Await(e.ctx, func() bool { return e.dirty }); err != nil {
			return err
		}
	}
	return cmp.Or(e.recorder.err, e.pools.err)
}

func (e *execution) isDrained() bool { return e.dispatcher.draining && len(e.dispatcher.offers) == 0 }

// runIteration sends the commands for all callbacks since the previous iteration, as one batch.
func (e *execution) runIteration() {
	for event := range e.timers.Due(e.Now()) {
		e.applyEvent(event)
	}
	e.dispatcher.leases.expireSuspects()
	if !e.dispatcher.draining && workflow.GetInfo(e.ctx).GetContinueAsNewSuggested() {
		e.dispatcher.startDraining()
	}
	e.pools.runIteration(e.finished, e.dispatcher.draining)
	var dispatchAt time.Time
	if !e.finished {
		dispatchAt = e.dispatcher.sendMessages()
	}
	isDue, flushAt := e.recorder.checkFlush(len(e.dispatcher.offers) > 0)
	if isDue {
		e.head.Summary = e.state.Summary()
		record := protocol.Record{Head: e.head, Merge: e.finished || e.isDrained()}
		if e.finished {
			record.StateChanges, record.Settings = e.state.StateChanges(), &e.settings
		}
		e.recorder.flushBuffer(record)
	}
	if !e.finished {
		e.scheduleWake(e.timers.Next(), e.dispatcher.leases.findNextExpiry(), flushAt, dispatchAt, e.pools.wake)
	}
}

// maxAdmissionInterval bounds the wait of a queued run that gets no AdmitSignal,
// because the workflow ahead of it was terminated. Each check is a billed action.
const maxAdmissionInterval = 10 * time.Minute

// waitForAdmission blocks until no earlier run of the flow is active and, if the run is deferred, a server has
// released it, or until it is cancelled. It returns the plan to apply.
func (e *execution) waitForAdmission(plan *engine.Plan) (*engine.Plan, error) {
	for request := (protocol.CancelRequest{}); workflow.GetSignalChannel(e.ctx, protocol.CancelSignal).ReceiveAsync(&request); {
		e.handleCancel(request) // it was sent before the first workflow task
	}
	for (e.head.TicketNumber != 0 || e.head.Deferred) && !e.cancelled {
		e.recheckAdmission = false
		ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(e.ctx, e.transport.newArchiveOptions(time.Second, maxAdmissionInterval)))
		check := workflow.ExecuteActivity(ctx, protocol.AdmitActivity, protocol.Admission{Execution: e.head.Execution, Head: e.head})
		if err := workflow.Await(e.ctx, func() bool { return e.cancelled || e.recheckAdmission || check.IsReady() }); err != nil {
			return nil, err
		}
		if check.IsReady() {
			var admission protocol.Admission
			err := check.Get(e.ctx, &admission)
			e.head.ExecutionPlan = admission.Head.ExecutionPlan
			return admission.Plan, err
		}
		cancel()
	}
	return plan, nil
}

// cancelUnstarted ends a run that has no events. It needs no cleanup, and another run of the flow may be active.
func (e *execution) cancelUnstarted() error {
	e.head.Summary.Status, e.head.Summary.Updated = engine.Cancelled, e.Now()
	e.recorder.flushBuffer(protocol.Record{Head: e.head})
	err := workflow.Await(e.ctx, e.recorder.isFlushed)
	return cmp.Or(err, e.recorder.err, e.convertFinalStatus())
}

func (e *execution) applyPlan(plan *engine.Plan) {
	plan.Cancel, e.head.Admitted = plan.Cancel || e.cancelled, true
	// A pause that was sent while the run was queued must precede its first step.
	for message := (protocol.Signal{}); workflow.GetSignalChannel(e.ctx, protocol.ControlSignal).ReceiveAsync(&message); message = (protocol.Signal{}) {
		plan.Signals = append(plan.Signals, message.Signal)
	}
	e.applyEvent((&backend.PreparedRun{Plan: plan}).Event(e.state, time.Time{}))
	if e.dispatcher.leases.killed {
		e.applyEvent(engine.Event{Kind: engine.RunKilled})
	}
}

func (e *execution) applyEvent(event engine.Event) {
	event.Time = e.Now()
	decision := e.pools.broker.Apply(event)
	e.trackEvent(event)
	e.recorder.appendDecision(decision)
	e.timers.Add(decision.Timers)
	e.finished = e.finished || decision.Finished
	e.dispatcher.applyDecision(decision)
}

func (e *execution) trackEvent(event engine.Event) {
	if e.deliveredSignals.AddEvent(event); event.Plan != nil {
		e.settings = event.Plan.Settings
	}
}

func (e *execution) handleCancel(request protocol.CancelRequest) {
	leases := e.dispatcher.leases
	e.cancelled, leases.killed, e.dirty = true, leases.killed || request.Kill, true
	switch {
	case !e.head.Admitted:
	case request.Kill:
		e.applyEvent(engine.Event{Kind: engine.RunKilled})
		leases.repeatStops()
	default:
		e.applyEvent(engine.Event{Kind: engine.RunCancelled})
	}
}

func (e *execution) handleUserSignal(message protocol.Signal) {
	if !e.deliveredSignals.Has(message.Signal) {
		e.applyEvent(engine.Event{Kind: engine.SignalReceived, Signal: &message.Signal})
	}
}

func (e *execution) handleCompletion(_ workflow.Context, completion protocol.Completion) (protocol.Offer, error) {
	e.dirty, e.transport.localBudget = true, 0
	return e.dispatcher.handleCompletion(completion), nil
}

// convertFinalStatus returns an error unless the run succeeded, so that Temporal's tools show it as failed.
func (e *execution) convertFinalStatus() error {
	if run := e.head.Summary; run.Status != engine.Success {
		return temporal.NewNonRetryableApplicationError(fmt.Sprintf("%.1000s", run.Error), string(run.Status), nil)
	}
	return nil
}

func (e *execution) continueAsNew() error {
	ctx := workflow.WithWorkflowTaskTimeout(e.ctx, protocol.ComputeWorkflowTaskTimeout(e.state.Events()+e.state.Progress().Total))
	continuation := e.dispatcher.saveState()
	continuation.Pools = e.pools.saveState()
	return workflow.NewContinueAsNewError(ctx, protocol.RunWorkflow,
		protocol.Input{Execution: e.head.Execution, Head: e.head, Continuation: continuation},
		protocol.Journal{Execution: e.head.Execution, EventCount: e.state.Events()})
}
