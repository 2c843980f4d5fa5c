package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// AppendLog stores entries, which are sorted by time, in the log of run id. It is idempotent for the same source
// and entries.
func (a Archive) AppendLog(ctx context.Context, id, source string, entries []engine.LogEntry) error {
	if len(entries) == 0 {
		return nil
	}
	return a.write(ctx, runKey(id, "logs", formatTimestamp(entries[0].Time)+"-"+source), entries, false)
}

// LogReader merges the log batches of several workers.
type LogReader struct {
	archive Archive
	id      string
	since   string
	isRead  map[string]bool
}

// NewLogReader returns a reader of the batches of run id that begin at or after since, which may be zero.
func (a Archive) NewLogReader(id string, since time.Time) *LogReader {
	reader := &LogReader{archive: a, id: id, isRead: map[string]bool{}}
	if !since.IsZero() {
		reader.since = formatTimestamp(since)
	}
	return reader
}

// ReadNew calls visit for the entries stored since the last call, sorted by time. Only overlapping batches are in
// memory at once.
func (r *LogReader) ReadNew(ctx context.Context, visit func(engine.LogEntry) error) error {
	names, err := r.archive.List(ctx, runKey(r.id, "logs"))
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.isRead[name] || name < r.since })
	var pending []engine.LogEntry
	for i, name := range names {
		batch, err := r.archive.read[[]engine.LogEntry](ctx, runKey(r.id, "logs", name))
		if err != nil {
			return err
		}
		r.isRead[name], pending = true, append(pending, batch...)
		slices.SortStableFunc(pending, func(a, b engine.LogEntry) int { return a.Time.Compare(b.Time) })
		for ; len(pending) > 0 && (i+1 == len(names) || formatTimestamp(pending[0].Time) < names[i+1]); pending = pending[1:] {
			if err := visit(pending[0]); err != nil {
				return err
			}
		}
	}
	return nil
}
