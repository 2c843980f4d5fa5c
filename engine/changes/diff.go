package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/sim"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// A step's duration differs if it changed by both minDurationChange and minDurationRatio.
const (
	minDurationChange = time.Second
	minDurationRatio  = 2
)

// ComparedRun identifies one side of a DiffReport.
type ComparedRun struct {
	ID      string        `json:"id"`
	Status  engine.Status `json:"status"`
	Started time.Time     `json:"started"`
}

// DiffReport is the result of Diff.
type DiffReport struct {
	Base ComparedRun `json:"base"`
	Run  ComparedRun `json:"run"`
	// FailedStep failed Run, and First is the first difference upstream of it.
	FailedStep  string       `json:"failed_step,omitzero"`
	First       *Difference  `json:"first,omitzero"`
	Differences []Difference `json:"differences"`
}

// comparedRun is a recording with the playback that recovers its arguments.
type comparedRun struct {
	*runs.Recording
	played       *playedRun
	attemptPath  *regexp.Regexp
	steps        map[string]*engine.StepReport
	dependencies map[string]engine.Dependencies
	patches      *artifact.PatchReader
}

func (a Analyzer) readComparedRun(ctx context.Context, id string) (*comparedRun, error) {
	recording, err := a.Service.ReadRecording(ctx, id)
	if err != nil {
		return nil, err
	}
	run := &comparedRun{Recording: recording, steps: sim.IndexSteps(recording.Report), dependencies: map[string]engine.Dependencies{}}
	run.attemptPath = compileAttemptPath(recording.Report)
	for _, record := range recording.State.StepRecords() {
		if record.Dependencies != nil {
			run.dependencies[record.Step.Name] = *record.Dependencies
		}
	}
	run.played, err = a.playRecording(ctx, recording)
	return run, err
}

// compileAttemptPath returns the pattern of the path of an attempt in any run's artifact directory, which differs in
// every run. Its group is the step's name.
func compileAttemptPath(report *engine.Report) *regexp.Regexp {
	prefix, suffix, _ := strings.CutLast(report.ArtifactDir+"/", "/"+report.ID+"/")
	return regexp.MustCompile(regexp.QuoteMeta(prefix) + `/[^/]+/` + regexp.QuoteMeta(suffix) + `([^/\s]+)-\d+-[0-9a-z]+`)
}

func (r *comparedRun) normalizeValue(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String, value.Template:
		return value.String(r.attemptPath.ReplaceAllString(action.FormatText(v), "{{$1}}"))
	case value.List:
		return value.MapList(v, r.normalizeValue)
	case value.Dict:
		return v.MapValues(r.normalizeValue)
	case value.Struct:
		return value.Dict(v).MapValues(r.normalizeValue)
	}
	return v
}

// findAction returns the resolved action of step, or nil.
func (r *comparedRun) findAction(step string) *engine.Action {
	a := r.played.Actions[step]
	if a == nil {
		return nil
	}
	return &engine.Action{Name: a.Name, Args: a.Args.MapValues(r.normalizeValue)}
}

// Diff compares the run id with the run baseID.
func (a Analyzer) Diff(ctx context.Context, baseID, id string) (report DiffReport, err error) {
	base, err := a.readComparedRun(ctx, baseID)
	if err != nil {
		return report, err
	}
	run, err := a.readComparedRun(ctx, id)
	if err != nil {
		return report, err
	}
	c := runComparison{formatter: a.newFormatter(base.played, run.played), base: base, run: run, children: map[string]DiffReport{}}
	c.compareInputs()
	for i := range run.Steps {
		step := &run.Steps[i]
		if before := base.steps[step.Step.Name]; before == nil {
			c.addDifference(maskTainted(Difference{Kind: KindAdded, Step: step.Step.Name, After: c.formatAction(run.findAction(step.Step.Name))}, run.played))
		} else if err := c.compareStep(ctx, a, before, step); err != nil {
			return report, err
		}
	}
	for _, step := range base.Steps {
		// The children and hooks of a step that did not succeed are absent because of its status.
		if parent := run.steps[step.Parent]; run.steps[step.Step.Name] == nil && (step.Parent == "" || parent != nil && parent.Status == engine.Success) {
			c.addDifference(maskTainted(Difference{Kind: KindRemoved, Step: step.Step.Name, Before: c.formatAction(base.findAction(step.Step.Name))}, base.played))
		}
	}
	return DiffReport{
		Base: ComparedRun{base.ID, base.Status, base.Started}, Run: ComparedRun{run.ID, run.Status, run.Started},
		FailedStep: run.FailedStep, First: c.findFirstDifference(), Differences: c.differences,
	}, nil
}

// runComparison collects the differences between two recorded runs.
type runComparison struct {
	formatter
	base, run   *comparedRun
	children    map[string]DiffReport
	differences []Difference
}

func (c *runComparison) addDifference(difference Difference) {
	difference.Name, difference.Detail = c.Text(difference.Name), c.Text(difference.Detail)
	c.differences = append(c.differences, difference)
}

// compareEntries adds a copy of template for each key whose value differs.
func (c *runComparison) compareEntries(template Difference, before, after value.Dict) {
	indexEntries := func(entries value.Dict) map[string]value.Value {
		index := make(map[string]value.Value, len(entries))
		for _, entry := range entries {
			index[entry.Key] = entry.Value
		}
		return index
	}
	beforeValues, afterValues, seen := indexEntries(before), indexEntries(after), map[string]bool{}
	for _, entry := range slices.Concat(after, before) {
		beforeValue, afterValue := beforeValues[entry.Key], afterValues[entry.Key]
		if !seen[entry.Key] && !value.AreEqual(beforeValue, afterValue) {
			template.Name, template.Before, template.After = entry.Key, c.formatValue(beforeValue), c.formatValue(afterValue)
			c.addDifference(template)
		}
		seen[entry.Key] = true
	}
}

func (c *runComparison) compareInputs() {
	before, after := c.base.Inputs, c.run.Inputs
	c.compareSources()
	start := len(c.differences)
	c.compareEntries(Difference{Kind: KindParameter}, before.Params, after.Params)
	for i := start; i < len(c.differences); i++ {
		if d := &c.differences[i]; secret.IsSecretParam(*before, d.Name) || secret.IsSecretParam(*after, d.Name) {
			d.Before, d.After = secret.Masked, secret.Masked
		}
	}
	c.compareEntries(Difference{Kind: KindVariable}, listVariables(before), listVariables(after))
	c.compareEntries(Difference{Kind: KindState}, before.State, after.State)
	c.compareEntries(Difference{Kind: KindGlob}, before.Globs, after.Globs)
}

// listVariables returns the variables that env() read. Of a secret, a run records only that it was set.
func listVariables(inputs *engine.Inputs) value.Dict {
	return inputs.ListVariables().MapValues(func(v value.Value) value.Value {
		if v == value.Bool(true) {
			return value.String(secret.Masked)
		}
		return v
	})
}

func (c *runComparison) compareSources() {
	contents := map[string]*[2]string{}
	var paths []string
	for side, run := range []*comparedRun{c.base, c.run} {
		for _, source := range run.Inputs.Sources {
			path := strings.TrimPrefix(source.Path, filepath.Dir(run.File)+string(filepath.Separator))
			if contents[path] == nil {
				contents[path], paths = new([2]string), append(paths, path)
			}
			contents[path][side] = string(source.Content)
		}
	}
	for _, path := range paths {
		if sides := contents[path]; sides[0] != sides[1] {
			_, hunks, _ := strings.Cut(string(diff.Diff("", []byte(c.Text(sides[0])), "", []byte(c.Text(sides[1])))), "\n+++ \n")
			c.addDifference(Difference{Kind: KindSource, Name: path, Detail: strings.TrimSuffix(hunks, "\n")})
		}
	}
}

func (c *runComparison) compareStep(ctx context.Context, a Analyzer, before, after *engine.StepReport) error {
	name := after.Step.Name
	c.compareArguments(before, after)
	hasRun := func(step *engine.StepReport) bool {
		return step.Status == engine.Success || step.Status == engine.Failed
	}
	if hasRun(before) && hasRun(after) {
		c.compareDependencies(name)
	}
	if before.ChildRun != "" && after.ChildRun != "" {
		child, err := a.Diff(ctx, before.ChildRun, after.ChildRun)
		if err != nil && !errors.Is(err, backend.ErrNotFound) && !errors.Is(err, backend.ErrConflict) { // it was pruned, or never began
			return err
		}
		c.children[name], c.differences = child, append(c.differences, prefixSteps(name, child.Differences)...)
	} else if before.Status == after.Status && before.Result != nil && after.Result != nil {
		if !c.haveEqualPatchedValues(before.Result, after.Result) {
			c.compareEntries(Difference{Kind: KindResult, Step: name}, c.base.listResultValues(before.Result), c.run.listResultValues(after.Result))
		}
	}
	if before.Status != after.Status || before.Error != after.Error {
		c.addDifference(Difference{Kind: KindStatus, Step: name, Before: string(before.Status), After: string(after.Status), Detail: cmp.Or(after.Error, after.Reason)})
	}
	beforeTime, afterTime := before.Ended.Sub(before.Started), after.Ended.Sub(after.Started)
	if hasRun(before) && hasRun(after) && (afterTime-beforeTime).Abs() >= minDurationChange && max(beforeTime, afterTime) >= minDurationRatio*min(beforeTime, afterTime) {
		c.addDifference(Difference{Kind: KindDuration, Step: name, Before: beforeTime.Round(time.Millisecond).String(), After: afterTime.Round(time.Millisecond).String()})
	}
	return nil
}

func (c *runComparison) compareArguments(before, after *engine.StepReport) {
	difference := Difference{Kind: KindChanged, Step: after.Step.Name}
	if beforeAction, afterAction := c.base.findAction(difference.Step), c.run.findAction(difference.Step); beforeAction != nil && afterAction != nil {
		difference.Detail = cmp.Or(sim.DescribeActionChange(beforeAction, afterAction), sim.DescribeScriptChange(before.Step.Fingerprint, after.Step.Fingerprint))
		if difference.Detail != "" {
			difference.Before, difference.After = c.formatActions(beforeAction, afterAction)
		}
	} else {
		difference.Detail = sim.DescribeDeclarationChange(before.Step, after.Step)
	}
	if difference.Detail != "" {
		c.addDifference(maskTainted(difference, c.base.played, c.run.played))
	}
}

// compareDependencies compares the files and variables that step read, of which a run records only digests.
func (c *runComparison) compareDependencies(step string) {
	before, after := c.base.dependencies[step], c.run.dependencies[step]
	digests := map[string]string{}
	for _, input := range before.Inputs {
		digests[input.Path] = input.Digest
	}
	for _, input := range after.Inputs {
		if digest, found := digests[input.Path]; found && digest != input.Digest {
			c.addDifference(Difference{Kind: KindInput, Step: step, Name: input.Path, Detail: "its content changed"})
		}
	}
	for _, variable := range after.Variables {
		if slices.ContainsFunc(before.Variables, func(v engine.Variable) bool { return v.Name == variable.Name && v.Digest != variable.Digest }) {
			c.addDifference(Difference{Kind: KindVariable, Step: step, Name: variable.Name, Detail: "its value changed"})
		}
	}
}

// haveEqualPatchedValues reports whether two rounds of a loop have the same value although the hashes differ, because
// the hash of a patch also depends on the earlier rounds.
func (c *runComparison) haveEqualPatchedValues(before, after *engine.Result) bool {
	if len(before.Spilled) != 1 || len(after.Spilled) != 1 {
		return false
	}
	old, current := before.Spilled[0], after.Spilled[0]
	if old.Patch == nil && current.Patch == nil || old.Size != current.Size || old.SHA256 == current.SHA256 || before.Output != nil || after.Output != nil {
		return false
	}
	if c.base.patches == nil {
		c.base.patches, c.run.patches = artifact.NewPatchReader(c.base.ArtifactDir), artifact.NewPatchReader(c.run.ArtifactDir)
	}
	oldDigest, oldErr := c.base.patches.HashValue(old)
	digest, err := c.run.patches.HashValue(current)
	return oldErr == nil && err == nil && oldDigest == digest
}

// listResultValues returns the fields and files of result. Content that is stored in a file is represented by its hash.
func (r *comparedRun) listResultValues(result *engine.Result) value.Dict {
	values := result.Fields.MapValues(r.normalizeValue)
	addFile := func(name string, file engine.Artifact) {
		values = append(values, value.Entry{Key: name, Value: value.String(fmt.Sprintf("%d bytes, SHA-256 %.12s", file.Size, file.SHA256))})
	}
	if output := result.Output; output != nil && output.Inline {
		values = append(values, value.Entry{Key: "output", Value: r.normalizeValue(value.String(strings.TrimRight(string(output.Head), "\r\n")))})
	} else if output != nil {
		addFile("output", output.Artifact)
	}
	for _, field := range result.Spilled {
		addFile(field.Name, field.Artifact)
	}
	for _, file := range result.Artifacts {
		addFile("file "+strings.TrimPrefix(file.Path, result.Dir+"/"), file)
	}
	for _, file := range result.Outputs {
		addFile("file "+file.Path, file)
	}
	return values
}
