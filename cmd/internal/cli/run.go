package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

func newRunCommand() *command {
	return &command{
		name: "run", operands: []string{"[FILE]"}, summary: "Run a flow",
		details: `FILE is flow.star unless named. The first Ctrl-C cancels the run and lets its
clean-up steps run; the second stops everything at once.

Exit status: 0 success, 1 failed, 2 nothing ran, 3 skipped or still waiting,
130 cancelled.`,
		flags: slices.Concat(paramFlags(), []cli.Flag{
			&cli.IntFlag{Name: "parallel", Aliases: []string{"j"}, Usage: "run at most `N` steps at once"},
			&cli.BoolFlag{Name: "fail-fast", Usage: "stop the other steps when one fails"},
			&cli.StringSliceFlag{Name: "only", KeepSpace: true, Usage: "run just `STEP` and what it needs; may be repeated"},
			&cli.BoolFlag{Name: "no-cache", Usage: "run cached steps anyway"},
			&cli.StringFlag{Name: "time", Usage: "set run.time to `TIME`, such as 2026-03-01 or \"2026-03-01 14:30\" in the flow's time zone"},
			&cli.StringFlag{Name: "id", Usage: "name the run `ID`; if it exists, start nothing and report it"},
		}, sessionFlags()),
		run: runFlow, help: listParams,
	}
}

func runFlow(c *commandContext) error {
	request, err := c.parseStartRequest()
	if err != nil {
		return err
	}
	runs, err := c.openService(request.File)
	if err != nil {
		return err
	}
	if c.Bool("dry-run") {
		request.Observer = noticeObserver{}
		return c.printPlan(runs.PreviewStart(c.ctx, request))
	}
	if c.store != nil {
		// Opening the database takes longer than everything else that precedes the first commit.
		var opening sync.WaitGroup
		opening.Go(c.store.Prepare)
		defer opening.Wait()
	}
	return c.executeRun(func(ctx context.Context, session backend.Session) (backend.Run, error) {
		request.Session = session
		run, err := runs.Start(ctx, request)
		if err != nil && host.IsTestFile(request.File) {
			err = fmt.Errorf("%w\nTo run a test file: ruflo test %s", err, quoteShellWord(c.Args().First()))
		}
		if extension := filepath.Ext(request.File); err != nil && slices.Contains([]string{".sh", ".py"}, extension) {
			err = fmt.Errorf("%w\nA flow is a Starlark file, whose steps may run a %s file. To write a first one: ruflo init", err, extension)
		}
		return run, err
	})
}

func (c *workspaceHandle) parseStartRequest() (request backend.StartRequest, err error) {
	request = backend.StartRequest{
		ID: c.String("id"), Trigger: engine.TriggerCommand,
		Parallel: c.Int("parallel"), FailFast: c.Bool("fail-fast"), NoCache: c.Bool("no-cache"), Only: c.StringSlice("only"),
	}
	if c.IsSet("parallel") && request.Parallel == 0 {
		return request, errors.New("--parallel must be 1 or more")
	}
	if request.File, err = c.findFlowFile(c.Args().First()); err != nil {
		return request, err
	}
	if request.Params, err = c.parseParams(); err != nil || !c.IsSet("time") {
		return request, err
	}
	flow, err := c.describeFlow(c.Args().First(), nil)
	if err == nil {
		request.Time, err = schedule.ParseRunTime("--time", c.String("time"), flow.Settings.Timezone)
	}
	return request, err
}

// listParams adds the flow's own parameters to the help.
func listParams(c *commandContext) {
	flow, err := c.describeFlow(c.Args().First(), nil)
	if flow != nil && flow.Settings.Description != "" {
		c.stdout.Printf("\n%s: %s", display.EscapeLine(flow.Settings.Name), display.EscapeText(flow.Settings.Description))
	}
	if flow != nil && len(flow.Params) > 0 {
		c.stdout.Printf("\nParameters of %s:", display.EscapeLine(display.ShortenPath(c.cwd, flow.File)))
		c.stdout.PrintParams(flow.Params)
	}
	if err != nil && c.Args().Present() {
		c.stderr.Printf("\nThe flow could not be read to its end: %s", display.EscapeText(err.Error()))
	}
}
