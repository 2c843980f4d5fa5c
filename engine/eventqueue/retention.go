package eventqueue

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

const (
	// startTimeout limits the start of an event's run. After maxStartAge, an unfinished start counts as crashed.
	startTimeout, maxStartAge = 2 * time.Minute, 10 * time.Minute
	// retentionPeriod exceeds the 30 days for which a sender can repeat a webhook's delivery.
	retentionPeriod = 35 * 24 * time.Hour
	pageSize        = 200
)

// IsStartPending reports whether a process may still try to start run. Only the
// run's existence then prevents a second run, so it must not be deleted.
func (q Queue) IsStartPending(ctx context.Context, run engine.RunInfo) (bool, error) {
	if !run.Trigger.IsEvent() {
		return false, nil
	}
	r, err := backend.ReadJSON[receipt](ctx, q.Backend, formatReceiptKey(run.Trigger, run.ID))
	if r == nil {
		return false, err
	}
	for _, began := range r.Starts {
		if q.Now().Sub(began) < maxStartAge {
			return true, nil
		}
	}
	return !r.IsStarted, nil
}

// DeleteExpiredReceipts deletes the receipts of started webhook and flow events that are older than retentionPeriod.
func (q Queue) DeleteExpiredReceipts(ctx context.Context) error {
	for after := ""; ; {
		page, err := backend.ListJSON[receipt](ctx, q.Backend, expiringReceiptPrefix, after, pageSize)
		if len(page) == 0 {
			return err
		}
		for _, record := range page {
			if after = record.Key; record.Value.IsStarted && q.Now().Sub(record.Value.Created) > retentionPeriod {
				if err := backend.DeleteRecord(ctx, q.Backend, record.Key); err != nil {
					return err
				}
			}
		}
	}
}
