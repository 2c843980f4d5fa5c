package runs

import (
	"context"
	"errors"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// pauseTimeout bounds the wait for a run to apply a pause, and for a subflow step to record its child run.
const pauseTimeout = 5 * time.Second

// SetRunPaused pauses or unpauses the run id and the runs below it, and returns its summary.
func (s *Service) SetRunPaused(ctx context.Context, id string, isPaused bool) (engine.Summary, error) {
	run, err := s.ReadSummary(ctx, id)
	if err != nil {
		return run, err
	}
	if run.Status.Ended() && run.Status != engine.Failed {
		return run, backend.Conflictf("run %s has already ended (%s)", id, run.Status)
	}
	control, action := engine.ControlUnpause, AuditUnpause
	if isPaused {
		control, action = engine.ControlPause, AuditPause
	}
	if run, err = s.sendControl(ctx, id, control); err != nil {
		return run, err
	}
	run.Paused = isPaused // a run without a process applies it when it continues
	return run, s.RecordRunAudit(ctx, id, AuditEntry{Action: action})
}

// sendControl sends control to the run id, waits until its process has applied it, and does the same for its child runs.
func (s *Service) sendControl(ctx context.Context, id string, control engine.Control) (engine.Summary, error) {
	err := s.Backend.Signal(ctx, id, engine.Signal{Control: control, Value: value.Box{Value: value.None{}}, Sent: s.Now(), Actor: GetActor(ctx)})
	if err != nil {
		return engine.Summary{}, err
	}
	deadline := time.Now().Add(pauseTimeout)
	run, err := s.WaitUntil(ctx, id, func(run engine.Summary) bool {
		isExecuting := backend.IsActive(run) && !run.Parked && run.Status != engine.Queued
		return !isExecuting || run.Paused == (control == engine.ControlPause) || time.Now().After(deadline)
	}, 200*time.Millisecond)
	if err != nil {
		return run, err
	}
	report, err := s.Report(ctx, id)
	for i := 0; err == nil && i < len(report.Steps); i++ {
		if step := report.Steps[i]; step.ChildRun != "" && step.Status != engine.Success {
			err = s.sendChildControl(ctx, step, control, deadline)
		}
	}
	return run, err
}

// sendChildControl retries until deadline if step has not recorded its child run yet.
func (s *Service) sendChildControl(ctx context.Context, step engine.StepReport, control engine.Control, deadline time.Time) error {
	for {
		_, err := s.sendControl(ctx, step.ChildRun, control)
		switch isMissing := errors.Is(err, backend.ErrNotFound); {
		case isMissing && step.Status == engine.Running && time.Now().Before(deadline):
			time.Sleep(childPollInterval)
		case isMissing || errors.Is(err, backend.ErrConflict): // it has ended
			return nil
		default:
			return err
		}
	}
}
