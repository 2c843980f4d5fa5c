// Package actiontest runs an action through executor.Runner, for tests that need arguments or timing that a script
// cannot provide.
package actiontest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Run is a run with one step, which can be attempted repeatedly.
type Run struct {
	*executor.Runner
	// Dir is the flow's directory.
	Dir string
	// Timeout applies to the next attempts.
	Timeout time.Duration

	t          testing.TB
	definition *action.Definition
	work       *engine.Work
	artifacts  string
	attempts   int
}

// Key is the idempotency key of every attempt.
const Key = "key-1"

// New starts a run in a temporary directory, and closes it when the test ends.
func New(t testing.TB, definition *action.Definition) *Run {
	t.Helper()
	r := &Run{Dir: t.TempDir(), Timeout: 5 * time.Minute, t: t, definition: definition, work: &engine.Work{}, artifacts: t.TempDir()}
	file := filepath.Join(r.Dir, "flow.star")
	flow := &engine.Flow{File: file, Workdir: r.Dir, Steps: []*engine.Step{{Name: "step", Template: &engine.Template{Kind: engine.KindWork}, Work: r.work}}}
	var err error
	r.Runner, err = executor.NewRunner(executor.Config{
		Flow: flow, Run: engine.RunInfo{ID: "run", File: file}, Actions: []*action.Definition{definition},
		History: engine.NewState(), ArtifactDir: r.artifacts,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// Args are an action's arguments: values, strings, ints and lists of strings.
type Args map[string]any

func (a Args) Dict() (dict value.Dict) {
	for name, argument := range a {
		var val value.Value
		switch argument := argument.(type) {
		case string:
			val = value.String(argument)
		case int:
			val = value.Int(argument)
		case []string:
			val = value.Strings(argument)
		case Args:
			val = argument.Dict()
		default:
			val = argument.(value.Value)
		}
		dict = append(dict, value.Entry{Key: name, Value: val})
	}
	return dict
}

// Splice returns a template in which each "§" of text is val, as a part with origin.
func Splice(text string, origin value.Origin, val string) (template value.Template) {
	part := value.Part{Origin: origin, Text: val}
	if origin == value.OriginReference {
		part = value.Part{Origin: origin, Reference: value.String(val)}
	}
	for i, literal := range strings.Split(text, "§") {
		if i > 0 {
			template = append(template, part)
		}
		if literal != "" {
			template = append(template, value.Part{Text: literal})
		}
	}
	return template
}

// Result is an attempt's outcome with its output and fields loaded.
type Result struct {
	engine.Outcome
	Output string
	Fields value.Dict
}

func (r *Run) Execute(args Args) Result { return r.ExecuteContext(context.Background(), args) }

// ExecuteContext runs one attempt with args, and stops it when ctx is done.
func (r *Run) ExecuteContext(ctx context.Context, args Args) Result {
	r.t.Helper()
	r.attempts++
	r.work.Action = &engine.Action{Name: r.definition.Name, Kind: engine.KindWork, Args: args.Dict()}
	task := engine.Task{Step: "step", Kind: engine.KindWork, Attempt: r.attempts, Timeout: r.Timeout, Key: Key}
	result := Result{Outcome: r.Run(ctx, task)}
	if result.Result == nil {
		return result
	}
	result.Fields = result.Result.Fields
	switch output := result.Result.Output; {
	case output == nil:
	case output.Inline:
		result.Output = string(output.Head)
	case filepath.IsAbs(output.Path):
		result.Output = r.ReadFile(output.Path)
	default:
		result.Output = r.ReadFile(filepath.Join(r.artifacts, output.Path))
	}
	return result
}

func (r *Run) ExpectSuccess(args Args) Result {
	r.t.Helper()
	result := r.Execute(args)
	if result.Kind != engine.OutcomeSucceeded {
		r.t.Fatalf("%.300q: %s\n%s", args, result.Error, result.Tail)
	}
	return result
}

// ExpectOutput runs an attempt that must succeed with the expected output.
func (r *Run) ExpectOutput(args Args, expected string) {
	r.t.Helper()
	if got := r.ExpectSuccess(args).Output; got != expected {
		r.t.Errorf("%.300q printed %.300q, expected %.300q", args, got, expected)
	}
}

// ExpectFailure runs an attempt that must fail with an error that contains expected.
func (r *Run) ExpectFailure(args Args, expected string) Result {
	r.t.Helper()
	result := r.Execute(args)
	if result.Kind != engine.OutcomeFailed || !strings.Contains(result.Error, expected) {
		r.t.Errorf("%.300q: %s with %q, expected a failure with %q", args, result.Kind, result.Error, expected)
	}
	return result
}

// Path resolves name against r.Dir.
func (r *Run) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.Dir, name)
}

// RequireNoError fails the test if err is not nil.
func (r *Run) RequireNoError(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// WriteFile creates the file name and its parent directories.
func (r *Run) WriteFile(name, content string, mode os.FileMode) {
	r.t.Helper()
	r.RequireNoError(os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	r.RequireNoError(os.WriteFile(r.Path(name), []byte(content), mode))
	r.RequireNoError(os.Chmod(r.Path(name), mode))
}

func (r *Run) ReadFile(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.Path(name))
	r.RequireNoError(err)
	return string(content)
}

// Exists reports whether name exists, without following a symbolic link.
func (r *Run) Exists(name string) bool {
	_, err := os.Lstat(r.Path(name))
	return err == nil
}

// RequireProgram skips the test with -short. If program is missing it skips the test, or fails it in CI.
func RequireProgram(t testing.TB, program string) {
	t.Helper()
	if testing.Short() {
		t.Skip("requires", program)
	}
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
