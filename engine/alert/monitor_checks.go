package alert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	cursorKeyPrefix = "alert-cursor/"
	feedPageSize    = 1000
	// feedPollInterval covers the writes that do not change the storage's LastWrite.
	feedPollInterval = 2 * time.Second
	// recoveryGracePeriod is the time that servers have to resume an interrupted run before it is reported.
	recoveryGracePeriod = 2 * time.Minute
)

// feedCursor is the position up to which the feed of finished runs has been applied.
type feedCursor struct {
	Position int64 `json:"position"`
	// Since is when a server first had on_alert. An earlier event raises an alert only if its run had on_alert too.
	Since time.Time `json:"since"`
}

// storeCursor advances the stored cursor to position, creating it if necessary, and loads it.
func (m *Monitor) storeCursor(ctx context.Context, position int64) error {
	var stored feedCursor
	err := backend.UpdateJSON(ctx, m.Runs, cursorKeyPrefix+m.Dir, func(cursor *feedCursor) (*feedCursor, error) {
		if stored = (feedCursor{Since: m.started}); cursor != nil {
			stored = *cursor
		}
		stored.Position = max(stored.Position, position)
		return &stored, nil
	})
	if err == nil {
		m.cursor = &stored
	}
	return err
}

func (m *Monitor) isReportable(run engine.Summary) bool {
	return run.HasAlerts || m.cursor != nil && run.Updated.After(m.cursor.Since)
}

// checkFeed applies the runs that have ended since the cursor.
func (m *Monitor) checkFeed(ctx context.Context) (_ time.Duration, err error) {
	if m.cursor == nil {
		err = m.storeCursor(ctx, 0)
	}
	for entries := []backend.FinishedRun(nil); err == nil; {
		if entries, err = m.Runs.ListFinished(ctx, m.cursor.Position, feedPageSize); len(entries) == 0 {
			break
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			err = m.applyFeedEntry(ctx, entries[i])
		}
		m.service.hasChangedOutbox.Store(true) // the retention of these runs may have raised alerts
		if err == nil {
			err = m.storeCursor(ctx, entries[len(entries)-1].Position)
		}
		if len(entries) < feedPageSize {
			break
		}
	}
	return feedPollInterval, err
}

func (m *Monitor) applyFeedEntry(ctx context.Context, entry backend.FinishedRun) error {
	if m.Runs.Now().Sub(entry.Ended) > maxAge {
		return nil
	}
	run, err := m.Runs.ReadSummary(ctx, entry.ID)
	if errors.Is(err, backend.ErrNotFound) {
		return nil // ObserveExpired has applied it
	} else if err != nil {
		return err
	}
	if entry.Unevaluated && !run.Unevaluated {
		return nil // the flow has been fixed
	}
	run.Status, run.Updated, run.Partial = entry.Status, entry.Ended, entry.Partial // it may have been resumed since
	t, hasAlerts := m.findTarget(ctx, run.Flow, run.File)
	// checkFiles reports an invalid project file once for all its flows.
	if !hasAlerts || !m.isReportable(run) || run.Unevaluated && m.projects.findProject(ctx, t.file).err != nil {
		return nil
	}
	return m.service.observeEnd(ctx, t, run)
}

// checkFlows reports missed slots and flows without a recent success.
func (m *Monitor) checkFlows(ctx context.Context) (time.Duration, error) {
	delay, errs := sweepInterval, []error(nil)
	for _, flow := range m.flows {
		t, hasAlerts := m.findTarget(ctx, flow.Name, flow.File)
		if hasAlerts && flow.Settings.Schedule != "" {
			errs = append(errs, m.checkMissed(ctx, t))
		}
		if interval := flow.Settings.ExpectSuccessEvery; hasAlerts && interval > 0 {
			remaining, err := m.checkLastSuccess(ctx, t, interval)
			delay, errs = min(delay, remaining), append(errs, err)
		}
	}
	return delay, errors.Join(errs...)
}

func (m *Monitor) checkMissed(ctx context.Context, t target) error {
	record, err := m.Schedules.Schedule(t.flow)
	if err != nil || m.cursor == nil || !record.Missed.Last.After(m.cursor.Since) {
		return err
	}
	return m.service.raise(ctx, t, cause(Missed), record.Missed.Last, func() (Alert, error) { return describeMissed(t.flow, record.Missed.Last), nil })
}

// checkLastSuccess applies flow(expect_success_every=), and returns the delay until the flow can next become overdue.
func (m *Monitor) checkLastSuccess(ctx context.Context, t target, interval time.Duration) (time.Duration, error) {
	var lastSuccess time.Time
	now := m.Runs.Now().Round(0)
	err := m.service.updateRecord(ctx, t.flow, func(r *flowRecord) bool {
		isUnset := r.LastSuccess.IsZero() || r.LastSuccess.After(now.Add(maxClockSkew))
		if isUnset {
			r.LastSuccess = now
		}
		lastSuccess = r.LastSuccess
		return isUnset
	})
	due := lastSuccess.Add(interval)
	if err != nil || due.After(now) {
		return due.Sub(now), err
	}
	return interval, m.service.raise(ctx, t, causeOverdue, due, func() (Alert, error) { return describeOverdue(t.flow, lastSuccess, interval), nil })
}

// findMinDeadline returns the shortest flow(deadline=) of flows, or 0.
func findMinDeadline(flows map[string]*registry.Entry) (shortest time.Duration) {
	for _, flow := range flows {
		if deadline := flow.Settings.Deadline; deadline > 0 && (shortest == 0 || deadline < shortest) {
			shortest = deadline
		}
	}
	return shortest
}

// checkDeadlines reports the active runs that are late. It is due again before a run that starts now can be late.
func (m *Monitor) checkDeadlines(ctx context.Context) (time.Duration, error) {
	delay := findMinDeadline(m.flows)
	if delay == 0 {
		return sweepInterval, nil
	}
	now, latest := m.Runs.Now(), map[string]engine.RunInfo{}
	var errs []error
	for _, status := range []engine.Status{engine.Queued, engine.Running, engine.Waiting} {
		active, err := m.Runs.List(ctx, backend.Filter{Status: status})
		errs = append(errs, err)
		for _, run := range active {
			if run.Deadline.After(now) {
				delay = min(delay, run.Deadline.Sub(now))
			} else if !run.Deadline.IsZero() && getLateTime(run.RunInfo).After(getLateTime(latest[run.Flow])) {
				latest[run.Flow] = run.RunInfo
			}
		}
	}
	for _, run := range latest {
		if t, hasAlerts := m.findTarget(ctx, run.Flow, run.File); hasAlerts {
			errs = append(errs, m.service.observeLate(ctx, t, run))
		}
	}
	return max(delay, time.Second), errors.Join(errs...)
}

// checkInterrupted reports the interrupted runs that no server resumes.
func (m *Monitor) checkInterrupted(ctx context.Context) (time.Duration, error) {
	interrupted, err := m.Runs.List(ctx, backend.Filter{Status: engine.Interrupted})
	if err != nil {
		return 0, err
	}
	now, since, byFlow := time.Now(), map[string]time.Time{}, map[string][]engine.Summary{}
	for _, run := range interrupted {
		if since[run.ID] = cmp.Or(m.interruptedSince[run.ID], now); run.ParentRun == "" {
			byFlow[run.Flow] = append(byFlow[run.Flow], run)
		}
	}
	m.interruptedSince = since
	for flow, current := range byFlow {
		reportable := slices.DeleteFunc(slices.Clone(current), func(run engine.Summary) bool {
			return !m.isReportable(run) || runs.IsServerRun(run) && now.Sub(since[run.ID]) < recoveryGracePeriod
		})
		if t, hasAlerts := m.findTarget(ctx, flow, current[0].File); hasAlerts {
			err = errors.Join(err, m.service.observeInterrupted(ctx, t, current, reportable))
		}
	}
	return sweepInterval, err
}
