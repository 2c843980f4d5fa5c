package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// repeatPoll polls at once and then at each interval, and queues an event for each new key.
func (w *flowWatcher) repeatPoll(ctx context.Context, spec engine.TriggerSpec, reporter *errorReporter) {
	if w.flow.Err != nil {
		return
	}
	// queued contains the keys of the last poll that have a receipt, so that a key that recurs costs no read.
	queued := map[string]bool{}
	for delay := time.Duration(0); host.Sleep(ctx, delay) == nil; {
		started := time.Now()
		results, err := w.executePoll(ctx, spec.Name)
		current := make(map[string]bool, len(results))
		for i := 0; i < len(results) && err == nil; i++ {
			key := results[i].Key
			if params, _ := results[i].Value.(value.Dict); !queued[key] {
				_, _, err = w.addEvent(ctx, engine.TriggerPoll, key, engine.Params{Typed: params}, spec.Name, key)
			}
			current[key] = err == nil
		}
		if err == nil {
			queued = current
		}
		reporter.report(ctx, err)
		delay = spec.Every - time.Since(started)
	}
}

// executePoll evaluates the flow again, so that the poll reads the current time and state, and returns its parameters by key.
func (w *flowWatcher) executePoll(ctx context.Context, name string) (value.Dict, error) {
	now := w.service.Now()
	run := engine.RunInfo{ID: "poll-" + runs.NewRunID(now), Flow: w.flow.Name, File: w.flow.File, Started: now, Time: now, Trigger: engine.TriggerPoll}
	flow, err := w.service.Describe(ctx, run)
	if err != nil {
		err = runs.NewMaskedError(run.File, err)
	}
	if flow == nil {
		return nil, err
	}
	// An error after flow() may be due to the placeholder of a parameter that the poll supplies.
	index := slices.IndexFunc(flow.Triggers, func(spec engine.TriggerSpec) bool { return spec.Kind == engine.TriggerPoll && spec.Name == name })
	if index < 0 {
		return nil, cmp.Or(err, errors.New("the flow no longer declares this poll"))
	}
	flow.Steps = flow.Triggers[index].Steps
	result, err := executeSteps(ctx, w.service.Actions, flow, run)
	if err != nil {
		return nil, fmt.Errorf("the poll failed: %w", err)
	}
	results, _ := result.(value.Dict)
	return results, nil
}
