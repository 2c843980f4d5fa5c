package alert

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// The methods in this file are for a command that executes one run, with or without a server.

// maxRetryWait is how long a command waits to repeat a failed delivery, before it leaves that to a later process.
const maxRetryWait = 2500 * time.Millisecond

// WatchDeadline raises and delivers a late alert if run is active at its deadline, unless ctx is cancelled first.
func (s *Service) WatchDeadline(ctx context.Context, run engine.RunInfo) error {
	if !run.HasAlerts || run.Deadline.IsZero() || host.Sleep(ctx, run.Deadline.Sub(s.Runs.Now())) != nil {
		return nil
	}
	if stored, err := s.Runs.ReadSummary(ctx, run.ID); err == nil && (stored.Status.Ended() || stored.Deadline.IsZero()) {
		return nil // a subflow has ended before its parent
	}
	var err error
	t, hasAlerts := s.newTarget(ctx, run)
	if hasAlerts {
		err = s.observeLate(ctx, t, run)
	}
	for next := s.Runs.Now(); hasAlerts && err == nil && !next.IsZero() && host.Sleep(ctx, next.Sub(s.Runs.Now())) == nil; {
		next, err = s.deliverDue(ctx, t.flow, t.project)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// ObserveRun raises the alerts for run, whose execution has stopped, and for its subflows, whose
// run IDs are subflowIDs. It then delivers the pending alerts of their projects.
func (s *Service) ObserveRun(ctx context.Context, run engine.Summary, subflowIDs []string) (err error) {
	targets := targetCache{}
	observe := func(run engine.Summary) {
		if t, hasAlerts := targets.findTarget(ctx, s, run.RunInfo); hasAlerts {
			err = errors.Join(err, s.observeEnd(ctx, t, run))
		}
	}
	for _, id := range subflowIDs {
		if subflow, readErr := s.Runs.ReadSummary(ctx, id); readErr == nil {
			observe(subflow)
		} else if !errors.Is(readErr, backend.ErrNotFound) && err == nil { // ObserveExpired has applied a deleted run
			err = readErr
		}
	}
	if run.HasAlerts {
		// The stored summary has the times that a server sees. The run may have been pruned or resumed since.
		if stored, err := s.Runs.ReadSummary(ctx, run.ID); err == nil && stored.Status == run.Status {
			run = stored
		}
		observe(run)
	}
	return errors.Join(err, s.deliverProjects(ctx, targets))
}

// ObserveStartError raises a broken alert if startErr is the error of a flow that has
// run before and, whatever its parameters, no longer evaluates or has an invalid .env file.
func (s *Service) ObserveStartError(ctx context.Context, startErr error) error {
	invalid, isInvalid := errors.AsType[runs.EvaluationError](startErr)
	unreadable, isUnreadable := errors.AsType[runs.EnvironmentError](startErr)
	file := cmp.Or(invalid.File, unreadable.File)
	if !isInvalid && !isUnreadable || host.FindProjectFile(filepath.Dir(file)) == "" {
		return nil
	}
	latest, err := s.Runs.List(ctx, backend.Filter{File: file, Limit: 1})
	if len(latest) == 0 {
		return err
	}
	targets := targetCache{}
	t, hasAlerts := targets.findTarget(ctx, s, latest[0].RunInfo)
	if !hasAlerts || isInvalid && !s.isInvalidWithoutParams(ctx, invalid) {
		return nil
	}
	return errors.Join(s.observeInvalidFile(ctx, t, startErr), s.deliverProjects(ctx, targets))
}

// isInvalidWithoutParams reports whether an evaluation without the given parameters has the same error.
func (s *Service) isInvalidWithoutParams(ctx context.Context, invalid runs.EvaluationError) bool {
	now := s.Runs.Now().Round(0)
	_, err := s.Runs.Load(ctx, engine.LoadRequest{File: invalid.File, RunID: "preview", Time: now, Started: now, Describe: true})
	return err != nil && runs.MaskError(invalid.File, err) == invalid.Error()
}

func (s *Service) observeInvalidFile(ctx context.Context, t target, loadErr error) error {
	return s.raise(ctx, t, cause(Broken), s.Runs.Now().Round(0), func() (Alert, error) {
		alert := describeBroken(t.flow, "", runs.MaskError(t.file, loadErr))
		if _, isTrigger := errors.AsType[trigger.PersistentError](loadErr); isTrigger {
			alert.Title = "A trigger of " + t.flow + " is failing"
		}
		return alert, nil
	})
}

// deliverProjects delivers the due alerts of all flows in the projects of targets, and retries those of targets briefly.
func (s *Service) deliverProjects(ctx context.Context, targets targetCache) error {
	byFlow, projects := map[string]*target{}, map[string]engine.Project{}
	for _, t := range targets {
		if t != nil {
			byFlow[t.flow], projects[t.project.File] = t, t.project
		}
	}
	if len(byFlow) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	records, err := s.listOutboxes(ctx)
	for i := 0; i < len(records) && err == nil; i++ {
		if flow := records[i].Outbox[0].Flow; byFlow[flow] != nil {
			err = s.deliverWithRetries(ctx, *byFlow[flow])
		} else {
			_, err = s.deliverDue(ctx, flow, projects[host.FindProjectFile(filepath.Dir(records[i].File))])
		}
	}
	if ctx.Err() != nil {
		return nil // the alerts remain pending
	}
	return err
}

func (s *Service) deliverWithRetries(ctx context.Context, t target) error {
	for {
		next, err := s.deliverDue(ctx, t.flow, t.project)
		if delay := next.Sub(s.Runs.Now()); err != nil || next.IsZero() || delay > maxRetryWait || host.Sleep(ctx, delay) != nil {
			return err
		}
	}
}
