package temporal

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// The workflow of a deferred run starts at once, and waits in its admission until a server releases it.

// readyPollInterval applies because the storage does not notify a server.
const readyPollInterval = time.Second

func (b *Backend) ListDue(ctx context.Context, now time.Time, limit int, skip func(engine.Summary) bool) (due []engine.Summary, _ time.Time, err error) {
	err = b.Archive.ReadyQueue().Visit(ctx, func(head cluster.Head) bool {
		if !skip(head.Summary) {
			due = append(due, head.Summary)
		}
		return len(due) < limit
	})
	return due, now.Add(readyPollInterval), err
}

// Wake removes the run from the queue last, so that another server completes a release that a crash interrupted.
func (b *Backend) Wake(ctx context.Context, id string, session backend.Session) (backend.Run, error) {
	head, err := b.Archive.Runs().Head(ctx, id)
	if err != nil {
		return nil, err
	}
	isFirst, err := b.Archive.ReadyQueue().Release(ctx, head.Execution)
	if err == nil {
		err = b.Client.SignalWorkflow(ctx, b.Prefix.FormatWorkflowID(head.Execution), "", protocol.AdmitSignal, struct{}{})
	}
	if protocol.IsError[*serviceerror.NotFound](err) {
		isFirst, err = false, nil
	}
	if err == nil {
		err = b.Archive.ReadyQueue().Remove(ctx, head)
	}
	if err == nil && !isFirst {
		err = backend.NewActiveError(id)
	}
	if err != nil {
		return nil, err
	}
	return b.newFollower(head, engine.NewState(), session), nil
}

func (b *Backend) Sweep(ctx context.Context) (interrupted []engine.Summary, hasBlocked bool, err error) {
	interrupted, err = b.List(ctx, backend.Filter{Status: engine.Interrupted})
	slices.Reverse(interrupted)
	return interrupted, false, err
}

// isSuspendable reports whether a server can stop following the run, which only waits.
func (f *follower) isSuspendable() bool {
	if len(f.children) == 0 {
		run := f.head.Summary
		return f.isBlockedChild() || f.isIdle() && (run.Wake.IsZero() || time.Until(run.Wake) > backend.MinSuspension)
	}
	subflowCount, onlyWaits := f.state.CountAwaitedSubflows()
	for _, child := range f.children {
		onlyWaits = onlyWaits && child.isSuspendable()
	}
	return onlyWaits && subflowCount <= len(f.children)
}

// isBlockedChild reports whether the run is a subflow's that the overlap rule has kept queued.
func (f *follower) isBlockedChild() bool {
	if run := f.head.Summary; run.Status != engine.Queued || run.ParentRun == "" || time.Since(f.head.Launched) < backend.MinSuspension {
		return false
	}
	stored, err := f.head.ExecutionPlan.Open(f.ctx, f.backend.Archive, f.ID())
	return err == nil && admission.IsExclusive(stored.Plan.Settings.Overlap)
}
