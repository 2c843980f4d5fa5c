package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// planResume evaluates the flow of a run that has no process.
func (s *Service) planResume(ctx context.Context, load engine.Loader, request backend.ResumeRequest, stored backend.StoredRun) (*backend.PreparedRun, error) {
	if request.Directive != nil && stored.State.HasApplied(request.Directive) {
		request.Directive = nil
	}
	request.Recovery = request.Recovery && request.Directive == nil
	if err := checkResume(stored.Summary, request); err != nil {
		return nil, err
	}
	plan := engine.Plan{
		Run: stored.Summary.RunInfo, Signals: stored.Signals, Recovery: request.Recovery, NoCache: request.NoCache, PreviousEnd: stored.Interrupted,
		Cancel: request.Cancel,
	}
	plan.WasSuspended = request.Recovery && request.Supervision != nil && stored.Summary.Parked && stored.Summary.Status == engine.Waiting &&
		(IsServerRun(stored.Summary) || request.AncestorFlows != nil)
	plan.Run.Served = plan.Run.Served || request.Served
	plan.Run.Backfilled = plan.Run.Backfilled || request.Backfill
	plan.Run.Upstream = cmp.Or(request.Upstream, plan.Run.Upstream)
	if stored.Summary.Status.Ended() {
		plan.Run.Deadline = time.Time{}
	}
	restoreZones(&plan.Run)
	prepared, err := s.evaluate(ctx, load, plan,
		engine.LoadRequest{Params: stored.Summary.GivenParams, Recorded: selectInputs(stored), Pinned: request.Pinned, Refresh: request.Refresh, Print: request.Notify})
	if err != nil {
		return nil, err
	}
	records := stored.State.StepRecords()
	if request.AncestorFlows != nil {
		applyDirective(prepared.Plan, dropCompletedReruns(request.Directive, records)) // the topmost run has inspected this one
	} else if err := s.planChanges(ctx, prepared.Plan, request, stored, records); err != nil {
		return nil, err
	}
	if !plan.WasSuspended { // a suspension repeats no step
		prepared.Plan.InvalidArtifacts = slices.Concat(findInvalidArtifacts(stored.ArtifactDir, records, s.newResumeHashCache()), stored.InvalidArtifacts, prepared.Plan.InvalidArtifacts)
	}
	return prepared, checkAncestorOverlap(prepared, request.Session)
}

// checkResume rejects a resume that has nothing to do.
func checkResume(run engine.Summary, request backend.ResumeRequest) error {
	switch {
	case request.RetryHooks:
	case (request.Recovery || request.Cancel) && run.Status.Ended():
		return backend.Conflictf("run %s has already ended (%s)", run.ID, run.Status)
	case request.OnlyUnevaluated && !run.Unevaluated:
		return backend.Conflictf("run %s has already been resumed", run.ID)
	case run.Status == engine.Skipped:
		return backend.Conflictf("run %s was skipped, so there is nothing to resume; start a new run", run.ID)
	case run.Status == engine.Success && len(request.Rerun) == 0 && !request.RerunFailed && request.Directive == nil:
		return backend.Conflictf("run %s has succeeded; to run a step of it again, resume with --rerun STEP", run.ID)
	}
	return nil
}

// selectInputs returns the recorded inputs for the next execution. They include
// those of each earlier execution that declares a pending hook.
func selectInputs(stored backend.StoredRun) *engine.Inputs {
	inputs, latest := *stored.Inputs, *stored.Inputs
	latest.Execution, latest.Earlier = cmp.Or(latest.Execution, stored.State.Executions()), nil
	needed := stored.State.HookExecutions()
	inputs.Earlier = slices.DeleteFunc(append(slices.Clone(inputs.Earlier), latest), func(earlier engine.Inputs) bool { return !needed[earlier.Execution] })
	inputs.Execution = stored.State.Executions() + 1
	if stored.State.Events() == 0 {
		inputs.State = nil // it was never admitted, which is when state is read
	}
	return &inputs
}

// planChanges adds to plan the steps, in this run and below it, that request names or whose dependencies changed.
func (s *Service) planChanges(ctx context.Context, plan *engine.Plan, request backend.ResumeRequest, stored backend.StoredRun, records []engine.StepRecord) error {
	finder := changeFinder{service: s, hashes: s.newResumeHashCache(), id: rand.Text(), unchanged: map[string]bool{}, keepsApprovals: request.KeepsApprovals}
	if activity := stored.State.Activity(); !request.Recovery && !request.Pinned && activity != nil {
		last := &activity[len(activity)-1]
		last.End = slices.MaxFunc([]time.Time{last.End, stored.Interrupted}, time.Time.Compare)
		finder.activity = slices.Concat(activity, stored.Downloads)
	}
	rerun, err := s.selectReruns(ctx, plan, request, stored)
	if err != nil {
		return err
	}
	directive := engine.ChildDirective{Rerun: rerun, MarkDone: request.MarkDone}
	if err := finder.inspectRun(ctx, stored.State, "", &directive); err != nil {
		return err
	}
	if err := checkStepNames(directive.Rerun, directive.MarkDone, "", listStepNames(plan, records)); err != nil {
		return err
	}
	applyDirective(plan, &directive)
	finder.keepGeneratedScripts(plan.Steps, records)
	finder.notify(request.Session)
	return nil
}

// applyDirective copies directive, which may be nil, into plan.
func applyDirective(plan *engine.Plan, directive *engine.ChildDirective) {
	if directive != nil {
		plan.DirectiveID, plan.Rerun, plan.MarkDone = directive.ID, directive.Rerun, directive.MarkDone
		plan.InvalidArtifacts, plan.Children = directive.InvalidArtifacts, directive.Children
	}
}

// dropCompletedReruns returns directive, which may be nil, without the reruns of the
// steps that have started since it was created, as after a direct resume of the child.
func dropCompletedReruns(directive *engine.ChildDirective, records []engine.StepRecord) *engine.ChildDirective {
	if directive == nil {
		return nil
	}
	remaining := *directive
	remaining.Rerun = slices.DeleteFunc(slices.Clone(directive.Rerun), func(name string) bool {
		return slices.ContainsFunc(records, func(record engine.StepRecord) bool {
			return record.Step.Name == name && record.Started.After(directive.Created)
		})
	})
	return &remaining
}

// inheritOnceRecords copies into plan the once records of the newest run in replaces that has a history.
func (s *Service) inheritOnceRecords(ctx context.Context, plan *engine.Plan, replaces []string, directive *engine.ChildDirective) error {
	for _, id := range slices.Backward(replaces) {
		replaced, err := s.readHistory(ctx, id)
		if errors.Is(err, backend.ErrNotFound) || err == nil && replaced.State.Events() == 0 {
			continue
		} else if err != nil {
			return err
		}
		plan.Inherited = replaced.State.OnceRecords()
		relocateResults(plan.Inherited, replaced.ArtifactDir)
		if directive != nil && replaced.State.HasApplied(directive) {
			directive = &engine.ChildDirective{ID: directive.ID}
		}
		directive = dropCompletedReruns(directive, replaced.State.StepRecords())
		break
	}
	applyDirective(plan, directive)
	return nil
}

// relocateResults makes the paths in the results of records absolute, starting from artifactDir.
func relocateResults(records []engine.OnceRecord, artifactDir string) {
	for _, record := range records {
		if completion := record.Completion; completion != nil && completion.Result != nil && artifactDir != "" {
			completion.Result = artifact.RelocateResult(artifactDir, completion.Result)
		} else if completion != nil && completion.Result != nil {
			completion.Result.SidecarDigest, completion.Result.Links = "", nil // they refer to the replaced run's storage
		}
		relocateResults(record.Children, artifactDir)
	}
}
