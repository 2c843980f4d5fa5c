package engine

import (
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// EventKind is the type of an Event. Its values are stored.
type EventKind string

const (
	RunStarted EventKind = "run_started"
	RunResumed EventKind = "run_resumed"
	// RunCancelled stops the run; cleanup steps still run.
	RunCancelled EventKind = "run_cancelled"
	// RunKilled also stops the cleanup steps.
	RunKilled EventKind = "run_killed"
	// RunParked records that the process exited while the run was idle.
	RunParked EventKind = "run_parked"
	// TaskStarted is emitted by the decider, never by a back end.
	TaskStarted EventKind = "task_started"
	// TaskEnded contains the Outcome of the task of Step.
	TaskEnded EventKind = "task_ended"
	// TimerFired reports that a Timer expired. Step is empty for the run's timeout.
	TimerFired     EventKind = "timer_fired"
	SignalReceived EventKind = "signal_received"
	// PermitGranted, PermitDelayed and PermitRejected answer a PermitRequest of Step, and PermitsAnswered follows
	// the answers to each Decision that has Permits. Only a PermitDelayed with an Outcome, whose Note is the
	// reason, is stored. A PermitRejected has the Outcome with which Step fails.
	PermitGranted   EventKind = "permit_granted"
	PermitDelayed   EventKind = "permit_delayed"
	PermitRejected  EventKind = "permit_rejected"
	PermitsAnswered EventKind = "permits_answered"
)

// Event is one entry of a run's history.
type Event struct {
	Kind    EventKind `json:"kind"`
	Time    time.Time `json:"time"`
	Step    string    `json:"step,omitzero"`
	Plan    *Plan     `json:"plan,omitzero"`
	Outcome *Outcome  `json:"outcome,omitzero"`
	Signal  *Signal   `json:"signal,omitzero"`
}

// Plan is the graph and the settings with which a run starts or resumes.
type Plan struct {
	// Revision selects the decider's rules for this execution, so that a stored history replays identically. New plans
	// have CurrentRevision.
	Revision int     `json:"revision,omitzero"`
	Run      RunInfo `json:"run"`
	// Settings has the effective value of Parallel.
	Settings Settings `json:"settings"`
	Steps    []*Step  `json:"steps"`
	// Rejection, if set, is an error that fails the run before its first step.
	Rejection string `json:"refusal,omitzero"`
	// Cancel is true if the run is resumed only to be cancelled.
	Cancel bool `json:"cancel,omitzero"`
	// Recovery is true for an automatic resume, which does not retry failed steps.
	Recovery bool     `json:"recovery,omitzero"`
	Rerun    []string `json:"rerun,omitzero"`
	MarkDone []string `json:"mark_done,omitzero"`
	// InvalidArtifacts lists finished steps whose files differ from the recorded ones.
	InvalidArtifacts []InvalidArtifact `json:"damaged,omitzero"`
	// Signals were sent while no process executed the run.
	Signals []Signal `json:"signals,omitzero"`
	// WasSuspended is true if the run continues after a server suspended it, so an edited script reruns no step.
	WasSuspended bool `json:"was_suspended,omitzero"`
	// NoCache is true for resume --no-cache.
	NoCache bool `json:"no_cache,omitzero"`
	// Partial is true if --only excluded steps.
	Partial bool `json:"partial,omitzero"`
	// PreviousEnd is when the previous execution was interrupted, if that is known.
	PreviousEnd time.Time `json:"previous_end,omitzero"`
	// Children are forwarded to the runs of subflow steps.
	Children []ChildDirective `json:"children,omitzero"`
	// DirectiveID identifies the ChildDirective of the parent run that this plan applies.
	DirectiveID string `json:"directive_id,omitzero"`
	// Inherited contains the once records of the child run that this run replaces.
	Inherited []OnceRecord `json:"inherited,omitzero"`
	// Lineage has the IDs of a subflow's run and of its ancestors, if it has pools. The steps that wait for them may hold permits.
	Lineage []string `json:"lineage,omitzero"`
}

// The revisions of the decider's rules. Plans of store format 1 have none.
const (
	// revisionHookHistory runs hooks for every attempt and for removed steps, verifies
	// the arguments of once steps, and makes a repeated wait ignore earlier signals.
	revisionHookHistory = 2
	// revisionRejection fails a wait that receives false if no step reads its value.
	revisionRejection = 3
	CurrentRevision   = revisionRejection
)

// RequiresExecution reports whether the plan requires another execution of a run that has succeeded.
func (p *Plan) RequiresExecution() bool {
	return len(p.Rerun) > 0 || len(p.Children) > 0 || p.DirectiveID != ""
}

// ChildDirective is the part of a resume that applies to the run of one subflow step.
type ChildDirective struct {
	// ID lets the child apply the directive at most once.
	ID   string `json:"id"`
	Step string `json:"step"`
	// Created lets the child skip the rerun of a step that has started since.
	Created time.Time `json:"created"`
	// Reason explains why Step runs again.
	Reason           string            `json:"reason"`
	Rerun            []string          `json:"rerun,omitzero"`
	MarkDone         []string          `json:"mark_done,omitzero"`
	InvalidArtifacts []InvalidArtifact `json:"damaged,omitzero"`
	Children         []ChildDirective  `json:"children,omitzero"`
}

// InvalidArtifact identifies a finished step with a missing or modified file.
type InvalidArtifact struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
	// Output is true if the file is a declared output, which any dependant may read.
	Output bool `json:"output,omitzero"`
	// Input is true if the file is an input. The step then reruns even if no step reads its result.
	Input bool `json:"input,omitzero"`
}

// RunInfo contains the identity and the start options of a run.
type RunInfo struct {
	ID   string `json:"id"`
	Flow string `json:"flow"`
	// File is the absolute path of the flow file.
	File string `json:"file"`
	// Params are masked for display; Inputs contains the unmasked values.
	Params  value.Dict `json:"params,omitzero"`
	Started time.Time  `json:"started"`
	// Time is run.time: the scheduled time, or otherwise the start time.
	Time    time.Time `json:"time"`
	Trigger Trigger   `json:"trigger,omitzero"`
	// Actor started the run. It is empty if a schedule, a trigger or a parent run did.
	Actor string `json:"actor,omitzero"`
	// Event is set if Trigger.IsEvent.
	Event TriggerEvent `json:"event,omitzero"`
	// ParentRun and ParentStep are set for a subflow's run.
	ParentRun  string `json:"parent_run,omitzero"`
	ParentStep string `json:"parent_step,omitzero"`
	// ParentZone names the time zone of the Time that a subflow inherits.
	ParentZone string `json:"parent_zone,omitzero"`
	// Secrets names the secrets of a subflow's run, for its parent to mask.
	Secrets []string `json:"secrets,omitzero"`
	// OverlapKey limits the overlap rule to the flow's runs with the same key.
	OverlapKey string `json:"overlap_key,omitzero"`
	// Served is true if a server has resumed the run, and therefore recovers it after a crash.
	Served bool `json:"served,omitzero"`
	// Backfilled is true if a backfill has resumed the run, whatever its Trigger.
	Backfilled bool `json:"backfilled,omitzero"`
	// Deadline is the time after which the run is late, or zero. It stops nothing.
	Deadline time.Time `json:"deadline,omitzero"`
	// HasAlerts is true if the run's project had on_alert at the latest evaluation.
	HasAlerts bool `json:"has_alerts,omitzero"`
	// StateRead is when a queued or resumed run last read the flow state. It is zero if that was at Started.
	StateRead time.Time `json:"state_read,omitzero"`
	// Upstream, in a subflow's run, is that of ParentStep.
	Upstream Upstream `json:"upstream,omitzero"`
	Options
}

// OverlapGroup is equal for the runs to which one overlap rule applies.
func (r RunInfo) OverlapGroup() string {
	if r.OverlapKey == "" {
		return r.Flow
	}
	return r.Flow + "\n" + r.OverlapKey // a flow's name has no control characters
}

// SetDeadline applies flow(deadline=), which counts from a scheduled run's slot and from any other run's start.
func (r *RunInfo) SetDeadline(settings Settings) {
	if settings.Deadline > 0 && r.Trigger == TriggerSchedule {
		r.Deadline = r.Time.Add(settings.Deadline)
	} else if settings.Deadline > 0 {
		r.Deadline = r.Started.Add(settings.Deadline)
	}
}

// Options are the options with which a run was started. A resume preserves them.
type Options struct {
	Parallel int      `json:"parallel,omitzero"`
	FailFast bool     `json:"fail_fast,omitzero"`
	NoCache  bool     `json:"no_cache,omitzero"`
	Only     []string `json:"only,omitzero"`
}

type Trigger string

const (
	TriggerCommand  Trigger = "command"
	TriggerAPI      Trigger = "api"
	TriggerSchedule Trigger = "schedule"
	TriggerBackfill Trigger = "backfill"
	TriggerSubflow  Trigger = "subflow"
)

// Signal is a message for one wait_for() of a run.
type Signal struct {
	Name  string    `json:"name"`
	Value value.Box `json:"value"`
	Sent  time.Time `json:"sent"`
	// Step and Attempt, if set, identify the only wait that may receive the signal.
	Step    string `json:"step,omitzero"`
	Attempt int    `json:"attempt,omitzero"`
	// Control, if set, makes this a request to the run instead, with no Name.
	Control Control `json:"control,omitzero"`
	// Actor is the sender, and Reason the sender's comment.
	Actor  string `json:"actor,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// IsApprover reports whether actor may answer a wait with approvers. Anyone may if there are none.
func IsApprover(approvers []string, actor string) bool {
	return len(approvers) == 0 || slices.Contains(approvers, actor)
}

// OutcomeKind is the type of an Outcome. Its values are stored.
type OutcomeKind string

const (
	// OutcomeSucceeded ends the step. For a check, it means that the when condition is true.
	OutcomeSucceeded      OutcomeKind = "succeeded"
	OutcomeFailed         OutcomeKind = "failed"
	OutcomeConditionFalse OutcomeKind = "declined"
	// OutcomeStopped means that the task ended in response to Decision.Stop.
	OutcomeStopped OutcomeKind = "stopped"
	// OutcomeLost means that the task's worker was lost. It consumes no retry.
	OutcomeLost OutcomeKind = "lost"
	// OutcomeExpanded means that a function declared Children or returned an action.
	OutcomeExpanded OutcomeKind = "expanded"
	// OutcomeLooping starts a loop() with at most Limit iterations.
	OutcomeLooping OutcomeKind = "looping"
	// OutcomeSleeping starts a sleep() that ends after Delay, and not before Wake.
	OutcomeSleeping OutcomeKind = "sleeping"
	// OutcomeAwaitingSignal starts a wait_for() of Signal.
	OutcomeAwaitingSignal OutcomeKind = "listening"
	// OutcomeParked means that a child run is parked until Wake, or until SignalRun receives Signal.
	OutcomeParked OutcomeKind = "parked"
)

// Outcome is the result of a task. All its text is already masked.
type Outcome struct {
	Kind   OutcomeKind `json:"kind"`
	Result *Result     `json:"result,omitzero"`
	Error  string      `json:"error,omitzero"`
	// Code, if set, identifies the kind of Error for programs.
	Code string `json:"code,omitzero"`
	// Tail is the last lines of a failed attempt's output.
	Tail string `json:"tail,omitzero"`
	// Permanent is true if the failure is not retryable.
	Permanent bool `json:"permanent,omitzero"`
	// DefaultRetries is the failed action's retry count for a step that sets none.
	DefaultRetries int `json:"default_retries,omitzero"`
	// Unstarted is true if the task failed before its action started.
	Unstarted bool `json:"unstarted,omitzero"`
	// Delay is the duration of a sleep, or the minimum delay before a retry.
	Delay time.Duration `json:"delay,omitzero"`
	// Cached is true if Result is from an earlier run. Note is the reason for a cache miss.
	Cached       bool          `json:"cached,omitzero"`
	Note         string        `json:"note,omitzero"`
	Dependencies *Dependencies `json:"dependencies,omitzero"`
	// Created has a digest of the path of each declared output that did not exist when the unfinished step started.
	Created []string `json:"created,omitzero"`
	// Renamed has a digest of the path and version of each output that the task renamed to NAME.failed.
	Renamed []string `json:"renamed,omitzero"`
	// Unconfirmed names the once step for which a child run requires --mark-done or --rerun.
	Unconfirmed string `json:"unconfirmed,omitzero"`
	// ChildHookPending is true if a child run of the task has an undo or cleanup that has not succeeded.
	ChildHookPending bool `json:"child_hook_pending,omitzero"`
	// Done is true if a loop iteration returned done().
	Done     bool    `json:"done,omitzero"`
	Children []*Step `json:"children,omitzero"`
	// Next is the step's next stage, which starts once Children have ended.
	Next   *Stage `json:"next,omitzero"`
	Limit  int    `json:"limit,omitzero"`
	Signal string `json:"signal,omitzero"`
	Prompt string `json:"prompt,omitzero"`
	// Approvers, unless empty, are the only actors whose Signal ends the wait.
	Approvers []string `json:"approvers,omitzero"`

	SignalRun string    `json:"signal_run,omitzero"`
	Wake      time.Time `json:"wake,omitzero"`
}

// Stage is an action that a function returned, or the resolution of its return value.
type Stage struct {
	// Action is empty when the stage only resolves a value.
	Action string   `json:"action,omitzero"`
	Kind   Kind     `json:"kind"`
	Reads  []string `json:"reads,omitzero"`
}
