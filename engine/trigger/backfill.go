package trigger

import (
	"context"
	"errors"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

// ErrBackfillCancelled is returned by Backfill.Run if the run of a slot was cancelled.
var ErrBackfillCancelled = errors.New("the backfill was cancelled")

// SlotAction is what a backfill does with a slot.
type SlotAction string

const (
	SlotStart  SlotAction = "start"
	SlotResume SlotAction = "resume"
	SlotRerun  SlotAction = "rerun"
	SlotSkip   SlotAction = "skip"
)

// SlotExecutor executes the run of a slot, and waits for its report.
type SlotExecutor interface {
	StartSlot(ctx context.Context, flow string, request backend.StartRequest) (*engine.Report, error)
	ResumeSlot(ctx context.Context, previous engine.Summary, request backend.ResumeRequest) (*engine.Report, error)
}

// Backfill runs the past slots of one flow. It skips a slot that succeeded or is active, and resumes one that failed.
type Backfill struct {
	Service    *runs.Service
	Flow, File string
	Params     engine.Params
	// Rerun, unless empty, has the steps and patterns to run again in each slot that has a run, even a successful one.
	Rerun []string
	// Executor is nil for a dry run.
	Executor SlotExecutor
	// OnSlot receives each slot's run, and the action that was taken or, in a dry run, would be.
	OnSlot func(slot time.Time, run engine.Summary, action SlotAction)
}

// Run processes the slots in [from, to], oldest first, and continues after a failed run. It ignores
// future slots, because a slot that ran early would not fire at its time.
func (b *Backfill) Run(ctx context.Context, slots *schedule.Schedule, from, to time.Time) error {
	if now := b.Service.Now(); to.After(now) {
		to = now
	}
	// Successful runs are read first, because flow(keep=) may prune them when a slot runs.
	succeeded, first := map[int64]engine.Summary{}, slots.Next(from.Add(-1))
	for slot := first; !slot.After(to); slot = slots.Next(slot) {
		run, err := b.findRun(ctx, slot)
		if err != nil {
			return err
		}
		if run.Status == engine.Success && len(b.Rerun) == 0 {
			succeeded[slot.Unix()] = run
		}
	}
	for slot := first; !slot.After(to); slot = slots.Next(slot) {
		if run, found := succeeded[slot.Unix()]; found {
			b.OnSlot(slot, run, SlotSkip)
		} else if err := b.runSlot(ctx, slot); err != nil {
			return err
		}
	}
	return nil
}

// findRun returns the run of slot, or a pending summary if there is none. A run that the
// overlap rule skipped, or that had --only, is superseded by one whose ID has the suffix "-b".
func (b *Backfill) findRun(ctx context.Context, slot time.Time) (engine.Summary, error) {
	for id := schedule.RunID(b.Flow, slot); ; id += "-b" {
		run, err := b.Service.Find(ctx, id)
		if errors.Is(err, backend.ErrNotFound) {
			return engine.Summary{ID: id, Flow: b.Flow, File: b.File, Time: slot, Status: engine.Pending}, nil
		}
		if err != nil || run.Status != engine.Skipped && len(run.Only) == 0 {
			return run, err
		}
	}
}

func (b *Backfill) selectAction(run engine.Summary) SlotAction {
	switch {
	case run.Status == engine.Pending:
		return SlotStart
	case runs.IsResumable(run):
		return SlotResume
	case run.Status == engine.Success && len(b.Rerun) > 0:
		return SlotRerun
	}
	return SlotSkip
}

func (b *Backfill) runSlot(ctx context.Context, slot time.Time) error {
	run, err := b.findRun(ctx, slot)
	if err != nil {
		return err
	}
	var report *engine.Report
	action := b.selectAction(run)
	switch {
	case action == SlotSkip || b.Executor == nil:
		b.OnSlot(slot, run, action)
		return nil
	case action == SlotStart:
		report, err = b.Executor.StartSlot(ctx, b.Flow, backend.StartRequest{File: b.File, ID: run.ID, Params: b.Params, Time: slot, Trigger: engine.TriggerBackfill})
	default:
		report, err = b.Executor.ResumeSlot(ctx, run, backend.ResumeRequest{ID: run.ID, Backfill: true, Rerun: b.Rerun})
	}
	if err != nil {
		return err
	}
	if b.OnSlot(slot, report.Summary, action); report.Status == engine.Cancelled {
		return ErrBackfillCancelled
	}
	return nil
}
