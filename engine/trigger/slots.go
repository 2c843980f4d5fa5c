package trigger

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

const (
	// maxLateness is the maximum delay at which a slot still counts as on time.
	maxLateness = time.Minute
	// maxSleep limits one sleep, because timers pause during system suspend and ignore wall clock changes.
	maxSleep = 15 * time.Second
)

// flowScheduler fires the slots of one flow.
type flowScheduler struct {
	*Scheduler
	flow      *registry.Entry
	slots     *schedule.Schedule
	startTime time.Time
	stop      context.CancelFunc
	// lastErr is the error of the last slot that failed to start.
	lastErr atomic.Pointer[error]
	// processedThrough is the Unix time up to which no slot fires again.
	processedThrough atomic.Int64
}

// getNextSlot returns the first unprocessed slot after now. pauseErr is set if the system clock was set back:
// following the clock would fire slots twice and, after a boot without a date, catch up on decades.
func (c *flowScheduler) getNextSlot(now time.Time) (slot time.Time, pauseErr error) {
	processedThrough := time.Unix(c.processedThrough.Load(), 0)
	if slot = c.slots.Next(now); slot.After(processedThrough) {
		return slot, nil
	}
	// Another server may have just processed the slot.
	if slot = c.slots.Next(processedThrough); c.slots.Next(c.now()).After(processedThrough) {
		return slot, nil
	}
	return slot, fmt.Errorf("this machine's clock was set back, and a slot fires only once, so the schedule pauses until %s; "+
		"if the clock is right now, change the schedule to reset it", slot.Format(time.RFC3339))
}

func (c *flowScheduler) recordError(err error) {
	if err == nil {
		return
	}
	if last := c.lastErr.Swap(&err); last == nil || (*last).Error() != err.Error() {
		c.log.Error().Str("flow", c.flow.Name).Msg(err.Error())
	}
}

func (c *flowScheduler) runLoop(ctx context.Context) {
	for ctx.Err() == nil {
		// After a symbolic link is repointed, the next scan replaces this flowScheduler with one for the new revision.
		if !c.flow.IsMounted() {
			_ = host.Sleep(ctx, time.Second) // the loop's condition handles an error
			continue
		}
		err := c.waitWhilePaused(ctx)
		now := c.now().Round(0)
		if err == nil {
			err = c.fireDueSlots(ctx, now)
		}
		if ctx.Err() != nil {
			return
		}
		c.recordError(err)
		next, pauseErr := c.getNextSlot(now)
		if pauseErr != nil {
			c.log.Warn().Str("flow", c.flow.Name).Msg(pauseErr.Error())
		}
		if retry := now.Add(maxLateness); err != nil && retry.Before(next) {
			next = retry
		}
		// A time before now means that the machine's clock was set back.
		for c.now().Before(next) && host.Sleep(ctx, min(next.Sub(c.now()), maxSleep)) == nil && !c.now().Before(now) {
		}
	}
}

// fireDueSlots fires, or counts as missed, every slot up to now. A slot is started before it is recorded; after a
// crash between the two, its run ID prevents a duplicate.
func (c *flowScheduler) fireDueSlots(ctx context.Context, now time.Time) error {
	checkpoint, err := c.loadCheckpoint()
	if err != nil {
		return err
	}
	c.processedThrough.Store(checkpoint.Unix())
	slot, last := c.slots.Next(checkpoint), c.slots.Previous(now.Add(1))
	if slot.After(now) {
		return nil
	}
	catchup := c.flow.Settings.Catchup
	// A server that starts just after a single slot has not missed it.
	onTime := now.Sub(last) <= maxLateness && (last.Equal(slot) || last.After(c.startTime))
	switch {
	case onTime && last.Equal(slot):
	case catchup == schedule.CatchupAll:
		return c.catchUp(ctx, slot, last)
	case onTime || catchup == schedule.CatchupLatest:
		if err := c.recordMissed(ctx, checkpoint, c.slots.Previous(last)); err != nil {
			return err
		}
	default:
		return c.recordMissed(ctx, checkpoint, last)
	}
	_, err = c.fireSlot(ctx, last, !onTime)
	if err != nil && ctx.Err() == nil && (catchup == "" || catchup == schedule.CatchupNone) {
		c.recordError(c.recordMissed(ctx, c.slots.Previous(last), last))
	}
	return err
}

// loadCheckpoint returns the time up to which slots are processed. For a new schedule, that is startTime.
func (c *flowScheduler) loadCheckpoint() (time.Time, error) {
	settings := c.flow.Settings
	isCurrent := func(r schedule.Record) bool {
		return r.Schedule == settings.Schedule && r.Timezone == settings.Timezone
	}
	record, err := c.store.Schedule(settings.Name)
	if err == nil && !isCurrent(record) {
		record, err = c.store.UpdateSchedule(settings.Name, func(r *schedule.Record) {
			if !isCurrent(*r) {
				r.Schedule, r.Timezone, r.Through = settings.Schedule, settings.Timezone, c.startTime
			}
		})
	}
	return record.Through, err
}

// catchUp runs the slots from first to last sequentially.
func (c *flowScheduler) catchUp(ctx context.Context, first, last time.Time) error {
	for slot := first; !slot.After(last); slot = c.slots.Next(slot) {
		if err := c.waitWhilePaused(ctx); err != nil {
			return err
		}
		run, err := c.fireSlot(ctx, slot, true)
		if err == nil {
			_, err = run.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fireSlot starts the run for slot. If late is true the run is queued; otherwise the flow's overlap rule applies.
func (c *flowScheduler) fireSlot(ctx context.Context, slot time.Time, late bool) (*runs.ManagedRun, error) {
	name := c.flow.Settings.Name
	run, err := c.startSlot(ctx, backend.StartRequest{
		File: c.flow.File, ID: schedule.RunID(name, slot), Time: slot, Trigger: engine.TriggerSchedule, Queue: late,
	})
	if err != nil {
		return nil, fmt.Errorf("the run for %s did not start: %w", slot.Format(time.RFC3339), err)
	}
	c.lastErr.Store(nil)
	_, err = c.store.UpdateSchedule(name, func(r *schedule.Record) {
		if r.Through.Before(slot) {
			r.Through = slot
		}
	})
	return run, err
}

// recordMissed counts the slots in (after, upTo] as missed, unless another server has already processed them.
func (c *flowScheduler) recordMissed(ctx context.Context, after, upTo time.Time) error {
	name, first := c.flow.Settings.Name, c.slots.Next(after)
	if first.After(upTo) {
		return nil
	}
	var missed schedule.Missed
	slot := first
	// A slot has a run if a crash preceded its checkpoint, or if its flow could not be evaluated.
	for ; !slot.After(upTo); slot = c.slots.Next(slot) {
		if _, err := c.manager.Service.ReadSummary(ctx, schedule.RunID(name, slot)); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			break
		}
	}
	for ; !slot.After(upTo); slot = c.slots.Next(slot) {
		missed.Add(schedule.Missed{Count: 1, First: slot, Last: slot})
	}
	counted := false
	_, err := c.store.UpdateSchedule(name, func(r *schedule.Record) {
		if counted = r.Through.Before(first); counted {
			r.Through = upTo
			r.Missed.Add(missed)
		}
	})
	if err == nil && counted && missed.Count > 0 {
		c.log.Warn().Str("flow", name).Int("slots", missed.Count).Str("first", missed.First.Format(time.RFC3339)).
			Str("last", missed.Last.Format(time.RFC3339)).Msg("missed (ruflo backfill can run them)")
		if c.OnMissed != nil {
			c.OnMissed()
		}
	}
	return err
}
