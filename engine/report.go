package engine

import (
	"cmp"
	"iter"
	"time"
)

type Status string

// Steps and runs share most statuses. Pending and Blocked apply only to steps; Queued and Interrupted only to runs.
const (
	Pending     Status = "pending"
	Queued      Status = "queued"
	Running     Status = "running"
	Waiting     Status = "waiting"
	Success     Status = "success"
	Failed      Status = "failed"
	Skipped     Status = "skipped"
	Blocked     Status = "blocked"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
)

// RunStatuses lists the statuses that a run can have.
var RunStatuses = []Status{Queued, Running, Waiting, Success, Failed, Cancelled, Skipped, Interrupted}

// Ended reports whether the status is final.
func (s Status) Ended() bool {
	return s == Success || s == Failed || s == Skipped || s == Blocked || s == Cancelled
}

// Summary is a run's entry in the index.
type Summary struct {
	RunInfo
	Status Status `json:"status"`
	// Updated is the end time, or for an unfinished run the time of the last event.
	Updated time.Time `json:"updated"`
	Error   string    `json:"error,omitzero"`
	// Parked is true if the run has no process because it is idle or, with the status Queued, because a server deferred it.
	Parked bool `json:"parked,omitzero"`
	// CancelRequested is true if a server must cancel the parked run.
	CancelRequested bool `json:"cancel_requested,omitzero"`
	// Paused is true if the run starts no new step.
	Paused bool `json:"paused,omitzero"`
	// Wake is the expiry time of a waiting run's next timer, if it has one, or when a parked run became due.
	Wake time.Time `json:"wake,omitzero"`
	// Partial is true if --only excluded steps. A success then does not count as a success of the flow.
	Partial bool `json:"partial,omitzero"`
	// Unevaluated is true for the failed run of a slot or an event whose flow could not be evaluated. It has no history.
	Unevaluated bool `json:"unevaluated,omitzero"`
	// GivenParams are the parameters of an Unevaluated run, for its resume. They are not masked.
	GivenParams Params `json:"given_params,omitzero"`
	// ChildRuns are the first maxListedChildren runs that the subflow steps started.
	ChildRuns []string `json:"child_runs,omitzero"`
	// Approvers is set for a waiting run.
	Approvers SignalApprovers `json:"approvers,omitzero"`
}

// Report is the complete state of a run.
type Report struct {
	Summary
	// Steps are in declaration order, each followed by its children and hooks.
	Steps []StepReport `json:"Steps"`
	// ArtifactDir is the absolute directory to which the paths in results are relative.
	ArtifactDir string `json:"ArtifactDir"`
	// Notice describes a condition that blocks an unfinished run and that the user can fix.
	Notice string `json:"Notice"`
	// FailedStep names the step that caused Error, if a step did.
	FailedStep string `json:"FailedStep,omitzero"`
	// Unconfirmed names a once step that requires --mark-done or --rerun, if the run failed for no other reason.
	Unconfirmed string `json:"Unconfirmed"`
	// HasPendingHook is State.HasPendingHook, for a child run that has ended.
	HasPendingHook bool `json:"HasPendingHook,omitzero"`
	// Dependencies, for a child run that has ended, summarizes the dependencies of its steps.
	Dependencies *Dependencies `json:"Dependencies"`
	// PreviewedFlow is the evaluated flow of a dry run, and otherwise nil.
	PreviewedFlow *Flow `json:"-"`
	// source replaces Steps in the result of State.LazyReport.
	source *State
}

// AllSteps yields the elements of Steps, or the same from a lazy report. A step and its Result are valid only until the
// next iteration.
func (r *Report) AllSteps() iter.Seq[*StepReport] {
	return func(yield func(*StepReport) bool) {
		if r.source != nil {
			step, result := new(StepReport), new(Result)
			r.source.root.walkReported(func(n *node) bool { *step = n.buildReport(result); return yield(step) })
		}
		for i := 0; i < len(r.Steps) && yield(&r.Steps[i]); i++ {
		}
	}
}

// StepCount returns the number of steps that AllSteps yields.
func (r *Report) StepCount() int {
	count := len(r.Steps)
	if r.source != nil {
		r.source.root.walkReported(func(*node) bool { count++; return true })
	}
	return count
}

// StepReport is the complete state of a step.
type StepReport struct {
	StepSnapshot
	// Action is the last action that ran, which may be one that a function returned.
	Action  string    `json:"Action"`
	Started time.Time `json:"Started"`
	Ended   time.Time `json:"Ended"`
	// AttemptRecords are the started attempts, oldest first.
	AttemptRecords []AttemptRecord `json:"AttemptRecords"`
	Reason         string          `json:"Reason"`
	Tail           string          `json:"Tail"`
	Cached         bool            `json:"Cached"`
	Kept           bool            `json:"Kept"`
	// ErrorCode is the Outcome.Code of the latest failed attempt.
	ErrorCode string `json:"ErrorCode"`
	// Signal and Prompt are set while the step waits for a signal, and Wake while it waits for a timer.
	Signal string    `json:"Signal"`
	Prompt string    `json:"Prompt"`
	Wake   time.Time `json:"Wake"`
	// Approvers, unless empty, are the only actors whose signal ends the wait.
	Approvers []string `json:"Approvers,omitzero"`
	// ChildRun is the run that a subflow step started.
	ChildRun string `json:"ChildRun"`
	// SignalRun is set if a descendant run of this step waits for Signal.
	SignalRun string `json:"SignalRun"`
}

// SignalTarget returns the ID of the run that must receive the signal for which step waits.
func (r *Report) SignalTarget(step *StepReport) string { return cmp.Or(step.SignalRun, r.ID) }

// AttemptRecord describes one attempt. Ended is zero while it runs, or if its process crashed.
type AttemptRecord struct {
	Started time.Time `json:"Started"`
	Ended   time.Time `json:"Ended"`
	Error   string    `json:"Error"`
}

type Progress struct {
	Total   int `json:"Total"`
	Running int `json:"Running"`
	Waiting int `json:"Waiting"`
	Ended   int `json:"Ended"`
	Failed  int `json:"Failed"`
}

// LogEntry is one line of a run's log. Its text is masked.
type LogEntry struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Step    string    `json:"step,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	// Stream is "stdout" or "stderr" if Message is a step's output. Message then includes newlines, and may contain
	// several lines or a partial line.
	Stream string `json:"stream,omitempty"`
	// Remainder is set if Message abbreviates the rest of a stream that exceeds the log's limit and contains no secret.
	Remainder *LogRemainder `json:"remainder,omitzero"`
	Message   string        `json:"message"`
}

// LogRemainder is the part of a stream's file from Offset on. Path is relative to the run's artifact directory.
type LogRemainder struct {
	Path     string `json:"path"`
	Offset   int64  `json:"offset"`
	FileSize int64  `json:"file_size"`
}
