package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Subflows runs the child runs of one run.
type Subflows interface {
	// Run starts or resumes child, and returns when it has ended or parked. If ctx is done,
	// it stops child first. It may return both a report and an error.
	Run(ctx context.Context, child Child) (*engine.Report, error)
	// Cancel cancels the run id and waits for its hooks. If it has ended, Cancel retries those that failed.
	Cancel(ctx context.Context, id string, killed <-chan struct{}) error
}

// ErrPendingHook is wrapped by the errors of Subflows that leave a hook of a child run pending.
var ErrPendingHook = errors.New("cannot complete the hooks")

// Child is the request to run a subflow step's child run.
type Child struct {
	ID, Step string
	// File is absolute.
	File   string
	Params value.Dict
	// The following fields are copied from engine.Task.
	Rejoin, Recovery bool
	Upstream         engine.Upstream
	NoCache          bool
	Replaces         []string
	Directive        *engine.ChildDirective
	// Killed is closed if the child must stop without running its cleanup hooks.
	Killed <-chan struct{}
}

func (r *Runner) cancelChildRuns(ctx context.Context, task engine.Task) engine.Outcome {
	var errs []error
	for _, id := range task.CancelRuns {
		if r.config.Subflows != nil {
			errs = append(errs, r.config.Subflows.Cancel(ctx, id, r.killed))
		}
	}
	if err := errors.Join(errs...); err != nil {
		outcome := NewFailedOutcome(err)
		outcome.ChildHookPending = true
		return outcome
	}
	return engine.Outcome{Kind: engine.OutcomeSucceeded}
}

func (j *job) runSubflow(ctx context.Context, args action.Args) engine.Outcome {
	child, err := j.newChildRequest(args)
	if err = errors.Join(err, j.syncPaths(), j.claimOutputs()); err != nil {
		return newRejectedOutcome(err)
	}
	ctx, cancel := j.applyTimeout(ctx)
	defer cancel()
	report, err := j.runner.config.Subflows.Run(ctx, child)
	outcome := j.convertChildReport(ctx, report, err)
	outcome.ChildHookPending = errors.Is(err, ErrPendingHook) || report != nil && report.HasPendingHook
	return outcome
}

func (j *job) convertChildReport(ctx context.Context, report *engine.Report, err error) engine.Outcome {
	if report == nil {
		return NewFailedOutcome(replaceWithCause(ctx, err))
	}
	if report.Parked && ctx.Err() == nil {
		return newParkedOutcome(report)
	}
	result, recordErr := j.recordChild(report)
	if err == nil && report.Status != engine.Success {
		err = newChildError(j.Task.Step, report)
	}
	j.mergeChildDependencies(report)
	if err = errors.Join(replaceWithCause(ctx, err), recordErr); err == nil {
		return j.recordSuccess(result)
	}
	outcome := NewFailedOutcome(err)
	outcome.Result, outcome.Unconfirmed = result, report.Unconfirmed
	if index := slices.IndexFunc(report.Steps, func(step engine.StepReport) bool {
		return step.Status == engine.Failed && !step.Step.AllowFailure && step.Tail != ""
	}); index >= 0 {
		outcome.Tail = j.runner.Mask(report.Steps[index].Tail)
	}
	return outcome
}

func (j *job) newChildRequest(args action.Args) (Child, error) {
	child := Child{
		ID: engine.ChildRunID(j.Task.Key), Step: j.Task.Step, File: host.Resolve(j.Flow.Workdir, args.String("path")),
		Params: args.Dict("params"), Rejoin: j.Task.Reattach, Recovery: j.Task.Recovery, Killed: j.runner.killed,
		Upstream: j.Task.Upstream, NoCache: j.Task.NoCache, Replaces: j.Task.Replaces, Directive: j.Task.Directive,
	}
	switch {
	case j.runner.config.Subflows == nil:
		return child, errors.New("subflow() is not supported by this back end")
	case j.Task.Sensitive:
		return child, errors.New("a subflow cannot be sensitive, because the child run records its own results; mark the child's step instead")
	case j.secretReadCount > 0 || j.runner.mask.DisclosesValue(value.Dict(args)):
		return child, action.ErrSecretParam
	}
	return child, nil
}

// mergeChildDependencies adds the digest and undo epoch of the child run to this step's record.
func (j *job) mergeChildDependencies(report *engine.Report) {
	if child := report.Dependencies; child != nil && j.Dependencies != nil {
		j.ExtendDigest([]byte(child.Digest))
		j.Dependencies.UndoEpoch += child.UndoEpoch
	}
	if slices.ContainsFunc(report.Steps, func(step engine.StepReport) bool {
		return step.Cached || step.Step.Incremental || step.ChildRun != ""
	}) {
		j.Task.OutputsSince = time.Time{}
	}
}

func newChildError(step string, report *engine.Report) error {
	if report.Unconfirmed != "" {
		return action.Permanent(fmt.Errorf("in %s (run %s), %s\nwhen resuming this run, name that step %s/%s",
			report.Flow, report.ID, report.Error, step, report.Unconfirmed))
	}
	if report.Status == engine.Failed {
		return fmt.Errorf("in %s (run %s), %s", report.Flow, report.ID, report.Error)
	}
	// A retry would override the stop request.
	return action.Permanent(fmt.Errorf("run %s of %s was %s", report.ID, report.Flow, report.Status))
}

// newParkedOutcome returns an outcome with the child's next timer and first awaited signal.
func newParkedOutcome(report *engine.Report) engine.Outcome {
	outcome := engine.Outcome{Kind: engine.OutcomeParked, Wake: report.Wake}
	for _, step := range report.Steps {
		if step.Status == engine.Waiting && step.Signal != "" {
			outcome.Signal, outcome.Prompt, outcome.SignalRun = step.Signal, step.Prompt, report.SignalTarget(&step)
			break
		}
	}
	return outcome
}
