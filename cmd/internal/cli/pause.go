package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

func newPauseCommand() *command {
	return &command{
		name: "pause", operands: []string{"[FLOW]"}, summary: "Hold a flow's schedule and triggers, or a run",
		details: `FLOW is a flow's file or name. Its active runs continue, and it can still be
started by hand. Events are queued until "ruflo unpause".
With --run, that run and its subflows finish their running steps and start no others.`,
		flags: []cli.Flag{&cli.StringFlag{Name: "run", Usage: "pause the run `RUN` instead of a flow"}, jsonFlag()},
		run:   func(c *commandContext) error { return setPaused(c, true) },
	}
}

func newUnpauseCommand() *command {
	return &command{
		name: "unpause", operands: []string{"[FLOW]"}, summary: "Release a paused flow or run",
		details: "Its queued events start, and flow(catchup=) decides which of the past slots run.",
		flags:   []cli.Flag{&cli.StringFlag{Name: "run", Usage: "unpause the run `RUN` instead of a flow"}, jsonFlag()},
		run:     func(c *commandContext) error { return setPaused(c, false) },
	}
}

func setPaused(c *commandContext, isPaused bool) error {
	switch hasRun := c.String("run") != ""; {
	case hasRun == c.Args().Present():
		return errors.New("name either a FLOW, or a run with --run RUN")
	case hasRun:
		return setRunPaused(c, isPaused)
	}
	return setFlowPaused(c, isPaused)
}

func setRunPaused(c *commandContext, isPaused bool) error {
	run, err := c.findRun(c.String("run"), isSkipped)
	if err == nil {
		run, err = c.service.SetRunPaused(c.ctx, run.ID, isPaused)
	}
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return c.printJSON(view.FromSummary(run))
	case isPaused:
		c.stdout.Printf("Run %s is paused. Its running steps continue.", display.EscapeLine(run.ID))
		c.stdout.SuggestCommand("To let it start new steps", "unpause --run", run.ID)
	default:
		c.stdout.Printf("Run %s is not paused.", display.EscapeLine(run.ID))
	}
	return nil
}

func setFlowPaused(c *commandContext, isPaused bool) error {
	flow, err := c.resolveFlowName(c.Args().First())
	if err != nil {
		return err
	}
	since, err := trigger.SetPaused(c.ctx, c.service, flow, isPaused)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return c.printJSON(view.NewPause(flow, since))
	case isPaused:
		c.stdout.Printf("The schedule and the triggers of %s are paused.", display.EscapeLine(flow))
		c.stdout.SuggestCommand("To release them", "unpause", flow)
	default:
		c.stdout.Printf("%s is not paused.", display.EscapeLine(flow))
	}
	return nil
}

// resolveFlowName opens the service, and returns the name of the flow that operand selects. A name must
// belong to a flow that has runs, is paused, or is under the working directory.
func (c *workspaceHandle) resolveFlowName(operand string) (string, error) {
	service, filter, err := c.openRuns(operand)
	if err != nil {
		return "", err
	}
	if filter.File != "" {
		return c.findFileFlowName(filter.File, operand)
	}
	since, err := trigger.ReadPause(c.ctx, service, operand)
	if err != nil || !since.IsZero() {
		return operand, err
	}
	if history, err := service.List(c.ctx, backend.Filter{Flow: operand, Limit: 1}); err != nil || len(history) > 0 && operand != "" {
		return operand, err
	}
	flows, _, err := c.readFlows(".")
	var names []string
	for _, flow := range flows {
		names = append(names, flow.Name)
	}
	if err == nil && !slices.Contains(names, operand) {
		err = fmt.Errorf("no flow under this directory is named %q%s", operand, formatSuggestion(operand, names))
	}
	return operand, err
}

// findFileFlowName returns the name that file declares or, if its evaluation fails, that of its last run.
func (c *workspaceHandle) findFileFlowName(file, operand string) (string, error) {
	flow, loadErr := c.describeFlow(operand, nil)
	if loadErr == nil {
		return flow.Settings.Name, nil
	}
	history, err := c.service.List(c.ctx, backend.Filter{File: file, Limit: 1})
	if err != nil || len(history) == 0 {
		return "", cmp.Or(err, loadErr)
	}
	return history[0].Flow, nil
}
