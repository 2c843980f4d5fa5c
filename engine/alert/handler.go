package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// handlerStep is the name of the step that calls on_alert.
const handlerStep = "on_alert"

// handlerResult is the result of one execution of on_alert.
type handlerResult struct {
	// errorText is masked, and is empty after a success.
	errorText      string
	hasSideEffects bool
	retryAfter     time.Duration
	// completed is the new value of queuedAlert.Completed.
	completed []string
}

// handlerRun executes on_alert as a flow of one function step. It runs in this process, one task at
// a time, and has no stored history, so an alert does not depend on a worker or on a queue.
type handlerRun struct {
	handlerResult
	state  *engine.State
	runner *executor.Runner
	// readSteps names the steps whose results another step reads.
	readSteps []string
}

// runHandler calls the on_alert of project, and executes the action or the steps that it returns.
func runHandler(ctx context.Context, project engine.Project, actions []*action.Definition, queued queuedAlert) handlerResult {
	ctx, cancel := context.WithTimeoutCause(ctx, attemptTimeout, fmt.Errorf("on_alert timed out after %s", attemptTimeout))
	defer cancel()
	h := &handlerRun{state: engine.NewState()}
	h.completed = slices.Clone(queued.Completed)
	if err := h.execute(ctx, project, actions, queued.Alert); err != nil {
		h.errorText = runs.MaskError(project.File, err)
	}
	// A step whose result is read must run again, because results are not stored.
	h.completed = slices.DeleteFunc(h.completed, func(step string) bool { return h.errorText == "" || slices.Contains(h.readSteps, step) })
	return h.handlerResult
}

func newHandlerFlow(project engine.Project, alert Alert) *engine.Flow {
	flow := *project.Flow
	flow.Steps = []*engine.Step{{
		Name: handlerStep,
		// OwnRetries makes the outbox the only retry layer.
		Template: &engine.Template{Action: action.Call.Name, Kind: engine.KindFunction, OwnRetries: true},
		Work: &engine.Work{Action: &engine.Action{
			Name: action.Call.Name, Kind: engine.KindFunction, Function: project.OnAlert, Args: value.Dict{{Key: "args", Value: value.List{alert.Argument()}}},
		}},
	}}
	return &flow
}

func (h *handlerRun) execute(ctx context.Context, project engine.Project, actions []*action.Definition, alert Alert) error {
	artifactDir, err := os.MkdirTemp("", "ruflo-alert-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(artifactDir)
	// The ID and the start time make the idempotency key the same in every attempt.
	run := engine.RunInfo{ID: "alert-" + alert.ID, Flow: alert.Flow, File: project.File, Started: alert.Raised, Time: alert.Raised}
	flow := newHandlerFlow(project, alert)
	if h.runner, err = executor.NewRunner(executor.Config{Flow: flow, Run: run, Actions: actions, History: h.state, ArtifactDir: artifactDir}); err != nil {
		return err
	}
	defer h.runner.Close()
	plan := &engine.Plan{Revision: engine.CurrentRevision, Run: run, Settings: engine.Settings{Parallel: 1}, Steps: flow.Steps}
	if err := executor.RunSequentially(ctx, h.state, plan, h.runTask); err != nil {
		return err
	}
	return h.checkResult()
}

func (h *handlerRun) runTask(ctx context.Context, task engine.Task) engine.Outcome {
	isWork := task.Kind.HasSideEffects() && !task.Check
	h.hasSideEffects = h.hasSideEffects || isWork
	if task.Kind == engine.KindSubflow {
		return executor.NewFailedOutcome(action.Permanent(errors.New("on_alert cannot use subflow(); use trigger.flow() to start a flow when another fails")))
	}
	if isWork && slices.Contains(h.completed, task.Step) {
		return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: &engine.Result{}}
	}
	outcome := h.runner.Run(ctx, task)
	if outcome.Kind == engine.OutcomeFailed {
		h.retryAfter = max(h.retryAfter, outcome.Delay)
	} else if isWork && outcome.Kind == engine.OutcomeSucceeded {
		h.completed = append(h.completed, task.Step)
	}
	for _, child := range outcome.Children {
		h.readSteps = append(h.readSteps, child.Reads...)
	}
	if outcome.Next != nil {
		h.readSteps = append(h.readSteps, outcome.Next.Reads...)
	}
	return outcome
}

// checkResult returns the error of the ended run. A function that returned plain data has sent nothing by mistake.
func (h *handlerRun) checkResult() error {
	if summary := h.state.Summary(); summary.Status != engine.Success {
		text := strings.TrimPrefix(cmp.Or(summary.Error, string(summary.Status)), "step "+handlerStep+" failed: ")
		return errors.New(strings.TrimSpace(text + "\n" + h.state.FailureTail()))
	}
	if h.hasSideEffects {
		return nil
	}
	returned, err := h.runner.ReadField(handlerStep, "value")
	if err == nil && !value.IsNone(returned) {
		err = fmt.Errorf("on_alert must return an action or None, not a value of type %s", returned.Type())
	}
	return err
}
