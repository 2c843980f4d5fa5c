package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// handlePermits is the activity that updates the table of shared pools. It is idempotent.
func (w *Worker) handlePermits(ctx context.Context, request protocol.PermitUpdate) (protocol.PermitReply, error) {
	defer startHeartbeats(ctx)()
	reply, err := w.UpdatePools(ctx, request.Update)
	return protocol.PermitReply{Execution: request.Execution, Reply: reply}, err
}

// handleWatchOwners is the activity that returns the first of owners whose workflow ends.
func (w *Worker) handleWatchOwners(ctx context.Context, owners []string) (string, error) {
	type result struct {
		owner string
		err   error
	}
	watchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, len(owners))
	for _, owner := range owners {
		go func() { results <- result{owner, w.WaitForOwner(watchCtx, owner)} }()
	}
	for heartbeats := time.Tick(activity.GetInfo(ctx).HeartbeatTimeout / 3); ; activity.RecordHeartbeat(ctx) {
		select {
		case first := <-results:
			return first.owner, first.err
		case <-w.drain.Done():
			return "", w.drain.Err() // another worker retries it
		case <-heartbeats:
		}
	}
}
