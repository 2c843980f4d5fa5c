package temporal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// signalWorkflow signals the workflow of run id. If the run is inactive, it returns the run's summary instead.
func (b *Backend) signalWorkflow(ctx context.Context, id, name string, argument any) (inactive *engine.Summary, err error) {
	for {
		head, err := b.readHead(ctx, id)
		if err != nil || !backend.IsActive(head.Summary) {
			return &head.Summary, err
		}
		// A workflow that is not found is about to start, or has just ended.
		if err := b.Client.SignalWorkflow(ctx, b.Prefix.FormatWorkflowID(head.Execution), "", name, argument); !protocol.IsError[*serviceerror.NotFound](err) {
			return nil, err
		}
		if err := host.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (b *Backend) RequestCancel(ctx context.Context, id string) (delivered bool, err error) {
	inactive, err := b.signalWorkflow(ctx, id, protocol.CancelSignal, protocol.CancelRequest{})
	return inactive == nil, err
}

// Signal stores signal in the archive, and delivers it if run id is active.
func (b *Backend) Signal(ctx context.Context, id string, signal engine.Signal) error {
	head, err := b.readHead(ctx, id)
	if err != nil {
		return err
	}
	if status := head.Summary.Status; status.Ended() && status != engine.Failed {
		return backend.NewSignalError(id, status)
	}
	err = b.Archive.Journal().Send(ctx, id, signal)
	if errors.Is(err, fs.ErrExist) {
		return runs.NewAnsweredError(id, signal)
	}
	name := protocol.UserSignal
	if signal.Control != "" {
		name = protocol.ControlSignal
	}
	if err == nil {
		_, err = b.signalWorkflow(ctx, id, name, protocol.Signal{Execution: head.Execution, Signal: signal})
	}
	if err == nil && signal.Control != "" {
		err = b.waitForFirstRecord(ctx, id)
	}
	return err
}

// firstRecordTimeout bounds the wait for a workflow that no worker executes.
const firstRecordTimeout = 10 * time.Second

// waitForFirstRecord returns when the status Queued can only mean that run id has started no step. The archive lags
// behind the workflow, so it also has that status just after the start.
func (b *Backend) waitForFirstRecord(ctx context.Context, id string) error {
	for deadline := time.Now().Add(firstRecordTimeout); time.Now().Before(deadline); {
		head, err := b.readHead(ctx, id)
		if err != nil || head.Summary.Status != engine.Queued {
			return err
		}
		found, err := b.describeWorkflow(ctx, head.Execution)
		if err != nil || slices.ContainsFunc(found.GetPendingActivities(), func(activity *workflow.PendingActivityInfo) bool {
			return activity.GetActivityType().GetName() == protocol.AdmitActivity
		}) {
			return err
		}
		if err := host.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) ListSignals(ctx context.Context, id string) ([]engine.Signal, error) {
	return b.Archive.Journal().PendingSignals(ctx, id, nil)
}

func (b *Backend) IsIdle(ctx context.Context, id string) (bool, error) {
	summary, err := b.ReadSummary(ctx, id)
	return !backend.IsActive(summary), err
}

// RemoveRuns deletes runs from the archive. Temporal applies its own retention to their workflows.
func (b *Backend) RemoveRuns(ctx context.Context, summaries []engine.Summary, dryRun bool) (_ []engine.Summary, total int64, err error) {
	for _, run := range summaries {
		size, err := b.Archive.Runs().Size(ctx, run.ID)
		if total += size; err == nil && !dryRun {
			err = errors.Join(b.Archive.Runs().Remove(ctx, run.RunInfo), os.RemoveAll(b.getDownloadDir(run.ID)))
		}
		if err != nil {
			return summaries, total, err
		}
	}
	if len(summaries) > 0 && !dryRun {
		err = b.Archive.Runs().TrimFeed(ctx)
	}
	return summaries, total, err
}

func (b *Backend) EvictCache(ctx context.Context, flow string, policy backend.EvictionPolicy) error {
	return b.Archive.EvictCache(ctx, flow, policy)
}

// Compact does nothing, because deleting an object releases its space.
func (b *Backend) Compact(context.Context) error { return nil }
