package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// sessionFlags returns the flags that run, resume and backfill share.
func sessionFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "dry-run", Aliases: []string{"n"}, Usage: "print what would run, and run nothing"},
		&cli.BoolFlag{Name: "no-wait", Usage: "exit once only timers and signals are left"},
		&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "show the steps' output as it comes; with --dry-run, their commands"},
		jsonFlag(),
	}
}

// startFunc starts or resumes a run.
type startFunc = func(context.Context, backend.Session) (backend.Run, error)

// executeRun waits for a run to finish and prints its report.
func (c *commandContext) executeRun(start startFunc) error {
	report, err := c.followRun(func(ctx context.Context, session backend.Session) (backend.Run, error) {
		session.LazyReport = !c.Bool("json")
		return start(ctx, session)
	})
	if err != nil {
		return err
	}
	if err := c.printReport(report); err != nil {
		return exitError{exitFailed, err}
	}
	return getExitError(report.Status)
}

// followRun displays a run's progress, and forwards OS signals to it.
func (c *commandContext) followRun(start startFunc) (*engine.Report, error) {
	progress := display.NewProgress(os.Stderr, c.Bool("verbose"), c.formatCommand)
	defer progress.Close()
	cancelled, killed, release := watchInterrupts(c.ctx)
	defer release()
	alerts := newAlertObserver(c.ctx, c.service, progress)
	defer alerts.stop()

	run, err := start(cancelled, backend.Session{NoWait: c.Bool("no-wait"), Verbose: c.Bool("verbose"), Observer: alerts})
	if err != nil && cancelled.Err() != nil {
		return nil, exitError{exitCancelled, errors.New("cancelled before anything ran")}
	} else if err != nil {
		alerts.finish(func(service *alert.Service) error { return service.ObserveStartError(cancelled, err) })
		return nil, err
	}
	if run.Existing() {
		progress.Notice("Run " + run.ID() + " exists already, so nothing was started.")
	}
	progress.Watch(run.Progress)
	defer context.AfterFunc(cancelled, func() {
		progress.Notice("Cancelling; clean-up steps still run. Press Ctrl-C again to stop at once.")
		run.Cancel()
	})()
	defer context.AfterFunc(killed, func() {
		progress.Notice("Stopping at once.")
		run.Kill()
	})()
	report, err := run.Wait()
	if err == nil && cancelled.Err() != nil && !run.Existing() && report.Status == engine.Cancelled {
		err = c.service.RecordRunAudit(c.ctx, run.ID(), runs.AuditEntry{Action: runs.AuditCancel, Detail: "interrupt"})
	}
	if err != nil {
		return nil, exitError{exitFailed, err}
	}
	c.service.StoreViews(c.ctx, report)
	alerts.finish(func(service *alert.Service) error {
		return service.ObserveRun(killed, report.Summary, alerts.listSubflowIDs())
	})
	return report, nil
}

// signalDebounce is the interval within which two signals count as one: timeout(1) signals both the process and
// its group.
const signalDebounce = 50 * time.Millisecond

// watchInterrupts returns a context that the first SIGINT, SIGTERM or SIGHUP cancels, and one that the second, or
// SIGQUIT, cancels. After that, or after release, the default handlers apply.
func watchInterrupts(parent context.Context) (first, second context.Context, release func()) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	second, cancelSecond := context.WithCancel(parent)
	first, cancelFirst := context.WithCancel(second)
	go func() {
		var firstAt time.Time
		for received := range signals {
			switch {
			case firstAt.IsZero() && received != syscall.SIGQUIT:
				firstAt = time.Now()
				cancelFirst()
			case received == syscall.SIGHUP || received != syscall.SIGQUIT && time.Since(firstAt) < signalDebounce:
				// A closing terminal may send SIGHUP twice, and cleanup must still run.
			default:
				signal.Reset(os.Interrupt, syscall.SIGTERM)
				cancelSecond()
			}
		}
	}()
	return first, second, func() {
		signal.Stop(signals)
		close(signals)
		cancelFirst()
		cancelSecond()
	}
}

// printReport prints a run's result. With --json, hints go to stderr.
func (c *commandContext) printReport(report *engine.Report) error {
	if !c.Bool("json") {
		c.stdout.PrintSummary(report)
		c.suggestDiff(c.stdout, report.Summary, report.StepCount())
		return nil
	}
	if report.Status != engine.Success {
		c.stderr.PrintOutcome(report)
		c.suggestDiff(c.stderr, report.Summary, report.StepCount())
	}
	if err := c.service.Materialize(c.ctx, report); err != nil {
		return err
	}
	return c.printJSON(view.FromReport(report))
}

// printPlan prints the result of a dry run.
func (c *commandContext) printPlan(report *engine.Report, err error) error {
	if err != nil {
		return err
	}
	var commands map[string]view.Commands
	if c.Bool("verbose") {
		if commands, err = describeCommands(report.PreviewedFlow); err != nil {
			return err
		}
	}
	if c.Bool("json") {
		plan := view.FromReport(report)
		plan.DryRun = true
		for i, step := range plan.Steps {
			plan.Steps[i].Commands = commands[step.Name]
		}
		err = c.printJSON(plan)
	} else {
		c.stdout.PrintPlan(report, commands)
	}
	if err == nil && report.Error != "" {
		return getExitError(engine.Failed)
	}
	return err
}

// noticeObserver prints the notices of a dry run.
type noticeObserver struct{}

func (noticeObserver) Began(engine.RunInfo)   {}
func (noticeObserver) Changed(engine.Change)  {}
func (noticeObserver) Output(engine.LogEntry) {}
func (noticeObserver) Notice(text string)     { printNotice(text) }

// getExitError returns the exit error for a run status.
func getExitError(status engine.Status) error {
	switch status {
	case engine.Success:
		return nil
	case engine.Failed, engine.Interrupted:
		return exitError{status: exitFailed}
	case engine.Cancelled:
		return exitError{status: exitCancelled}
	}
	return exitError{status: exitUnfinished}
}
