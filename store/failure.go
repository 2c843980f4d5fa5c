package store

import (
	"cmp"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// RecordFailure stores a run that has ended without a history, or returns backend.ErrExists or ErrAlive.
func (rs Runs) RecordFailure(run engine.Summary) error {
	claim, err := rs.store.Locks.Claim(run.ID)
	if err != nil {
		return err
	}
	defer claim.Release()
	var existsErr error
	err = rs.store.update(func(t *kv.Txn) {
		if getRun(t, run.ID) != nil {
			existsErr = backend.ErrExists
		} else {
			putInputs(t, rs.put(t, nil, run), &packedInputs{listing: engine.Inputs{ExactNumbers: true}})
		}
	})
	return cmp.Or(err, existsErr)
}
