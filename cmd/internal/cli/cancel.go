package cli

import (
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/urfave/cli/v2"
)

// cancelTimeout exceeds a step's grace period between SIGTERM and SIGKILL.
const cancelTimeout = 8 * time.Second

func newCancelCommand() *command {
	return &command{
		name: "cancel", operands: []string{"RUN"}, summary: "Stop a run, from any terminal",
		details: "Its undo and clean-up steps still run. cancel waits a few seconds for the end.\n\n" + runForms,
		flags:   []cli.Flag{jsonFlag()},
		run:     cancelRun,
	}
}

func cancelRun(c *commandContext) error {
	run, err := c.findRun(c.Args().First(), isSkipped)
	if err != nil {
		return err
	}
	if err := c.service.Cancel(c.ctx, run.ID); err != nil {
		return err
	}
	deadline := time.Now().Add(cancelTimeout)
	isDone := func(run engine.Summary) bool { return run.Status.Ended() || time.Now().After(deadline) }
	if run, err = c.service.WaitUntil(c.ctx, run.ID, isDone, 250*time.Millisecond); err != nil {
		return exitError{exitFailed, err}
	}
	switch {
	case c.Bool("json"):
		return c.printJSON(view.FromSummary(run))
	case run.Status == engine.Cancelled:
		c.stdout.Printf("Run %s of %s is cancelled.", display.EscapeLine(run.ID), display.EscapeLine(run.Flow))
	case run.Status.Ended():
		c.stdout.Printf("Run %s ended as %s before it could be cancelled.", display.EscapeLine(run.ID), run.Status)
	default:
		c.stdout.Printf("Run %s has a pending cancel request, and has not ended yet.", display.EscapeLine(run.ID))
		c.stdout.SuggestCommand("To see what it is doing", "show", run.ID)
	}
	return nil
}
