package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/store"
)

func newValidateCommand() *command {
	return &command{
		name: "validate", operands: []string{"[PATH...]"}, summary: "Check flows without running or writing anything",
		details: `PATH is flow.star by default. A directory selects every flow and library below it.
A required parameter that is not given gets a placeholder of its type.
Exit status: 0 if every flow is valid, else 2.`,
		flags: append(paramFlags(), jsonFlag()),
		run:   validateFlows,
	}
}

// validationResult is the JSON for one file.
type validationResult struct {
	File  string `json:"file"`
	Valid bool   `json:"valid"`
	Flow  string `json:"flow"`
	Steps int    `json:"steps"`
	Error string `json:"error"`
	// NextRuns are the next slots of a flow that has a schedule.
	NextRuns []time.Time `json:"next_runs,omitzero"`
}

// validation is the state of one validate command.
type validation struct {
	*commandContext
	results []validationResult
	// invalidPaths are the files with errors, and printedErrors the messages so far, which several files may share.
	invalidPaths  []string
	printedErrors map[string]bool
}

func validateFlows(c *commandContext) error {
	names := c.Args().Slice()
	if len(names) == 0 {
		names = []string{defaultFlowFile}
	}
	// "ruflo validate *.star" ignores test files.
	if flows := slices.DeleteFunc(slices.Clone(names), host.IsTestFile); len(flows) > 0 && len(flows) < len(names) {
		printNotice(fmt.Sprintf(`Leaving out %s, which "ruflo test" checks.`, display.FormatCount(len(names)-len(flows), "test file")))
		names = flows
	}
	v := &validation{commandContext: c, printedErrors: map[string]bool{}}
	for _, name := range names {
		if host.IsDirectory(name) {
			v.validateDirectory(name)
		} else {
			flow, err := c.describeFlow(name, printNotice)
			v.addResult(name, flow, err)
		}
	}
	if c.Bool("json") {
		if err := c.printJSON(v.results); err != nil {
			return err
		}
	}
	if len(v.invalidPaths) == 0 {
		return nil
	} else if len(v.results) == 1 {
		return exitError{status: exitRejected}
	}
	return fmt.Errorf("errors in %d of %d files: %s", len(v.invalidPaths), len(v.results), strings.Join(v.invalidPaths, ", "))
}

// validateDirectory validates the files that "ruflo serve dir" evaluates. A valid library has no result.
func (v *validation) validateDirectory(dir string) {
	paths, err := registry.ListScripts(v.resolvePath(dir))
	resultCount, flowsByName := len(v.results), map[string]*registry.Entry{}
	for _, path := range paths {
		path = display.ShortenPath(v.cwd, path)
		flow, err := v.describeFlow(path, printNotice)
		if err == nil && !registry.IsFlow(flow, v.getDefaultName(flow.File)) {
			continue
		}
		if err == nil {
			err = checkServable(flow, path, flowsByName)
		}
		v.addResult(path, flow, err)
	}
	if projectFile := filepath.Join(dir, host.ProjectFileName); host.IsProjectFile(projectFile) {
		if _, err := v.describeFlow(projectFile, nil); err != nil {
			v.addResult(projectFile, nil, err)
		}
	}
	if len(v.results) == resultCount {
		v.addResult(dir, nil, cmp.Or(err, fmt.Errorf("there is no flow below %s", dir)))
	}
}

// checkServable returns the reason why a server would reject the flow in path, and adds it to flowsByName.
func checkServable(flow *engine.Flow, path string, flowsByName map[string]*registry.Entry) error {
	if owner, isTaken := flowsByName[flow.Settings.Name]; isTaken {
		return fmt.Errorf("%s: the name %q belongs to %s: set a different name with flow(name=)", path, flow.Settings.Name, owner.File)
	}
	flowsByName[flow.Settings.Name] = &registry.Entry{File: path, Triggers: flow.Triggers}
	return cmp.Or(registry.NewEntry(flow).Err, registry.CheckTriggerCycle(flowsByName, flow.Settings.Name))
}

// getDefaultName returns the name that the flow in file has if it declares none.
func (v *validation) getDefaultName(file string) string {
	dir, _ := v.findWorkspaceDir(file) // the evaluation of file reported any error
	links, _ := store.ReadLinks(dir)
	return engine.LoadRequest{File: file, Root: filepath.Dir(dir), DefaultName: backend.FindLinkedName(links, file)}.GetDefaultName()
}

// addResult records and prints the result of evaluating path.
func (v *validation) addResult(path string, flow *engine.Flow, err error) {
	if err != nil {
		v.addFailure(path, err)
		return
	}
	result := validationResult{File: flow.File, Valid: true, Flow: flow.Settings.Name, Steps: len(flow.Steps), NextRuns: listNextRuns(flow)}
	if v.results = append(v.results, result); v.Bool("json") {
		return
	}
	v.stdout.Printf("%s: %s, %s", display.EscapeLine(path), v.stdout.ApplyAttribute(display.Green, "ok"), display.EscapeLine(summarizeFlow(flow)))
	for _, slot := range result.NextRuns {
		v.stdout.Printf("  next run: %s", slot.Format(slotLayout))
	}
	_ = v.stdout.Out.Flush() // to stay in order with the errors; finish reports a failure
}

func (v *validation) addFailure(path string, err error) {
	failures := []error{err}
	if diagnosed, ok := errors.AsType[*lang.Error](err); ok {
		for _, other := range diagnosed.Others {
			failures = append(failures, other)
		}
	}
	for _, failure := range failures {
		if !v.printedErrors[failure.Error()] {
			v.printedErrors[failure.Error()] = true
			printError(failure)
		}
	}
	v.invalidPaths = append(v.invalidPaths, path)
	v.results = append(v.results, validationResult{File: v.resolvePath(path), Error: errors.Join(failures...).Error()})
}

func listNextRuns(flow *engine.Flow) []time.Time {
	slots, err := schedule.Parse(flow.Settings.Schedule, flow.Settings.Timezone)
	if err != nil {
		return nil // no schedule: evaluation rejects an invalid one
	}
	return slots.Upcoming(time.Now(), 3)
}

// summarizeFlow returns a flow's step count and its required inputs.
func summarizeFlow(flow *engine.Flow) string {
	var wants []string
	for _, param := range flow.Params {
		if param.Default == nil {
			wants = append(wants, "-p "+param.Name)
		}
	}
	for _, secret := range flow.Secrets {
		wants = append(wants, "$"+secret)
	}
	if wants == nil {
		return display.FormatCount(len(flow.Steps), "step")
	}
	return display.FormatCount(len(flow.Steps), "step") + "; a run needs " + strings.Join(wants, ", ")
}
