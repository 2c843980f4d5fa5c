package temporal

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// logCopyTTL is how long an unused logCopy is kept.
const logCopyTTL = 10 * time.Minute

// logCopy is an append-only copy of a run's log in an unlinked file, so that each request downloads only new batches.
// The file is closed when the copy is garbage collected.
type logCopy struct {
	mu     sync.Mutex
	reader *cluster.LogReader
	file   *os.File
	expiry *time.Timer
}

// logCopyKey includes the start time, because the ID of a pruned run may be reused.
type logCopyKey struct {
	id      string
	started int64
}

func (b *Backend) ViewLog(ctx context.Context, id string, view func(entries *io.SectionReader) error) error {
	head, err := b.readHead(ctx, id)
	if err != nil {
		return err
	}
	key := logCopyKey{id, head.Summary.Started.UnixNano()}
	stored, _ := b.logCopies.LoadOrStore(key, &logCopy{reader: b.Archive.NewLogReader(id, time.Time{})})
	log := stored.(*logCopy)
	discard := func() { b.logCopies.CompareAndDelete(key, log) }
	// A client that disconnects must not interrupt a batch.
	entries, err := log.update(context.WithoutCancel(ctx), discard)
	if err != nil {
		discard()
		return err
	}
	return view(entries)
}

// update appends the new entries, returns all of them, and schedules discard.
func (l *logCopy) update(ctx context.Context, discard func()) (_ *io.SectionReader, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "ruflo-log-"); err != nil {
			return nil, err
		}
		l.expiry, err = time.AfterFunc(logCopyTTL, discard), os.Remove(l.file.Name())
	}
	l.expiry.Reset(logCopyTTL)
	writer := bufio.NewWriter(l.file)
	encoder := jsontext.NewEncoder(writer, jsontext.AllowInvalidUTF8(true))
	readErr := l.reader.ReadNew(ctx, func(entry engine.LogEntry) error { return json.MarshalEncode(encoder, entry) })
	flushErr := writer.Flush()
	size, seekErr := l.file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(l.file, 0, size), errors.Join(err, readErr, flushErr, seekErr)
}
