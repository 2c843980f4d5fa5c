package executor

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"os"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	// inlineFieldBytes is the maximum size of a field that is stored inline in a result.
	inlineFieldBytes = 16 << 10
	// maskMargin is the number of bytes read beyond an excerpt, to match a secret that crosses its boundary.
	maskMargin = 64 << 10
)

// stream records an attempt's output or a result field: in memory up to maxInlineBytes, and otherwise in a hashed file.
type stream struct {
	attempt *attemptState
	// name is the file's path relative to the artifact directory.
	name           string
	maxInlineBytes int
	// logStream is "stdout" or "stderr" if it is logged; field is set for a result field.
	logStream, field string

	mu         sync.Mutex
	size       int64
	inlineData []byte
	file       *os.File
	fileWriter *bufio.Writer
	hash       hash.Hash
	feed       *logFeed
	err        error
	finished   bool
}

func (s *stream) Write(data []byte) (int, error) {
	s.attempt.writeCount.Add(1)
	s.attempt.pendingWriteCount.Add(1)
	defer s.attempt.pendingWriteCount.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished {
		return len(data), nil // a background process outlived the attempt
	}
	if s.logStream != "" && s.feed == nil && !s.attempt.task.Sensitive {
		s.feed = &logFeed{attempt: s.attempt, stream: s.logStream, masker: secret.MaskStream{Mask: s.attempt.runner.mask}}
	}
	s.feed.write(data)
	s.size += int64(len(data))
	switch {
	case s.err != nil || s.isOversize():
	case s.file == nil && s.size <= int64(s.maxInlineBytes):
		s.inlineData = append(s.inlineData, data...)
	default:
		s.err = s.writeFile(data)
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(data), nil
}

func (s *stream) isOversize() bool { return s.field != "" && s.size > value.MaxValueBytes }

// writeFile appends data to the file. The first call creates the file and moves s.inlineData to it.
func (s *stream) writeFile(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = s.attempt.runner.files.Create(s.name); err != nil {
			return err
		}
		s.fileWriter, s.hash = bufio.NewWriterSize(s.file, 32<<10), sha256.New()
		data, s.inlineData = append(s.inlineData, data...), nil
	}
	s.hash.Write(data)
	_, err = s.fileWriter.Write(data)
	return err
}

// finish closes the stream. Content with a secret is written to a file regardless of its size.
func (s *stream) finish() (*engine.Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	runner := s.attempt.runner
	if s.err == nil && len(s.inlineData) > 0 && !s.isOversize() && !s.attempt.task.Sensitive && runner.mask.Contains(string(s.inlineData)) {
		s.err = s.writeFile(nil)
	}
	result := &engine.Stream{Path: s.name, Size: s.size}
	if s.file == nil {
		result.Inline, result.Head = true, s.inlineData
	} else {
		s.err = errors.Join(s.err, s.closeFile(result))
	}
	s.feed.finish(s.name, s.size)
	if s.err != nil {
		return nil, fmt.Errorf("cannot store the step's output: %w", s.err)
	}
	return result, nil
}

func (s *stream) closeFile(result *engine.Stream) (err error) {
	defer func() { err = errors.Join(err, s.file.Close()) }()
	if s.err != nil || s.isOversize() {
		return os.Remove(s.file.Name())
	}
	if err := s.fileWriter.Flush(); err != nil {
		return err
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	result.SHA256, result.Modified = hex.EncodeToString(s.hash.Sum(nil)), info.ModTime().UnixNano()
	if s.field == "" {
		result.Head = readMaskedHead(s.attempt.runner.mask, s.file.Name(), s.size)
	}
	return host.SyncFile(s.file)
}

// readExcerpt reads a byte range of path for display. An error truncates the result.
func readExcerpt(path string, from, to int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	content := make([]byte, to-from)
	n, _ := file.ReadAt(content, from)
	return string(content[:n])
}

func readMaskedHead(mask *secret.Mask, path string, size int64) []byte {
	masker := secret.MaskStream{Mask: mask, Buffer: readExcerpt(path, 0, min(size, engine.InlineBytes+maskMargin))}
	head := masker.Flush(measureCompleteRunes(masker.Buffer[:min(len(masker.Buffer), engine.InlineBytes)]), true)
	return []byte(head[:min(len(head), engine.InlineBytes)])
}

// readMaskedTail returns approximately the last length bytes of path, masked.
func readMaskedTail(mask *secret.Mask, path string, size int64, length int) string {
	masker := secret.MaskStream{Mask: mask, Buffer: readExcerpt(path, max(size-int64(length)-maskMargin, 0), size)}
	masker.Flush(len(masker.Buffer)-length, true)
	return masker.Flush(len(masker.Buffer), true)
}

// mayContain reports whether a finished stream contains text or is stored in a file.
func (s *stream) mayContain(text string) bool {
	return s != nil && (s.file != nil || bytes.Contains(s.inlineData, []byte(text)))
}

// readLastLines returns the last count lines of a finished stream, masked, or "" if the stream is not logged.
func (s *stream) readLastLines(count int) string {
	if s == nil || s.feed == nil {
		return ""
	}
	runner := s.attempt.runner
	text := runner.mask.Text(string(s.inlineData))
	if s.file != nil {
		text = readMaskedTail(runner.mask, s.file.Name(), s.size, engine.InlineBytes/2)
	}
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	return strings.ToValidUTF8(strings.Join(lines[max(len(lines)-count, 0):], "\n"), "\uFFFD")
}
