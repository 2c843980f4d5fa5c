package store

import (
	"os"
	"time"
)

// InterruptedAt returns when the process of an interrupted run stopped, or the zero time if
// that is unknown. After a crash, the watchdog has written to the run's processLock.
func (l *Locks) InterruptedAt(id string) (latest time.Time) {
	for _, kind := range []string{processLock, interruptionMark} {
		if info, err := os.Stat(l.path(id, kind)); err == nil && info.Size() > 0 && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

// MarkInterrupted records that the run stops now, with steps whose end is not in its history.
func (c *Claim) MarkInterrupted() error {
	c.ClearInterruption() // it may be a link to a lock that other runs share
	path, now := c.store.Locks.path(c.id, interruptionMark), time.Now()
	if err := os.WriteFile(path, []byte{'\n'}, 0o600); err != nil {
		return c.store.wrapError(err)
	}
	return c.store.wrapError(os.Chtimes(path, now, now)) // the kernel's timestamp may lag
}

// ClearInterruption removes the mark, once the history has its time.
func (c *Claim) ClearInterruption() { _ = os.Remove(c.store.Locks.path(c.id, interruptionMark)) }
