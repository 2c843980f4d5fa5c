package store

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Records implements [backend.Records].
type Records struct{ store *Store }

func (r Records) ReadRecord(_ context.Context, key string) (value []byte, err error) {
	err = r.store.view(func(t *kv.Txn) { value = t.Get(keyRecord + key) })
	return value, err
}

func (r Records) UpdateRecord(_ context.Context, key string, change func(old []byte) ([]byte, error)) error {
	// Other writers share the transaction, so the error of change must not fail it.
	var changeErr error
	err := r.store.update(func(t *kv.Txn) {
		old := t.Get(keyRecord + key)
		if t.Err() != nil {
			return
		}
		var value []byte
		switch value, changeErr = change(old); {
		case changeErr != nil:
		case value == nil && old != nil:
			t.Delete(keyRecord + key)
		case value != nil && (old == nil || !bytes.Equal(old, value)):
			t.Put(keyRecord+key, value)
		}
	})
	return cmp.Or(err, changeErr)
}

func (r Records) ListRecords(_ context.Context, prefix, after string, limit int) (records []backend.Record[[]byte], err error) {
	from, isUnderPrefix := strings.CutPrefix(max(after, prefix), prefix)
	if !isUnderPrefix {
		return nil, nil
	}
	err = r.store.view(func(t *kv.Txn) {
		for suffix, value := range t.Scan(keyRecord+prefix, from) {
			if prefix+suffix == after {
				continue
			}
			if records = append(records, backend.Record[[]byte]{Key: prefix + suffix, Value: value}); len(records) == limit {
				return
			}
		}
	})
	return records, err
}
