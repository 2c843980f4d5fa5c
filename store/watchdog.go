package store

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/ruflo-engine/ruflo/engine/host"
)

const watchdogSuffix = ".guard"

// watchdogLock is locked until this process and all processes of its steps have exited. All runs of the process
// share it, and so share one watchdog. The watchdog inherits the descriptor, which flock.Flock does not expose.
type watchdogLock struct {
	mu   sync.Mutex
	file *os.File
}

// acquire returns the locked file, which the first call creates in dir.
func (w *watchdogLock) acquire(dir string) (*os.File, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.file == nil {
		removeStaleWatchdogLocks(dir)
		file, err := os.OpenFile(filepath.Join(dir, rand.Text()+watchdogSuffix), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		// Another process may remove the file as stale before it is locked.
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil && isLinked(file.Stat, file.Name()) {
			w.file = file
		} else if _ = file.Close(); err != nil && err != syscall.EINTR {
			return nil, err
		}
	}
	return w.file, nil
}

func removeStaleWatchdogLocks(dir string) {
	entries, _ := os.ReadDir(dir) // a stale file is harmless
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), watchdogSuffix) {
			continue
		}
		lock := flock.New(filepath.Join(dir, entry.Name()), flock.SetFlag(os.O_RDONLY))
		if isStale, _ := lock.TryRLock(); isStale {
			_, _ = os.Remove(lock.Path()), lock.Unlock()
		}
	}
}

func (w *watchdogLock) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		_, _, w.file = os.Remove(w.file.Name()), w.file.Close(), nil
	}
}

// LockProcesses waits until the step processes of the run's previous execution have exited, and calls onWait once
// if that takes over 0.5 s. The watchdog must keep the returned file open.
func (c *Claim) LockProcesses(ctx context.Context, onWait func()) (*os.File, error) {
	current, err := c.store.Locks.watchdog.acquire(c.store.path("locks"))
	if err != nil {
		return nil, c.store.wrapError(err)
	}
	path := c.store.Locks.path(c.id, processLock)
	for attempt := 1; host.IsLocked(path); attempt++ {
		if attempt == 50 {
			onWait()
		}
		if err := host.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
	_ = syscall.Rename(path, c.store.Locks.path(c.id, interruptionMark)) // path exists only after a crash
	if err := os.Link(current.Name(), path); err != nil {
		return nil, c.store.wrapError(err)
	}
	c.hasProcessLock = true
	return current, nil
}
