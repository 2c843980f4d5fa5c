package trigger

import (
	"context"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

// StartBackfill executes backfill in the background, until the scheduler stops. It returns once the first run is
// submitted, so that the caller gets the error for an invalid parameter or step name.
func (s *Scheduler) StartBackfill(actor string, backfill Backfill, slots *schedule.Schedule, from, to time.Time) error {
	executor := managedExecutor{manager: s.manager, firstResult: make(chan error, 1)}
	backfill.Executor, backfill.OnSlot = executor, func(time.Time, engine.Summary, SlotAction) {}
	s.mu.Lock()
	if err := s.ctx.Err(); err != nil {
		s.mu.Unlock()
		return fmt.Errorf("the server is stopping: %w", err)
	}
	s.goroutines.Go(func() {
		err := backfill.Run(runs.WithActor(s.ctx, actor), slots, from, to)
		if executor.reportResult(err); err != nil {
			s.log.Warn().Str("flow", backfill.Flow).Msg("the backfill stopped before its last slot: " + err.Error())
		}
	})
	s.mu.Unlock()
	return <-executor.firstResult
}

// managedExecutor is the SlotExecutor of a server.
type managedExecutor struct {
	manager *runs.Manager
	// firstResult receives the result of the first submission, or of a backfill that submits nothing.
	firstResult chan error
}

func (e managedExecutor) reportResult(err error) {
	select {
	case e.firstResult <- err:
	default:
	}
}

func (e managedExecutor) StartSlot(ctx context.Context, flow string, request backend.StartRequest) (*engine.Report, error) {
	run, err := e.manager.Start(ctx, flow, request)
	if e.reportResult(err); err != nil {
		return nil, err
	}
	return run.Wait(ctx)
}

func (e managedExecutor) ResumeSlot(ctx context.Context, previous engine.Summary, request backend.ResumeRequest) (*engine.Report, error) {
	run, err := e.manager.Resume(ctx, previous, request)
	if e.reportResult(err); err != nil {
		return nil, err
	}
	return run.Wait(ctx)
}
