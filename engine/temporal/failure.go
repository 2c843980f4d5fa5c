package temporal

import (
	"cmp"
	"context"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// RecordFailure stores run with a plan that has no steps, and starts no workflow.
func (b *Backend) RecordFailure(ctx context.Context, run engine.Summary) error {
	origin, err := transfer.NewOrigin(b.Root, run.File, run.Time)
	if err != nil {
		return err
	}
	head := cluster.Head{Summary: run, Execution: cluster.Execution{Run: run.ID, Number: 1}, Launched: run.Started, Queue: protocol.DefaultQueue}
	stored := cluster.ExecutionPlan{Plan: &engine.Plan{Run: run.RunInfo}, Inputs: engine.Inputs{ExactNumbers: true}, Origin: origin}
	if head.ExecutionPlan, err = b.Archive.StorePayload(ctx, run.ID, stored); err != nil {
		return err
	}
	if created, err := b.Archive.Runs().Create(ctx, head); err != nil || !created {
		return cmp.Or(err, backend.ErrExists)
	}
	return b.Archive.Runs().SetStatus(ctx, head)
}
