package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/sim"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
)

func newTestCommand() *command {
	return &command{
		name: "test", operands: []string{"[FILE...]"}, summary: "Run the tests of flows and libraries, with no side effects",
		details: `Runs each test_* function of each *_test.star file. A directory selects all of
them below it, and a flow for the test file beside it; without FILE, it is the
current directory. Exit status: 0 if all pass, 1 if one fails, 2 if there are none.`,
		flags: append([]cli.Flag{
			&cli.StringFlag{Name: "run", Usage: "run only the tests whose names match the regular expression `PATTERN`"},
			&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "list the tests that pass too, with what they print"},
			&cli.StringFlag{Name: "from-run", Usage: "print a test that replays `RUN` from mocks, to be saved in the current directory"},
			&cli.BoolFlag{Name: "faults", Usage: "report what a fault in each step of the flow FILE causes; -p sets its parameters"},
			jsonFlag(),
		}, paramFlags()...),
		run: runTests,
	}
}

// testReport is the JSON that test prints.
type testReport struct {
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
	Tests  []testResult `json:"tests"`
}

// testResult has no Name when its file could not be evaluated.
type testResult struct {
	File       string  `json:"file"`
	Name       string  `json:"name"`
	Status     string  `json:"status"`
	DurationMS float64 `json:"duration_ms"`
	Error      string  `json:"error"`
	Output     string  `json:"output"`
}

func runTests(c *commandContext) error {
	if c.Bool("faults") {
		return reportFaults(c)
	}
	if c.IsSet("param") || c.IsSet("params") {
		return errors.New("-p and --params require --faults; a test passes parameters with simulate(params = ...)")
	}
	if c.IsSet("from-run") {
		return printReplay(c)
	}
	namePattern, err := regexp.Compile(c.String("run"))
	if err != nil {
		return fmt.Errorf("--run expects a regular expression: %w", err)
	}
	files, err := findTestFiles(c)
	if err != nil {
		return err
	}
	var report testReport
	for _, file := range files {
		suite, err := newSuite(c, file)
		if err != nil {
			return err
		}
		runSuite(c, suite, namePattern, &report)
	}
	if len(report.Tests) == 0 {
		return fmt.Errorf("no test's name matches --run %q", namePattern)
	}
	if c.Bool("json") {
		err = c.printJSON(report)
	} else {
		c.stdout.Printf("\n%d passed, %d failed", report.Passed, report.Failed)
	}
	if err == nil && report.Failed > 0 {
		return exitError{status: exitFailed}
	}
	return err
}

func newSuite(c *commandContext, file string) (flowtest.Suite, error) {
	dir, err := c.findWorkspaceDir(file)
	actions := builtins.All()
	return flowtest.Suite{Actions: actions, Simulate: sim.Simulator(actions), File: file, Root: filepath.Dir(dir)}, err
}

func runSuite(c *commandContext, suite flowtest.Suite, namePattern *regexp.Regexp, report *testReport) {
	before, began := *report, time.Now()
	names, err := suite.Tests(c.ctx)
	if err != nil {
		addResult(c, report, testResult{File: suite.File}, err)
		return
	}
	for _, name := range names {
		if !namePattern.MatchString(name) {
			continue
		}
		var output strings.Builder
		started := time.Now()
		err := suite.Run(c.ctx, name, func(line string) { output.WriteString(line + "\n") })
		took := float64(time.Since(started).Microseconds()) / 1000
		addResult(c, report, testResult{File: suite.File, Name: name, DurationMS: took, Output: output.String()}, err)
	}
	if passed := report.Passed - before.Passed; passed > 0 && report.Failed == before.Failed && !c.Bool("json") && !c.Bool("verbose") {
		c.stdout.Printf("%s %s  %s, %s", c.stdout.ApplyAttribute(display.Green, "ok  "), display.EscapeLine(display.ShortenPath(c.cwd, suite.File)),
			display.FormatCount(passed, "test"), display.FormatDuration(time.Since(began)))
	}
	_ = c.stdout.Out.Flush() // finish reports a write error
}

func addResult(c *commandContext, report *testReport, result testResult, failure error) {
	mark := c.stdout.ApplyAttribute(display.Green, "ok  ")
	if failure == nil {
		result.Status = "passed"
		report.Passed++
	} else {
		result.Status, result.Error, mark = "failed", failure.Error(), c.stdout.ApplyAttribute(display.Red, "FAIL")
		report.Failed++
	}
	if report.Tests = append(report.Tests, result); c.Bool("json") || failure == nil && !c.Bool("verbose") {
		return
	}
	c.stdout.Printf("%s %s", mark, strings.TrimSpace(display.EscapeLine(display.ShortenPath(c.cwd, result.File)+"  "+result.Name)))
	for line := range strings.Lines(result.Output + result.Error) {
		c.stdout.Printf("     %s", display.EscapeText(strings.TrimSuffix(line, "\n")))
	}
}

// findTestFiles returns the absolute paths of the test files that the operands select.
func findTestFiles(c *commandContext) (files []string, err error) {
	paths := c.Args().Slice()
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var noTestsErr error
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := findTestFilesAt(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			noTestsErr = fmt.Errorf("found no tests for %s; they go in a file whose name ends in _test.star", path)
		}
		for _, file := range found {
			if file = c.resolvePath(file); !seen[file] {
				files, seen[file] = append(files, file), true
			}
		}
	}
	if len(files) == 0 {
		return nil, noTestsErr
	}
	return files, nil
}

func findTestFilesAt(path string) (files []string, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file or directory %s; to pick tests by name, use --run", path)
	case err != nil:
		return nil, err
	case host.IsTestFile(path) && !info.IsDir():
		return []string{path}, nil
	case !info.IsDir():
		beside := strings.TrimSuffix(path, ".star") + "_test.star"
		if _, err := os.Stat(beside); err == nil {
			files = append(files, beside)
		}
		return files, nil
	}
	return listFilesWithSuffix(path, "_test.star")
}
