package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// AddressSignal returns the signal to send and the run, id or one below it, to send it to.
// If step is not empty, the signal answers only the present wait of that step, which may be
// a path through subflow steps. It is an ErrConflict if that step is not waiting for name.
func (s *Service) AddressSignal(ctx context.Context, id, name, step string, val value.Value) (string, engine.Signal, error) {
	if val == nil {
		val = value.None{}
	}
	signal := engine.Signal{Name: name, Value: value.Box{Value: val}, Sent: s.Now(), Actor: GetActor(ctx)}
	if step == "" {
		// The summary of a waiting run lists its child runs and approvers, so its history need not be read.
		if run, err := s.ReadSummary(ctx, id); err == nil && run.Status == engine.Waiting && len(run.ChildRuns) == 0 && run.Approvers.Accepts(signal) {
			return id, signal, nil
		}
		report, err := s.findSignalTarget(ctx, id, name)
		if err != nil {
			return "", signal, err
		}
		return report.ID, signal, checkApprovers(report.Steps, signal)
	}
	target, wait, err := s.findWait(ctx, id, name, step)
	if err != nil {
		return "", signal, err
	}
	if wait == nil {
		return "", signal, backend.Conflictf("step %s of run %s is not waiting for the signal %s", step, id, name)
	}
	signal.Step, signal.Attempt = wait.Step.Name, wait.Attempts
	return target, signal, checkApprovers([]engine.StepReport{*wait}, signal)
}

// Signal sends the result of AddressSignal, and records it in the audit log.
func (s *Service) Signal(ctx context.Context, id string, signal engine.Signal) error {
	if err := s.Backend.Signal(ctx, id, signal); err != nil {
		return err
	}
	return s.RecordRunAudit(ctx, id, AuditEntry{Action: AuditSignal, Time: signal.Sent.Round(0), Detail: describeSignal(signal)})
}

// describeSignal includes the value only if it is a decision, because the audit log outlives the run's data.
func describeSignal(signal engine.Signal) string {
	detail, decision := signal.Name, signal.Value.Value
	if fields, isDict := decision.(value.Dict); isDict {
		decision = fields.Get("approved")
	}
	if isApproved, isBool := decision.(value.Bool); isBool {
		detail += fmt.Sprintf(" = %t", bool(isApproved))
	}
	if signal.Step != "" {
		detail += " to step " + signal.Step
	}
	if signal.Reason != "" {
		detail += ": " + signal.Reason
	}
	return detail
}

// ErrNotApprover is the error for a signal whose sender is not among the approvers of its wait.
var ErrNotApprover = errors.New("is not an approver")

// checkApprovers returns an error if some of steps wait for signal, and none of those accepts its sender.
func checkApprovers(steps []engine.StepReport, signal engine.Signal) (err error) {
	for i := range steps {
		if step := &steps[i]; !isAwaitingSignal(step) || step.Signal != signal.Name {
			continue
		} else if engine.IsApprover(step.Approvers, signal.Actor) {
			return nil
		} else if err == nil {
			err = fmt.Errorf("%s %w of step %s; its approvers are %s", signal.Actor, ErrNotApprover, step.Step.Name, strings.Join(step.Approvers, ", "))
		}
	}
	return err
}

// CheckAttempt returns an ErrConflict if signal, for run id, addresses an attempt other than the one that its sender
// saw. An attempt of 0 matches any.
func CheckAttempt(id string, signal engine.Signal, attempt int) error {
	if attempt == 0 || attempt == signal.Attempt {
		return nil
	}
	return backend.Conflictf("attempt %d of step %s of run %s is not waiting; attempt %d is", attempt, signal.Step, id, signal.Attempt)
}

// findWait returns the step at path that waits for name, and its run. An empty path matches any step.
func (s *Service) findWait(ctx context.Context, id, name, path string) (string, *engine.StepReport, error) {
	report, err := s.Report(ctx, id)
	if err != nil {
		return "", nil, err
	}
	for i := range report.Steps {
		step := &report.Steps[i]
		rest, isBelow := strings.CutPrefix(path, step.Step.Name+"/")
		if matches := path == "" || path == step.Step.Name; step.Status.Ended() || !matches && !isBelow {
			continue
		} else if matches {
			rest = ""
		}
		if step.ChildRun == "" && rest == "" && step.Status == engine.Waiting && step.Signal == name {
			return id, step, nil
		}
		if step.ChildRun != "" {
			if run, wait, err := s.findWait(ctx, step.ChildRun, name, rest); wait != nil || err != nil && !errors.Is(err, backend.ErrNotFound) {
				return run, wait, err
			}
		}
	}
	return "", nil, nil
}

// NewAnsweredError is the error for a second signal to one wait.
func NewAnsweredError(id string, signal engine.Signal) error {
	return backend.Conflictf("step %s of run %s has already been answered", signal.Step, id)
}

// WaitUntil polls the run id, with exponential backoff up to maxInterval, and returns the first summary that satisfies isDone.
func (s *Service) WaitUntil(ctx context.Context, id string, isDone func(engine.Summary) bool, maxInterval time.Duration) (engine.Summary, error) {
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, maxInterval) {
		run, err := s.Find(ctx, id)
		if err != nil || isDone(run) {
			return run, err
		}
		if host.Sleep(ctx, interval) != nil {
			return run, ctx.Err()
		}
	}
}
