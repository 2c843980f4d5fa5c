package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// RunSequentially executes plan on state with runTask, one task at a time, until the run has
// ended. It stores no event, and fires a timer only while no task is ready.
func RunSequentially(ctx context.Context, state *engine.State, plan *engine.Plan, runTask func(context.Context, engine.Task) engine.Outcome) error {
	var tasks []engine.Task
	var timers []engine.Timer
	for event := (engine.Event{Kind: engine.RunStarted, Plan: plan}); ctx.Err() == nil; {
		event.Time = time.Now()
		decision := state.Apply(event)
		tasks, timers = append(tasks, decision.Start...), append(timers, decision.Timers...)
		slices.SortStableFunc(timers, func(a, b engine.Timer) int { return a.At.Compare(b.At) })
		switch {
		case decision.Finished:
			return nil
		case len(tasks) > 0:
			event, tasks = engine.Event{Kind: engine.TaskEnded, Step: tasks[0].Step, Outcome: new(runTask(ctx, tasks[0]))}, tasks[1:]
		case len(timers) > 0:
			_ = host.Sleep(ctx, time.Until(timers[0].At)) // the loop's condition handles an error
			event, timers = engine.Event{Kind: engine.TimerFired, Step: timers[0].Step}, timers[1:]
		default:
			return errors.New("it waits for a signal, which only a run can receive")
		}
	}
	return context.Cause(ctx)
}
