package store

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// Suffixes of a run's files in the directory "locks".
const (
	// runLock is held by the run's process.
	runLock = ".run"
	// processLock is a hard link to the watchdog lock of the run's process.
	processLock = ".steps"
	// interruptionMark has, as its modification time, when the run's last process stopped.
	interruptionMark = ".interrupted"
	// wakePipe is a FIFO. A write notifies the run of a signal or a cancellation request.
	wakePipe = ".wake"
	// cancelRequest exists from a cancellation request until the run has handled it.
	cancelRequest = ".cancel"
)

// Locks manages the OS locks that show which runs are alive, and notifies their processes.
type Locks struct {
	store    *Store
	watchdog watchdogLock
}

func (l *Locks) path(id, suffix string) string { return l.store.path("locks", id+suffix) }

// IsAlive reports whether a process has claimed run id.
func (l *Locks) IsAlive(id string) bool { return host.IsLocked(l.path(id, runLock)) }

// Claim is the exclusive write lock on a run. It is released when the process exits. Calls to Commit must not be
// concurrent.
type Claim struct {
	store *Store
	id    string
	lock  *flock.Flock
	pipe  *os.File
	// hasProcessLock is true if the run's processLock links to this process's watchdog lock.
	hasProcessLock bool
	released       chan struct{}
	// record caches the run's record between commits.
	record *record
}

// Claim locks run id, which need not exist yet, or returns ErrAlive.
func (l *Locks) Claim(id string) (*Claim, error) {
	if err := engine.CheckName("run id", id); err != nil {
		return nil, err
	}
	if err := l.store.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(l.path(id, runLock))
	for {
		acquired, err := lock.TryLock()
		if err != nil {
			return nil, l.store.wrapError(err)
		}
		if acquired && isLinked(lock.Stat, lock.Path()) {
			return &Claim{store: l.store, id: id, lock: lock, released: make(chan struct{})}, nil
		}
		// TryLock also fails while IsAlive briefly holds the shared lock.
		if !acquired && l.IsAlive(id) {
			return nil, ErrAlive
		}
		if err := lock.Unlock(); err != nil {
			return nil, l.store.wrapError(err)
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// isLinked reports whether path still names the open file that stat describes.
func isLinked(stat func() (fs.FileInfo, error), path string) bool {
	opened, err := stat()
	named, nameErr := os.Stat(path)
	return err == nil && nameErr == nil && os.SameFile(opened, named)
}

// Listen returns a channel that receives a value when a signal or a cancellation request may have
// been stored. The caller checks once for those stored before the call.
func (c *Claim) Listen() (_ <-chan struct{}, err error) {
	path := c.store.Locks.path(c.id, wakePipe)
	if err := syscall.Mkfifo(path, 0o600); err != nil && err != syscall.EEXIST {
		return nil, c.store.wrapError(&fs.PathError{Op: "mkfifo", Path: path, Err: err})
	}
	if c.pipe, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, c.store.wrapError(err)
	}
	wakeCh := make(chan struct{}, 1)
	go func() {
		for buffer := make([]byte, 64); ; {
			_, _ = c.pipe.Read(buffer)
			if host.IsClosed(c.released) {
				return
			}
			host.Notify(wakeCh)
		}
	}()
	return wakeCh, nil
}

// notify writes to the wakePipe of run id, if it has one.
func (l *Locks) notify(id string) { writeToPipe(l.path(id, wakePipe)) }

// writeToPipe wakes the reader of the FIFO at path, if there is one.
func writeToPipe(path string) {
	pipe, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, _ = syscall.Write(pipe, []byte{1}) // if the pipe is full, a notification is already pending
		_ = syscall.Close(pipe)
	}
}

// RequestCancel stores a cancellation request for run id and notifies its process.
func (l *Locks) RequestCancel(id string) error {
	err := os.WriteFile(l.path(id, cancelRequest), nil, 0o600)
	l.notify(id)
	return l.store.wrapError(err)
}

// IsCancelRequested reports whether run id has a pending cancellation request.
func (l *Locks) IsCancelRequested(id string) bool {
	_, err := os.Lstat(l.path(id, cancelRequest))
	return err == nil
}

func (l *Locks) ClearCancelRequest(id string) { _ = os.Remove(l.path(id, cancelRequest)) }

// Release unlocks the run. The processes of its steps must have exited.
func (c *Claim) Release() {
	close(c.released)
	if c.pipe != nil {
		// On some systems, Close does not interrupt a read from a FIFO.
		c.store.Locks.notify(c.id)
		_ = os.Remove(c.pipe.Name())
		_ = c.pipe.Close()
	}
	if c.hasProcessLock {
		_ = os.Remove(c.store.Locks.path(c.id, processLock))
	}
	_ = os.Remove(c.lock.Path())
	_ = c.lock.Unlock()
}
