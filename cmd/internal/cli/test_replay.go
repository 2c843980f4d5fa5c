package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/cmd/internal/replay"
	"github.com/ruflo-engine/ruflo/engine"
)

// replayResult is the JSON that test --from-run prints.
type replayResult struct {
	Run    string `json:"run"`
	Source string `json:"source"`
	// Error is the failure of the generated test, if it fails.
	Error string `json:"error"`
}

func printReplay(c *commandContext) error {
	if c.NArg() > 0 || c.IsSet("run") {
		return errors.New("--from-run prints a test and runs none, so it takes no FILE and no --run; save it with > replay_test.star")
	}
	run, err := c.findRun(c.String("from-run"), isSkipped)
	if err != nil {
		return err
	}
	report, err := c.service.Report(c.ctx, run.ID)
	if err != nil {
		return err
	}
	if report.Status != engine.Success && len(report.Steps) == 0 {
		return fmt.Errorf("run %s is %s and never began, so there is nothing to replay", run.ID, run.Status)
	}
	inputs, err := c.service.ReadInputs(c.ctx, run.ID)
	if err != nil {
		return err
	}
	suite, err := newSuite(c, filepath.Join(c.cwd, "replay_test.star"))
	if err != nil {
		return err
	}
	suite.Root = filepath.Dir(c.dir)
	source, failure := replay.Write(c.ctx, suite, report, inputs)
	result := replayResult{Run: run.ID, Source: source}
	if failure != nil {
		result.Error = failure.Error()
		printNotice("This test needs an edit before it passes. The flow may have changed since the run, or it needs a result that had to be left out:\n" + result.Error)
	}
	if c.Bool("json") {
		return c.printJSON(result)
	}
	_, err = c.stdout.Out.WriteString(source)
	return c.ignoreWriteError(err)
}
