package starlark

import (
	"context"
	"fmt"
	"net/http"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const exitCommandNotFound = 127

// sensor is a wait_until(). It is a loop whose state is the number of finished tries. Each
// iteration has the children "sleep" (except the first) and "try", and then calls check.
type sensor struct {
	action *actionValue
	// check is None or a *Function.
	check    starlark.Value
	every    value.Value
	limit    int
	position lang.Position
}

func builtinWaitUntil(c Call) (starlark.Value, error) {
	var tried, check, every, limit starlark.Value = nil, starlark.None, starlark.String("1m"), starlark.MakeInt(10_000)
	if err := c.Unpack("action", &tried, "check?", &check, "every??", &every, "limit??", &limit); err != nil {
		return nil, err
	}
	a, isAction := tried.(*actionValue)
	if !isAction {
		return nil, newNotActionError("the first argument of wait_until()", tried)
	}
	if fn, isFunction := check.(*Function); check != starlark.None && (!isFunction || !fn.AcceptsArgCount(1)) {
		return nil, lang.NewError("check must be a function of one argument, the action's result", `write check = lambda result: result.json["ready"]`)
	}
	values, err := new(exporter).exportList(starlark.Tuple{every, limit})
	if err != nil {
		return nil, err
	}
	s := &sensor{action: a, check: check, every: values[0], position: c.findUserPosition()}
	if _, err := (option{"every", s.every}).parseInterval(); err != nil {
		return nil, err
	}
	if s.limit, err = (option{"limit", values[1]}).parseCount(1); err != nil {
		return nil, err
	}
	iterate, err := c.bindFunction("wait_until", s.position, starlark.Tuple{a, check}, s.declareTry)
	if err != nil {
		return nil, err
	}
	loop := c.buildFunctionAction(action.WaitUntil, iterate, value.Entry{Key: "state", Value: value.Int(0)}, value.Entry{Key: "limit", Value: values[1]})
	loop.fields = listResultFields(action.WaitUntil)
	return loop, nil
}

func (s *sensor) declareTry(c Call) (starlark.Value, error) {
	tryCount, err := starlark.AsInt32(c.args[0])
	if err != nil {
		return nil, err
	}
	tried := *s.action
	tried.Action = withoutDefaultCache(tried.Action)
	try := newStepDecl(c.prefix+"try", "", &tried, s.position)
	try.step.EditTemplate().IsSensorTry = true
	try.options = []option{{"allow_failure", value.Bool(true)}, {"cache", value.Bool(false)}}
	if tryCount > 0 {
		sleep := &engine.Action{Name: action.Sleep.Name, Kind: action.Sleep.Kind, Args: value.Dict{{Key: "duration", Value: s.every}}}
		delay := newStepDecl(c.prefix+"sleep", "", &actionValue{Action: sleep, definition: action.Sleep}, s.position)
		c.addDeclaration(delay)
		try.needs = []dependency{{step: delay.step.Name}}
	}
	c.addDeclaration(try)
	check, err := c.bindFunction("wait_until", s.position, starlark.Tuple{s.check}, s.checkTry)
	if err != nil {
		return nil, err
	}
	args := value.List{value.Ref{Step: try.step.Name}, value.Int(tryCount + 1)}
	return c.buildFunctionAction(action.Call, check, value.Entry{Key: "args", Value: args}, value.Entry{Key: "kwargs", Value: value.Dict{}}), nil
}

// checkTry receives the result of a try and the number of tries. It ends the loop, or returns its next state.
func (s *sensor) checkTry(c Call) (starlark.Value, error) {
	result, tryCount := c.args[0].(*stepResult), c.args[1]
	readField := func(field string) value.Value {
		v, _ := result.resolve(value.Ref{Step: result.step, Field: field}) // only some actions have the field
		return v
	}
	failure := ""
	if readField("status") != value.String(engine.Success) {
		failure, _ = value.Text(readField("error"))
		if readField("exit_code") == value.Int(exitCommandNotFound) || readField("status_code") == value.Int(http.StatusUnauthorized) {
			return nil, s.position.Wrap(lang.NewError("wait_until() stopped, because its action cannot succeed: "+failure,
				"correct the command or the credentials, or accept the code with ok_codes or ok_status and test it in check"))
		}
		failure = "; its last try failed: " + failure
	} else {
		if s.check == starlark.None {
			return &doneValue{starlark.None}, nil
		}
		checked, err := starlark.Call(c.thread, s.check, starlark.Tuple{result}, nil)
		if err != nil || checked.Truth() {
			return &doneValue{checked}, err
		}
	}
	if count, _ := starlark.AsInt32(tryCount); count >= s.limit {
		return nil, s.position.Wrap(lang.NewError(fmt.Sprintf("wait_until() reached its limit of %d tries%s", s.limit, failure), "raise every= or limit=, and resume the run"))
	}
	return tryCount, nil
}

// uncachedFunction removes the cache policy of flow(defaults=) from the steps
// that a function declares at any depth, because a try must observe the present.
type uncachedFunction struct{ engine.Function }

func withoutDefaultCache(a *engine.Action) *engine.Action {
	if a == nil || a.Function == nil {
		return a
	}
	uncached := *a
	uncached.Function = uncachedFunction{a.Function}
	return &uncached
}

func (f uncachedFunction) Call(ctx context.Context, in engine.Invocation) (engine.Expansion, error) {
	expansion, err := f.Function.Call(ctx, in)
	expansion.Action = withoutDefaultCache(expansion.Action)
	for _, child := range expansion.Children {
		if child.Work.Action = withoutDefaultCache(child.Work.Action); child.Cached && !child.Work.Cache.Own {
			child.EditTemplate().Cached, child.Work.Cache = false, nil
		}
	}
	return expansion, err
}
