package local

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// The methods in this file implement backend.Reader and backend.Pruner on the store.

func (d *Backend) List(_ context.Context, filter backend.Filter) ([]engine.Summary, error) {
	return d.store.Runs.List(filter)
}

func (d *Backend) ListByPrefix(_ context.Context, prefix string, limit int) ([]engine.Summary, error) {
	return d.store.Runs.Match(prefix, limit)
}

func (d *Backend) ListFinished(_ context.Context, after int64, limit int) ([]backend.FinishedRun, error) {
	return d.store.Runs.ListFinished(after, limit)
}

func (d *Backend) ReadSummary(_ context.Context, id string) (engine.Summary, error) {
	return d.store.Runs.Summary(id)
}

func (d *Backend) ReadEvents(_ context.Context, id string, from int, apply func(engine.Event)) (engine.Summary, error) {
	return d.store.Runs.Replay(id, from, apply)
}

func (d *Backend) ReadInputs(_ context.Context, id string) (*engine.Inputs, error) {
	return d.store.Runs.Inputs(id)
}

func (d *Backend) ReadState(_ context.Context, flow string) (backend.FlowState, error) {
	return d.store.Flows.State(flow)
}

func (d *Backend) UpdateState(_ context.Context, flow string, change func(backend.FlowState)) error {
	return d.store.Flows.UpdateState(flow, change)
}

func (d *Backend) ReadHashKey(context.Context) ([]byte, error) { return d.store.Cache.ReadHashKey() }

func (d *Backend) Logs(ctx context.Context, id string, follow bool, each func(engine.LogEntry) error) error {
	return d.store.Logs.Read(ctx, id, func() bool {
		return follow && (d.store.Locks.IsAlive(id) || host.Sleep(ctx, suspendedPollInterval) == nil && d.willContinue(id))
	}, each)
}

func (d *Backend) ViewLog(_ context.Context, id string, view func(entries *io.SectionReader) error) error {
	return d.store.Logs.View(id, view)
}

func (d *Backend) ListSignals(_ context.Context, id string) ([]engine.Signal, error) {
	return d.store.Signals.List(id, 0)
}

func (d *Backend) CompleteReport(_ context.Context, report *engine.Report, _ *engine.State) {
	report.ArtifactDir = d.store.ArtifactDir(report.ID)
}

func (d *Backend) Materialize(_ context.Context, report *engine.Report) error {
	patches := artifact.NewPatchReader(report.ArtifactDir)
	for _, step := range report.Steps {
		if err := errors.Join(artifact.Materialize(report.ArtifactDir, step.Result), patches.Materialize(step.Result)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Backend) LastWrite() time.Time { return d.store.LastWrite() }

func (d *Backend) IsIdle(_ context.Context, id string) (bool, error) {
	return d.store.Pruner.IsRemovable(id)
}

func (d *Backend) RemoveRuns(_ context.Context, summaries []engine.Summary, dryRun bool) (_ []engine.Summary, size int64, err error) {
	if !dryRun {
		return d.store.Pruner.Remove(summaries)
	}
	for _, run := range summaries {
		size += d.store.Pruner.Size(run.ID)
	}
	return summaries, size, nil
}

func (d *Backend) EvictCache(_ context.Context, flow string, policy backend.EvictionPolicy) error {
	return d.store.Cache.Evict(flow, policy)
}

func (d *Backend) Compact(context.Context) error { return d.store.Pruner.Compact() }
