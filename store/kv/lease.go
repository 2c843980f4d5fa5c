package kv

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// Badger supports one process at a time, so a process holds the lease only while it uses the database.
const (
	// waiterPollInterval is how often the holder checks for a waiting process.
	waiterPollInterval = 4 * time.Millisecond
	// idleTimeout is how long an unused lease is kept if no process waits.
	idleTimeout = 200 * time.Millisecond
	// If a process waits, the lease is released when idle for the duration of one handover, or when held for
	// handoversPerTimeSlice of them. The duration is measured, because with a fixed one a loaded machine would
	// hand over at every step.
	minHandover, maxHandover = 5 * time.Millisecond, 25 * time.Millisecond
	handoversPerTimeSlice    = 8
	// maxLeaseBytes limits the bytes written under one lease, so that its tables are compacted.
	maxLeaseBytes = 16 << 20
	// noticeDelay is how long acquire blocks before it calls notice.
	noticeDelay = 5 * time.Second
)

// lease is this process's exclusive lock on the database. A process locks the file "queue", locks "lease", then
// unlocks "queue". A locked queue shows the holder that a process is waiting, and prevents it from reacquiring the
// lease first.
type lease struct {
	dir    string
	notice func(string)

	mu                 sync.Mutex
	lock, queue        *flock.Flock
	db                 *database
	acquiredAt, usedAt time.Time
	// polledAt is when shouldYield last checked for a waiting process.
	polledAt time.Time
	handover time.Duration
	timer    *time.Timer
}

// use calls work with the database open. Calls are serialized.
func (l *lease) use(write bool, work func(*database) error) error {
	suspension.RLock()
	defer suspension.RUnlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db != nil && (write && !l.db.writable || l.db.writtenBytes > maxLeaseBytes || l.shouldYield()) {
		if err := l.release(false); err != nil {
			return err
		}
	}
	if l.db == nil {
		if err := l.acquire(write); err != nil {
			return err
		}
	}
	err := recoverPanic(func() error { return work(l.db) })
	l.usedAt = time.Now()
	return err
}

func (l *lease) shouldYield() bool {
	if time.Since(l.acquiredAt) < handoversPerTimeSlice*l.handover || time.Since(l.polledAt) < waiterPollInterval {
		return false
	}
	l.polledAt = time.Now()
	return host.IsLocked(l.queue.Path())
}

func (l *lease) acquire(write bool) (err error) {
	if l.lock == nil {
		if err := l.initLocks(); err != nil {
			return err
		}
	}
	if l.notice != nil {
		defer time.AfterFunc(noticeDelay, l.reportWait).Stop()
	}
	if err := l.queue.Lock(); err != nil {
		return err
	}
	if err := errors.Join(l.lock.Lock(), l.queue.Unlock()); err != nil {
		return errors.Join(err, l.lock.Unlock())
	}
	start := time.Now()
	if l.db, err = openDatabase(filepath.Join(l.dir, "state"), write); err != nil {
		return errors.Join(err, l.lock.Unlock())
	}
	l.acquiredAt = time.Now()
	// Closing costs about twice what opening does.
	l.handover = min(max(3*l.acquiredAt.Sub(start), minHandover), maxHandover)
	l.timer = time.AfterFunc(waiterPollInterval, l.releaseIfIdle)
	return nil
}

func (l *lease) initLocks() error {
	dir := filepath.Join(l.dir, "locks")
	if err := host.MakeDir(dir, 0o700); err != nil {
		return err
	}
	l.queue, l.lock = flock.New(filepath.Join(dir, "queue")), flock.New(filepath.Join(dir, "lease"))
	registerForSuspension(l)
	return nil
}

func (l *lease) reportWait() {
	l.notice(fmt.Sprintf("waiting for another ruflo process to release the workspace %s; if that process is suspended, resume or kill it", l.dir))
}

// releaseIfIdle releases an idle lease, or else schedules the next check.
func (l *lease) releaseIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db == nil {
		return
	}
	idle := time.Since(l.usedAt)
	if idle < l.handover || idle < idleTimeout && !host.IsLocked(l.queue.Path()) {
		l.timer.Reset(waiterPollInterval)
		return
	}
	// Commits are already synced, and a persistent error fails the next open.
	_ = l.release(false)
}

func (l *lease) release(compactFully bool) error {
	if l.db == nil {
		return nil
	}
	l.timer.Stop()
	err := recoverPanic(func() error { return l.db.close(compactFully) })
	l.db = nil
	return errors.Join(err, l.lock.Unlock())
}

func (l *lease) close() error {
	suspension.RLock()
	defer suspension.RUnlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock == nil {
		return nil
	}
	openLeases.Delete(l)
	err := l.release(false)
	l.lock, l.queue = nil, nil
	return err
}
