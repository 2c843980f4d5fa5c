package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// lastRun is the RUN operand that selects the newest run.
const lastRun = "last"

// isFileOperand reports whether operand is a file path rather than a flow name or run ID.
func isFileOperand(word string) bool {
	info, err := os.Stat(word)
	return strings.HasSuffix(word, ".star") || err == nil && !info.IsDir() && strings.Contains(word, "/")
}

// openRuns opens the workspace of flow, a file or name, and returns the filter for its runs. An empty flow matches
// all runs.
func (c *workspaceHandle) openRuns(flow string) (*runs.Service, backend.Filter, error) {
	filter := backend.Filter{Flow: flow}
	if isFileOperand(flow) {
		filter = backend.Filter{File: c.resolvePath(flow)}
	}
	runs, err := c.openService(filter.File)
	return runs, filter, err
}

// findRun resolves a RUN operand. exclude is passed to ResolveRun, and may be nil.
func (c *workspaceHandle) findRun(word string, exclude func(engine.Summary) bool) (engine.Summary, error) {
	if word == lastRun {
		word = ""
	}
	runs, filter, err := c.openRuns(word)
	if err != nil {
		return engine.Summary{}, err
	}
	run, err := runs.ResolveRun(c.ctx, filter, exclude)
	if errors.Is(err, backend.ErrNotFound) {
		err = c.newNotFoundError(word)
	}
	return run, err
}

// runNotFoundError is backend.ErrNotFound with a message for the command line.
type runNotFoundError string

func (m runNotFoundError) Error() string { return string(m) }
func (runNotFoundError) Unwrap() error   { return backend.ErrNotFound }

func (c *workspaceHandle) newNotFoundError(word string) error {
	switch {
	case word == "":
		return runNotFoundError(fmt.Sprintf(`there are no runs in %s yet; "ruflo run" starts one`, c.formatWorkspaceName()))
	case isFileOperand(word):
		return runNotFoundError(fmt.Sprintf("there are no runs of %s in %s", word, c.formatWorkspaceName()))
	}
	return runNotFoundError(fmt.Sprintf("there is no run %q in %s; to list the runs: %s", word, c.formatWorkspaceName(), c.formatCommand("history")))
}

func (c *workspaceHandle) formatWorkspaceName() string {
	if c.service != nil && c.service.IsCluster() {
		return c.service.ClusterStorage()
	}
	name := display.ShortenPath(c.cwd, c.dir)
	if domain := c.String("domain"); domain != "" {
		name += " (domain " + domain + ")"
	}
	return name
}

// resolveRunAndStep resolves the operands [RUN] [STEP]. A single operand that matches no run may be a step of the
// last run.
func (c *workspaceHandle) resolveRunAndStep() (engine.Summary, string, error) {
	word := c.Args().First()
	run, err := c.findRun(word, nil)
	if c.NArg() != 1 || !errors.Is(err, backend.ErrNotFound) {
		return run, c.Args().Get(1), err
	}
	if last, missing := c.findRun(lastRun, nil); missing == nil {
		if report, readErr := c.service.Report(c.ctx, last.ID); readErr == nil && slices.Contains(listStepNames(report), word) {
			return last, word, nil
		}
	}
	return run, "", err
}

func listStepNames(report *engine.Report) []string {
	names := make([]string, len(report.Steps))
	for i := range report.Steps {
		names[i] = report.Steps[i].Step.Name
	}
	return names
}

func findStep(report *engine.Report, name string) (*engine.StepReport, error) {
	names := listStepNames(report)
	if i := slices.Index(names, name); i >= 0 {
		return &report.Steps[i], nil
	}
	return nil, fmt.Errorf("run %s has no step %q%s", report.ID, name, formatSuggestion(name, names))
}
