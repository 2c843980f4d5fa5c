package backend

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// Run is a handle for an active run.
type Run interface {
	ID() string
	// Existing is true if a run with the requested ID already existed, so nothing was started.
	Existing() bool
	// Wait returns once the run has ended, parked or been detached.
	Wait() (*engine.Report, error)
	Progress() engine.Progress
	// Cancel stops the steps and runs their hooks.
	Cancel()
	// Kill stops the steps and hooks immediately.
	Kill()
	// Detach stops executing the run without a final status, so that it can be resumed.
	Detach()
}

// StartRequest describes a new run.
type StartRequest struct {
	// File is the absolute path of the flow file.
	File string
	// ID is generated if it is empty.
	ID     string
	Params engine.Params
	engine.Options
	// Time is run.time; zero means now.
	Time                  time.Time
	Trigger               engine.Trigger
	Event                 engine.TriggerEvent
	ParentRun, ParentStep string
	// Upstream, Replaces and Directive are those of the parent's engine.Task.
	Upstream  engine.Upstream
	Replaces  []string
	Directive *engine.ChildDirective
	// Queue is true if the run is queued where the overlap rule would skip it.
	Queue bool
	Session
}

// ResumeRequest describes how to continue a run.
type ResumeRequest struct {
	ID              string
	Pinned, Refresh bool
	// Rerun has step names, and patterns in which * matches any text.
	Rerun, MarkDone []string
	// KeepsApprovals rejects a MarkDone name that is or may contain a wait for a signal.
	KeepsApprovals bool
	// RerunFailed is true if the failed steps that a resume would keep, such as allowed failures, also run again.
	RerunFailed bool
	NoCache     bool
	// Upstream and Directive, for a subflow's run, are those of the parent's engine.Task.
	Upstream  engine.Upstream
	Directive *engine.ChildDirective
	// Served marks the run for recovery by a server.
	Served bool
	// Backfill marks the run as part of a backfill from now on.
	Backfill bool
	// Recovery is true for an automatic resume. It retries no failure, continues a cancellation, and is a
	// conflict if the run has ended.
	Recovery bool
	// OnlyUnevaluated makes the resume a conflict unless the run is still Summary.Unevaluated.
	OnlyUnevaluated bool
	// Cancel resumes the run only to run its hooks.
	Cancel bool
	// RetryHooks lets Cancel apply to a run that has ended, whose pending hooks then run again.
	RetryHooks bool
	Session
}

// Session contains the options of one start or resume.
type Session struct {
	// LazyReport is true if the caller of Run.Wait reads steps only through Report.AllSteps.
	LazyReport bool
	// NoWait parks the run when only timers and signals are left.
	NoWait bool
	// Supervision is nil unless a server manages the run.
	Supervision *Supervision
	// DryRun is true for a preview, which must write nothing.
	DryRun bool
	// Verbose is true if the Observer shows output. Otherwise a back end need not fetch any.
	Verbose bool
	// Observer may be nil.
	Observer Observer
	// AncestorFlows has the OverlapGroup of each run that waits for this one, as a subflow.
	AncestorFlows []string
}

// Notify passes a line for the user to the observer, if there is one.
func (s Session) Notify(text string) {
	if s.Observer != nil {
		s.Observer.Notice(text)
	}
}

// IsActive reports whether run has neither ended nor been interrupted.
func IsActive(run engine.Summary) bool {
	return !run.Status.Ended() && run.Status != engine.Interrupted
}

// Observer receives the progress of a run. Calls come from several goroutines, never while the store is
// locked. A call that blocks may delay the run.
type Observer interface {
	// Began is called before the first Changed.
	Began(run engine.RunInfo)
	// Changed reports a status change after it is synced.
	Changed(change engine.Change)
	// Output is a step's masked output, as in the log.
	Output(entry engine.LogEntry)
	// Notice is a line for the user, such as that the run is queued.
	Notice(text string)
}

// SubflowObserver is an Observer that also receives the run of each subflow, at any depth, when it starts or resumes.
type SubflowObserver interface {
	SubflowBegan(run engine.RunInfo)
}

// Filter selects runs. Its zero value selects all.
type Filter struct {
	// Flow is a flow's name; File, the absolute path of a flow file.
	Flow, File string
	Status     engine.Status
	// Before is a run id: only older runs are listed.
	Before string
	// OldestFirst reverses the order. Before then selects newer runs.
	OldestFirst bool
	Limit       int
}
