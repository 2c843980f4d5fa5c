// Package runlog reads a run's log by lines, from any position and in either direction, in constant memory.
//
//   - runlog.go has [Log], which returns a [Page] or writes text.
//   - filter.go matches entries and lines, and scan.go splits a file into lines.
package runlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// maxPageBytes ends a page of long lines before its limit.
const maxPageBytes = 2 << 20

// Log is a run's log at one moment.
type Log struct {
	// Entries has one engine.LogEntry on each line, as JSON with the message last.
	Entries *io.SectionReader
	// OpenRemainder opens the file of entry.Remainder. After an error, the entry's message is used instead.
	OpenRemainder func(entry *engine.LogEntry) (*os.File, error)
}

// Cursor is the position of a line: the offset of its entry, and its offset in that entry's text.
type Cursor struct{ entry, text int64 }

// End is a Cursor after every line.
var End = Cursor{entry: math.MaxInt64}

func (c Cursor) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d.%d", c.entry, c.text), nil }

func (c *Cursor) UnmarshalText(encoded []byte) error {
	first, second, _ := strings.Cut(string(encoded), ".")
	entry, entryErr := strconv.ParseUint(first, 10, 62)
	text, textErr := strconv.ParseUint(cmp.Or(second, "0"), 10, 62)
	if entryErr != nil || textErr != nil {
		return fmt.Errorf("%q is not a cursor from an earlier response", encoded)
	}
	*c = Cursor{int64(entry), int64(text)}
	return nil
}

// Line is one line of a step's output or, if Stream is empty, of a status message.
type Line struct {
	Cursor  Cursor    `json:"cursor"`
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Step    string    `json:"step,omitzero"`
	Attempt int       `json:"attempt,omitzero"`
	Stream  string    `json:"stream,omitzero"`
	Text    string    `json:"text"`
}

// Query selects up to Limit lines from Cursor on or, if Backward is true, before it.
type Query struct {
	Filter
	Cursor   Cursor
	Backward bool
	Limit    int
}

// Page is the matching lines from Start to End, oldest first.
type Page struct {
	Lines []Line `json:"lines"`
	Start Cursor `json:"start"`
	End   Cursor `json:"end"`
	// More is true if further lines match in the direction of the query.
	More bool `json:"more"`
}

// ReadPage returns the lines that query selects.
func (l Log) ReadPage(ctx context.Context, query Query) (Page, error) {
	size, err := l.measureCompleteEntries(ctx)
	if err != nil {
		return Page{}, err
	}
	if query.Cursor.entry >= size {
		query.Cursor = Cursor{entry: size}
	}
	page, byteCount := Page{Start: query.Cursor, End: Cursor{entry: size}}, 0
	err = l.visitLines(ctx, query, size, func(cursor Cursor, entry *engine.LogEntry, text []byte) bool {
		if page.More = len(page.Lines) == query.Limit || byteCount > maxPageBytes; page.More {
			page.End = cursor
			return false
		}
		byteCount += len(text)
		page.Lines = append(page.Lines, Line{cursor, entry.Time, entry.Level, entry.Step, entry.Attempt, entry.Stream, string(bytes.TrimRight(text, "\r\n"))})
		return true
	})
	if query.Backward {
		slices.Reverse(page.Lines)
		if page.End = query.Cursor; len(page.Lines) > 0 {
			page.Start = page.Lines[0].Cursor
		}
	}
	return page, err
}

// WriteText writes the matching lines to out. The output of one stream is
// reproduced exactly. Without filter.Step, each line starts with its step's name.
func (l Log) WriteText(ctx context.Context, out io.Writer, filter Filter) error {
	size, err := l.measureCompleteEntries(ctx)
	if err != nil {
		return err
	}
	writer := bufio.NewWriterSize(out, blockBytes)
	err = l.visitLines(ctx, Query{Filter: filter}, size, func(_ Cursor, entry *engine.LogEntry, text []byte) bool {
		// The writer retains its first error.
		if entry.Stream == "" {
			_, _ = writer.WriteString(entry.Time.UTC().Format(time.RFC3339) + " ")
		}
		if filter.Step == "" && entry.Step != "" {
			_, _ = writer.WriteString(entry.Step + " | ")
		}
		_, err := writer.Write(text)
		if isExact := entry.Stream != "" && filter.Step != ""; !isExact && text[len(text)-1] != '\n' {
			err = writer.WriteByte('\n')
		}
		return err == nil
	})
	return cmp.Or(err, writer.Flush())
}

// measureCompleteEntries returns the size of Entries without a last line that is still being written.
func (l Log) measureCompleteEntries(ctx context.Context) (size int64, err error) {
	size = l.Entries.Size()
	err = lineScanner{source: l.Entries, backward: true}.scan(ctx, 0, size, func(offset int64, line []byte) bool {
		if line[len(line)-1] != '\n' {
			size = offset
		}
		return false
	})
	return size, err
}

type lineVisitor func(cursor Cursor, entry *engine.LogEntry, text []byte) bool

// visitLines calls visit for the matching lines in the first size bytes of Entries, until it returns false.
func (l Log) visitLines(ctx context.Context, query Query, size int64, visit lineVisitor) error {
	from, to := query.Cursor.entry, size
	if query.Backward {
		// The range includes the cursor's own entry.
		from, to = 0, query.Cursor.entry
		err := lineScanner{source: l.Entries}.scan(ctx, to, size, func(_ int64, line []byte) bool {
			to += int64(len(line))
			return false
		})
		if err != nil {
			return err
		}
	}
	match := newMatcher(query.Filter)
	var entryErr error
	err := lineScanner{source: l.Entries, backward: query.Backward}.scan(ctx, from, to, func(offset int64, encoded []byte) (continues bool) {
		if !match.mayMatchEntry(encoded) {
			return true
		}
		var entry engine.LogEntry
		if json.Unmarshal(encoded, &entry) != nil {
			entry = engine.LogEntry{Time: entry.Time, Level: "warn", Message: "this log line is truncated or corrupt"}
		}
		if !match.matchesEntry(&entry) {
			return true
		}
		continues, entryErr = l.visitEntry(ctx, query, match, offset, &entry, visit)
		return continues && entryErr == nil
	})
	return cmp.Or(err, entryErr)
}

// visitEntry calls visit for the matching lines of the entry at offset, and returns the last result of visit.
func (l Log) visitEntry(ctx context.Context, query Query, match *matcher, offset int64, entry *engine.LogEntry, visit lineVisitor) (continues bool, err error) {
	text := io.NewSectionReader(strings.NewReader(entry.Message), 0, int64(len(entry.Message)))
	if remainder := entry.Remainder; remainder != nil {
		if file, err := l.OpenRemainder(entry); err == nil {
			defer file.Close()
			text = io.NewSectionReader(file, remainder.Offset, remainder.FileSize-remainder.Offset)
		}
	}
	from, to := int64(0), text.Size()
	if offset == query.Cursor.entry && query.Backward {
		to = min(query.Cursor.text, to)
	} else if offset == query.Cursor.entry {
		from = query.Cursor.text
	}
	continues = true
	scanner := lineScanner{source: text, backward: query.Backward, splitsLongLines: true, mayMatch: match.mayContainSearch}
	err = scanner.scan(ctx, from, to, func(textOffset int64, line []byte) bool {
		continues = !match.matchesLine(line) || visit(Cursor{offset, textOffset}, entry, line)
		return continues
	})
	return continues, err
}
