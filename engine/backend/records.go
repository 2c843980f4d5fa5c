package backend

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
)

// Records is the part of a Backend that stores small durable values, which all processes of a workspace or
// cluster share. A key is any text of the form "KIND/NAME", where KIND is a constant such as "pause". A cluster
// lists one KIND at a time, so records that are listed often need a KIND of their own.
type Records interface {
	// ReadRecord returns the value of key, or nil if it has none. Reading creates no workspace.
	ReadRecord(ctx context.Context, key string) ([]byte, error)
	// UpdateRecord replaces the value of key with the result of change, atomically across processes, and returns
	// once that is durable. old is nil if key has no value, and a nil result deletes key. If change fails, nothing
	// is written and its error is returned. change may be called more than once and while the storage is locked,
	// so it must be quick, must not modify old and must not call the Backend.
	UpdateRecord(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error
	// ListRecords returns, in ascending order of key, up to limit records whose keys start with prefix and are
	// above the key after. A limit of 0 means all.
	ListRecords(ctx context.Context, prefix, after string, limit int) ([]Record[[]byte], error)
}

// Record is a key of [Records] with its value.
type Record[T any] struct {
	Key   string
	Value T
}

// ReadJSON is [Records.ReadRecord] for a JSON value. It returns nil if key has no value.
func ReadJSON[T any](ctx context.Context, records Records, key string) (*T, error) {
	data, err := records.ReadRecord(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodeRecord[T](key, data)
}

// UpdateJSON is [Records.UpdateRecord] for a JSON value. change may modify and return old.
func UpdateJSON[T any](ctx context.Context, records Records, key string, change func(old *T) (*T, error)) error {
	return records.UpdateRecord(ctx, key, func(data []byte) ([]byte, error) {
		record, err := decodeRecord[T](key, data)
		if err == nil {
			record, err = change(record)
		}
		if err != nil || record == nil {
			return nil, err
		}
		return json.Marshal(record, engine.RecordOptions(), json.Deterministic(true))
	})
}

// ListJSON is [Records.ListRecords] for JSON values.
func ListJSON[T any](ctx context.Context, records Records, prefix, after string, limit int) ([]Record[T], error) {
	stored, err := records.ListRecords(ctx, prefix, after, limit)
	if err != nil {
		return nil, err
	}
	decoded := make([]Record[T], len(stored))
	for i, record := range stored {
		value, err := decodeRecord[T](record.Key, record.Value)
		if err != nil {
			return nil, err
		}
		decoded[i] = Record[T]{record.Key, *value}
	}
	return decoded, nil
}

// WriteRecords stores each of values. They are written concurrently, so that they can share a commit.
func WriteRecords(ctx context.Context, records Records, values []Record[[]byte]) error {
	errs := make([]error, len(values))
	var writes sync.WaitGroup
	for i, record := range values {
		writes.Go(func() {
			errs[i] = records.UpdateRecord(ctx, record.Key, func([]byte) ([]byte, error) { return record.Value, nil })
		})
	}
	writes.Wait()
	return errors.Join(errs...)
}

// DeleteRecord deletes key, if it has a value.
func DeleteRecord(ctx context.Context, records Records, key string) error {
	return records.UpdateRecord(ctx, key, func([]byte) ([]byte, error) { return nil, nil })
}

func decodeRecord[T any](key string, data []byte) (*T, error) {
	if data == nil {
		return nil, nil
	}
	record := new(T)
	if err := json.Unmarshal(data, record, engine.RecordOptions()); err != nil {
		return nil, fmt.Errorf("the stored record %q cannot be decoded: %w", key, err)
	}
	return record, nil
}
