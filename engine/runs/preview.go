package runs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// PreviewStart reports what a new run would do, and writes nothing.
func (s *Service) PreviewStart(ctx context.Context, request backend.StartRequest) (*engine.Report, error) {
	request.DryRun = true
	submission, err := s.BeginStart(ctx, request)
	if err != nil {
		return nil, err
	}
	defer submission.Close()
	prepared, err := s.planStart(ctx, submission.Loader(), request)
	if err != nil {
		return nil, err
	}
	return s.preview(ctx, submission, prepared, engine.NewState())
}

// PreviewResume reports what a resume would keep and what it would run, and writes nothing.
func (s *Service) PreviewResume(ctx context.Context, request backend.ResumeRequest) (*engine.Report, error) {
	request.DryRun = true
	submission, stored, err := s.BeginResume(ctx, &request)
	if err != nil {
		return nil, err
	}
	defer submission.Close()
	prepared, err := s.planResume(ctx, submission.Loader(), request, stored)
	if err != nil {
		return nil, err
	}
	return s.preview(ctx, submission, prepared, stored.State)
}

func (s *Service) preview(ctx context.Context, submission backend.Submission, prepared *backend.PreparedRun, state *engine.State) (*engine.Report, error) {
	probe, err := submission.Probe(ctx, prepared, state)
	if err != nil {
		return nil, err
	}
	report := PreviewPlan(*prepared.Plan, state, s.Now(), probe)
	report.PreviewedFlow = prepared.Flow
	if !s.IsCluster() {
		s.CompleteReport(ctx, report, state)
	}
	return report, nil
}

// PreviewPlan applies plan to state, and then the outcomes that probe, which may be nil, predicts.
// The report's Status is pending, and its Error is the reason why the plan is rejected, if any.
func PreviewPlan(plan engine.Plan, state *engine.State, now time.Time, probe func(engine.Task) engine.Outcome) *engine.Report {
	rejection := plan.Rejection
	plan.Rejection = ""
	// Tasks never end in a preview, so limits would block the remaining steps.
	plan.Settings.Parallel, plan.Settings.Pools = engine.MaxSteps, nil
	decision := state.Apply((&backend.PreparedRun{Plan: &plan}).Event(state, now))
	redone := map[string]string{}
	for _, change := range decision.Changes {
		if change.Redo {
			redone[change.Step] = change.Reason
		}
	}
	for tasks := decision.Start; len(tasks) > 0 && probe != nil; tasks = tasks[1:] {
		step, outcome := tasks[0].Step, probe(tasks[0])
		if outcome.Kind != "" && (outcome.Cached || tasks[0].Verify != nil) {
			tasks = append(tasks, state.Apply(engine.Event{Kind: engine.TaskEnded, Time: now, Step: step, Outcome: &outcome}).Start...)
		} else if redone[step] == "" {
			redone[step] = outcome.Note
		}
	}
	report := state.Report()
	report.Status, report.Error = engine.Pending, rejection
	for i := range report.Steps {
		step := &report.Steps[i]
		if step.Status == engine.Running {
			step.Status, step.Started = engine.Pending, time.Time{}
			step.AttemptRecords = slices.DeleteFunc(step.AttemptRecords, func(attempt engine.AttemptRecord) bool { return attempt.Started.Equal(report.Updated) })
			step.Attempts = len(step.AttemptRecords)
		}
		step.Reason = cmp.Or(redone[step.Step.Name], step.Reason)
	}
	return report
}
