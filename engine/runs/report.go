package runs

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// maxListedMatches bounds the IDs in the error for an ambiguous prefix.
const maxListedMatches = 3

// Find returns the run whose ID is prefix, or else the only run whose ID starts with it.
func (s *Service) Find(ctx context.Context, prefix string) (engine.Summary, error) {
	if run, err := s.ReadSummary(ctx, prefix); !errors.Is(err, backend.ErrNotFound) || prefix == "" {
		return run, err
	}
	matches, err := s.ListByPrefix(ctx, prefix, maxListedMatches+1)
	switch {
	case err != nil:
		return engine.Summary{}, err
	case len(matches) == 0:
		return engine.Summary{}, backend.NewNotFoundError(prefix)
	case len(matches) == 1:
		return matches[0], nil
	}
	var ids []string
	for _, run := range matches {
		ids = append(ids, run.ID)
	}
	if len(ids) > maxListedMatches {
		ids[maxListedMatches] = "…"
	}
	return engine.Summary{}, backend.Conflictf("several runs start with %q (%s); give more of the id", prefix, strings.Join(ids, ", "))
}

// Report replays the history of a run.
func (s *Service) Report(ctx context.Context, id string) (*engine.Report, error) {
	return s.Follow(id)(ctx)
}

// Follow returns a function that reports on a run and reads only the events added since its
// last call. It is not safe for concurrent use, and callers must not modify its reports.
func (s *Service) Follow(id string) func(context.Context) (*engine.Report, error) {
	state := engine.NewState()
	var previous engine.Summary
	var report *engine.Report
	return func(ctx context.Context) (*engine.Report, error) {
		eventCount := state.Events()
		summary, err := s.ReadEvents(ctx, id, eventCount, state.Replay)
		if eventCount > 0 && (err != nil || !summary.Started.Equal(previous.Started)) {
			// The run may have been pruned, and its ID reused.
			state, report = engine.NewState(), nil
			summary, err = s.ReadEvents(ctx, id, 0, state.Replay)
		}
		if err != nil {
			report = nil
			return nil, err
		}
		// The report of an active cluster run also depends on which workers are polling.
		if report == nil || state.Events() != eventCount || !reflect.DeepEqual(summary, previous) || s.IsCluster() && backend.IsActive(summary) {
			report, previous = s.BuildReport(ctx, state, summary), summary
		}
		return report, nil
	}
}

// BuildReport takes the steps from state and the status from summary, because only
// the back end knows that a run is queued, skipped or interrupted.
func (s *Service) BuildReport(ctx context.Context, state *engine.State, summary engine.Summary) *engine.Report {
	return s.completeReport(ctx, state.Report(), state, summary)
}

// BuildLazyReport is like BuildReport, but returns a State.LazyReport if the run has ended.
func (s *Service) BuildLazyReport(ctx context.Context, state *engine.State, summary engine.Summary) *engine.Report {
	if !summary.Status.Ended() {
		return s.BuildReport(ctx, state, summary)
	}
	return s.completeReport(ctx, state.LazyReport(), state, summary)
}

func (s *Service) completeReport(ctx context.Context, report *engine.Report, state *engine.State, summary engine.Summary) *engine.Report {
	if report.Updated.After(summary.Updated) {
		summary.Updated = report.Updated
	}
	report.Summary = summary
	for i := 0; summary.Status == engine.Interrupted && i < len(report.Steps); i++ {
		if step := &report.Steps[i]; step.Status == engine.Running {
			step.Status, step.Reason = engine.Pending, "it was running when the run was interrupted"
		}
	}
	s.CompleteReport(ctx, report, state)
	return report
}

// readHistory returns the state of a run and its artifact directory, which is empty on a cluster.
func (s *Service) readHistory(ctx context.Context, id string) (backend.StoredRun, error) {
	stored := backend.StoredRun{State: engine.NewState()}
	summary, err := s.ReadEvents(ctx, id, 0, stored.State.Replay)
	if report := (&engine.Report{Summary: summary}); err == nil && !s.IsCluster() {
		s.CompleteReport(ctx, report, stored.State)
		stored.ArtifactDir = report.ArtifactDir
	}
	return stored, err
}
