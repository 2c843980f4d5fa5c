package sim

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// interruptDelay is the time from the start of a task to its cancellation or crash. Independent steps without a
// mocked duration end within it.
const interruptDelay = time.Nanosecond

// injectFault returns the outcome that task has under the simulation's fault.
func (r *simulation) injectFault(task engine.Task, outcome engine.Outcome) engine.Outcome {
	fault := r.request.Fault
	if fault.Step != task.Step || fault.Stage != task.Stage || r.isInterrupted {
		return outcome
	}
	interrupt := engine.Event{Kind: engine.RunCancelled}
	switch fault.Kind {
	case runs.FaultFailure:
		return engine.Outcome{Kind: engine.OutcomeFailed, Error: "simulated failure", Result: r.buildFailedResult(task)}
	case runs.FaultTimeout:
		r.duration = task.Timeout
		return executor.NewFailedOutcome(executor.TimeoutError(task.Timeout))
	case runs.FaultCrash:
		plan, _ := r.request.Plan() // prepareRun has returned the error
		interrupt = engine.Event{Kind: engine.RunResumed, Plan: plan}
	}
	r.isInterrupted, r.duration = true, max(r.duration, 2*interruptDelay)
	r.scheduleEvent(interruptDelay, interrupt)
	return outcome
}

// buildFailedResult returns the result of a mock that sets only "error".
func (r *simulation) buildFailedResult(task engine.Task) *engine.Result {
	for _, definition := range r.config.Actions {
		if definition.Name == task.Action && task.Kind.HasSideEffects() {
			return mockResponse{failure: "simulated failure"}.buildResult(task.Step, definition)
		}
	}
	return nil
}

func (r *simulation) countEffect(task engine.Task, outcome engine.Outcome) {
	// A resume continues the run of a subflow instead of repeating it.
	if task.Kind == engine.KindWork && (outcome.Kind == engine.OutcomeSucceeded || outcome.Error == executor.TimeoutError(task.Timeout).Error()) {
		r.effectCounts[task.Step]++
	}
}

// restartProcess discards the tasks and timers of the crashed execution.
func (r *simulation) restartProcess() error {
	for _, event := range r.queue.entries {
		event.cancelled = event.cancelled || event.Kind == engine.TaskEnded || event.Kind == engine.TimerFired
	}
	clear(r.endEvents)
	crashed := r.config.Flow
	resumed := *crashed
	resumed.Inputs.Execution++
	resumed.LoadEarlier = func(context.Context, int) (*engine.Flow, error) { return crashed, nil }
	r.config.Flow = &resumed
	return r.startProcess()
}
