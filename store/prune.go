package store

import (
	"errors"
	"os"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// removalBatchSize limits the number of open lock files and the duration of the lease.
const removalBatchSize = 64

type Pruner struct{ store *Store }

// Size returns the size in bytes of the log and artifacts of run id.
func (p Pruner) Size(id string) int64 {
	return measureTree(p.store.ArtifactDir(id)) + measureTree(p.store.Logs.path(id))
}

// IsRemovable reports whether run id is not alive, queued or waiting. A run that was killed while waiting counts
// as waiting.
func (p Pruner) IsRemovable(id string) (removable bool, err error) {
	err = p.store.Runs.view(id, func(_ *kv.Txn, r *record) { removable = p.isInactive(r) && !p.store.Locks.IsAlive(id) })
	if errors.Is(err, backend.ErrNotFound) {
		return false, nil
	}
	return removable, err
}

func (p Pruner) isInactive(r *record) bool {
	return r.Status.Ended() || r.Status != engine.Waiting && !r.Parked && !host.IsLocked(p.store.Locks.path(r.ID, processLock))
}

// Remove deletes runs with their files, and returns the deleted runs and the size of their files. It skips a run
// that is not removable or was updated since it was listed.
func (p Pruner) Remove(runs []engine.Summary) (removed []engine.Summary, bytes int64, err error) {
	for batch := range slices.Chunk(runs, removalBatchSize) {
		deleted, size, err := p.removeBatch(batch)
		if removed, bytes = append(removed, deleted...), bytes+size; err != nil {
			return removed, bytes, err
		}
	}
	return removed, bytes, nil
}

// removeBatch deletes files before records. This frees space for the commit on a full disk, and after a crash
// between the two the next prune still finds the runs.
func (p Pruner) removeBatch(runs []engine.Summary) (removed []engine.Summary, bytes int64, err error) {
	for _, run := range runs {
		claim, err := p.store.Locks.Claim(run.ID)
		if errors.Is(err, ErrAlive) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		defer claim.Release()
		removed = append(removed, run)
	}
	err = p.store.view(func(t *kv.Txn) {
		removed = slices.DeleteFunc(removed, func(run engine.Summary) bool {
			r := getRun(t, run.ID)
			return r == nil || !r.Updated.Equal(run.Updated) || !p.isInactive(r)
		})
	})
	if err != nil || len(removed) == 0 {
		return nil, 0, err
	}
	for _, run := range removed {
		bytes += p.Size(run.ID)
		if err := p.removeFiles(run.ID); err != nil {
			return nil, 0, p.store.wrapError(err)
		}
	}
	err = p.store.update(func(t *kv.Txn) {
		for _, run := range removed {
			deleteRun(t, run.ID)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	return removed, bytes, nil
}

func (p Pruner) removeFiles(id string) error {
	locks, err := &p.store.Locks, removeTree(p.store.ArtifactDir(id))
	for _, path := range []string{p.store.Logs.path(id), p.store.Runs.privatePath(id),
		locks.path(id, processLock), locks.path(id, interruptionMark), locks.path(id, wakePipe), locks.path(id, cancelRequest)} {
		err = errors.Join(err, host.IgnoreNotExist(os.Remove(path)))
	}
	return err
}

// deleteRun deletes the record first, so that no reader sees a partial history.
func deleteRun(t *kv.Txn, id string) {
	r := getRun(t, id)
	if r == nil {
		return
	}
	t.Delete(keyRun + id)
	for _, key := range r.indexKeys() {
		t.Delete(key)
	}
	putInputs(t, r, &packedInputs{private: true})
	t.Delete(r.key(keyCheckpoint))
	t.DeleteAll(r.key(keyEvents))
	t.DeleteAll(r.key(keySignal))
	deleteFromFeed(t, r)
	t.Checkpoint()
}

// Compact reclaims the disk space of deleted records.
func (p Pruner) Compact() error { return p.store.wrapError(p.store.db.Compact()) }
