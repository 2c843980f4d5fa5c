// Package kv is a durable key-value store on Badger that several processes can share.
//
//   - API: [DB] with its group commit (kv.go), [Txn] (transaction.go) and the error types (errors.go).
//   - Sharing: a process leases the database while it uses it (lease.go), and releases it on SIGTSTP (suspend.go).
//   - Badger: opening, committing, closing and compaction (database.go, sync_*.go), corruption checks (verify.go)
//     and free space (space.go).
package kv

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine/callstack"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// DB is a database. It is safe for concurrent use.
type DB struct {
	lease  lease
	writes writeQueue
}

// New returns the database in dir/state, whose lock files are in dir/locks. It does no I/O.
// notice, which may be nil, is called if acquiring the lease takes longer than noticeDelay.
func New(dir string, notice func(text string)) *DB {
	return &DB{lease: lease{dir: dir, notice: notice}}
}

// Dir returns the directory of Badger's files.
func (d *DB) Dir() string { return filepath.Join(d.lease.dir, "state") }

func (d *DB) Exists() bool { return host.Exists(d.Dir()) }

// Close releases the lease. A later operation reacquires it.
func (d *DB) Close() error { return d.lease.close() }

// View calls read in a read-only transaction. It does nothing if the database does not exist.
func (d *DB) View(read func(*Txn)) error {
	if !d.Exists() {
		return nil
	}
	return d.lease.use(false, func(db *database) error {
		t := db.begin(false)
		defer t.txn.Discard()
		read(t)
		return t.err
	})
}

// Prepare opens the database for writing, so that this can overlap other work. It creates no database, and the
// next write reports any error.
func (d *DB) Prepare() {
	callstack.Grow()
	if d.Exists() {
		_ = d.lease.use(true, func(*database) error { return nil })
	}
}

// LastWrite returns when a writing lease last began or ended. It does not acquire the lease.
func (d *DB) LastWrite() time.Time {
	info, err := os.Stat(d.Dir())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Compact reclaims the disk space of deleted records, in time proportional to the database's size.
func (d *DB) Compact() error {
	if !d.Exists() {
		return nil
	}
	return d.lease.use(true, func(*database) error { return d.lease.release(true) })
}

// writeQueue collects the writes that arrive during another commit.
type writeQueue struct {
	mu      sync.Mutex
	waiting []*write
}

type write struct {
	change func(*Txn)
	// isLeader receives true if this writer must commit the next group, and is closed once the write is committed.
	isLeader chan bool
	err      error
}

// Update calls change in a transaction and returns once its writes are synced. Concurrent calls share one
// transaction, which the first caller commits. The directory "state" must exist.
func (d *DB) Update(change func(*Txn)) error {
	q, pending := &d.writes, &write{change: change, isLeader: make(chan bool, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, pending)
	first := len(q.waiting) == 1
	q.mu.Unlock()
	if first || <-pending.isLeader {
		d.commitGroup()
	}
	return pending.err
}

func (d *DB) commitGroup() {
	q, committedCount := &d.writes, 1
	err := d.lease.use(true, func(db *database) error {
		q.mu.Lock()
		group := slices.Clone(q.waiting)
		q.mu.Unlock()
		t := db.begin(true)
		// After an error or a full transaction, the remaining writes form the next group.
		for i := 0; i < len(group) && t.err == nil && t.size < maxTxnBytes; i++ {
			committedCount = i + 1
			group[i].change(t)
		}
		return t.commit()
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range q.waiting[:committedCount] {
		w.err = err
		close(w.isLeader)
	}
	if q.waiting = slices.Delete(q.waiting, 0, committedCount); len(q.waiting) > 0 {
		q.waiting[0].isLeader <- true
	}
}
