package executor

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

const (
	// maxLoggedBytes limits the logged size of one stream. Its last loggedTailBytes are logged in addition.
	maxLoggedBytes  = 16 << 20
	loggedTailBytes = 16 << 10
	logChunkBytes   = 32 << 10
	// maxRemainderBytes limits the rest of a stream that is scanned for secrets, so that a log reader may show it.
	maxRemainderBytes = 1 << 30
	// partialLineDelay is the delay before an unterminated line is logged.
	partialLineDelay = 200 * time.Millisecond
)

// logFeed writes a stream to the log, masked and line-buffered. A nil *logFeed discards its input.
type logFeed struct {
	attempt *attemptState
	stream  string

	mu          sync.Mutex
	masker      secret.MaskStream
	loggedCount int
	timer       *time.Timer
}

func (f *logFeed) write(data []byte) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(data) > 0 && f.loggedCount < maxLoggedBytes {
		n := min(len(data), logChunkBytes, maxLoggedBytes-f.loggedCount)
		f.masker.Buffer += string(data[:n])
		data, f.loggedCount = data[n:], f.loggedCount+n
		limit := strings.LastIndexByte(f.masker.Buffer, '\n') + 1
		if len(f.masker.Buffer)-limit >= logChunkBytes {
			limit = measureCompleteRunes(f.masker.Buffer)
		}
		f.send(f.masker.Flush(limit, false))
	}
	if f.timer == nil && f.masker.PendingLength() > 0 {
		f.timer = time.AfterFunc(partialLineDelay, f.sendPartialLine)
	}
}

func (f *logFeed) sendPartialLine() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.timer = nil
	f.send(f.masker.Flush(measureCompleteRunes(f.masker.Buffer), false))
}

func (f *logFeed) send(text string) {
	if text != "" {
		f.attempt.runner.config.Log(f.newEntry(text))
	}
}

func (f *logFeed) newEntry(text string) engine.LogEntry {
	return newOutputEntry(f.attempt.task.Step, f.attempt.task.Attempt, f.stream, text)
}

// finish flushes the buffer. name and size are those of the file with the whole stream.
func (f *logFeed) finish(name string, size int64) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
	}
	mask, remaining := f.masker.Mask, size-int64(f.loggedCount)
	offset := int64(f.loggedCount - f.masker.PendingLength())
	pending := f.masker.Flush(len(f.masker.Buffer), remaining == 0)
	if f.masker = (secret.MaskStream{Mask: mask}); remaining == 0 {
		f.send(pending)
		return
	}
	path := f.attempt.runner.files.Resolve(name)
	entry := f.newEntry(fmt.Sprintf("%s\n[the log is limited to %d MiB of a step's %s; all %d bytes are in %s, which ends with:]\n%s",
		pending, maxLoggedBytes>>20, f.stream, size, path, readMaskedTail(mask, path, size, loggedTailBytes)))
	if remaining <= maxRemainderBytes && isSecretFree(mask, path, offset) {
		entry.Remainder = &engine.LogRemainder{Path: name, Offset: offset, FileSize: size}
	}
	f.attempt.runner.config.Log(entry)
}

// isSecretFree reports whether path is readable and has nothing that mask replaces from offset on.
func isSecretFree(mask *secret.Mask, path string, offset int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return mask.IsAbsentFrom(file, max(offset-maskMargin, 0))
}

// measureCompleteRunes returns the length of text without a trailing incomplete UTF-8 sequence.
func measureCompleteRunes(text string) int {
	for index := len(text) - 1; index >= max(len(text)-utf8.UTFMax, 0); index-- {
		if utf8.RuneStart(text[index]) && !utf8.FullRuneInString(text[index:]) {
			return index
		}
	}
	return len(text)
}
