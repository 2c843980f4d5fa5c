package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func (r *simulation) sendSignals() error {
	for _, named := range r.request.Signals {
		for _, input := range value.WrapInList(named.Value) {
			signal, delay, err := parseSignal(input)
			if err != nil {
				return fmt.Errorf("the signal %q: %w", named.Key, err)
			}
			signal.Name, signal.Sent = named.Key, r.now.Add(delay)
			r.scheduleEvent(delay, engine.Event{Kind: engine.SignalReceived, Signal: signal})
		}
	}
	return nil
}

// sendDefaultSignal ends the wait that outcome begins, if the simulation is unattended and has no signal for it.
func (r *simulation) sendDefaultSignal(outcome engine.Outcome) {
	if _, isGiven := r.request.Signals.Lookup(outcome.Signal); isGiven || !r.request.IsUnattended {
		return
	}
	signal := &engine.Signal{Name: outcome.Signal, Value: value.Box{Value: value.Bool(true)}, Sent: r.now}
	if len(outcome.Approvers) > 0 {
		signal.Actor = outcome.Approvers[0]
	}
	r.scheduleEvent(0, engine.Event{Kind: engine.SignalReceived, Signal: signal})
}

// parseSignal interprets a struct as a signal with options, which is unambiguous because JSON has no structs.
func parseSignal(input value.Value) (signal *engine.Signal, delay time.Duration, err error) {
	options, hasOptions := input.(value.Struct)
	if !hasOptions {
		return &engine.Signal{Value: value.Box{Value: input}}, 0, nil
	}
	isInvalid := func(option value.Entry) bool {
		isText := option.Value.Type() == "string"
		return option.Key != "after" && option.Key != "value" && (!isText || option.Key != "actor" && option.Key != "reason")
	}
	fields := action.Args(options)
	if slices.ContainsFunc(options, isInvalid) || !fields.Has("after") && !fields.Has("actor") && !fields.Has("reason") {
		return nil, 0, errors.New(`a delayed signal must have the form struct(after = "2h", value = ...), and may have the strings actor and reason`)
	}
	if fields.Has("after") {
		delay, err = action.ParseDuration(fields.Get("after"))
	}
	return &engine.Signal{Value: value.Box{Value: fields.Get("value")}, Actor: fields.String("actor"), Reason: fields.String("reason")}, delay, err
}

// checkSignals rejects a signal that matches no executed or declared wait_for().
func (r *simulation) checkSignals(report *engine.Report) error {
	for _, step := range report.Steps {
		if work := step.Step.Work; work != nil && work.Action.Name == action.WaitFor.Name {
			r.awaitedSignals[action.Args(work.Action.Args).String("name")] = true
		}
	}
	for _, signal := range r.request.Signals {
		if !r.awaitedSignals[signal.Key] {
			return fmt.Errorf("no step waits for the signal %q%s", signal.Key, formatSuggestion(signal.Key, slices.Sorted(maps.Keys(r.awaitedSignals))))
		}
	}
	return nil
}
