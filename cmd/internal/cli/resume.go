package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

func newResumeCommand() *command {
	return &command{
		name: "resume", operands: []string{"[RUN]"}, summary: "Continue a run that failed, was stopped or is waiting",
		details: `It reads the flow as it is now, so fix the cause first. Finished steps are
kept unless their action changed; those that are redone are named, with the reason.

` + runForms + ` Without RUN it takes the one flow whose last run is unfinished.`,
		flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "pinned", Usage: "use the sources stored with the run, not the current ones"},
			&cli.BoolFlag{Name: "refresh", Usage: "read env(), glob() and state.get() again"},
			&cli.BoolFlag{Name: "no-cache", Usage: "run the remaining steps even if they are cached"},
			&cli.StringSliceFlag{Name: "rerun", KeepSpace: true, Usage: "run `STEP` and its dependants again; * matches any text; may be repeated"},
			&cli.BoolFlag{Name: "rerun-failed", Usage: "also run the steps whose failure was allowed again"},
			&cli.StringSliceFlag{Name: "mark-done", KeepSpace: true, Usage: "count `STEP` as done without running it; may be repeated"},
		}, sessionFlags()...),
		run: resumeRun,
	}
}

func resumeRun(c *commandContext) error {
	run, err := selectRunToResume(c)
	if err != nil {
		return err
	}
	request := backend.ResumeRequest{
		ID: run.ID, Pinned: c.Bool("pinned"), Refresh: c.Bool("refresh"), NoCache: c.Bool("no-cache"),
		Rerun: c.StringSlice("rerun"), RerunFailed: c.Bool("rerun-failed"), MarkDone: c.StringSlice("mark-done"),
	}
	if c.Bool("dry-run") {
		request.Observer = noticeObserver{}
		return c.printPlan(c.service.PreviewResume(c.ctx, request))
	}
	return c.executeRun(func(ctx context.Context, session backend.Session) (backend.Run, error) {
		request.Session = session
		return c.service.Resume(ctx, request)
	})
}

func isSkipped(run engine.Summary) bool { return run.Status == engine.Skipped }

func selectRunToResume(c *commandContext) (engine.Summary, error) {
	if c.Args().Present() {
		return c.findRun(c.Args().First(), isSkipped)
	}
	service, err := c.openService("")
	if err != nil {
		return engine.Summary{}, err
	}
	unfinished, err := service.ListResumable(c.ctx)
	if err != nil {
		return engine.Summary{}, err
	}
	if len(unfinished) > 1 {
		var choices strings.Builder
		for _, run := range unfinished {
			fmt.Fprintf(&choices, "\n  %s  # %s, %s", c.formatCommand("resume", run.ID), run.Flow, run.Status)
		}
		return engine.Summary{}, fmt.Errorf("the last runs of several flows are unfinished; specify the run to resume:%s", &choices)
	}
	// --rerun also applies to a finished run, so it selects the last run.
	if len(unfinished) == 1 && !c.IsSet("rerun") && !c.Bool("rerun-failed") {
		return unfinished[0], nil
	}
	return c.findRun(lastRun, isSkipped)
}
