package runs

import (
	"container/heap"
	"iter"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// Timers is a priority queue of the decider's timers.
type Timers struct{ pending timerHeap }

func (t *Timers) Add(timers []engine.Timer) {
	for _, timer := range timers {
		heap.Push(&t.pending, timer)
	}
}

// Next returns the time of the earliest timer, or zero if there is none.
func (t *Timers) Next() time.Time {
	if len(t.pending) == 0 {
		return time.Time{}
	}
	return t.pending[0].At
}

// Due removes and yields the timers that are due at now, including those added during the iteration.
func (t *Timers) Due(now time.Time) iter.Seq[engine.Event] {
	return func(yield func(engine.Event) bool) {
		for len(t.pending) > 0 && !t.Next().After(now) {
			if !yield(engine.Event{Kind: engine.TimerFired, Time: now, Step: heap.Pop(&t.pending).(engine.Timer).Step}) {
				return
			}
		}
	}
}

// timerHeap has the earliest timer first.
type timerHeap []engine.Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].At.Before(h[j].At) }
func (h timerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(timer any)    { *h = append(*h, timer.(engine.Timer)) }

func (h *timerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
