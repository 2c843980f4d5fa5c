package starlark

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const pollStepName, pollRunsStepName = "poll", "runs"

func builtinTriggerPoll(c Call) (starlark.Value, error) {
	spec := engine.TriggerSpec{Kind: engine.TriggerPoll}
	var polled, runs, every starlark.Value = nil, nil, starlark.String("1m")
	if err := c.Unpack("action", &polled, "every??", &every, "runs?", &runs, "name??", &spec.Name); err != nil {
		return nil, err
	}
	a, isAction := polled.(*actionValue)
	if !isAction {
		return nil, newNotActionError("the first argument of trigger.poll()", polled)
	}
	if a.Kind != engine.KindWork && a.function == nil {
		return nil, fmt.Errorf("a poll is not a run, so it cannot use %s()", a.Name)
	}
	fn, isFunction := runs.(*Function)
	if !isFunction || !fn.AcceptsArgCount(1) {
		return nil, lang.NewError("runs must be a function from the action's result to a dict of parameters by key",
			`write runs = lambda result: {row["id"]: {"id": row["id"]} for row in result.rows}`)
	}
	interval, err := exportOption("every", every)
	if err == nil {
		spec.Every, err = interval.parseInterval()
	}
	if err == nil {
		spec.Steps, err = c.buildPollSteps(a, fn)
	}
	return &triggerValue{spec}, err
}

func (c Call) buildPollSteps(polled *actionValue, runs *Function) ([]*engine.Step, error) {
	bound, err := c.bindFunction("runs", c.position(), starlark.Tuple{runs}, func(c Call) (starlark.Value, error) {
		returned, err := starlark.Call(c.thread, runs, c.args, nil)
		if err != nil {
			return nil, err
		}
		if returned, err = normalizePollRuns(returned); err != nil {
			return nil, runs.SourcePosition().Wrap(err)
		}
		return returned, nil
	})
	if err != nil {
		return nil, err
	}
	if used, _ := listUsedSteps(polled.Args, bound.closure.references); len(used) > 0 {
		return nil, fmt.Errorf("a poll precedes every run, so it cannot use the step %s", used[0])
	}
	call := c.buildFunctionAction(action.Call, bound, value.Entry{Key: "args", Value: value.List{value.Ref{Step: pollStepName}}}, value.Entry{Key: "kwargs", Value: value.Dict{}})
	newStep := func(name string, a *actionValue, needs ...string) *engine.Step {
		template := &engine.Template{Action: a.Name, Kind: a.Kind, Policy: newDefaultOptions().Policy}
		return &engine.Step{Name: name, Template: template, Needs: needs, Reads: needs, Work: &engine.Work{Action: a.Action}}
	}
	return []*engine.Step{newStep(pollStepName, polled), newStep(pollRunsStepName, call, pollStepName)}, nil
}

// normalizePollRuns checks the result of runs=, and converts its keys to strings.
func normalizePollRuns(returned starlark.Value) (starlark.Value, error) {
	normalized := new(starlark.Dict)
	entries, isDict := returned.(*starlark.Dict)
	if returned == starlark.None {
		return normalized, nil
	} else if !isDict {
		return nil, fmt.Errorf("runs must return a dict of parameters by key, not a value of type %s", returned.Type())
	}
	for key, params := range entries.Entries() {
		if number, isInt := key.(starlark.Int); isInt {
			key = starlark.String(number.String())
		}
		if _, isString := key.(starlark.String); !isString {
			return nil, lang.NewError("a key that runs returns must be a string or an int, not a value of type "+key.Type(), "convert it with str()")
		}
		if _, isDict := params.(*starlark.Dict); !isDict {
			return nil, lang.NewError("the parameters that runs returns for a key must be a dict, not a value of type "+params.Type(), `write {key: {"name": value}}, or {key: {}}`)
		}
		if err := normalized.SetKey(key, params); err != nil {
			return nil, err
		}
	}
	return normalized, nil
}
