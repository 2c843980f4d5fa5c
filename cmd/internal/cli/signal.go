package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newSignalCommand() *command {
	return &command{
		name: "signal", operands: []string{"RUN", "NAME"}, summary: "Send a signal to a run's wait_for()",
		details: "The signal is stored, so it may come early, or while no process runs.\nEach signal ends one wait.\n\n" + runForms,
		flags: []cli.Flag{
			&cli.StringFlag{Name: "data", Usage: "give the waiting step `JSON` as its .value"},
			&cli.StringFlag{Name: "step", Usage: "answer only the wait of `STEP`, and fail if it is not waiting"},
			&cli.StringFlag{Name: "reason", Usage: "record the comment `TEXT`, which is the step's .reason"},
			jsonFlag(),
		},
		run: sendSignal,
	}
}

func sendSignal(c *commandContext) error {
	var val value.Value = value.None{}
	if c.IsSet("data") {
		var err error
		if val, err = value.ParseJSON([]byte(c.String("data"))); err != nil {
			return fmt.Errorf(`--data is %w`+"\n"+`It expects JSON, in which strings are quoted: --data '"yes"' or --data '{"approved": true}'`, err)
		}
	}
	run, err := c.findRun(c.Args().First(), isSkipped)
	if err != nil {
		return err
	}
	name := c.Args().Get(1)
	target, signal, err := c.service.AddressSignal(c.ctx, run.ID, name, c.String("step"), val)
	if err != nil {
		return err
	}
	report, err := c.service.Report(c.ctx, target) // before the delivery, which ends a wait
	if err != nil {
		return err
	}
	signal.Reason = c.String("reason")
	if err := c.service.Signal(c.ctx, target, signal); err != nil {
		return err
	}
	if awaited := listAwaitedSignals(report); len(awaited) > 0 && !slices.Contains(awaited, name) {
		printNotice(fmt.Sprintf("No step waits for %q yet, so it is kept for later. The run waits for: %s", name, strings.Join(awaited, ", ")))
	}
	if c.Bool("json") {
		return c.printJSON(view.FromSummary(run))
	}
	c.stdout.Printf("Sent %s to run %s.", display.EscapeLine(name), display.EscapeLine(report.ID))
	if run, err = c.service.FindRootRun(c.ctx, run); err != nil {
		return err
	}
	if run.Parked {
		c.stdout.SuggestResumeOfParked(run)
	} else if runs.IsResumable(run) {
		c.stdout.SuggestCommand("No process is running it. To continue it", "resume", run.ID)
	}
	return nil
}

func listAwaitedSignals(report *engine.Report) []string {
	var names []string
	for i := range report.Steps {
		if step := &report.Steps[i]; step.Status == engine.Waiting && step.Signal != "" {
			names = append(names, step.Signal)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
