package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// mergeState merges the state objects of flow, and also returns their names. Each writer stores the merged state
// as a new object and deletes only the objects that it read, so concurrent writers lose no update.
func (a Archive) mergeState(ctx context.Context, flow string) (backend.FlowState, []string, error) {
	names, err := a.List(ctx, flowKey(flow, "state"))
	merged := backend.FlowState{}
	for _, name := range names {
		part, err := a.read[backend.FlowState](ctx, flowKey(flow, "state", name))
		if isNotExist(err) {
			return a.mergeState(ctx, flow)
		}
		if err != nil {
			return nil, nil, err
		}
		for key, entry := range part {
			merged.Merge(key, entry)
		}
	}
	return merged, names, err
}

// ReadState returns what the successful runs of flow have set.
func (a Archive) ReadState(ctx context.Context, flow string) (backend.FlowState, error) {
	state, _, err := a.mergeState(ctx, flow)
	return state, err
}

// SetState stores the changes of a successful run, except for keys that a later run has set.
func (a Archive) SetState(ctx context.Context, run engine.Summary, changes value.Dict) error {
	if len(changes) == 0 {
		return nil
	}
	return a.UpdateState(ctx, run.Flow, func(state backend.FlowState) { state.Commit(run, changes, time.Now()) })
}

// UpdateState applies change to the state of flow. FlowState.Merge orders it against concurrent updates.
func (a Archive) UpdateState(ctx context.Context, flow string, change func(backend.FlowState)) error {
	merged, names, err := a.mergeState(ctx, flow)
	if err != nil {
		return err
	}
	change(merged)
	err = a.write(ctx, flowKey(flow, "state", rand.Text()), merged, false)
	for i := 0; i < len(names) && err == nil; i++ {
		err = a.Delete(ctx, flowKey(flow, "state", names[i]))
	}
	return err
}

// listNumbers returns the numeric names under key in ascending order.
func (a Archive) listNumbers(ctx context.Context, key string) (numbers []int64, err error) {
	names, err := a.List(ctx, key)
	for _, name := range names {
		if n, err := strconv.ParseInt(name, 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// Queues stores the admission queue of each flow. Its flow arguments are results of RunInfo.OverlapGroup.
type Queues struct{ archive Archive }

// QueueEntry is an entry in the admission queue of a flow whose runs must not overlap.
type QueueEntry struct {
	Execution Execution `json:"pass"`
	Taken     time.Time `json:"taken"`
}

// Enqueue appends execution to the queue of flow and returns its ticket number.
func (q Queues) Enqueue(ctx context.Context, flow string, execution Execution) (int64, error) {
	return q.archive.appendNumbered(ctx, flowKey(flow, "line"), QueueEntry{execution, time.Now()})
}

// appendNumbered stores record in dir under the next free number, and returns that number.
func (a Archive) appendNumbered[T any](ctx context.Context, dir string, record T) (int64, error) {
	for {
		numbers, err := a.listNumbers(ctx, dir)
		if err != nil {
			return 0, err
		}
		number := slices.Max(append(numbers, 0)) + 1
		err = a.write(ctx, dir+"/"+formatOrdinal(number), record, true)
		if !errors.Is(err, fs.ErrExist) {
			return number, err
		}
	}
}

// VisitEntriesAhead calls visit with each entry whose ticket number is below number, in descending order, until
// visit returns false.
func (q Queues) VisitEntriesAhead(ctx context.Context, flow string, number int64, visit func(QueueEntry) (shouldContinue bool, err error)) error {
	for number--; number > 0; number-- {
		entry, err := q.archive.read[QueueEntry](ctx, flowKey(flow, "line", formatOrdinal(number)))
		if err != nil {
			return host.IgnoreNotExist(err)
		}
		if shouldContinue, err := visit(entry); !shouldContinue || err != nil {
			return err
		}
	}
	return nil
}

// VisitEntriesAfter calls visit with each entry whose number is above number, in
// ascending order, until visit returns false.
func (q Queues) VisitEntriesAfter(ctx context.Context, flow string, number int64, visit func(QueueEntry) (shouldContinue bool, err error)) error {
	return q.archive.visitNumbered(ctx, flowKey(flow, "line"), number, func(_ int64, entry QueueEntry) (bool, error) { return visit(entry) })
}

// visitNumbered calls visit with each record in dir whose number is above after, until visit returns false.
func (a Archive) visitNumbered[T any](ctx context.Context, dir string, after int64, visit func(number int64, record T) (shouldContinue bool, err error)) error {
	numbers, err := a.listNumbers(ctx, dir)
	if err != nil {
		return err
	}
	first, _ := slices.BinarySearch(numbers, after+1)
	for _, number := range numbers[first:] {
		record, err := a.read[T](ctx, dir+"/"+formatOrdinal(number))
		if isNotExist(err) {
			continue
		} else if err != nil {
			return err
		}
		if shouldContinue, err := visit(number, record); !shouldContinue || err != nil {
			return err
		}
	}
	return nil
}

// Trim deletes the entries whose ticket numbers are far below number.
func (q Queues) Trim(ctx context.Context, flow string, number int64) error {
	numbers, err := q.archive.listNumbers(ctx, flowKey(flow, "line"))
	if err != nil {
		return err
	}
	// Retain some entries, so that a slow writer cannot reuse a ticket number.
	const retainedCount = 64
	aheadCount, _ := slices.BinarySearch(numbers, number)
	for i := 0; i < aheadCount-retainedCount && err == nil; i++ {
		err = q.archive.Delete(ctx, flowKey(flow, "line", formatOrdinal(numbers[i])))
	}
	return err
}
