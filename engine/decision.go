package engine

import "time"

// Decision is the decider's output for one event.
type Decision struct {
	// Events must be appended to the run's history in this order. They are the applied event, unless it was stale, and
	// the resulting task starts.
	Events []Event
	// Start contains the tasks to run. Each requires exactly one TaskEnded event.
	Start []Task
	// Stop names the steps whose running task must be stopped.
	Stop []string
	// Timers each require a TimerFired event at or after At. Stale events are ignored, so timers need no cancellation.
	Timers []Timer
	// Permits are for an admission.Broker, which answers them.
	Permits []PermitChange
	// Changes are for the log and the display.
	Changes  []Change
	Finished bool
}

// Task is one unit of work for a back end.
type Task struct {
	Step string `json:"Step"`
	// Check is true if the task only evaluates the step's when condition.
	Check bool `json:"Check"`
	Kind  Kind `json:"Kind"`
	// Action is the name of the action to run. It is empty for a check.
	Action  string `json:"Action"`
	Attempt int    `json:"Attempt"`
	// Stage is the index of the task in its attempt: 0 runs the step's action, 1 the action that stage 0 returned, and
	// so on.
	Stage int `json:"Stage"`
	// Timeout is 0 for no limit. It is measured from the start of the task's execution.
	Timeout   time.Duration `json:"Timeout"`
	Heartbeat time.Duration `json:"Heartbeat"`
	Queue     string        `json:"Queue"`
	Sensitive bool          `json:"Sensitive"`
	// Once is true if the task must not start a second time.
	Once bool `json:"Once"`
	// Key is the idempotency key. Retries and resumes preserve it; an edit or a rerun changes it.
	Key string `json:"Key"`
	// After is the number of history events that must be synced before the task starts.
	After int `json:"After"`
	// Reattach is true if the child run was last recorded as unfinished, so the task adopts its final status if it has
	// one. Elapsed is the elapsed part of Timeout.
	Reattach bool          `json:"Rejoin"`
	Elapsed  time.Duration `json:"Spent"`
	// CancelRuns, if set, lists child runs, and the task only cancels them.
	CancelRuns []string `json:"Dismiss"`
	// Verify, if set in a check, is the completion of a once step to compare its arguments with.
	Verify *Completion `json:"Verify,omitzero"`
	// Upstream is set for a cached step and for a subflow.
	Upstream Upstream `json:"Upstream,omitzero"`
	// NoCache is true if a finished step is rerun, or the resume has --no-cache.
	NoCache bool `json:"NoCache,omitzero"`
	// LastAttempt is true if a step with outputs has no retry left. Created and Renamed are those of
	// the step's earlier outcomes. A check that has Created renames those outputs.
	LastAttempt bool     `json:"LastAttempt,omitzero"`
	Created     []string `json:"Created,omitzero"`
	Renamed     []string `json:"Renamed,omitzero"`
	// OutputsSince, if set, is the time since which the step's children must have written its outputs.
	OutputsSince time.Time `json:"OutputsSince,omitzero"`
	// Recovery is true if the execution retries no earlier failure, so its child runs must not either.
	Recovery bool `json:"Recovery,omitzero"`
	// Replaces lists the runs that a subflow step started earlier, oldest first.
	Replaces  []string        `json:"Replaces,omitzero"`
	Directive *ChildDirective `json:"Directive,omitzero"`
}

// Timer requests a TimerFired event for Step at time At.
type Timer struct {
	Step string    `json:"Step"`
	At   time.Time `json:"At"`
}

// Change reports a step's new status.
type Change struct {
	Step    string `json:"Step"`
	Status  Status `json:"Status"`
	Kind    Kind   `json:"Kind"`
	Attempt int    `json:"Attempt"`
	// Duration is set once the step has ended.
	Duration time.Duration `json:"Duration"`
	// Reason explains a skip, block, wait, retry, cache miss or rerun.
	Reason string `json:"Reason"`
	Error  string `json:"Error"`
	// Signal and Prompt are set while the step waits for a signal.
	Signal string `json:"Signal"`
	Prompt string `json:"Prompt"`
	// Kept is true if a resume reused the result of an earlier execution.
	Kept   bool `json:"Kept"`
	Cached bool `json:"Cached"`
	// Allowed is true if the failure does not fail the run.
	Allowed bool `json:"Allowed"`
	// Redo is true if a finished step will run again; Status is then Pending.
	Redo bool `json:"Redo"`
	// AwaitsPool is true for the first step of an execution that waits for a pool with this Reason.
	AwaitsPool bool `json:"AwaitsPool,omitzero"`
	// Run is set if the step belongs to a child run that is displayed with its parent.
	Run string `json:"Run"`
}

// StepSnapshot is the state of a step that a task may read.
type StepSnapshot struct {
	Step *Step `json:"Step"`
	// Parent is the step whose function, loop or hook declared this step.
	Parent string `json:"Parent"`
	// Round is the step's iteration index in its parent's loop, or -1.
	Round    int     `json:"Round"`
	Status   Status  `json:"Status"`
	Error    string  `json:"Error"`
	Attempts int     `json:"Attempts"`
	Result   *Result `json:"Result"`
	// HookTargets, newest first, is set for a hook that must run for attempts other than the current one.
	HookTargets []HookTarget `json:"HookTargets,omitzero"`
}

// History provides tasks with the state of a run. *State implements it, but is not safe for use concurrently with
// Apply.
type History interface {
	Snapshot(step string) (StepSnapshot, bool)
	// Failure returns run.error, which is empty until the first failure.
	Failure() string
	// FailureTail returns run.log_tail, the last output of the step that caused that failure.
	FailureTail() string
}
