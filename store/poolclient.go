package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// poolClient applies the changes of all runs of this process to one table, in batches, on one goroutine.
type poolClient struct {
	dir, owner string
	table      poolTableFile
	pipe       *os.File
	wrapError  func(error) error
	sequence   int

	wakeCh, closeCh, doneCh chan struct{}

	mu sync.Mutex
	// pending has the Changes and Dead of the next update, after which flushWaiters are closed.
	pending      admission.Update
	flushWaiters []chan struct{}
	sessions     map[string]*PoolSession
	// watched is the set of owners on whose locks a goroutine waits.
	watched map[string]bool
}

func startPoolClient(dir, owner string, wrapError func(error) error) (_ *poolClient, err error) {
	c := &poolClient{
		dir: dir, owner: owner, wrapError: wrapError, sessions: map[string]*PoolSession{}, watched: map[string]bool{},
		wakeCh: make(chan struct{}, 1), closeCh: make(chan struct{}), doneCh: make(chan struct{}),
	}
	if c.table.file, err = os.OpenFile(filepath.Join(dir, poolTableName), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	err = c.table.update(func(table *admission.SharedTable) error {
		c.pending.Dead = listDeadOwners(dir, table)
		return c.openPipe()
	})
	if err != nil {
		return nil, errors.Join(err, c.table.file.Close())
	}
	go c.readPipe()
	go c.runLoop()
	return c, nil
}

func (c *poolClient) formatPipePath(owner string) string {
	return filepath.Join(c.dir, filepath.Base(owner)+wakePipe)
}

// openPipe creates this process's FIFO, and removes those without a reader. The table is locked.
func (c *poolClient) openPipe() (err error) {
	entries, _ := os.ReadDir(c.dir) // a stale FIFO is harmless
	for _, entry := range entries {
		if path := filepath.Join(c.dir, entry.Name()); strings.HasSuffix(path, wakePipe) {
			if pipe, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
				_ = syscall.Close(pipe)
			} else if err == syscall.ENXIO {
				_ = os.Remove(path)
			}
		}
	}
	path := c.formatPipePath(c.owner)
	if err := syscall.Mkfifo(path, 0o600); err != nil && err != syscall.EEXIST {
		return &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	c.pipe, err = os.OpenFile(path, os.O_RDWR, 0)
	return err
}

func (c *poolClient) readPipe() {
	for buffer := make([]byte, 64); ; host.Notify(c.wakeCh) {
		if _, err := c.pipe.Read(buffer); err != nil || host.IsClosed(c.closeCh) {
			return
		}
	}
}

func (c *poolClient) runLoop() {
	defer close(c.doneCh)
	timer := time.NewTimer(maxPoolSleep)
	for timer.Stop(); ; {
		select {
		case <-c.wakeCh:
		case <-timer.C:
		case <-c.closeCh:
			// On some systems, Close does not interrupt a read from a FIFO.
			_, _ = c.pipe.Write([]byte{1})
			_, _, _ = os.Remove(c.pipe.Name()), c.pipe.Close(), c.table.file.Close()
			return
		}
		if wake := c.sendUpdate(); wake.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(min(time.Until(wake), maxPoolSleep))
		}
	}
}

// sendUpdate applies the pending changes and acts on the reply. It returns when to call it again, or zero.
func (c *poolClient) sendUpdate() (wake time.Time) {
	c.mu.Lock()
	update, flushWaiters := c.pending, c.flushWaiters
	c.pending, c.flushWaiters = admission.Update{}, nil
	// A session that joins later may reuse the run ID and the serials of one that has closed.
	sessions := slices.Collect(maps.Values(c.sessions))
	c.mu.Unlock()

	var reply admission.Reply
	c.sequence++
	update.Owner, update.Sequence, update.Forget = c.owner, c.sequence, true
	err := c.table.update(func(table *admission.SharedTable) error {
		update.Time = time.Now().Round(0)
		reply = table.ApplyUpdate(update)
		// They are notified before the write, in case this process dies after it. They read once the lock is free.
		for _, owner := range reply.Notify {
			writeToPipe(c.formatPipePath(owner))
		}
		return nil
	})
	if err == nil {
		c.watchOwners(reply.Watch)
	} else {
		c.restorePending(update)
		reply = admission.Reply{Wake: time.Now().Add(poolRetryDelay)}
	}
	deliverAnswers(sessions, reply.Answers, c.wrapError(err))
	for _, done := range flushWaiters {
		close(done)
	}
	return reply.Wake
}

// restorePending makes the next update repeat one that failed, so that its releases are not lost.
func (c *poolClient) restorePending(failed admission.Update) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.Changes, c.pending.Dead = append(failed.Changes, c.pending.Changes...), append(failed.Dead, c.pending.Dead...)
}

func deliverAnswers(sessions []*PoolSession, answers []admission.Answer, err error) {
	byRun := make(map[string][]admission.Answer, len(sessions))
	for _, answer := range answers {
		byRun[answer.Run] = append(byRun[answer.Run], answer)
	}
	for _, session := range sessions {
		if latest := byRun[session.run]; err != nil || !slices.Equal(latest, session.answers) {
			session.answers = latest
			session.deliver(latest, err)
		}
	}
}

// watchOwners starts a goroutine for each new element of owners. A lock request cannot be cancelled, so it lasts as long as that owner.
func (c *poolClient) watchOwners(owners []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, owner := range owners {
		if !c.watched[owner] {
			c.watched[owner] = true
			go c.waitForOwner(owner)
		}
	}
}

func (c *poolClient) waitForOwner(owner string) {
	isDead, _ := probeOwner(filepath.Join(c.dir, owner), 0)
	if !isDead {
		time.Sleep(poolRetryDelay) // such as for lack of descriptors; the next update watches it again
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.watched, owner); isDead {
		c.pending.Dead = append(c.pending.Dead, owner)
	}
	host.Notify(c.wakeCh)
}
