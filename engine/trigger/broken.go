package trigger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

// setBrokenFlows keeps one goroutine in recordBrokenSlots for each invalid flow in flows.
func (s *Scheduler) setBrokenFlows(flows map[string]*registry.Entry) {
	for flow, stop := range s.invalidFlows {
		if flows[flow.Name] != flow {
			stop()
			delete(s.invalidFlows, flow)
		}
	}
	for _, flow := range flows {
		if flow.Err == nil || flow.Ambiguous || s.invalidFlows[flow] != nil {
			continue
		}
		ctx, stop := context.WithCancel(s.ctx)
		s.invalidFlows[flow] = stop
		s.goroutines.Go(func() {
			for err := s.recordBrokenSlots(ctx, flow); err != nil && ctx.Err() == nil; err = s.recordBrokenSlots(ctx, flow) {
				s.log.Error().Str("flow", flow.Name).Msg(err.Error())
				_ = host.Sleep(ctx, maxSleep) // the next call returns if ctx is cancelled
			}
		})
	}
}

// recordBrokenSlots records a failed run at each slot of the last valid schedule of flow. It does not
// advance the checkpoint, so the catch-up rule applies to those slots when the flow is fixed.
func (s *Scheduler) recordBrokenSlots(ctx context.Context, flow *registry.Entry) (err error) {
	settings := flow.Settings
	if settings.Name == "" { // the file has not evaluated since the server started
		if settings.Name, err = s.manager.Service.FindFlowName(ctx, flow.File, flow.Name); err != nil {
			return err
		}
	}
	record, err := s.store.Schedule(settings.Name)
	if flow.Settings.Name == "" {
		settings.Schedule, settings.Timezone = record.Schedule, record.Timezone
	}
	if err != nil || settings.Schedule == "" {
		return err
	}
	slots, err := schedule.Parse(settings.Schedule, settings.Timezone)
	if err != nil {
		return err
	}
	// Of the past slots, only the latest can have been due while the file was evaluated.
	for through := getLater(cmp.Or(record.Through, s.now()), slots.Previous(s.now()).Add(-1)); ctx.Err() == nil; {
		// A slot that is more than maxLateness old was missed, whatever the state of its flow.
		slot := slots.Next(getLater(through, s.now().Add(-maxLateness)))
		if delay := slot.Sub(s.now()); delay > 0 {
			_ = host.Sleep(ctx, min(delay, maxSleep)) // the loop's condition handles an error
			continue
		}
		pausedSince, err := ReadPause(ctx, s.manager.Service, settings.Name)
		if err == nil && pausedSince.IsZero() {
			err = s.recordUnevaluated(ctx, flow.File, settings, slot, flow.Err)
		}
		if through = slot; err != nil {
			return err
		}
	}
	return nil
}

func getLater(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (s *Scheduler) recordUnevaluated(ctx context.Context, file string, settings engine.Settings, slot time.Time, cause error) error {
	if since, err := ReadPause(ctx, s.manager.Service, settings.Name); err != nil || !since.IsZero() {
		return err
	}
	run := engine.RunInfo{ID: schedule.RunID(settings.Name, slot), Flow: settings.Name, File: file, Time: slot, Trigger: engine.TriggerSchedule}
	return s.manager.Service.RecordUnevaluated(ctx, run, engine.Params{}, settings, cause)
}

// startSlot starts the run of a slot. It records a failed run if the flow cannot be evaluated, and resumes such a run.
func (c *flowScheduler) startSlot(ctx context.Context, request backend.StartRequest) (*runs.ManagedRun, error) {
	run, err := c.manager.Start(ctx, c.flow.Settings.Name, request)
	if _, isInvalid := errors.AsType[runs.EvaluationError](err); isInvalid && ctx.Err() == nil {
		return nil, errors.Join(err, c.recordUnevaluated(ctx, request.File, c.flow.Settings, request.Time, err))
	}
	if err != nil || !run.Existing {
		return run, err
	}
	existing, err := c.manager.Service.ReadSummary(ctx, run.ID)
	if err != nil || !existing.Unevaluated {
		return run, err
	}
	resumed, err := c.manager.Resume(ctx, existing, backend.ResumeRequest{OnlyUnevaluated: true})
	if errors.Is(err, backend.ErrConflict) {
		return run, nil // another process has resumed it
	}
	return resumed, err
}
