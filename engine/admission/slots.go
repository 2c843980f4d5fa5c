package admission

import (
	"context"
	"slices"
	"sync"
)

// RunSlots limits the runs that a server executes at once. It is safe for concurrent use.
//
// Callers of Acquire have priority over the stored queue, and the queue over new runs.
type RunSlots struct {
	// onFree is called, without the lock, when a slot may have become free.
	onFree func()

	mu          sync.Mutex
	limit, used int
	// hasBacklog is true if the stored queue may contain a run that is due.
	hasBacklog bool
	// waiters has a channel for each blocked call of Acquire, oldest first.
	waiters []chan struct{}
}

// Slot is one run's claim on RunSlots.
type Slot struct {
	slots  *RunSlots
	isHeld bool
}

func NewRunSlots(limit int, onFree func()) *RunSlots {
	return &RunSlots{limit: limit, onFree: onFree}
}

// update calls change under the lock, then passes the free slots to the waiters.
func (s *RunSlots) update(change func()) {
	s.mu.Lock()
	change()
	for ; s.used < s.limit && len(s.waiters) > 0; s.waiters = s.waiters[1:] {
		s.used++
		close(s.waiters[0])
	}
	isFree := s.used < s.limit
	s.mu.Unlock()
	if isFree {
		s.onFree()
	}
}

func (s *RunSlots) SetLimit(limit int) { s.update(func() { s.limit = limit }) }

// SetBacklog records whether due runs remain in the stored queue.
func (s *RunSlots) SetBacklog(hasBacklog bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasBacklog = hasBacklog
}

func (s *RunSlots) CountFree() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(0, s.limit-s.used)
}

// TryAcquire returns nil if no slot is free or, for a new run, if older runs are queued.
func (s *RunSlots) TryAcquire(isNew bool) *Slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used >= s.limit || isNew && s.hasBacklog {
		return nil
	}
	s.used++
	return &Slot{s, true}
}

// Acquire blocks until a slot is free, or returns the cause of ctx.
func (s *RunSlots) Acquire(ctx context.Context) (*Slot, error) {
	granted := make(chan struct{})
	s.update(func() { s.waiters = append(s.waiters, granted) })
	select {
	case <-granted:
		return &Slot{s, true}, nil
	case <-ctx.Done():
	}
	s.update(func() {
		if index := slices.Index(s.waiters, granted); index >= 0 {
			s.waiters = slices.Delete(s.waiters, index, index+1)
		} else {
			s.used--
		}
	})
	return nil, context.Cause(ctx)
}

// SetReleased releases the slot, or takes it back even above the limit. A nil Slot ignores it.
func (s *Slot) SetReleased(isReleased bool) {
	if s == nil {
		return
	}
	s.slots.update(func() {
		if s.isHeld && isReleased {
			s.slots.used--
		} else if !s.isHeld && !isReleased {
			s.slots.used++
		}
		s.isHeld = !isReleased
	})
}
