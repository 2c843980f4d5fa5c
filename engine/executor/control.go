package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func startSleep(args action.Args, runStarted time.Time) engine.Outcome {
	if args.Has("duration") {
		delay, err := action.ParseDuration(args.Get("duration"))
		if err != nil {
			return newRejectedOutcome(err)
		}
		return engine.Outcome{Kind: engine.OutcomeSleeping, Delay: delay}
	}
	wakeTime, err := action.ParseWakeTime(args.Get("until"))
	switch {
	case err != nil:
		return newRejectedOutcome(err)
	case wakeTime.After(runStarted.AddDate(100, 0, 0)):
		return newRejectedOutcome(fmt.Errorf("until is %s, which is more than 100 years in the future", wakeTime.Format(time.RFC3339)))
	case wakeTime.Before(runStarted):
		wakeTime = runStarted
	}
	return engine.Outcome{Kind: engine.OutcomeSleeping, Wake: wakeTime.UTC()}
}

func awaitSignal(args action.Args, mask *secret.Mask) engine.Outcome {
	name := args.String("name")
	if name == "" || mask.DisclosesValue(value.String(name)) {
		return newRejectedOutcome(errors.New("a signal's name cannot be empty or contain a secret"))
	}
	approvers, err := action.ParseApprovers(args)
	if err != nil {
		return newRejectedOutcome(err)
	} else if mask.DisclosesValue(args.Get("approvers")) {
		return newRejectedOutcome(errors.New("approvers cannot contain a secret"))
	}
	return engine.Outcome{Kind: engine.OutcomeAwaitingSignal, Signal: name, Prompt: mask.Text(args.String("prompt")), Approvers: approvers}
}

// setState ignores the value None, so that a run that finds no new rows keeps the stored watermark.
func (r *resolver) setState(args action.Args) engine.Outcome {
	if value.IsNone(args.Get("value")) {
		return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: &engine.Result{}}
	}
	return r.changeState(args.String("key"), args.Get("value"))
}

// changeState stores value under key if the run succeeds. None is a tombstone:
// it is ordered against other runs' changes like any value, and reads as unset.
func (r *resolver) changeState(key string, val value.Value) engine.Outcome {
	changes := value.Dict{{Key: key, Value: val}}
	switch {
	case r.secretReadCount > 0 || r.runner.mask.DisclosesValue(changes):
		return newRejectedOutcome(errors.New("state cannot contain a secret, because it is stored unmasked; store it in the file at NAME_FILE, " +
			"or, if the value is not a secret, read it with secret = False"))
	case len(value.AppendStored(nil, changes)) > value.MaxValueBytes:
		return newRejectedOutcome(errTooLarge)
	}
	return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: &engine.Result{StateChanges: changes}}
}
