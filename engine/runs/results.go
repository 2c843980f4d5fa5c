package runs

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// maxResultPollInterval limits the delay until ManagedRun.Wait detects that another process has finished the run.
const maxResultPollInterval = 2 * time.Second

// recordResult logs and counts the result of an execution, and passes a final one to the calls of ManagedRun.Wait.
func (m *Manager) recordResult(r *ManagedRun) {
	if r.err != nil {
		m.log.Error().Str("run", r.ID).Msg(r.err.Error())
		return
	}
	m.Service.StoreViews(m.ctx, r.report)
	run, event := r.report.Summary, m.log.Info()
	if run.Status == engine.Failed {
		event = m.log.Error()
	}
	event = event.Str("flow", run.Flow).Str("run", run.ID)
	if run.Error != "" {
		event = event.Str("reason", run.Error)
	}
	if run.Status.Ended() {
		var elapsed time.Duration
		if !run.Started.IsZero() {
			elapsed = max(0, run.Updated.Sub(run.Started))
		}
		m.updateStats(func(s *Stats) {
			key := [2]string{run.Flow, string(run.Status)}
			s.Ended[key]++
			s.Seconds[key] += elapsed.Seconds()
		})
		event = event.Stringer("took", elapsed.Round(time.Millisecond))
	}
	event.Msg(string(run.Status))
	m.statsMu.Lock()
	defer m.statsMu.Unlock()
	for subscriber, id := range m.subscribers {
		if id == r.ID && run.Status.Ended() {
			subscriber <- r.report
			delete(m.subscribers, subscriber)
		}
	}
}

// subscribe returns a channel that receives the final report of the run id, if m records it.
func (m *Manager) subscribe(id string) (_ <-chan *engine.Report, unsubscribe func()) {
	subscriber := make(chan *engine.Report, 1)
	m.statsMu.Lock()
	defer m.statsMu.Unlock()
	m.subscribers[subscriber] = id
	return subscriber, func() {
		m.statsMu.Lock()
		defer m.statsMu.Unlock()
		delete(m.subscribers, subscriber)
	}
}

// Wait returns the run's final report, even if a later execution or another process finishes the run.
func (r *ManagedRun) Wait(ctx context.Context) (*engine.Report, error) {
	select {
	case <-r.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r.err != nil || r.report != nil && r.report.Status.Ended() {
		return r.report, r.err
	}
	m := r.manager
	ended, unsubscribe := m.subscribe(r.ID)
	defer unsubscribe()
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, maxResultPollInterval) {
		run, err := m.Service.ReadSummary(ctx, r.ID)
		if err != nil {
			return nil, err
		}
		// No process resumes an interrupted run that a command started.
		if run.Status.Ended() || run.Status == engine.Interrupted && !IsServerRun(run) {
			if m.Service.IsCluster() {
				m.collectResult(ctx, r.ID)
			}
			return m.Service.Report(ctx, r.ID)
		}
		select {
		case report := <-ended:
			return report, nil
		case <-time.After(interval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
