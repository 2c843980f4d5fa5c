// Package trigger starts runs for the slots of a schedule and for the events of flow(triggers=).
//
//   - scheduler.go has [Scheduler], which keeps one flowScheduler for each scheduled flow.
//   - slots.go has flowScheduler, which fires slots and applies the catch-up rule.
//   - broken.go records the slots of a flow that cannot be evaluated as failed runs.
//   - backfill.go has [Backfill], which runs past slots on request, and backfill_managed.go runs one in a server.
//   - dispatcher.go has [Dispatcher], which keeps one flowWatcher (watcher.go) for each flow with triggers.
//   - files.go, poll.go with poll_steps.go, and webhook.go with signatures.go add events to package eventqueue.
//   - pause.go pauses a flow, status.go reports its triggers, and writes.go detects writes by other processes.
package trigger

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

// Scheduler runs a flowScheduler for each valid flow with a schedule. When an invalid flow is fixed, its past
// slots are caught up or counted as missed.
type Scheduler struct {
	store   schedule.Store
	manager *runs.Manager
	log     zerolog.Logger
	now     func() time.Time
	ctx     context.Context

	mu             sync.Mutex
	flowSchedulers map[string]*flowScheduler
	// unscheduled contains the flows that had no schedule in the last call of SetFlows.
	unscheduled map[string]bool
	// invalidFlows has the function that stops recordBrokenSlots for each invalid flow.
	invalidFlows map[*registry.Entry]context.CancelFunc
	goroutines   sync.WaitGroup

	// OnMissed, if set before the first SetFlows, is called after slots were counted as missed.
	OnMissed func()
}

// NewScheduler returns a Scheduler that starts runs through manager until ctx is cancelled.
func NewScheduler(ctx context.Context, manager *runs.Manager, store schedule.Store, log zerolog.Logger) *Scheduler {
	return &Scheduler{
		store: store, manager: manager, log: log, now: manager.Service.Now, ctx: ctx, flowSchedulers: map[string]*flowScheduler{},
		invalidFlows: map[*registry.Entry]context.CancelFunc{},
	}
}

// SetFlows starts and stops flow schedulers to match flows.
func (s *Scheduler) SetFlows(flows map[string]*registry.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	for name, old := range s.flowSchedulers {
		flow := flows[name]
		if flow != nil && flow.Err == nil && getScheduleKey(flow) == getScheduleKey(old.flow) {
			continue
		}
		old.stop()
		delete(s.flowSchedulers, name)
	}
	unscheduled := map[string]bool{}
	for name, flow := range flows {
		switch {
		case flow.Err != nil:
		case flow.Settings.Schedule == "":
			if unscheduled[name] = true; !s.unscheduled[name] {
				s.goroutines.Go(func() { s.resetRecord(name) })
			}
		case s.flowSchedulers[name] == nil:
			s.flowSchedulers[name] = s.startFlowScheduler(flow)
		}
	}
	s.unscheduled = unscheduled
	s.setBrokenFlows(flows)
}

// getScheduleKey returns the fields of flow that a flowScheduler depends on.
func getScheduleKey(flow *registry.Entry) [5]string {
	return [...]string{flow.File, flow.MountPath(), flow.Settings.Schedule, flow.Settings.Timezone, flow.Settings.Catchup}
}

// resetRecord clears the schedule record of flow, so that a schedule that is added again has no missed slots.
func (s *Scheduler) resetRecord(flow string) {
	record, err := s.store.Schedule(flow)
	if err == nil && record.Schedule != "" {
		_, err = s.store.UpdateSchedule(flow, func(r *schedule.Record) { *r = schedule.Record{} })
	}
	if err != nil {
		s.log.Error().Str("flow", flow).Msg(err.Error())
	}
}

func (s *Scheduler) startFlowScheduler(flow *registry.Entry) *flowScheduler {
	ctx, stop := context.WithCancel(s.ctx)
	c := &flowScheduler{Scheduler: s, flow: flow, startTime: s.now(), stop: stop}
	var err error
	if c.slots, err = schedule.Parse(flow.Settings.Schedule, flow.Settings.Timezone); err != nil {
		c.recordError(err)
		return c
	}
	s.log.Info().Str("flow", flow.Name).Str("next", c.slots.Next(c.startTime).Format(time.RFC3339)).Msg("scheduled")
	s.goroutines.Go(func() { c.runLoop(ctx) })
	return c
}

// GetNextSlot returns the next slot of flow, or the zero time, and the error of its last slot.
func (s *Scheduler) GetNextSlot(flow string) (next time.Time, lastErr error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.flowSchedulers[flow]
	if c == nil {
		return next, nil
	}
	if c.slots != nil {
		next, lastErr = c.getNextSlot(s.now())
	}
	if last := c.lastErr.Load(); last != nil && lastErr == nil {
		lastErr = *last
	}
	return next, lastErr
}

// Wait blocks until all goroutines have exited after the context is cancelled.
func (s *Scheduler) Wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.goroutines.Wait()
}
