// Package backend defines what a back end implements (backend.go), the requests that it
// receives (request.go), its errors (errors.go), shared records (records.go), the runs that await a server (queue.go)
// and the merge of flow state (flowstate.go).
package backend

import (
	"context"
	"io"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
)

// Backend stores and executes runs. Its methods are safe for concurrent use, and
// return ErrNotFound for a run that does not exist.
type Backend interface {
	Reader
	Pruner
	Records
	Queue
	// BeginStart and BeginResume return the Submission for an execution. BeginResume
	// may change request, and fails with ErrActive if the run has a process.
	BeginStart(ctx context.Context, request StartRequest) (Submission, error)
	BeginResume(ctx context.Context, request *ResumeRequest) (Submission, StoredRun, error)
	// RecordFailure stores run, which has failed without an execution, so that it can be
	// resumed. It fails with ErrExists if the ID is in use.
	RecordFailure(ctx context.Context, run engine.Summary) error
	// Watch returns a handle for a run that another request started.
	Watch(ctx context.Context, id string, session Session) (Run, error)
	// RequestCancel returns true once the run's process has the request, or false if it has no process.
	RequestCancel(ctx context.Context, id string) (delivered bool, err error)
	// Signal stores a signal, and delivers it if the run has a process.
	Signal(ctx context.Context, id string, signal engine.Signal) error
	// UpdateState applies change to the state of flow, and stores the result.
	UpdateState(ctx context.Context, flow string, change func(FlowState)) error
	// ClusterStorage is the location of a cluster's storage. It is empty if runs execute in this process.
	ClusterStorage() string
	Close() error
}

// Reader is the part of a Backend that reads stored records.
type Reader interface {
	// List returns runs, newest first unless filter.OldestFirst is set.
	List(ctx context.Context, filter Filter) ([]engine.Summary, error)
	// ListByPrefix returns up to limit runs whose IDs start with prefix.
	ListByPrefix(ctx context.Context, prefix string, limit int) ([]engine.Summary, error)
	// ListFinished returns up to limit entries of the feed of finished runs whose positions are above after.
	ListFinished(ctx context.Context, after int64, limit int) ([]FinishedRun, error)
	ReadSummary(ctx context.Context, id string) (engine.Summary, error)
	// ReadEvents passes the run's events, from the index from on, to apply. The
	// returned summary is not newer than the last of them.
	ReadEvents(ctx context.Context, id string, from int, apply func(engine.Event)) (engine.Summary, error)
	// ReadInputs returns what the run's latest evaluation read. Nothing in it is masked.
	ReadInputs(ctx context.Context, id string) (*engine.Inputs, error)
	ReadState(ctx context.Context, flow string) (FlowState, error)
	// ReadPools returns the table of the shared pools of the project at root, and those of its owners that have died.
	ReadPools(ctx context.Context, root string) (table *admission.SharedTable, dead []string, err error)
	// ReadHashKey returns the key of the hashes in dependency records, or nil if there is none yet.
	ReadHashKey(ctx context.Context) ([]byte, error)
	// Logs passes the run's log to each in order; with follow, until its process ends.
	Logs(ctx context.Context, id string, follow bool, each func(engine.LogEntry) error) error
	// ViewLog calls view with the run's present log: one entry on each line, as JSON with the message last. A later
	// call has the same entries at the same offsets.
	ViewLog(ctx context.Context, id string, view func(entries *io.SectionReader) error) error
	// ListSignals returns every signal that was sent to the run.
	ListSignals(ctx context.Context, id string) ([]engine.Signal, error)
	// CompleteReport sets report.ArtifactDir, and explains what keeps an unfinished run from progressing.
	CompleteReport(ctx context.Context, report *engine.Report, state *engine.State)
	// Materialize creates every file that the report's results name on this machine.
	Materialize(ctx context.Context, report *engine.Report) error
	// LastWrite is the approximate time of the last write by any process, or zero if that is unknown.
	LastWrite() time.Time
}

// Pruner is the part of a Backend that deletes records.
type Pruner interface {
	// IsIdle reports whether the run has no process and is neither queued nor waiting.
	IsIdle(ctx context.Context, id string) (bool, error)
	// RemoveRuns deletes runs, except any that became active, and returns those deleted with the size of their files.
	RemoveRuns(ctx context.Context, runs []engine.Summary, dryRun bool) (removed []engine.Summary, bytes int64, err error)
	// EvictCache applies policy to the entries of each step of flow, or of all flows if flow is empty.
	EvictCache(ctx context.Context, flow string, policy EvictionPolicy) error
	// Compact releases the space of deleted records.
	Compact(ctx context.Context) error
}

// EvictionPolicy selects the entries to delete from those of one step.
type EvictionPolicy = func(entries []engine.CacheEntry, runExists func(id string) bool) []engine.CacheEntry

// FinishedRun is an entry of the feed of finished runs. A run has at least one for
// each time that it ended, until it is pruned.
type FinishedRun struct {
	// Position increases with each entry.
	Position int64         `json:"-"`
	ID       string        `json:"id"`
	Flow     string        `json:"flow"`
	Status   engine.Status `json:"status"`
	Ended    time.Time     `json:"ended"`
	// Unevaluated and Partial are those of the run's Summary.
	Unevaluated bool `json:"unevaluated,omitzero"`
	Partial     bool `json:"partial,omitzero"`
}

// NewFinishedRun returns the feed entry of a run that has ended.
func NewFinishedRun(run engine.Summary) FinishedRun {
	return FinishedRun{ID: run.ID, Flow: run.Flow, Status: run.Status, Ended: run.Updated, Unevaluated: run.Unevaluated, Partial: run.Partial}
}

// Submission is one start or resume, from its evaluation until the back end executes it.
type Submission interface {
	// Loader evaluates the flow as the back end's executors will.
	Loader() engine.Loader
	// Submit records and starts the execution. It fails with ErrExists if the ID of a new run is in use.
	Submit(ctx context.Context, prepared *PreparedRun) (Run, error)
	// Probe sets up a preview of prepared. The function that it returns, which may be nil,
	// predicts the outcome of a task from the results in state, without writing anything.
	Probe(ctx context.Context, prepared *PreparedRun, state *engine.State) (func(engine.Task) engine.Outcome, error)
	// Close releases the submission's resources, unless Submit has taken them over.
	Close()
}

// PreparedRun is an evaluated flow and the plan made from it.
type PreparedRun struct {
	// Flow has only the steps that Plan has.
	Flow *engine.Flow
	Plan *engine.Plan
	// Overlap is the rule by which this execution is admitted.
	Overlap engine.Overlap
	// Records are stored by a successful Submit, before any step starts.
	Records []Record[[]byte]
}

// Event returns the event that begins the execution on state, which is new or has been replayed.
func (l *PreparedRun) Event(state *engine.State, now time.Time) engine.Event {
	if state.Events() == 0 {
		return engine.Event{Kind: engine.RunStarted, Time: now, Plan: l.Plan}
	}
	return engine.Event{Kind: engine.RunResumed, Time: now, Plan: l.Plan}
}

// StoredRun is what a back end has stored of a run.
type StoredRun struct {
	Summary engine.Summary
	// State has had the run's history replayed.
	State  *engine.State
	Inputs *engine.Inputs
	// Signals are those that State has not seen.
	Signals []engine.Signal
	// ArtifactDir, unless empty, is checked for missing or altered files.
	ArtifactDir string
	// InvalidArtifacts lists the steps whose files are missing from a cluster's storage.
	InvalidArtifacts []engine.InvalidArtifact
	// Interrupted is when the run's process stopped, if that was after its last event and is known.
	Interrupted time.Time
	// Downloads are the periods in which a cluster's client wrote the run's outputs, which are the run's own changes.
	Downloads []engine.Interval
}
