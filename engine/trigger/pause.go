package trigger

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

type pauseRecord struct {
	Since time.Time `json:"since"`
}

func formatPauseKey(flow string) string { return "pause/" + flow }

// ReadPause returns the time since which the schedule and the triggers of flow are paused, or the zero time.
func ReadPause(ctx context.Context, records backend.Records, flow string) (since time.Time, _ error) {
	record, err := backend.ReadJSON[pauseRecord](ctx, records, formatPauseKey(flow))
	if record != nil {
		since = record.Since
	}
	return since, err
}

// SetPaused pauses or unpauses flow, and returns the new result of ReadPause.
func SetPaused(ctx context.Context, service *runs.Service, flow string, isPaused bool) (since time.Time, _ error) {
	wasPaused := false
	err := backend.UpdateJSON(ctx, service, formatPauseKey(flow), func(record *pauseRecord) (*pauseRecord, error) {
		if wasPaused = record != nil; !isPaused {
			return nil, nil
		} else if record == nil {
			record = &pauseRecord{service.Now()}
		}
		since = record.Since
		return record, nil
	})
	if err != nil || wasPaused == isPaused {
		return since, err
	}
	entry := runs.AuditEntry{Action: runs.AuditUnpause, Flow: flow}
	if isPaused {
		entry.Action = runs.AuditPause
	}
	return since, service.RecordAudit(ctx, entry)
}

// waitWhilePaused returns once the flow is not paused. Until then, it discards each slot that the catch-up rule
// would not run afterwards, so that the slot does not count as missed.
func (c *flowScheduler) waitWhilePaused(ctx context.Context) error {
	for writes := newWriteWatcher(c.manager.Service); ; {
		since, err := ReadPause(ctx, c.manager.Service, c.flow.Name)
		if err != nil || since.IsZero() {
			return err
		}
		now := c.now()
		if err := c.discardPausedSlots(ctx, since, now); err != nil {
			return err
		}
		if err := writes.wait(ctx, nil, c.slots.Next(now).Sub(now)); err != nil {
			return err
		}
	}
}

func (c *flowScheduler) discardPausedSlots(ctx context.Context, since, now time.Time) error {
	checkpoint, err := c.loadCheckpoint()
	last := c.slots.Previous(now.Add(1))
	if c.flow.Settings.Catchup == schedule.CatchupLatest {
		last = c.slots.Previous(last)
	}
	if err != nil || c.flow.Settings.Catchup == schedule.CatchupAll || !last.After(checkpoint) {
		return err
	}
	if lastBeforePause := c.slots.Previous(since); !lastBeforePause.After(last) {
		if err := c.recordMissed(ctx, checkpoint, lastBeforePause); err != nil {
			return err
		}
	}
	_, err = c.store.UpdateSchedule(c.flow.Settings.Name, func(r *schedule.Record) {
		if r.Through.Before(last) {
			r.Through = last
		}
	})
	return err
}
