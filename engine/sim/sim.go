// Package sim runs the decider on a virtual clock, for tests of flows. It starts no process, opens no connection and
// writes no file.
//
//   - [Simulator] is the entry point. One goroutine applies the run's events in time order (queue.go).
//   - Functions and references are evaluated as in a real run. An action with side effects returns a mocked result
//     (mocks.go, response.go), and a wait receives the test's signals (signals.go).
//   - fault.go injects a fault into one step.
//   - [Play] takes the results from a recorded run instead (playback.go).
package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// artifactDir is the base of the paths in results. It does not exist.
const artifactDir = "/simulated"

// Simulator returns a simulator of flows that use these actions.
func Simulator(actions []*action.Definition) runs.Simulator {
	return func(ctx context.Context, request runs.Simulation) (*runs.Simulated, error) {
		r := newSimulation(request, actions)
		if err := r.prepareRun(); err != nil {
			return nil, err
		}
		if err := r.runLoop(ctx); err != nil {
			return nil, err
		}
		report := r.state.Report()
		// A fault may prevent the declaration of a mocked step.
		if request.Fault.Kind == "" && !request.IsUnattended {
			if err := errors.Join(r.checkMocks(report), r.checkSignals(report)); err != nil {
				return nil, err
			}
		}
		return &runs.Simulated{
			Report: report, Calls: r.calls, Tasks: r.tasks, EffectCounts: r.effectCounts, State: r.state.StateChanges(), Field: r.runner.ReadField,
		}, nil
	}
}

func newSimulation(request runs.Simulation, actions []*action.Definition) *simulation {
	r := &simulation{
		request: request, state: engine.NewState(), now: request.Run.Started,
		endEvents: map[string]*queuedEvent{}, calls: map[string][]value.Dict{}, responseCounts: map[string]int{}, awaitedSignals: map[string]bool{},
		tasks: map[string]engine.Task{}, effectCounts: map[string]int{},
	}
	r.config = executor.Config{
		Flow: request.Flow, Run: request.Run, Actions: actions, History: r.state, ArtifactDir: artifactDir, Simulator: r,
	}
	if request.Print != nil {
		r.config.Log = func(entry engine.LogEntry) { request.Print(strings.TrimSuffix(entry.Message, "\n")) }
	}
	return r
}

type simulation struct {
	request runs.Simulation
	state   *engine.State
	broker  *admission.Broker
	config  executor.Config
	runner  *executor.Runner
	mocks   mocks
	// player, if set, replaces mocks and signals with a recorded run.
	player *player
	// isInterrupted is true once the cancellation or the crash of request.Fault is scheduled.
	isInterrupted bool

	now   time.Time
	queue eventQueue
	// endEvents maps each running step to its queued TaskEnded event.
	endEvents map[string]*queuedEvent

	calls        map[string][]value.Dict
	tasks        map[string]engine.Task
	effectCounts map[string]int
	// responseCounts counts the mock responses that each step has consumed.
	responseCounts map[string]int
	// awaitedSignals names the signals for which a step has waited.
	awaitedSignals map[string]bool
	// duration and mockErr are additional results of Perform.
	duration time.Duration
	mockErr  error
}

func (r *simulation) prepareRun() error {
	plan, err := r.request.Plan()
	if err != nil {
		return err
	}
	if r.mocks, err = parseMocks(r.request.Mocks, collectKeyTypes(r.config.Actions)); err != nil {
		return err
	}
	r.scheduleEvent(0, engine.Event{Kind: engine.RunStarted, Plan: plan})
	if delay := r.request.CancelAfter; delay != nil {
		r.scheduleEvent(*delay, engine.Event{Kind: engine.RunCancelled})
	}
	if err := r.sendSignals(); err != nil {
		return err
	}
	return r.startProcess()
}

// startProcess creates the parts that a crash destroys.
func (r *simulation) startProcess() (err error) {
	r.broker = admission.NewBroker(r.state)
	r.broker.IsIsolated = true
	r.runner, err = executor.NewRunner(r.config)
	return err
}

func (r *simulation) scheduleEvent(delay time.Duration, event engine.Event) *queuedEvent {
	event.Time = r.now.Add(delay)
	return r.queue.pushEvent(event)
}

// runLoop applies events until the run has a final status or the queue is empty.
func (r *simulation) runLoop(ctx context.Context) error {
	for next := r.queue.popEvent(); next != nil && r.mockErr == nil; next = r.queue.popEvent() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if r.player != nil && r.player.isSpeculative(next.Event) {
			continue
		}
		switch r.now = next.Time; next.Kind {
		case engine.TaskEnded:
			delete(r.endEvents, next.Step)
		case engine.RunResumed:
			if err := r.restartProcess(); err != nil {
				return err
			}
		}
		decision := r.broker.Apply(next.Event)
		if decision.Finished {
			break
		}
		for _, step := range decision.Stop {
			r.stopTask(step)
		}
		for _, timer := range decision.Timers {
			r.scheduleEvent(max(timer.At.Sub(r.now), 0), engine.Event{Kind: engine.TimerFired, Step: timer.Step})
		}
		for _, task := range decision.Start {
			if r.player != nil {
				r.player.startTask(ctx, task)
			} else {
				r.startTask(ctx, task)
			}
		}
	}
	return r.mockErr
}

// startTask executes task immediately, and delays its outcome by the mocked duration.
func (r *simulation) startTask(ctx context.Context, task engine.Task) {
	if task.Action != "" && !task.Kind.HasSideEffects() {
		if args, err := r.runner.ResolveArguments(ctx, task); err == nil { // otherwise the task fails with the same error
			r.recordCall(task, slices.DeleteFunc(args, func(arg value.Entry) bool { return arg.Key == "captured" }))
		}
	}
	if r.broker.MarkStarted(task.Step, r.now) {
		r.scheduleEvent(0, admission.WakeEvent())
	}
	r.duration = 0
	outcome := r.runner.Run(ctx, task)
	if task.Action != "" && !outcome.Unstarted {
		r.tasks[task.Step] = task
		outcome = r.injectFault(task, outcome)
		r.countEffect(task, outcome)
	}
	if outcome.Kind == engine.OutcomeAwaitingSignal {
		r.awaitedSignals[outcome.Signal] = true
		r.sendDefaultSignal(outcome)
	}
	r.scheduleEnd(task.Step, r.duration, outcome)
}

func (r *simulation) scheduleEnd(step string, delay time.Duration, outcome engine.Outcome) {
	r.endEvents[step] = r.scheduleEvent(delay, engine.Event{Kind: engine.TaskEnded, Step: step, Outcome: &outcome})
}

func (r *simulation) stopTask(step string) {
	if endEvent := r.endEvents[step]; endEvent != nil && endEvent.Time.After(r.now) {
		endEvent.cancelled = true
		r.scheduleEnd(step, 0, engine.Outcome{Kind: engine.OutcomeStopped})
	} else if r.player != nil {
		r.player.stopTask(step)
	}
}

// recordCall records an attempt's arguments. The arguments of an action that a function returned replace those of the
// function.
func (r *simulation) recordCall(task engine.Task, args value.Dict) {
	calls := r.calls[task.Step]
	if task.Stage > 0 && len(calls) > 0 {
		calls = calls[:len(calls)-1]
	}
	r.calls[task.Step] = append(calls, args)
}

// Secret returns the test's value for the secret name, or a placeholder.
func (r *simulation) Secret(name string) string { return cmp.Or(r.request.Env[name], "secret-"+name) }
