package store

import (
	"bytes"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Commit is one write of a run. All fields except Cache are stored atomically.
type Commit struct {
	// From is the number of events already stored. Events are appended to them.
	From   int
	Events []engine.Event
	// Checkpoint, if not nil, replaces the run's checkpoint. It is the state after From events.
	Checkpoint []byte
	// Summary, if not nil, replaces the run's entry in the index.
	Summary *engine.Summary
	// SignalsSeen applies to a parked Summary: if more signals are stored, the run is due immediately.
	SignalsSeen int
	// State applies to a successful Summary, and is stored for the flow's later runs.
	State value.Dict
	Cache []engine.CacheEntry
}

// Commit returns once the commit is synced.
func (c *Claim) Commit(commit Commit) error {
	events, err := compressEvents(commit.Events)
	if err != nil {
		return err
	}
	found := true
	err = c.store.update(func(t *kv.Txn) {
		if c.record == nil || commit.Summary != nil {
			c.record = getRun(t, c.id)
		}
		if found = c.record != nil; !found {
			return
		}
		if len(commit.Events) > 0 {
			t.PutCompressed(c.record.key(keyEvents)+kv.FormatOrdinal(uint64(commit.From)), events)
		}
		if commit.Checkpoint != nil {
			t.Put(c.record.key(keyCheckpoint), commit.Checkpoint)
		}
		if commit.Summary != nil {
			summary := *commit.Summary
			if summary.Parked && countSignals(t, c.record) > uint64(commit.SignalsSeen) {
				summary.Wake = time.Now()
			}
			c.store.Runs.put(t, c.record, summary)
			setState(t, summary, commit.State)
		}
		for i := range commit.Cache {
			t.Checkpoint()
			putCacheEntry(t, &commit.Cache[i])
		}
	})
	if err == nil && !found {
		return backend.ErrNotFound
	}
	return err
}

// ReadCheckpoint returns the latest Commit.Checkpoint of run id, or nil.
func (rs Runs) ReadCheckpoint(id string) (checkpoint []byte, err error) {
	err = rs.view(id, func(t *kv.Txn, r *record) { checkpoint = t.Get(r.key(keyCheckpoint)) })
	return checkpoint, err
}

// Replay calls apply for each event of run id in order, starting at index from, and returns the summary from the
// same snapshot. The lease is not held during apply.
func (rs Runs) Replay(id string, from int, apply func(engine.Event)) (summary engine.Summary, err error) {
	count := uint64(from)
	var positions []string
	var batches [][]byte
	err = rs.view(id, func(t *kv.Txn, r *record) {
		summary = rs.buildSummary(r)
		for position, batch := range t.Scan(r.key(keyEvents), kv.FormatOrdinal(count)) {
			positions, batches = append(positions, position), append(batches, batch)
		}
	})
	if err != nil {
		return summary, err
	}
	for i := range batches {
		if positions[i] != kv.FormatOrdinal(count) {
			return summary, rs.store.wrapError(kv.Corruptf("part of the history of run %s is missing", id))
		}
		var events []engine.Event
		if err := decodeRecord(batches[i], &events); err != nil {
			return summary, rs.store.wrapError(err)
		}
		batches[i] = nil
		for _, event := range events {
			apply(event)
		}
		count += uint64(len(events))
	}
	return summary, nil
}

// blockCompressor compresses a stream in blocks, so that the event of a large fan-out is never in memory
// uncompressed.
type blockCompressor struct {
	blocks           [][]byte
	pending, scratch []byte
}

var compressorPool = sync.Pool{New: func() any { return new(blockCompressor) }}

// compressEvents encodes events as one compressed block.
func compressEvents(events []engine.Event) ([]byte, error) {
	p := compressorPool.Get().(*blockCompressor)
	defer compressorPool.Put(p)
	err := engine.WriteEvents(p, events)
	p.flush()
	blocks := p.blocks
	if p.blocks = nil; err != nil {
		return nil, err
	}
	return s2.ConcatBlocks(nil, blocks...)
}

func (p *blockCompressor) Write(data []byte) (int, error) {
	const blockBytes = 128 << 10
	if p.pending = append(p.pending, data...); len(p.pending) >= blockBytes {
		p.flush()
	}
	return len(data), nil
}

func (p *blockCompressor) flush() {
	p.scratch = s2.EncodeSnappy(p.scratch, p.pending)
	p.blocks, p.pending = append(p.blocks, bytes.Clone(p.scratch)), p.pending[:0]
}
