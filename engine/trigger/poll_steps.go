package trigger

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// executeSteps runs the steps of flow in this process, one at a time, and returns the value of the last. It stores nothing.
func executeSteps(ctx context.Context, actions []*action.Definition, flow *engine.Flow, run engine.RunInfo) (_ value.Value, err error) {
	dir, err := os.MkdirTemp("", "ruflo-poll-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	state := engine.NewState()
	runner, err := executor.NewRunner(executor.Config{Flow: flow, Run: run, Actions: actions, History: state, ArtifactDir: dir})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	plan := &engine.Plan{Revision: engine.CurrentRevision, Run: run, Settings: engine.Settings{Name: run.Flow, Parallel: 1}, Steps: flow.Steps}
	runTask := func(ctx context.Context, task engine.Task) engine.Outcome {
		if task.Kind == engine.KindSubflow {
			return executor.NewFailedOutcome(action.Permanent(errors.New("a poll is not a run, so it cannot use subflow()")))
		}
		return runner.Run(ctx, task)
	}
	if err := executor.RunSequentially(ctx, state, plan, runTask); err != nil {
		return nil, err
	}
	if report := state.Report(); report.Status != engine.Success {
		return nil, describeFailure(report)
	}
	result, err := runner.ReadField(flow.Steps[len(flow.Steps)-1].Name, "value")
	if err == nil && runner.SharedMask().DisclosesValue(result) {
		return nil, errors.New("the keys and parameters that runs= returns are stored, so they cannot contain a secret")
	}
	return result, err
}

// describeFailure returns the error of the first failed step, with the last output of any.
func describeFailure(report *engine.Report) error {
	message, tail := "", ""
	for _, step := range report.Steps {
		if step.Status == engine.Failed {
			message, tail = cmp.Or(message, step.Error), cmp.Or(step.Tail, tail)
		}
	}
	if tail == "" {
		return errors.New(cmp.Or(message, report.Error))
	}
	return errors.New(message + ": " + tail[strings.LastIndexByte(tail, '\n')+1:])
}
