package temporal

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// DecideAdmission applies overlap to the run of head, whose position in the flow's queue is head.TicketNumber.
func (c *Connection) DecideAdmission(ctx context.Context, head cluster.Head, overlap engine.Overlap) (_ admission.Decision, err error) {
	run := head.Summary.RunInfo
	decision := admission.Decide(run, overlap, func(yield func(engine.Summary) bool) {
		err = c.Archive.Queues().VisitEntriesAhead(ctx, run.OverlapGroup(), head.TicketNumber, func(ticket cluster.QueueEntry) (more bool, err error) {
			if ticket.Execution.Run == run.ID || ticket.Execution.Run == run.ParentRun {
				return true, nil
			}
			other, err := c.readHead(ctx, ticket.Execution.Run)
			switch {
			case errors.Is(err, backend.ErrNotFound):
				return true, nil
			case err != nil:
				return false, err
			case other.Execution.Number < ticket.Execution.Number && time.Since(ticket.Taken) < 2*startTimeout:
				other.Summary.Status = engine.Queued // its resume is not recorded yet
				return yield(other.Summary), nil
			case other.Execution != ticket.Execution:
				return true, nil
			case backend.IsActive(other.Summary) && !yield(other.Summary):
				return false, nil
			}
			// Every run ahead of one that was admitted had ended by then.
			return !other.Admitted || other.Summary.Status == engine.Cancelled, nil
		})
	})
	return decision, err
}

// NotifyNextQueued makes the first queued run of an overlap group with a ticket above ticketNumber check its admission.
func (c *Connection) NotifyNextQueued(ctx context.Context, group string, ticketNumber int64) error {
	return c.Archive.Queues().VisitEntriesAfter(ctx, group, ticketNumber, func(ticket cluster.QueueEntry) (more bool, err error) {
		head, err := c.Archive.Runs().Head(ctx, ticket.Execution.Run)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return true, nil
		case err != nil:
			return false, err
		case head.Execution != ticket.Execution || head.Admitted || head.Summary.Status.Ended():
			return true, nil
		}
		err = c.Client.SignalWorkflow(ctx, c.Prefix.FormatWorkflowID(ticket.Execution), "", protocol.AdmitSignal, struct{}{})
		if protocol.IsError[*serviceerror.NotFound](err) {
			return true, nil // it was terminated, or will check when it starts
		}
		return false, err
	})
}
