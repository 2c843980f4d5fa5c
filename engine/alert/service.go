package alert

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// Service raises, delivers and lists the alerts of a workspace or cluster. It is safe for concurrent use.
type Service struct {
	Runs *runs.Service
	// OnDelivery, if set, receives an alert after each attempt to deliver it.
	OnDelivery func(Alert)
	// hasChangedOutbox tells a Monitor that an alert may be due.
	hasChangedOutbox atomic.Bool
}

// target is a flow whose project has on_alert.
type target struct {
	flow, file string
	// project has no OnAlert if neither its file nor a stored copy evaluates. Alerts then stay pending.
	project engine.Project
	// projectErr is the error of the project file's current content.
	projectErr error
}

// completeAlert returns alert as it is stored and delivered.
func completeAlert(project engine.Project, alert Alert, now time.Time) Alert {
	// After an error, environment has the variables read so far.
	environment, _ := secret.ReadEnvironment(project.Root)
	flow := *project.Flow
	flow.Secrets = slices.Concat(flow.Secrets, flow.FunctionSecrets)
	alert.Raised = now.Round(0)
	return alert.complete(project, secret.NewMask(&flow, environment))
}

// raise applies the occurrence of c at instant. It calls describe only if the occurrence is new.
func (s *Service) raise(ctx context.Context, t target, c cause, instant time.Time, describe func() (Alert, error)) error {
	if record, err := s.readRecord(ctx, t.flow); err != nil || record.isKnown(c, instant, s.Runs.Now()) {
		return err
	}
	alert, err := describe()
	if errors.Is(err, backend.ErrNotFound) {
		return nil // ObserveExpired has applied the run
	} else if err != nil {
		return err
	}
	alert = completeAlert(t.project, alert, s.Runs.Now())
	return s.updateRecord(ctx, t.flow, func(r *flowRecord) bool {
		switch {
		case r.isKnown(c, instant, alert.Raised):
			return false
		case alert.Kind == Missed && r.Incidents[cause(Broken)] != nil: // the broken alert covers those slots
			r.Latest[c] = instant
		default:
			r.addOccurrence(c, instant, alert)
		}
		if r.File = t.file; alert.Kind == Broken && alert.RunID == "" {
			r.Incidents[c].IsInvalidFile = true
		}
		return true
	})
}

// resolve closes the incidents for which isResolved is true, and raises a recovered alert if none remains.
func (s *Service) resolve(ctx context.Context, t target, run engine.Summary, isResolved func(cause, *incident) bool) error {
	var completed *Alert
	complete := func(closed []Kind) Alert {
		if completed == nil { // the first call is outside the lock
			completed = new(completeAlert(t.project, describeRecovery(t.flow, run.ID, closed), s.Runs.Now()))
		}
		return *completed
	}
	return s.updateRecord(ctx, t.flow, func(r *flowRecord) bool {
		closed := r.closeIncidents(isResolved)
		if len(closed) > 0 && len(r.Incidents) == 0 {
			r.File = t.file
			r.enqueue(complete(closed))
		}
		isNewSuccess := !r.LastSuccess.IsZero() && run.Updated.After(r.LastSuccess)
		if isNewSuccess {
			r.LastSuccess = run.Updated
		}
		return len(closed) > 0 || isNewSuccess
	})
}

// observeEnd applies the end of run. A subflow's failure or skip raises nothing, because its parent reports that.
func (s *Service) observeEnd(ctx context.Context, t target, run engine.Summary) error {
	switch {
	case run.Status == engine.Success:
		return s.observeSuccess(ctx, t, run)
	case run.ParentRun != "":
	case run.Status == engine.Skipped:
		return s.raise(ctx, t, cause(Skipped), run.Updated, func() (Alert, error) { return describeSkipped(run), nil })
	case run.Unevaluated:
		return s.raise(ctx, t, cause(Broken), run.Updated, func() (Alert, error) { return describeBroken(run.Flow, run.ID, run.Error), nil })
	case run.Status == engine.Failed:
		return s.raise(ctx, t, cause(Failed), run.Updated, func() (Alert, error) { return describeFailure(s.readReportAtEnd(ctx, run)), nil })
	}
	return nil
}

func (s *Service) observeSuccess(ctx context.Context, t target, run engine.Summary) error {
	if !run.Deadline.IsZero() && run.Updated.After(run.Deadline) {
		if err := s.observeLate(ctx, t, run.RunInfo); err != nil {
			return err
		}
	}
	if run.Partial {
		return nil
	}
	return s.resolve(ctx, t, run, func(c cause, i *incident) bool { return i.isResolvedBy(c, run, s.Runs.Now()) })
}

// readReportAtEnd returns the report of run as of run.Updated, even if it has been resumed since. If the
// history cannot be read, the report has no steps, because the failure must be reported nevertheless.
func (s *Service) readReportAtEnd(ctx context.Context, run engine.Summary) *engine.Report {
	state, isResumed := engine.NewState(), false
	_, err := s.Runs.ReadEvents(ctx, run.ID, 0, func(event engine.Event) {
		if isResumed = isResumed || event.Plan != nil && event.Time.After(run.Updated); !isResumed {
			state.Replay(event)
		}
	})
	if err != nil || state.Events() == 0 {
		return &engine.Report{Summary: run}
	}
	return state.Report()
}

// getLateTime returns when run became late. One that started after its deadline became late at its start.
func getLateTime(run engine.RunInfo) time.Time {
	return slices.MaxFunc([]time.Time{run.Deadline, run.Started}, time.Time.Compare)
}

// observeLate applies a run that was active at its deadline.
func (s *Service) observeLate(ctx context.Context, t target, run engine.RunInfo) error {
	return s.raise(ctx, t, cause(Late), getLateTime(run), func() (Alert, error) {
		report, err := s.Runs.Report(ctx, run.ID)
		if err != nil {
			return Alert{}, err
		}
		report.Deadline = run.Deadline
		return describeLate(report), nil
	})
}

// observeInterrupted applies the interrupted runs of a flow. Only those in reportable raise an alert. Runs
// are remembered by ID, because the time of a run's last event does not show when it was interrupted.
func (s *Service) observeInterrupted(ctx context.Context, t target, current, reportable []engine.Summary) error {
	record, err := s.readRecord(ctx, t.flow)
	unreported := record.replaceInterrupted(current, reportable)
	if err != nil || len(unreported) == 0 {
		return err
	}
	newest := unreported[0]
	report, err := s.Runs.Report(ctx, newest.ID)
	if errors.Is(err, backend.ErrNotFound) {
		return nil // ObserveExpired has applied it
	} else if err != nil {
		return err
	}
	alert := completeAlert(t.project, describeInterrupted(report), s.Runs.Now())
	return s.updateRecord(ctx, t.flow, func(r *flowRecord) bool {
		if len(r.replaceInterrupted(current, reportable)) == 0 {
			return false
		}
		r.File = t.file
		r.addOccurrence(cause(Interrupted), newest.Updated, alert)
		return true
	})
}

// SendSample passes a sample alert to the on_alert of project once, and stores nothing.
func SendSample(ctx context.Context, project engine.Project, actions []*action.Definition, kind Kind) Alert {
	queued := queuedAlert{Alert: completeAlert(project, newSample(kind), time.Now())}
	queued.ID, queued.Attempts = "sample", 1
	queued.applyResult(runHandler(ctx, project, actions, queued), time.Now())
	if queued.NextAttempt = (time.Time{}); queued.Status == Pending {
		queued.Status = Abandoned
	}
	return queued.Alert
}
