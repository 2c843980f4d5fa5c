package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

func newShowCommand() *command {
	return &command{
		name: "show", operands: []string{"[RUN]", "[STEP]"}, summary: "Show a run's steps, or one step in full",
		details: runForms + " Without RUN it shows the last run.",
		flags:   []cli.Flag{jsonFlag()},
		run:     showRun,
	}
}

func showRun(c *commandContext) error {
	run, name, err := c.resolveRunAndStep()
	if err != nil {
		return err
	}
	activity, err := c.service.ListAudit(c.ctx, runs.AuditFilter{Run: run.ID})
	if err != nil {
		return err
	}
	if name == "" && !c.Bool("json") {
		return c.printRun(run, activity)
	}
	report, err := c.service.Report(c.ctx, run.ID)
	if err != nil {
		return err
	}
	c.service.AnnotateChildWaits(c.ctx, report)
	if name != "" {
		step, err := findStep(report, name)
		if err != nil {
			return err
		}
		report.Steps = []engine.StepReport{*step}
	}
	if err := c.service.Materialize(c.ctx, report); err != nil {
		return err
	}
	if c.Bool("json") {
		shown := view.FromReport(report)
		shown.Activity = activity
		return c.printJSON(shown)
	}
	c.stdout.PrintStep(report, &report.Steps[0])
	return nil
}

// printRun replays run only if it has no stored listing in the current format.
func (c *commandContext) printRun(run engine.Summary, activity []runs.AuditEntry) (err error) {
	stored, report := c.service.ReadListing(c.ctx, run)
	listing, isValid := display.ParseListing(stored)
	if !isValid {
		if report, err = c.service.Report(c.ctx, run.ID); err != nil {
			return err
		}
		c.service.AnnotateChildWaits(c.ctx, report)
		c.service.StoreViews(c.ctx, report)
		listing = display.NewListing(report)
	}
	c.stdout.PrintRun(report, listing, activity)
	c.suggestDiff(c.stdout, report.Summary, listing.Outcome.StepCount)
	return nil
}
