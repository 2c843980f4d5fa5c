package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// ErrDetached is the cancellation cause of a task's context when its run is detached. A child run is then
// detached too, not cancelled.
var ErrDetached = errors.New("the run was detached")

// ErrBehindParked is returned for a child run that, under NoWait, is queued behind a parked run. That may
// be a sibling, which continues only after their parent has parked and been resumed.
var ErrBehindParked = errors.New("it is queued behind a parked run")

const (
	// childPollInterval applies to a child run that another process executes.
	childPollInterval = 100 * time.Millisecond
	// queuedChildRetryDelay is the delay before a child that returned ErrBehindParked is retried.
	queuedChildRetryDelay = 10 * time.Minute
)

// Subflows starts and follows the child runs of Parent, on any back end.
type Subflows struct {
	Service *Service
	Parent  engine.RunInfo
	// Session, Pinned and Refresh are those of the parent's start or resume.
	Session         backend.Session
	Pinned, Refresh bool
	// Log, if set, writes to the parent's log.
	Log func(engine.LogEntry)
}

// Run starts the child, or continues it if an earlier attempt did.
func (s Subflows) Run(ctx context.Context, child executor.Child) (*engine.Report, error) {
	ancestors, err := s.Service.listAncestors(context.WithoutCancel(ctx), s.Parent)
	if err != nil {
		return nil, err
	}
	lineage := append(ancestors, s.Parent)
	release, err := s.Service.recursion.acquire(lineage, child.File)
	if err != nil {
		return nil, err
	}
	defer release()
	if s.Log != nil {
		s.Log(engine.LogEntry{Time: time.Now(), Level: "info", Step: child.Step, Message: "its steps and their log are in run " + child.ID})
	}
	report, err := s.runChild(ctx, child, lineage)
	if ctx.Err() != nil && (report == nil || report.Parked) {
		// This process is not executing the child, so the cancellation has not reached it.
		if !errors.Is(context.Cause(ctx), ErrDetached) {
			err = errors.Join(ctx.Err(), s.Cancel(context.WithoutCancel(ctx), child.ID, child.Killed))
		}
	} else if report != nil {
		if limitErr := s.Service.recursion.checkReport(lineage[0].ID, report); limitErr != nil && report.Status == engine.Failed {
			err = limitErr
		}
	}
	if report != nil && report.Status.Ended() {
		// The parent reads a patched value from its log.
		unpatched := *report
		unpatched.Steps = slices.DeleteFunc(slices.Clone(report.Steps), func(step engine.StepReport) bool { return step.Result.PatchedFields() != nil })
		err = cmp.Or(err, s.Service.Materialize(context.WithoutCancel(ctx), &unpatched))
	}
	return report, err
}

func (s Subflows) newChildSession() backend.Session {
	return backend.Session{NoWait: s.Session.NoWait, Verbose: s.Session.Verbose, Supervision: s.Session.Supervision}
}

func (s Subflows) buildSession(child executor.Child, lineage []engine.RunInfo) backend.Session {
	session := s.newChildSession()
	for _, run := range lineage {
		session.AncestorFlows = append(session.AncestorFlows, run.OverlapGroup())
	}
	if s.Session.Observer != nil {
		session.Observer = ChildObserver{s.Session.Observer, child.Step, child.ID}
	}
	return session
}

// runChild starts or resumes child, and returns when it ends or parks.
func (s Subflows) runChild(ctx context.Context, child executor.Child, lineage []engine.RunInfo) (*engine.Report, error) {
	session := s.buildSession(child, lineage)
	for ctx.Err() == nil {
		var run backend.Run
		summary, err := s.Service.ReadSummary(ctx, child.ID)
		switch {
		case errors.Is(err, backend.ErrNotFound):
			for _, replaced := range child.Replaces { // nothing else would resume them
				if err := s.completeHooks(ctx, replaced, true, session, child.Killed); err != nil {
					return nil, err
				}
			}
			if run, err = s.Service.Start(ctx, s.buildStartRequest(child, session)); err != nil {
				return nil, action.Permanent(fmt.Errorf("the subflow cannot start: %w", err))
			}
		case err != nil:
			return nil, err
		case child.Directive == nil && (summary.Status == engine.Success || summary.Status.Ended() && child.Rejoin):
			return s.Service.Report(ctx, child.ID)
		case s.Service.IsCluster() && backend.IsActive(summary):
			if run, err = s.Service.Watch(ctx, child.ID, session); err != nil {
				return nil, err
			}
		default:
			run, err = s.Service.Resume(ctx, backend.ResumeRequest{
				ID: child.ID, Pinned: s.Pinned, Refresh: s.Refresh, Recovery: child.Recovery, Session: session,
				NoCache: child.NoCache, Upstream: child.Upstream, Directive: child.Directive,
			})
			if summary.Status.Ended() {
				child.Directive = nil // a conflict means that the child has applied it
			}
			if err != nil && !errors.Is(err, backend.ErrConflict) {
				return nil, action.Permanent(fmt.Errorf("cannot resume run %s: %w", child.ID, err))
			}
		}
		if err == nil && !run.Existing() {
			return s.waitUnlessDeadlocked(ctx, run, child, lineage)
		}
		child.Rejoin, child.Recovery = true, true // another process executes it, and its final status applies
		_ = host.Sleep(ctx, childPollInterval)    // the loop condition checks ctx
	}
	return nil, ctx.Err()
}

// completeHooks returns an error if the ended run id has a pending hook, after one more try if shouldRetry is true.
func (s Subflows) completeHooks(ctx context.Context, id string, shouldRetry bool, session backend.Session, killed <-chan struct{}) error {
	for ; ; shouldRetry = false {
		ended, err := s.Service.readHistory(ctx, id)
		if errors.Is(err, backend.ErrNotFound) || err == nil && !ended.State.HasPendingHook() {
			return nil
		} else if err == nil && !shouldRetry {
			err = errors.New(cmp.Or(ended.State.Failure(), "it was stopped"))
		}
		var run backend.Run
		if err == nil {
			run, err = s.Service.Resume(ctx, backend.ResumeRequest{ID: id, Pinned: s.Pinned, Cancel: true, RetryHooks: true, Session: session})
		}
		if err == nil {
			_, err = waitForChild(ctx, run, killed)
		}
		if err != nil {
			return fmt.Errorf("%w of the child run %s: %w", executor.ErrPendingHook, id, err)
		}
	}
}

func (s Subflows) buildStartRequest(child executor.Child, session backend.Session) backend.StartRequest {
	return backend.StartRequest{
		File: child.File, ID: child.ID, Params: engine.Params{Typed: child.Params}, Time: s.Parent.Time,
		Parallel: s.Parent.Parallel, NoCache: s.Parent.NoCache || child.NoCache,
		Upstream: child.Upstream, Replaces: child.Replaces, Directive: child.Directive,
		Trigger: engine.TriggerSubflow, ParentRun: s.Parent.ID, ParentStep: child.Step, Session: session,
	}
}

// waitForChild waits for run, and forwards the parent's cancel, detach or kill to it.
func waitForChild(ctx context.Context, run backend.Run, killed <-chan struct{}) (*engine.Report, error) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for stopped := ctx.Done(); ; stopped = nil {
			select {
			case <-done:
				return
			case <-killed:
				run.Kill()
				return
			case <-stopped:
			}
			if errors.Is(context.Cause(ctx), ErrDetached) {
				run.Detach()
			} else {
				run.Cancel()
			}
		}
	}()
	report, err := run.Wait()
	if errors.Is(err, ErrBehindParked) {
		report.Parked, report.Wake, err = true, time.Now().Add(queuedChildRetryDelay), nil
	}
	return report, err
}

// Cancel cancels the run id and waits for its hooks. If it has ended, Cancel retries those that failed.
func (s Subflows) Cancel(ctx context.Context, id string, killed <-chan struct{}) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-killed:
			stop()
		case <-ctx.Done():
		}
	}()
	for requested := false; ctx.Err() == nil; requested = true {
		run, err := s.Service.ReadSummary(ctx, id)
		switch {
		case errors.Is(err, backend.ErrNotFound):
			return nil
		case err == nil && run.Status.Ended():
			return s.completeHooks(ctx, id, !requested, s.newChildSession(), killed)
		case err == nil && (!requested || run.Parked || run.Status == engine.Interrupted):
			err = s.Service.Cancel(WithActor(ctx, ""), id)
		case err == nil:
			_ = host.Sleep(ctx, childPollInterval) // the loop condition checks ctx
		}
		if err != nil && !errors.Is(err, backend.ErrConflict) {
			return fmt.Errorf("run %s cannot be cancelled: %w", id, err)
		}
	}
	return ctx.Err()
}

// ChildObserver forwards the progress of the child run Run to Parent, with Step as the prefix of step names.
type ChildObserver struct {
	Parent    backend.Observer
	Step, Run string
}

func (r ChildObserver) Began(run engine.RunInfo) { r.SubflowBegan(run) }
func (r ChildObserver) Notice(text string)       { r.Parent.Notice(r.Step + ": " + text) }

func (r ChildObserver) SubflowBegan(run engine.RunInfo) {
	if parent, ok := r.Parent.(backend.SubflowObserver); ok {
		parent.SubflowBegan(run)
	}
}

func (r ChildObserver) Changed(change engine.Change) {
	change.Step, change.Run = r.Step+"/"+change.Step, cmp.Or(change.Run, r.Run)
	r.Parent.Changed(change)
}

func (r ChildObserver) Output(entry engine.LogEntry) {
	entry.Step = r.Step + "/" + entry.Step
	r.Parent.Output(entry)
}
