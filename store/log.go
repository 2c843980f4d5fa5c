package store

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// logFlushInterval is the maximum time that a line stays buffered, and the poll interval of Logs.Read.
const logFlushInterval = 20 * time.Millisecond

// Logs reads the logs of runs. Claim.OpenLog writes them.
type Logs struct{ store *Store }

func (l Logs) path(id string) string { return l.store.path("logs", id+".log") }

// Log appends to a run's log. It is safe for concurrent use.
type Log struct {
	store      *Store
	mu         sync.Mutex
	file       *os.File
	buffer     *bufio.Writer
	logger     zerolog.Logger
	flushTimer *time.Timer
}

// errorDiscardingWriter prevents zerolog from printing each failed write. The buffer retains the error for Close.
type errorDiscardingWriter struct{ io.Writer }

func (w errorDiscardingWriter) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

// OpenLog opens the run's log for appending.
func (c *Claim) OpenLog() (*Log, error) {
	file, err := os.OpenFile(c.store.Logs.path(c.id), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, c.store.wrapError(err)
	}
	l := &Log{store: c.store, file: file, buffer: bufio.NewWriterSize(file, 32<<10)}
	l.logger = zerolog.New(errorDiscardingWriter{l.buffer})
	if end, err := file.Seek(0, io.SeekEnd); err == nil && end > 0 {
		// A crash may have truncated the last line.
		last := make([]byte, 1)
		if _, err := file.ReadAt(last, end-1); err == nil && last[0] != '\n' {
			_ = l.buffer.WriteByte('\n')
		}
	}
	return l, nil
}

func (l *Log) Write(entry engine.LogEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var timestamp [40]byte
	line := l.logger.Log().Str("level", entry.Level).Bytes("time", entry.Time.AppendFormat(timestamp[:0], time.RFC3339Nano))
	if entry.Step != "" {
		line.Str("step", entry.Step)
	}
	if entry.Attempt != 0 {
		line.Int("attempt", entry.Attempt)
	}
	if entry.Stream != "" {
		line.Str("stream", entry.Stream)
	}
	if entry.Remainder != nil {
		line.Interface("remainder", entry.Remainder)
	}
	line.Msg(entry.Message)
	if l.flushTimer == nil {
		l.flushTimer = time.AfterFunc(logFlushInterval, l.flush)
	}
}

func (l *Log) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushTimer = nil
	_ = l.buffer.Flush() // Close reports it
}

// Close flushes the log, and returns the first error of any write.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.wrapError(errors.Join(l.buffer.Flush(), l.file.Close()))
}

// Read calls visit for the log entries of run id in order. It continues while mayGrow returns true.
func (l Logs) Read(ctx context.Context, id string, mayGrow func() bool, visit func(engine.LogEntry) error) error {
	if _, err := l.store.Runs.Summary(id); err != nil {
		return err
	}
	for offset := int64(0); ; {
		// Check before reading, so that the last iteration reads all entries.
		isActive := mayGrow()
		var err error
		if offset, err = l.readFrom(ctx, id, offset, visit); err != nil || !isActive {
			return err
		}
		if err := host.Sleep(ctx, logFlushInterval); err != nil {
			return err
		}
	}
}

// View calls view with the present content of the log of run id, which has one entry on each line.
func (l Logs) View(id string, view func(entries *io.SectionReader) error) error {
	if _, err := l.store.Runs.Summary(id); err != nil {
		return err
	}
	file, err := os.Open(l.path(id))
	if errors.Is(err, os.ErrNotExist) {
		return view(io.NewSectionReader(strings.NewReader(""), 0, 0))
	} else if err != nil {
		return l.store.wrapError(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return l.store.wrapError(err)
	}
	return view(io.NewSectionReader(file, 0, info.Size()))
}

// readFrom reads the complete lines starting at offset, and returns the offset after them.
func (l Logs) readFrom(ctx context.Context, id string, offset int64, visit func(engine.LogEntry) error) (int64, error) {
	file, err := os.Open(l.path(id))
	if err != nil {
		return offset, l.store.wrapError(host.IgnoreNotExist(err))
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewReader(io.NewSectionReader(file, offset, 1<<62))
	for ctx.Err() == nil {
		line, err := lines.ReadBytes('\n')
		if err == io.EOF {
			return offset, nil
		}
		if err != nil {
			return offset, l.store.wrapError(err)
		}
		offset += int64(len(line))
		var entry engine.LogEntry
		if json.Unmarshal(line, &entry) != nil {
			entry = engine.LogEntry{Time: entry.Time, Level: "warn", Message: "this log line is truncated or corrupt"}
		}
		if err := visit(entry); err != nil {
			return offset, err
		}
	}
	return offset, ctx.Err()
}
