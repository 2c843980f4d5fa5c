package action

import (
	"errors"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// The actions that the executor implements. Call, Loop and WaitUntil expect a function, so the evaluator binds their arguments without Params.
var (
	Call = &Definition{
		Name: "call", Kind: engine.KindFunction,
		Doc: "Runs a function as a step, with the references in its arguments replaced by values. " +
			"The function may return a value or an action, and may declare child steps.",
		Fields: []Field{{Name: "value", Doc: "The function's return value."}},
	}
	Loop = &Definition{
		Name: "loop", Kind: engine.KindLoop,
		Doc:    "Calls fn(state) in rounds, passing each the previous round's value, until one returns done(value).",
		Fields: []Field{{Name: "value", Doc: "The value passed to done()."}},
	}
	WaitUntil = &Definition{
		Name: "wait_until", Kind: engine.KindLoop,
		Doc:    "Runs an action repeatedly until it succeeds and check(result) returns a true value. It occupies no slot between tries.",
		Fields: []Field{{Name: "value", Doc: "The value that check returned, or None without check."}},
	}
	Sleep = &Definition{
		Name: "sleep", Kind: engine.KindWait,
		Doc: "Waits for a duration or until a time, without occupying a slot. A resume waits only for the remaining time.",
		Params: []Param{
			{Name: "duration", Type: Duration, Doc: `Seconds, or a string such as "1h30m".`},
			{Name: "until", Type: Time | String, Doc: `A time, or a string such as "2030-01-31T09:00:00+01:00", instead of duration.`},
		},
		Check: checkSleep,
	}
	WaitFor = &Definition{
		Name: "wait_for", Kind: engine.KindWait,
		Doc: "Waits for a signal from `ruflo signal`. Signals are stored, and each satisfies one wait.",
		Params: []Param{
			{Name: "name", Type: String, Required: true, Doc: "The signal's name."},
			{Name: "prompt", Type: String, Doc: "The message to display to the sender of the signal."},
			{Name: "approvers", Type: List, Doc: "The names of the only users whose signal ends the wait."},
		},
		Fields: []Field{
			{Name: "value", Doc: "The JSON sent with the signal."},
			{Name: "actor", Doc: "The name of the user who sent the signal."},
			{Name: "reason", Doc: "The sender's comment, or None."},
		},
	}
	SetState = &Definition{
		Name: "state.set", Kind: engine.KindFunction,
		Doc: "Stores a value for later runs of this flow. It takes effect only if the run succeeds.",
		Params: []Param{
			{Name: "key", Type: String, Required: true, Doc: "The name that state.get() reads."},
			{Name: "value", Type: Any, Required: true, Doc: "The value to store. None leaves the stored value unchanged."},
		},
	}
	DeleteState = &Definition{
		Name: "state.delete", Kind: engine.KindFunction,
		Doc:    "Removes a value that state.set() stored. It takes effect only if the run succeeds.",
		Params: []Param{{Name: "key", Type: String, Required: true, Doc: "The key to remove."}},
	}
)

// Join is the action of a step that is declared without one. No builtin creates it.
var Join = &Definition{Name: "join", Kind: engine.KindFunction}

// Controls returns the control actions that are builtins.
func Controls() []*Definition {
	return []*Definition{Call, Loop, Sleep, WaitFor, WaitUntil, SetState, DeleteState, Subflow}
}

// Subflow runs another flow as a child run.
var Subflow = &Definition{
	Name: "subflow", Kind: engine.KindSubflow,
	Doc: "Runs another flow as a linked child run. Cancel and resume propagate to it.",
	Params: []Param{
		{Name: "path", Type: String, Required: true, Doc: "The flow's file."},
		{Name: "params", Type: Dict, Doc: "Values for its param() calls."},
	},
	Fields: []Field{
		{Name: "run_id", Default: value.String("simulated"), Doc: "The child run's id."},
		{Name: StepsField, Default: value.Dict{}, Doc: `The child's steps by name, each with its fields, as in .steps["build"].output.`},
	},
	Check: func(args Args) error {
		if args.ContainsSecret() {
			return ErrSecretParam
		}
		return nil
	},
}

var ErrSecretParam = errors.New("subflow() cannot pass a secret, because a run's parameters are recorded; " +
	"read it with secret() in the child, and pass the variable's name if that varies")

// StepsField is the result field that contains the steps of a child run.
const StepsField = "steps"

// checkSleep validates the arguments of sleep() that are known at evaluation.
func checkSleep(args Args) (err error) {
	switch {
	case args.Has("duration") == args.Has("until"):
		err = errors.New(`sleep() expects either a duration or until, as in sleep("5m") or sleep(until = run.time + time.hour)`)
	case value.HasReference(value.Dict(args)):
	case args.Has("duration"):
		_, err = ParseDuration(args.Get("duration"))
	default:
		_, err = ParseWakeTime(args.Get("until"))
	}
	return err
}

// ParseWakeTime parses the until argument of sleep().
func ParseWakeTime(v value.Value) (time.Time, error) {
	if wakeTime, isTime := v.(value.Time); isTime {
		return wakeTime.Time, nil
	}
	text, _ := value.Text(v)
	wakeTime, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return wakeTime, fmt.Errorf(`until must be a time, or a string with a UTC offset such as "2030-01-31T09:00:00+01:00", not %s`, value.AppendStored(nil, v))
	}
	return wakeTime, nil
}

// ActivityName is the action that the Temporal back end implements by calling an external worker.
const ActivityName = "activity"

// ErrSecretInput rejects an input that would store a secret in Temporal's history.
var ErrSecretInput = errors.New("an activity's input is stored in Temporal's history, so it cannot contain a secret; " +
	"read the secret in the activity's worker")

// ParseApprovers returns the resolved argument approvers of wait_for(), or nil if it is absent.
func ParseApprovers(args Args) (approvers []string, err error) {
	given, isGiven := value.Dict(args).Lookup("approvers")
	list, _ := given.(value.List)
	if isGiven && len(list) == 0 {
		return nil, errors.New("approvers must be a list with at least one user name; omit it to accept any user")
	}
	for _, item := range list {
		name, isString := item.(value.String)
		if !isString || name == "" {
			return nil, errors.New(`approvers must be a list of user names, such as ["ann", "bob"]`)
		}
		approvers = append(approvers, string(name))
	}
	return approvers, nil
}
