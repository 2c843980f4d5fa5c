package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// slotLayout is the time format of a slot.
const slotLayout = "Mon 2006-01-02 15:04:05 MST"

func newBackfillCommand() *command {
	return &command{
		name: "backfill", operands: []string{"FILE"}, summary: "Run a schedule's past slots",
		details: `Runs the slots from --from to --to, both included, oldest first, each with its
own run.time. A slot that succeeded is skipped, and one that failed is
resumed. TIME is 2026-03-01 (that whole day), "2026-03-01 14:30" or RFC 3339,
in the flow's time zone unless it names an offset.

Exit status: 0 if every slot has succeeded, else as for run.`,
		flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "from", Usage: "start at `TIME`"},
			&cli.StringFlag{Name: "to", Usage: "end at `TIME` (now by default)"},
			&cli.StringSliceFlag{Name: "rerun", KeepSpace: true, Usage: "also in slots that succeeded, run `" + optionalStep + "` and its dependants again, or else all steps"},
		}, paramFlags(), sessionFlags()),
		run: runBackfill,
	}
}

// backfillPrinter renders the slots of a backfill.
type backfillPrinter struct {
	*commandContext
	results []view.Run
	// unfinished is the exit error for the slots that did not succeed.
	unfinished error
}

func runBackfill(c *commandContext) error {
	flow, err := c.describeFlow(c.Args().First(), nil)
	if err != nil {
		return err
	}
	if flow.Settings.Schedule == "" {
		return fmt.Errorf(`%s has no schedule, and so no slots; add one such as flow(schedule = "@daily")`, c.Args().First())
	}
	slots, err := schedule.Parse(flow.Settings.Schedule, flow.Settings.Timezone)
	if err != nil {
		return err
	}
	from, to, err := schedule.ParsePeriod("--", c.String("from"), c.String("to"), slots.Location(), time.Now())
	if err != nil {
		return err
	}
	printer := &backfillPrinter{commandContext: c, results: []view.Run{}}
	backfill := trigger.Backfill{Flow: flow.Settings.Name, File: flow.File, Rerun: c.StringSlice("rerun"), OnSlot: printer.printSlot}
	if !c.Bool("dry-run") {
		backfill.Executor = printer
	}
	if backfill.Params, err = c.parseParams(); err != nil {
		return err
	}
	if backfill.Service, err = c.openService(flow.File); err != nil {
		return err
	}
	if err = backfill.Run(c.ctx, slots, from, to); errors.Is(err, trigger.ErrBackfillCancelled) {
		err = getExitError(engine.Cancelled)
	}
	return printer.printResults(err)
}

func (b *backfillPrinter) printResults(err error) error {
	if _, hasExitStatus := errors.AsType[exitError](err); err != nil && !hasExitStatus && len(b.results) > 0 {
		err = exitError{exitFailed, err}
	}
	if err == nil && len(b.results) == 0 {
		printNotice("The schedule has no slot in that period.")
	}
	if b.Bool("json") && (err == nil || len(b.results) > 0) {
		err = errors.Join(err, b.printJSON(b.results))
	}
	if err != nil {
		return err
	}
	return b.unfinished
}

func (b *backfillPrinter) StartSlot(_ context.Context, _ string, request backend.StartRequest) (*engine.Report, error) {
	return b.executeRun(func(ctx context.Context, session backend.Session) (backend.Run, error) {
		request.Session = session
		return b.service.Start(ctx, request)
	})
}

func (b *backfillPrinter) ResumeSlot(_ context.Context, _ engine.Summary, request backend.ResumeRequest) (*engine.Report, error) {
	return b.executeRun(func(ctx context.Context, session backend.Session) (backend.Run, error) {
		request.Session = session
		return b.service.Resume(ctx, request)
	})
}

func (b *backfillPrinter) executeRun(start startFunc) (*engine.Report, error) {
	report, err := b.followRun(start)
	if err == nil && report.Status != engine.Success {
		b.stderr.PrintOutcome(report)
		_ = b.stderr.Out.Flush() // a write error on stderr cannot be reported
	}
	return report, err
}

func (b *backfillPrinter) printSlot(slot time.Time, run engine.Summary, action trigger.SlotAction) {
	var note string
	switch {
	case action == trigger.SlotSkip:
		note = "from before"
	case !b.Bool("dry-run"):
	case action == trigger.SlotStart:
		note = "would run"
	case action == trigger.SlotRerun:
		note = "would run again"
	default:
		note = "would be resumed"
	}
	result := view.FromSummary(run)
	result.DryRun = b.Bool("dry-run")
	b.results = append(b.results, result)
	if failed, _ := errors.AsType[exitError](b.unfinished); run.Status != engine.Success && !result.DryRun && failed.status != exitFailed {
		b.unfinished = getExitError(run.Status)
	}
	if !b.Bool("json") {
		b.stdout.Printf("%s", strings.TrimSpace(fmt.Sprintf("%s  %s  %-9s %s", slot.Format(slotLayout), display.EscapeLine(run.ID), run.Status, note)))
		_ = b.stdout.Out.Flush() // finish reports a write error
	}
}
