package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/executor"
)

const (
	// The log buffer is flushed after logFlushInterval, or when it reaches maxLogBufferBytes.
	logFlushInterval  = 500 * time.Millisecond
	maxLogBufferBytes = 1 << 20
)

// logWriter sends a session's output to the archive in batches.
type logWriter struct {
	worker *Worker
	run    string
	// flushMu keeps batches in order, and makes flush wait for an upload in progress.
	flushMu sync.Mutex

	mu      sync.Mutex
	entries []engine.LogEntry
	size    int
}

func (l *logWriter) write(entry engine.LogEntry) {
	if executor.IsWarning(entry) {
		l.worker.logWarning(fmt.Errorf("run %s: %s: %s", l.run, entry.Step, entry.Message))
	}
	l.mu.Lock()
	if len(l.entries) == 0 {
		time.AfterFunc(logFlushInterval, l.flush)
	}
	l.entries, l.size = append(l.entries, entry), l.size+len(entry.Message)
	full := l.size >= maxLogBufferBytes
	l.mu.Unlock()
	if full {
		l.flush()
	}
}

func (l *logWriter) flush() {
	l.flushMu.Lock()
	defer l.flushMu.Unlock()
	l.mu.Lock()
	entries := l.entries
	l.entries, l.size = nil, 0
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := l.worker.Archive.AppendLog(ctx, l.run, rand.Text()[:8], entries); err != nil {
		l.worker.logWarning(fmt.Errorf("the log of run %s is incomplete: %w", l.run, err))
	}
}
