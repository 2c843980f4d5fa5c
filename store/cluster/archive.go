// Package cluster implements a cluster's archive in shared storage. Clients read runs from it without a worker,
// also after Temporal's retention period.
//
//	identity                   the archive's identifier (archive.go)
//	index/                     one key for each run, in order of start time (runs.go)
//	finished/                  the feed of finished runs (runs.go)
//	runs/ID/launch, status     the run's Head (runs.go) and ExecutionPlan (plan.go)
//	runs/ID/events/, signals/  its history and signals (journal.go)
//	runs/ID/logs/              its log (logs.go)
//	runs/ID/parcels/           payloads that are too large or too sensitive for Temporal (payload.go)
//	runs/ID/artifacts/         its steps' files (files.go)
//	runs/ID/trees/             flow(files=) and declared outputs (tree.go)
//	runs/ID/checkpoints/       its steps' heartbeat files (files.go)
//	flows/FLOW/                state and admission queue (flows.go), and cache (cache.go)
//	records/KIND/              the values of backend.Records (records.go)
//
// Records are updated atomically. Every other object has one writer at a time, or is created with a conditional write.
package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// Archive is the shared storage of one domain. It is safe for concurrent use.
type Archive struct{ blob.Store }

func (a Archive) Runs() Runs       { return Runs{a} }
func (a Archive) Journal() Journal { return Journal{a} }
func (a Archive) Queues() Queues   { return Queues{a} }

// Identity returns the archive's random identifier, and creates it on first use.
func (a Archive) Identity(ctx context.Context) (string, error) {
	name, err := a.ensureRandom(ctx, "identity")
	if err != nil {
		return "", fmt.Errorf("cannot use the shared artifacts: %w", err)
	}
	return engine.Digest(name)[:8], nil
}

// ensureRandom returns the random text at key, and creates it if key does not exist.
func (a Archive) ensureRandom(ctx context.Context, key string) ([]byte, error) {
	text, err := blob.Read(ctx, a, key)
	if !isNotExist(err) {
		return text, err
	}
	object := blob.NewObject([]byte(rand.Text()))
	object.IfNew = true
	if err := a.Put(ctx, key, object); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return blob.Read(ctx, a, key)
}

func runKey(id string, parts ...string) string { return path.Join("runs", id, path.Join(parts...)) }

func flowKey(flow string, parts ...string) string {
	return path.Join("flows", engine.Digest([]byte(flow)), path.Join(parts...))
}

// formatOrdinal formats n so that names sort in numeric order.
func formatOrdinal(n int64) string { return fmt.Sprintf("%020d", n) }

func formatTimestamp(t time.Time) string { return formatOrdinal(t.UnixNano()) }

func isNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func (a Archive) write[T any](ctx context.Context, key string, record T, ifNew bool) error {
	data, err := json.Marshal(record, engine.RecordOptions())
	if err != nil {
		return err
	}
	object := blob.NewObject(data)
	object.IfNew = ifNew
	return a.Put(ctx, key, object)
}

func (a Archive) read[T any](ctx context.Context, key string) (record T, err error) {
	data, err := blob.Read(ctx, a, key)
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(data, &record, engine.RecordOptions()); err != nil {
		return record, fmt.Errorf("%s/%s is corrupt: %w", a, key, err)
	}
	return record, nil
}
