package sim

import (
	"cmp"
	"container/heap"

	"github.com/ruflo-engine/ruflo/engine"
)

// eventQueue is a heap of future events. Events with equal times keep their insertion order, so a simulation is
// deterministic.
type eventQueue struct {
	entries   []*queuedEvent
	pushCount int
}

type queuedEvent struct {
	engine.Event
	sequence  int
	cancelled bool
}

func (q *eventQueue) pushEvent(event engine.Event) *queuedEvent {
	q.pushCount++
	added := &queuedEvent{Event: event, sequence: q.pushCount}
	heap.Push(q, added)
	return added
}

// popEvent removes and returns the earliest event that is not cancelled, or nil.
func (q *eventQueue) popEvent() *queuedEvent {
	for q.Len() > 0 {
		if first := heap.Pop(q).(*queuedEvent); !first.cancelled {
			return first
		}
	}
	return nil
}

func (q *eventQueue) Len() int { return len(q.entries) }
func (q *eventQueue) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
}
func (q *eventQueue) Push(added any) {
	q.entries = append(q.entries, added.(*queuedEvent))
}

func (q *eventQueue) Less(i, j int) bool {
	first, second := q.entries[i], q.entries[j]
	return cmp.Or(first.Time.Compare(second.Time), first.sequence-second.sequence) < 0
}

func (q *eventQueue) Pop() (last any) {
	last, q.entries = q.entries[len(q.entries)-1], q.entries[:len(q.entries)-1]
	return last
}
