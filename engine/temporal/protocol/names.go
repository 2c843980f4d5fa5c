package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// The names under which Temporal records workflows, activities, updates and signals.
const (
	RunWorkflow      = "ruflo.run"
	ActivityWorkflow = "ruflo.activity"

	OfferActivity          = "ruflo.offer"
	WatchActivity          = "ruflo.watch"
	StopActivity           = "ruflo.stop"
	FetchSensitiveActivity = "ruflo.fetch-sensitive"
	AdmitActivity          = "ruflo.admit"
	RecordActivity         = "ruflo.record"
	PermitActivity         = "ruflo.permit"
	WatchOwnersActivity    = "ruflo.watch-owners"

	CompletionUpdate = "complete"

	AdmitSignal   = "admit"
	PermitSignal  = "permit"
	ControlSignal = "control"
	ReclaimSignal = "reclaim"
	CancelSignal  = "stop"
	UserSignal    = "deliver"
)

const (
	// WorkerTimeout is how long a worker can be unresponsive before its tasks are suspect.
	WorkerTimeout = 8 * time.Second
	// ReclaimTimeout is how long a worker has to reclaim a suspect task.
	ReclaimTimeout    = 7 * time.Second
	HeartbeatInterval = 2 * time.Second
	// NoTimeout is the value for a timeout that Temporal requires and ruflo does not need.
	NoTimeout = 10 * 365 * 24 * time.Hour
	// MaxWorkflowTaskTimeout is the upper bound of ComputeWorkflowTaskTimeout.
	MaxWorkflowTaskTimeout = 2 * time.Minute
	// MaxHeartbeatTimeout is the upper bound of ComputeHeartbeatTimeout.
	MaxHeartbeatTimeout = 5 * time.Minute
	// TaskAgePerTimeout is the ratio of a task's age to its heartbeat timeout.
	TaskAgePerTimeout = 10
)

// ComputeWorkflowTaskTimeout allows a worker enough time to load itemCount steps and events.
func ComputeWorkflowTaskTimeout(itemCount int) time.Duration {
	return min(10*time.Second+time.Duration(itemCount/5000)*time.Second, MaxWorkflowTaskTimeout)
}

// ComputeHeartbeatTimeout grows with taskAge, because Temporal Cloud bills each heartbeat.
// The delay in detecting a crashed worker stays small relative to the work that is lost.
func ComputeHeartbeatTimeout(taskAge time.Duration) time.Duration {
	return min(max(taskAge/TaskAgePerTimeout, WorkerTimeout), MaxHeartbeatTimeout)
}

// Prefix starts each workflow ID and task queue name. It is derived from the
// archive, so a worker with other storage never receives a run's tasks.
type Prefix string

// FormatTaskQueue returns Temporal's name for the ruflo queue with this name.
func (p Prefix) FormatTaskQueue(name string) string { return string(p) + "-tasks-" + name }

// FormatRecordQueue returns the task queue that every worker polls, even one with no free slot.
func (p Prefix) FormatRecordQueue() string { return string(p) + "-archive" }

func (p Prefix) FormatWorkflowID(execution cluster.Execution) string {
	return fmt.Sprintf("%s-%s~%d", p, execution.Run, execution.Number)
}

// DefaultQueue is the queue of a step that has no queue=.
const DefaultQueue = "default"

// NeedsSlot reports whether a step or task of this kind and action occupies one of a worker's slots.
func NeedsSlot(kind engine.Kind, actionName string) bool {
	return kind == engine.KindWork && actionName != action.ActivityName
}

// SelectQueue returns the queue whose workers execute task.
func SelectQueue(task engine.Task, workflowQueue string) string {
	if !NeedsSlot(task.Kind, task.Action) {
		return workflowQueue
	}
	return cmp.Or(task.Queue, DefaultQueue)
}

// SelectWorkflowQueue returns the queue for a run's workflow: one that steps require workers for anyway.
func SelectWorkflowQueue(steps []*engine.Step) (queue string) {
	for _, step := range steps {
		if !NeedsSlot(step.Kind, step.Action) {
			continue
		}
		if cmp.Or(step.Queue, DefaultQueue) == DefaultQueue {
			return DefaultQueue
		}
		queue = cmp.Or(queue, step.Queue)
	}
	return cmp.Or(queue, DefaultQueue)
}

// ErrSensitiveHistory rejects a sensitive step whose value would enter Temporal's history.
var ErrSensitiveHistory = errors.New("on a cluster wait_for() and activity() cannot be sensitive, because Temporal's history stores their values; " +
	"pass the value to the workers as a secret()")

// ValidateSteps returns an error for the first of steps that a cluster cannot run.
func ValidateSteps(steps []*engine.Step) error {
	for _, step := range steps {
		if step.Sensitive && (step.Action == action.WaitFor.Name || step.Action == action.ActivityName) {
			return fmt.Errorf("%s: step %q: %w", step.Position, step.Name, ErrSensitiveHistory)
		}
	}
	return nil
}

// IsError reports whether the tree of err contains an E.
func IsError[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
