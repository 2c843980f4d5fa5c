package protocol

import (
	"encoding/json/jsontext"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Input is the first argument of RunWorkflow. It has either Plan or Continuation.
type Input struct {
	Header
	Head         cluster.Head  `json:"head"`
	Plan         *engine.Plan  `json:"plan,omitzero"`
	Continuation *Continuation `json:"continuation,omitzero"`
}

// Journal is the second argument of RunWorkflow. The sender sets EventCount, and
// external storage sets Events from the archive, so that they are stored only once.
type Journal struct {
	Header
	EventCount int            `json:"event_count"`
	Events     []engine.Event `json:"events,omitzero"`
}

// Continuation is the state, other than events, that continue-as-new preserves.
type Continuation struct {
	Sequence int  `json:"sequence"`
	Killed   bool `json:"killed,omitzero"`
	// Leases is keyed by step name.
	Leases map[string]Lease `json:"leases"`
	// Pools is nil if the execution has requested no permit.
	Pools *PoolState `json:"pools,omitzero"`
}

// Token identifies one task of an execution.
type Token string

// Lease records which worker runs a task.
type Lease struct {
	Token Token `json:"token"`
	// Worker is empty if the task is queued, offered or suspect.
	Worker string `json:"worker,omitzero"`
	// Expiry is zero unless the task is suspect.
	Expiry   time.Time `json:"expiry,omitzero"`
	Stopping bool      `json:"stopping,omitzero"`
	// RunningSince is when a worker first reported the task as running.
	RunningSince time.Time `json:"running_since,omitzero"`
}

// Offer is the argument of OfferActivity, and the result of CompletionUpdate.
type Offer struct {
	Header
	Plan cluster.Payload[cluster.ExecutionPlan] `json:"plan"`
	// ID is the value for Completion.OfferID, or 0 if the worker must not send a Completion.
	ID    int           `json:"id,omitzero"`
	Tasks []OfferedTask `json:"tasks"`
	// Snapshots, Failure and FailureTail are the run's state after EventCount events.
	Snapshots   []engine.StepSnapshot `json:"snapshots"`
	Failure     string                `json:"failure,omitzero"`
	FailureTail string                `json:"failure_tail,omitzero"`
	EventCount  int                   `json:"event_count"`
}

type OfferedTask struct {
	Token Token       `json:"token"`
	Task  engine.Task `json:"task"`
}

// Report is the result of OfferActivity and WatchActivity, and the argument of ReclaimSignal.
type Report struct {
	Header
	// Worker is the name of the worker's own task queue.
	Worker  string      `json:"worker"`
	Ended   []EndedTask `json:"ended,omitzero"`
	Running []Token     `json:"running,omitzero"`
	// Renew requests another watch, with a longer heartbeat timeout.
	Renew bool `json:"renew,omitzero"`
}

type EndedTask struct {
	Token   Token          `json:"token"`
	Outcome engine.Outcome `json:"outcome"`
}

// Completion is the argument of CompletionUpdate. It reports the ended tasks of an open offer.
type Completion struct {
	Report
	OfferID int `json:"offer_id"`
}

// StopCommand is the argument of StopActivity.
type StopCommand struct {
	Header
	Stop []Token `json:"stop,omitzero"`
	// Drop lists the tasks whose outcome the workflow no longer needs.
	Drop []Token `json:"drop,omitzero"`
	Kill bool    `json:"kill,omitzero"`
}

// CancelRequest is the argument of CancelSignal.
type CancelRequest struct {
	Kill bool `json:"kill,omitzero"`
}

// Signal is the argument of UserSignal.
type Signal struct {
	Header
	Signal engine.Signal `json:"signal"`
}

// Admission is the argument and the result of AdmitActivity, which sets Plan and can replace Head.ExecutionPlan.
type Admission struct {
	Header
	Head cluster.Head `json:"head"`
	Plan *engine.Plan `json:"plan,omitzero"`
}

// Record is the argument of RecordActivity. Segment follows the run's first Offset events.
type Record struct {
	Header
	Head    cluster.Head    `json:"head"`
	Offset  int             `json:"offset"`
	Segment cluster.Segment `json:"segment"`
	// Merge is true for the last record of a workflow history, which began at MergeOffset.
	Merge       bool `json:"merge,omitzero"`
	MergeOffset int  `json:"merge_offset,omitzero"`
	// StateChanges and Settings are set only in the record that has the final status.
	StateChanges value.Dict       `json:"state_changes,omitzero"`
	Settings     *engine.Settings `json:"settings,omitzero"`
}

// ActivityCall is the argument of ActivityWorkflow: one attempt of an activity() step, or a FetchSensitiveActivity.
type ActivityCall struct {
	Type             string         `json:"type"`
	Queue            string         `json:"queue"`
	Input            jsontext.Value `json:"input,omitempty"`
	Timeout          time.Duration  `json:"timeout"`
	HeartbeatTimeout time.Duration  `json:"heartbeat_timeout"`
	// QueueTimeout limits the time until a worker starts the activity, unless it is 0.
	QueueTimeout time.Duration `json:"queue_timeout,omitzero"`
}

// SensitiveRequest is the argument of FetchSensitiveActivity.
type SensitiveRequest struct {
	Execution      cluster.Execution `json:"execution"`
	MetadataDigest string            `json:"metadata_digest"`
	PublicKey      []byte            `json:"public_key"`
}

// SensitiveResponse is the plaintext of the payload that FetchSensitiveActivity returns.
type SensitiveResponse struct {
	Result *engine.Result `json:"result"`
	// Files has the content of Result.Files, in that order.
	Files          []cluster.Script `json:"files"`
	SpecialEntries []SpecialEntry   `json:"special_entries"`
	Secrets        [][]byte         `json:"secrets"`
}
