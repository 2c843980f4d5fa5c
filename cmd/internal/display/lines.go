package display

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine"
)

// maxLineBytes is the length at which output with no newline is split, to bound memory use.
const maxLineBytes = 64 << 10

// Lines reassembles chunks of step output into lines, so that concurrent steps do not interleave within a line.
type Lines struct {
	// Emit receives each line as the entry's Message, escaped and without a newline.
	Emit func(engine.LogEntry)
	// partial contains each step's incomplete line of stdout and of stderr.
	partial map[string]*[2]engine.LogEntry
}

// Add appends a chunk of a step's output.
func (l *Lines) Add(entry engine.LogEntry) {
	streams := l.partial[entry.Step]
	if streams == nil {
		if l.partial == nil {
			l.partial = map[string]*[2]engine.LogEntry{}
		}
		streams = new([2]engine.LogEntry)
		l.partial[entry.Step] = streams
	}
	buffered := &streams[0]
	if entry.Stream == "stderr" {
		buffered = &streams[1]
	}
	if buffered.Attempt != entry.Attempt {
		l.flushLine(buffered)
	}
	rest := strings.ReplaceAll(buffered.Message+entry.Message, "\r\n", "\n")
	for {
		line, after, found := cutLine(rest)
		if !found {
			break
		}
		entry.Message, rest = EscapeText(line), after
		l.Emit(entry)
	}
	entry.Message = rest
	*buffered = entry
}

// cutLine also ends a line at a carriage return, which progress bars use to redraw, unless it is the last byte and may
// precede a newline.
func cutLine(text string) (line, rest string, found bool) {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 && text[end:] != "\r" {
		return text[:end], text[end+1:], true
	}
	if len(text) <= maxLineBytes {
		return "", text, false
	}
	end := maxLineBytes
	for end > maxLineBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end], text[end:], true
}

// End emits the incomplete lines of step.
func (l *Lines) End(step string) {
	if streams := l.partial[step]; streams != nil {
		l.flushLine(&streams[0])
		l.flushLine(&streams[1])
		delete(l.partial, step)
	}
}

func (l *Lines) Close() {
	for _, step := range slices.Sorted(maps.Keys(l.partial)) {
		l.End(step)
	}
}

func (l *Lines) flushLine(buffered *engine.LogEntry) {
	if buffered.Message != "" {
		buffered.Message = EscapeText(strings.TrimSuffix(buffered.Message, "\r"))
		l.Emit(*buffered)
		buffered.Message = ""
	}
}
