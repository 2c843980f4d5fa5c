package worker

import (
	"context"
	"strconv"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
)

// handleRecord is the activity that writes to the archive. It writes the status last, so a reader of a final status finds all events.
func (w *Worker) handleRecord(ctx context.Context, record protocol.Record) error {
	defer startHeartbeats(ctx)()
	run := record.Head.Summary
	return runSequence(
		func() error {
			return w.Archive.AppendLog(ctx, run.ID, strconv.Itoa(record.Offset), listLogEntries(record))
		},
		func() error { return w.Archive.Journal().Append(ctx, run.ID, record.Offset, record.Segment) },
		func() error { return w.Archive.SetState(ctx, run, record.StateChanges) },
		func() error {
			if !record.Merge {
				return nil
			}
			return w.Archive.Journal().Merge(ctx, run.ID, record.MergeOffset)
		},
		func() error {
			if record.Settings != nil {
				w.logWarning(w.Service.ApplyRetention(ctx, run.Flow, *record.Settings))
			}
			return w.Archive.Runs().SetStatus(ctx, record.Head)
		},
		func() error {
			if record.Head.TicketNumber == 0 || !run.Status.Ended() {
				return nil
			}
			return w.NotifyNextQueued(ctx, run.OverlapGroup(), record.Head.TicketNumber)
		})
}

func listLogEntries(r protocol.Record) (lines []engine.LogEntry) {
	if events := r.Segment.Events; len(events) > 0 && events[0].Plan != nil {
		lines = append(lines, runs.LogPlan(events[0]))
	}
	for _, change := range r.Segment.Changes {
		lines = append(lines, runs.LogChange(change.Change, change.At))
	}
	if run := r.Head.Summary; run.Status.Ended() {
		lines = append(lines, runs.LogStatus(run, run.Updated))
	}
	return lines
}

// runSequence calls steps in order, and returns the first error.
func runSequence(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// startHeartbeats sends heartbeats for the activity of ctx until the returned function is called.
func startHeartbeats(ctx context.Context) context.CancelFunc {
	heartbeatCtx, stop := context.WithCancel(ctx)
	go func() {
		for host.Sleep(heartbeatCtx, protocol.HeartbeatInterval) == nil {
			activity.RecordHeartbeat(ctx)
		}
	}()
	return stop
}

// handleAdmit is the activity that checks a queued run's admission. It fails while an earlier run
// is active, since Temporal's retries add no history and occupy no worker.
func (w *Worker) handleAdmit(ctx context.Context, request protocol.Admission) (protocol.Admission, error) {
	defer startHeartbeats(ctx)()
	head := request.Head
	if head.TicketNumber != 0 {
		if decision, err := w.DecideAdmission(ctx, head, engine.OverlapQueue); err != nil {
			return request, err
		} else if decision.Status == engine.Queued {
			return request, newQueuedError("queued behind run " + decision.BlockingRun.ID)
		}
		w.logWarning(w.Archive.Queues().Trim(ctx, head.Summary.OverlapGroup(), head.TicketNumber))
	}
	if head.Deferred {
		if isReleased, err := w.Archive.ReadyQueue().Add(ctx, head); err != nil {
			return request, err
		} else if !isReleased {
			return request, newQueuedError("queued until a server has a free slot")
		}
	}
	err := w.reevaluatePlan(ctx, &request)
	return request, err
}

func newQueuedError(message string) error {
	return temporal.NewApplicationErrorWithOptions(message, "queued", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// reevaluatePlan sets admission.Plan, evaluating the flow again if its state changed while the run was queued.
func (w *Worker) reevaluatePlan(ctx context.Context, admission *protocol.Admission) error {
	stored, err := admission.Head.ExecutionPlan.Open(ctx, w.Archive, admission.Execution.Run)
	if err != nil {
		return err
	}
	admission.Plan = stored.Plan
	prepared, err := w.Service.Reevaluate(ctx, transfer.ApplyOrigin(stored.Origin, transfer.PinScripts(stored.Scripts, w.Load)), stored.Plan, stored.Inputs, nil)
	if prepared != nil && err == nil {
		err = protocol.ValidateSteps(prepared.Plan.Steps)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		stored.Plan.Rejection = err.Error()
	case prepared == nil:
		return nil
	default:
		admission.Plan, stored.Plan, stored.Inputs = prepared.Plan, prepared.Plan, prepared.Flow.Inputs
	}
	admission.Head.ExecutionPlan, err = w.Archive.StorePayload(ctx, admission.Execution.Run, stored)
	return err
}
