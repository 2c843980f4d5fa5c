package runs

import (
	"context"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// Recording is what a run has stored: its results, and the inputs of its latest evaluation.
type Recording struct {
	*engine.Report
	Inputs *engine.Inputs
	// State has had the run's history replayed.
	State *engine.State
}

// ReadRecording reads the run id. On a cluster it downloads the files that contain the values of results.
func (s *Service) ReadRecording(ctx context.Context, id string) (*Recording, error) {
	state := engine.NewState()
	summary, err := s.ReadEvents(ctx, id, 0, state.Replay)
	if err != nil {
		return nil, err
	}
	if state.Events() == 0 {
		return nil, backend.Conflictf("run %s is %s and never began, so it has no results", id, summary.Status)
	}
	recording := &Recording{Report: s.BuildReport(ctx, state, summary), State: state}
	restoreZones(&recording.RunInfo)
	if recording.Inputs, err = s.ReadInputs(ctx, id); err != nil || !s.IsCluster() {
		return recording, err
	}
	download := *recording.Report
	download.Steps = nil
	for _, step := range recording.Steps {
		if step.Result = SelectValueFiles(step.Result); len(step.Result.Files()) > 0 {
			download.Steps = append(download.Steps, step)
		}
	}
	return recording, s.Materialize(ctx, &download)
}

// SelectValueFiles returns the part of result, which may be nil, whose values are stored in files.
func SelectValueFiles(result *engine.Result) *engine.Result {
	if result == nil {
		return nil
	}
	selected := &engine.Result{Spilled: result.Spilled}
	if result.Output != nil && !result.Output.Inline {
		selected.Output = result.Output
	}
	if result.Stderr != nil && !result.Stderr.Inline {
		selected.Stderr = result.Stderr
	}
	return selected
}

// EvaluateRecording evaluates the flow of recording with its recorded inputs: from its recorded sources if isPinned,
// and otherwise from the files on disk. root is LoadRequest.Root.
func (s *Service) EvaluateRecording(ctx context.Context, recording *Recording, root string, isPinned bool) (*engine.Flow, error) {
	inputs := *recording.Inputs
	inputs.Execution, inputs.Earlier = 1, nil
	return s.Load(ctx, engine.LoadRequest{
		File: recording.File, Root: root, DefaultName: recording.Flow, RunID: recording.ID, Time: recording.Time, Started: recording.Started,
		Recorded: &inputs, Pinned: isPinned, State: s.newStateReader(ctx),
	})
}

// FindPreviousSuccess returns the latest successful run of the same flow before run, or backend.ErrNotFound.
func (s *Service) FindPreviousSuccess(ctx context.Context, run engine.RunInfo) (engine.Summary, error) {
	found, err := s.List(ctx, backend.Filter{Flow: run.Flow, Status: engine.Success, Before: run.ID, Limit: 1})
	if err != nil {
		return engine.Summary{}, err
	} else if len(found) == 0 {
		return engine.Summary{}, backend.ErrNotFound
	}
	return found[0], nil
}
