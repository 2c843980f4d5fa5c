package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// mockResponse is the mocked result of one attempt.
type mockResponse struct {
	// fields are the result fields, with .json and .lines converted to .output.
	fields              value.Dict
	failure             string
	duration            time.Duration
	timedOut, permanent bool
}

// controlKeys are the keys of a mock that are not result fields.
var controlKeys = []string{"error", "permanent", "duration", "timed_out"}

// keyTypes maps a mock's keys to the types that they accept. A key with type 0 accepts any value.
type keyTypes map[string]action.Type

// collectKeyTypes combines the keys of every mock with the fields that actions declare,
// so that a mock can be checked before its step is known.
func collectKeyTypes(actions []*action.Definition) keyTypes {
	types := keyTypes{
		"error": action.String, "permanent": action.Bool, "timed_out": action.Bool, "duration": action.Duration,
		"output": action.String | action.Bytes, "lines": action.List, "output_file": action.String, "dir": action.String,
	}
	for _, definition := range actions {
		for _, field := range definition.Fields {
			types[field.Name] |= field.Type
		}
	}
	return types
}

func parseResponse(input value.Value, types keyTypes) (response mockResponse, err error) {
	keys, isDict := input.(value.Dict)
	if !isDict {
		return response, fmt.Errorf(`expected a dict such as {"output": "3"}, or a list of dicts, got %s`, input.Type())
	}
	for _, key := range keys {
		if expectedType := types[key.Key]; expectedType != 0 && !expectedType.Accepts(key.Value) {
			return response, fmt.Errorf("%q expects %s, got %s", key.Key, expectedType, key.Value.Type())
		}
		if err := response.setKey(key.Key, key.Value, types); err != nil {
			return response, fmt.Errorf("%q: %w", key.Key, err)
		}
	}
	return response, nil
}

func (response *mockResponse) setKey(key string, v value.Value, types keyTypes) (err error) {
	switch key {
	case "error":
		response.failure = string(v.(value.String))
	case "permanent":
		response.permanent = bool(v.(value.Bool))
	case "timed_out":
		response.timedOut = bool(v.(value.Bool))
	case "duration":
		response.duration, err = action.ParseDuration(v)
	case "output", "json", "lines":
		if action.Args(response.fields).Has("output") {
			return errors.New(`"output", "json" and "lines" are mutually exclusive; set only one of them`)
		}
		v, err = convertOutput(key, v)
		response.fields = append(response.fields, value.Entry{Key: "output", Value: v})
	case "steps":
		v, err = parseChildSteps(v, types)
		fallthrough
	default:
		response.fields = append(response.fields, value.Entry{Key: key, Value: v})
	}
	return err
}

func convertOutput(key string, v value.Value) (value.Value, error) {
	if data, isBytes := v.(value.Bytes); isBytes && key == "output" {
		return value.String(data), nil
	}
	switch key {
	case "json":
		text, err := value.AppendJSON(nil, v)
		return value.String(text), err
	case "lines":
		lines, err := action.Args{{Key: key, Value: v}}.Texts(key)
		return value.String(strings.Join(lines, "\n")), err
	}
	return v, nil
}

// Perform returns the mocked outcome of an action with side effects.
func (r *simulation) Perform(_ context.Context, task engine.Task, definition *action.Definition, args action.Args) engine.Outcome {
	r.recordCall(task, flattenTemplates(args))
	m := r.mocks.findMock(task.Step)
	response := m.responses[min(r.responseCounts[task.Step], len(m.responses)-1)]
	r.responseCounts[task.Step]++
	if err := response.validateKeys(task, definition); err != nil && !r.request.IsUnattended {
		r.mockErr = cmp.Or(r.mockErr, fmt.Errorf("the mock %q is invalid for step %q: %w", m.name, task.Step, err))
	}
	if r.duration = response.duration; response.timedOut || task.Timeout > 0 && response.duration > task.Timeout {
		r.duration = task.Timeout
		return executor.NewFailedOutcome(executor.TimeoutError(task.Timeout))
	}
	result := response.buildResult(task.Step, definition)
	outcome := engine.Outcome{Kind: engine.OutcomeSucceeded}
	if err := response.checkResult(definition, args); errors.Is(err, value.ErrNone) {
		r.duration = 0
		return engine.Outcome{Kind: engine.OutcomeFailed, Error: err.Error(), Permanent: true, Unstarted: true}
	} else if err != nil {
		outcome = executor.NewFailedOutcome(err)
	}
	outcome.Result, outcome.Permanent = result, outcome.Permanent || response.permanent
	return outcome
}

func flattenTemplates(args action.Args) value.Dict {
	joined := slices.Clone(value.Dict(args))
	for i, arg := range joined {
		if _, isTemplate := arg.Value.(value.Template); isTemplate {
			joined[i].Value = value.String(args.String(arg.Key))
		}
	}
	return joined
}

func (response mockResponse) validateKeys(task engine.Task, definition *action.Definition) error {
	if response.timedOut && task.Timeout == 0 {
		return errors.New(`"timed_out" is set, but the step has no timeout`)
	}
	var known []string
	if definition.Output {
		known = append(known, "output", "json", "lines", "output_file")
	}
	for _, field := range definition.Fields {
		known = append(known, field.Name)
	}
	known = append(append(known, "dir"), controlKeys...)
	for _, field := range response.fields {
		if !slices.Contains(known, field.Key) {
			return fmt.Errorf("%s() has no field %q%s", definition.Name, field.Key, formatSuggestion(field.Key, known))
		}
	}
	return nil
}

func (response mockResponse) buildResult(step string, definition *action.Definition) *engine.Result {
	input := action.Args(response.fields)
	result := &engine.Result{Dir: cmp.Or(input.String("dir"), step)}
	if definition.Output {
		output := input.String("output")
		file := engine.Artifact{Path: step + ".out", Size: int64(len(output))}
		result.Output = &engine.Stream{Artifact: file, Inline: true, Head: []byte(output)}
	}
	for _, name := range [...]string{"output_file", "dir"} {
		if input.Has(name) {
			result.Fields = append(result.Fields, value.Entry{Key: name, Value: input.Get(name)})
		}
	}
	for _, field := range definition.Fields {
		if v := response.resolveField(field); v != nil && field.Name == "stderr" {
			result.Stderr = &engine.Stream{Inline: true, Head: []byte(v.(value.String))}
		} else if v != nil {
			result.Fields = append(result.Fields, value.Entry{Key: field.Name, Value: v})
		}
	}
	return result
}

// resolveField returns the mocked or default value of field, or nil if the attempt does not produce it.
func (response mockResponse) resolveField(field action.Field) value.Value {
	if v, isSet := response.fields.Lookup(field.Name); isSet {
		return v
	}
	if list, isList := response.fields.Get(field.LengthOf).(value.List); isList {
		return value.Int(len(list))
	}
	if response.failure != "" {
		return field.FailureDefault
	}
	return field.Default
}

// checkResult returns the attempt's error. The action determines failure and retryability, except that a mock's "error"
// always fails the attempt with that message.
func (response mockResponse) checkResult(definition *action.Definition, args action.Args) (err error) {
	if definition.CheckResult != nil {
		err = definition.CheckResult(args, action.Args(response.fields))
	}
	if response.failure == "" || errors.Is(err, value.ErrNone) {
		return err
	}
	failure := action.Failure{}
	if actionFailure, isFailure := errors.AsType[*action.Failure](err); isFailure {
		failure = *actionFailure
	}
	failure.Err = errors.New(response.failure)
	return &failure
}

// parseChildSteps converts the "steps" key of a subflow's mock, a dict of mocks, to the .steps field.
func parseChildSteps(input value.Value, types keyTypes) (value.Value, error) {
	named, isDict := input.(value.Dict)
	if !isDict {
		return nil, errors.New(`expected a dict such as {"build": {"output": "3"}}`)
	}
	steps := make(value.Dict, len(named))
	for i, step := range named {
		response, err := parseResponse(step.Value, types)
		if err != nil {
			return nil, fmt.Errorf("step %q: %w", step.Key, err)
		}
		steps[i] = value.Entry{Key: step.Key, Value: response.buildChildStep()}
	}
	return steps, nil
}

func (response mockResponse) buildChildStep() value.Struct {
	fields, status := response.fields, engine.Success
	setDefault := func(name string, v value.Value) {
		if !action.Args(fields).Has(name) {
			fields = append(fields, value.Entry{Key: name, Value: v})
		}
	}
	if response.failure != "" {
		status = engine.Failed
	}
	setDefault("status", value.String(status))
	setDefault("ok", value.Bool(fields.Get("status") == value.String(engine.Success)))
	setDefault("error", value.String(response.failure))
	setDefault("attempts", value.Int(1))
	if output, isSet := fields.Get("output").(value.String); isSet {
		fields = slices.DeleteFunc(fields, func(field value.Entry) bool { return field.Key == "output" })
		fields = append(fields, executor.ParseOutputFields([]byte(output))...)
	}
	return value.Struct(fields)
}
