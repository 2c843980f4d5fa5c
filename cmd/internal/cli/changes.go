package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/changes"
)

func newReplayCommand() *command {
	return &command{
		name: "replay", operands: []string{"[FILE]"}, summary: "List the past runs that the edited flow would have changed",
		details: `Runs FILE against the recorded inputs and results of its latest runs, with no
side effects. Exit status: 0 if no run would differ, 1 if one would, 2 if no run
can be replayed.`,
		flags: []cli.Flag{&cli.IntFlag{Name: "runs", Value: 20, Usage: "replay the latest `N` runs that have ended"}, jsonFlag()},
		run:   replayFlow,
	}
}

func newDiffCommand() *command {
	return &command{
		name: "diff", operands: []string{"[RUN]", "[RUN]"}, summary: "Compare a run with the last success before it",
		details: runForms + " Without RUN it compares the last run. With two, it compares the second with the first.",
		flags:   []cli.Flag{jsonFlag()},
		run:     diffRuns,
	}
}

// newAnalyzer returns the analyzer for the open service and the workspace of flowFile.
func (c *workspaceHandle) newAnalyzer(flowFile string) (changes.Analyzer, error) {
	dir, err := c.findWorkspaceDir(flowFile)
	return changes.Analyzer{Service: c.service, Root: filepath.Dir(dir)}, err
}

func replayFlow(c *commandContext) error {
	if c.Int("runs") < 1 {
		return errors.New("--runs must be 1 or more")
	}
	file, err := c.findFlowFile(c.Args().First())
	if err != nil {
		return err
	}
	if _, err := c.openService(file); err != nil {
		return err
	}
	analyzer, err := c.newAnalyzer(file)
	if err != nil {
		return err
	}
	report, err := analyzer.Replay(c.ctx, file, c.Int("runs"))
	if err != nil {
		return err
	}
	if report.ReplayedCount+len(report.NotReplayed) == 0 {
		return fmt.Errorf("no run of %s has ended in %s, so there is nothing to replay", display.ShortenPath(c.cwd, file), c.formatWorkspaceName())
	}
	if c.Bool("json") {
		err = c.printJSON(report)
	} else {
		c.stdout.PrintReplay(report)
	}
	switch {
	case err != nil:
		return err
	case len(report.Runs) > 0:
		return exitError{status: exitFailed}
	case report.ReplayedCount == 0:
		return exitError{status: exitRejected}
	}
	return nil
}

func diffRuns(c *commandContext) error {
	run, err := c.findRun(c.Args().Get(max(c.NArg()-1, 0)), isSkipped)
	if err != nil {
		return err
	}
	var base engine.Summary
	if c.NArg() == 2 {
		base, err = c.findRun(c.Args().First(), isSkipped)
	} else if base, err = c.service.FindPreviousSuccess(c.ctx, run.RunInfo); errors.Is(err, backend.ErrNotFound) {
		err = fmt.Errorf("no run of %s succeeded before run %s; name the two runs to compare", run.Flow, run.ID)
	}
	if err != nil {
		return err
	}
	analyzer, err := c.newAnalyzer(run.File)
	if err != nil {
		return err
	}
	report, err := analyzer.Diff(c.ctx, base.ID, run.ID)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(report)
	}
	c.stdout.PrintDiff(report)
	return nil
}

// suggestDiff prints the diff command for a failed run, if its flow has succeeded before.
func (c *commandContext) suggestDiff(page *display.Page, run engine.Summary, stepCount int) {
	if run.Status != engine.Failed || stepCount == 0 {
		return
	}
	if _, err := c.service.FindPreviousSuccess(c.ctx, run.RunInfo); err == nil {
		page.SuggestCommand("To see what changed since the last success", "diff", run.ID)
	}
}
