package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Run is the JSON form of a run. In a list of runs it has no Steps.
type Run struct {
	ID         string        `json:"id"`
	Flow       string        `json:"flow"`
	Status     engine.Status `json:"status"`
	Params     Value         `json:"params"`
	Started    time.Time     `json:"started"`
	DurationMS int64         `json:"duration_ms"`
	Error      string        `json:"error"`
	File       string        `json:"file"`
	// Time is run.time: the scheduled time, or otherwise the start time.
	Time       time.Time      `json:"time"`
	Ended      time.Time      `json:"ended,omitzero"`
	Trigger    engine.Trigger `json:"trigger,omitzero"`
	Actor      string         `json:"actor,omitzero"`
	Event      Event          `json:"event,omitzero"`
	ParentRun  string         `json:"parent_run,omitzero"`
	ParentStep string         `json:"parent_step,omitzero"`
	// ChildRuns are the first hundred runs that its subflow steps started.
	ChildRuns []string `json:"child_runs,omitzero"`
	// Paused is true if the run starts no new step.
	Paused bool `json:"paused,omitzero"`
	// Parked is true if the run waits or is queued without a process, so a server or a resume continues it.
	Parked bool      `json:"parked,omitzero"`
	Wake   time.Time `json:"wake,omitzero"`
	// Deadline is the time after which the run is late.
	Deadline time.Time `json:"deadline,omitzero"`
	// DryRun is true if this is a preview and no step ran.
	DryRun bool   `json:"dry_run,omitzero"`
	Steps  []Step `json:"steps,omitzero"`
	// Activity is the run's audit log, newest first. It is set only when one run is requested.
	Activity []runs.AuditEntry `json:"activity,omitempty"`
}

// Step is the JSON form of a step of a run.
type Step struct {
	Name       string        `json:"name"`
	Status     engine.Status `json:"status"`
	Needs      []string      `json:"needs"`
	Attempts   int           `json:"attempts"`
	DurationMS int64         `json:"duration_ms"`
	Cached     bool          `json:"cached"`
	Reason     string        `json:"reason"`
	Error      string        `json:"error"`
	// Result is an object with the action's fields, value and, for a step with output, output (up to 4 KiB),
	// output_file, stderr and stderr_file. A field that is large or contains a secret is null, and NAME_file has its
	// path.
	Result    Value      `json:"result"`
	Artifacts []Artifact `json:"artifacts"`

	Action         string      `json:"action"`
	Role           engine.Role `json:"role,omitzero"`
	Position       string      `json:"position,omitzero"`
	Description    string      `json:"description,omitzero"`
	Parent         string      `json:"parent,omitzero"`
	AllowFailure   bool        `json:"allow_failure,omitzero"`
	Started        time.Time   `json:"started,omitzero"`
	Ended          time.Time   `json:"ended,omitzero"`
	AttemptRecords []Attempt   `json:"tries,omitempty"`
	// Kept is true if a resume reused the result of an earlier execution.
	Kept bool `json:"kept,omitzero"`
	// Tail is the last lines that a failed step printed.
	Tail string `json:"tail,omitzero"`
	// Signal and Prompt are set while the step waits for a signal, and Wake while it waits for a timer.
	Signal   string    `json:"signal,omitzero"`
	Prompt   string    `json:"prompt,omitzero"`
	Wake     time.Time `json:"wake,omitzero"`
	ChildRun string    `json:"child_run,omitzero"`
	Commands
}

type Attempt struct {
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Error   string    `json:"error,omitzero"`
}

// Artifact is a file that a step produced. Path is absolute.
type Artifact struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// FromSummary converts s to a Run without steps.
func FromSummary(s engine.Summary) Run {
	run := Run{
		ID: s.ID, Flow: s.Flow, Status: s.Status, Params: Value{s.Params}, Started: s.Started,
		DurationMS: ComputeElapsed(s.Status, s.Started, s.Updated).Milliseconds(), Error: s.Error,
		File: s.File, Time: s.Time, Trigger: s.Trigger, Actor: s.Actor, ParentRun: s.ParentRun, ParentStep: s.ParentStep,
		Event: Event{s.Event.Key, s.Event.Runs}, Paused: s.Paused, Parked: s.Parked, Wake: s.Wake, Deadline: s.Deadline, ChildRuns: s.ChildRuns,
	}
	if s.Status.Ended() {
		run.Ended = s.Updated
	}
	return run
}

func FromSummaries(summaries []engine.Summary) []Run {
	runs := make([]Run, len(summaries))
	for i, summary := range summaries {
		runs[i] = FromSummary(summary)
	}
	return runs
}

// FromReport converts report to a Run with steps. The files of inline outputs exist only after the back end has
// materialized the report.
func FromReport(report *engine.Report) Run {
	run := FromSummary(report.Summary)
	run.Steps = make([]Step, len(report.Steps))
	for i := range report.Steps {
		run.Steps[i] = FromStep(report, &report.Steps[i])
	}
	return run
}

func FromStep(report *engine.Report, s *engine.StepReport) Step {
	step := Step{
		Name: s.Step.Name, Status: s.Status, Needs: s.Step.Needs, Attempts: s.Attempts,
		DurationMS: ComputeStepElapsed(report, s).Milliseconds(), Cached: s.Cached, Reason: s.Reason, Error: s.Error,
		Result: Value{buildResultFields(report.ArtifactDir, s.Result)}, Artifacts: ListArtifacts(report.ArtifactDir, s.Result),
		Action: cmp.Or(s.Action, s.Step.Action), Role: s.Step.Role, Position: s.Step.Position, Description: s.Step.Description,
		Parent: s.Parent, AllowFailure: s.Step.AllowFailure, Started: s.Started, Ended: s.Ended, Kept: s.Kept,
		Tail: s.Tail, Signal: s.Signal, Prompt: s.Prompt, Wake: s.Wake, ChildRun: s.ChildRun,
	}
	for _, attempt := range s.AttemptRecords {
		step.AttemptRecords = append(step.AttemptRecords, Attempt(attempt))
	}
	return step
}

// ComputeStepElapsed returns the duration of s, up to the current time if it is active.
func ComputeStepElapsed(report *engine.Report, s *engine.StepReport) time.Duration {
	if report.Status == engine.Interrupted && !s.Status.Ended() {
		return ComputeElapsed(report.Status, s.Started, report.Updated)
	}
	return ComputeElapsed(s.Status, s.Started, s.Ended)
}

func buildResultFields(dir string, result *engine.Result) value.Dict {
	if result == nil {
		return value.Dict{}
	}
	fields := append(make(value.Dict, 0, len(result.Fields)+5), result.Fields...)
	add := func(key string, val value.Value) {
		if _, found := fields.Lookup(key); !found {
			fields = append(fields, value.Entry{Key: key, Value: val})
		}
	}
	addStream := func(name string, stream *engine.Stream) {
		if stream == nil {
			return
		}
		add(name, value.String(strings.TrimRight(string(stream.Head), "\r\n")))
		if stream.Path != "" {
			add(name+"_file", value.String(host.Resolve(dir, stream.Path)))
		}
		if !stream.Inline && stream.Size > engine.InlineBytes {
			add(name+"_truncated", value.Bool(true))
		}
	}
	addStream("output", result.Output)
	addStream("stderr", result.Stderr)
	for _, field := range result.Spilled {
		add(field.Name, value.None{})
		if field.Unavailable == "" {
			add(field.Name+"_file", value.String(host.Resolve(dir, field.Path)))
		}
	}
	add("value", value.None{})
	if result.Redacted {
		add("withheld", value.Bool(true))
	}
	return fields
}

// ListArtifacts returns the files that result lists, with their paths resolved against dir.
func ListArtifacts(dir string, result *engine.Result) (all []Artifact) {
	if result == nil {
		return nil
	}
	for _, file := range slices.Concat(result.Artifacts, result.Outputs) {
		all = append(all, Artifact{host.Resolve(dir, file.Path), file.Size, file.SHA256})
	}
	return all
}
