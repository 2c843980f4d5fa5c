package flowtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	evaluator "github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

type scenario struct {
	flow                                      starlark.Value
	params, mocks, signals, env, state, globs plainDict
	time                                      timeArgument
	only                                      stepNames
	failFast                                  bool
	cancelAfter                               optionalDuration
}

// evaluatedScenario is a flow that can be simulated repeatedly.
type evaluatedScenario struct {
	request runs.Simulation
	// adoptModules must be in effect while the flow's functions run.
	adoptModules func() (restore func())
}

func (t *testRun) simulateFlow(c evaluator.Call) (starlark.Value, error) {
	evaluated, err := t.evaluateScenario(c)
	if err != nil {
		return nil, err
	}
	simulated, err := t.runSimulation(evaluated, runs.Fault{})
	if err != nil {
		return nil, err
	}
	result := starlarkstruct.FromStringDict(starlark.String("simulation"), t.listResultFields(simulated, evaluated.request.Flow.Project))
	if simulated.Report.Status != engine.Failed {
		return result, nil
	}
	t.unexaminedRuns = append(t.unexaminedRuns, simulated.Report)
	return &failedResult{result, t, simulated.Report, mocksFailure(evaluated.request.Mocks)}, nil
}

func (t *testRun) evaluateScenario(c evaluator.Call) (evaluated evaluatedScenario, err error) {
	if !t.sandbox.OwnsCall(c) {
		return evaluated, errors.New(c.Name() + " cannot be used inside a simulated flow")
	}
	s := scenario{time: timeArgument(getDefaultTime())}
	err = c.Unpack("flow", &s.flow, "params??", &s.params, "mocks??", &s.mocks, "signals??", &s.signals, "env??", &s.env,
		"state??", &s.state, "time??", &s.time, "globs??", &s.globs, "only??", &s.only, "fail_fast??", &s.failFast, "cancel_after??", &s.cancelAfter)
	if err != nil {
		return evaluated, err
	}
	env := map[string]string{}
	for _, variable := range s.env {
		if env[variable.Key], err = value.Text(variable.Value); err != nil {
			return evaluated, fmt.Errorf("env[%q]: %w", variable.Key, err)
		}
	}
	sandbox := t.newSandbox(t.newLoadRequest(s), env, value.Dict(s.globs))
	evaluated.adoptModules = func() func() { return func() {} }
	var flow *engine.Flow
	switch source := s.flow.(type) {
	case *evaluator.Function:
		evaluated.adoptModules = func() func() { return sandbox.AdoptModules(t.sandbox) }
		defer evaluated.adoptModules()()
		flow, err = sandbox.EvaluateFunction(t.ctx, source)
	case starlark.String:
		flow, err = sandbox.EvaluateFile(t.ctx)
	default:
		err = lang.NewError(c.Name()+" expects a flow file's path or a function, not a value of type "+source.Type(),
			"pass the function itself: simulate(lambda: build(x)), not simulate(build(x))")
	}
	if flowErr, ok := errors.AsType[*lang.Error](err); ok {
		return evaluated, flowErr.Nest()
	} else if err != nil {
		return evaluated, err
	}
	evaluated.request = t.newSimulation(flow, s, env)
	return evaluated, nil
}

func (t *testRun) newLoadRequest(s scenario) engine.LoadRequest {
	request := engine.LoadRequest{
		File: t.File, Time: time.Time(s.time), Params: engine.Params{Typed: value.Dict(s.params)}, Print: t.printLine,
		State: func(_, key string) (value.Value, bool, error) {
			v, found := value.Dict(s.state).Lookup(key)
			return v, found, nil
		},
	}
	if path, isPath := s.flow.(starlark.String); isPath {
		request.File = host.Resolve(filepath.Dir(t.File), string(path))
	}
	return request
}

func (t *testRun) newSimulation(flow *engine.Flow, s scenario, env map[string]string) runs.Simulation {
	run := engine.RunInfo{
		ID: simulatedRunID, Flow: flow.Settings.Name, File: flow.File, Started: time.Time(s.time), Time: time.Time(s.time),
		FailFast: s.failFast, Only: s.only,
	}
	return runs.Simulation{
		Flow: flow, Run: run, Mocks: value.Dict(s.mocks), Signals: value.Dict(s.signals), Env: env,
		CancelAfter: s.cancelAfter.duration, Print: t.printLine,
	}
}

// runSimulation simulates evaluated with fault, which may be the zero value.
func (t *testRun) runSimulation(evaluated evaluatedScenario, fault runs.Fault) (*runs.Simulated, error) {
	defer evaluated.adoptModules()()
	request := evaluated.request
	if request.Fault = fault; fault.Kind != "" {
		request.Print = nil
	}
	simulated, err := t.Simulate(t.ctx, request)
	if err != nil {
		return nil, lang.NewError(err.Error())
	}
	t.lastReport, t.lastFault = simulated.Report, fault
	return simulated, nil
}

type plainDict value.Dict

func (d *plainDict) Unpack(v starlark.Value) error {
	data, err := evaluator.ExportArgument(v)
	if err != nil {
		return err
	}
	dict, isDict := data.(value.Dict)
	if !isDict {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	if *d = plainDict(dict); value.HasReference(dict) {
		return errors.New("the dict contains a reference, which has no value yet")
	}
	return nil
}

// timeArgument is a time, or a string in RFC 3339 or date format.
type timeArgument time.Time

func (i *timeArgument) Unpack(v starlark.Value) error {
	if argument, isTime := v.(startime.Time); isTime {
		*i = timeArgument(argument)
		return nil
	}
	text, _ := starlark.AsString(v)
	for _, layout := range [...]string{time.RFC3339Nano, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			*i = timeArgument(parsed)
			return nil
		}
	}
	return fmt.Errorf(`%s is not a time such as "2025-03-01" or "2025-03-01T09:00:00Z"`, v)
}

type stepNames []string

func (n *stepNames) Unpack(v starlark.Value) error {
	names, err := evaluator.Export(v)
	if err == nil {
		*n, err = action.Args{{Key: "only", Value: names}}.Texts("only")
	}
	return err
}

type optionalDuration struct{ duration *time.Duration }

func (d *optionalDuration) Unpack(v starlark.Value) error {
	argument, err := evaluator.ExportArgument(v)
	if err == nil {
		d.duration = new(time.Duration)
		*d.duration, err = action.ParseDuration(argument)
	}
	return err
}
