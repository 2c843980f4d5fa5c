package secret

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Masked is the replacement for a secret.
const Masked = "***"

// Mask replaces secrets, URL passwords, and Authorization and Cookie values with Masked.
// The zero value is ready to use, and is safe for concurrent use.
type Mask struct {
	mu    sync.RWMutex
	added map[string]bool
	// index is nil until a secret is added.
	index *patternIndex
}

// Add registers secret and its encodings, unless it is a flag value.
func (m *Mask) Add(secret string) {
	if m.isSecret(secret) || isFlagValue(secret) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.index == nil {
		m.added, m.index = map[string]bool{}, &patternIndex{}
	}
	m.added[secret] = true
	m.index.add(secret)
}

// isFlagValue reports whether text is a boolean or has at most one byte. Such a
// value cannot be kept secret, and masking it would corrupt unrelated output.
func isFlagValue(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return len(text) <= 1 || slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, text)
}

// AddValue adds each string in v of at least minLength bytes, and each number that also has minPartLength digits.
func (m *Mask) AddValue(v value.Value, minLength int) {
	value.Walk(v, func(v value.Value) {
		partMinLength := minLength
		switch v.(type) {
		case value.String, value.Bytes:
		case value.Int, value.BigInt, value.Decimal:
			partMinLength = max(minLength, minPartLength)
		default:
			return
		}
		if text, _ := value.Text(v); len(text) >= partMinLength {
			m.Add(text)
		}
	})
}

// IsEmpty reports whether no secret has been added.
func (m *Mask) IsEmpty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.index == nil
}

// Text returns text with its secrets masked.
func (m *Mask) Text(text string) string {
	stream := MaskStream{Mask: m, Buffer: text}
	return stream.Flush(len(text), true)
}

// Contains reports whether text contains a secret or credential.
func (m *Mask) Contains(text string) bool {
	spans, _ := m.scan(nil, text, 0, len(text), true)
	return len(spans) > 0
}

// IsAbsentFrom reports whether content is readable, and has no secret or credential from offset on.
func (m *Mask) IsAbsentFrom(content io.ReaderAt, offset int64) bool {
	const stride, overlap = 1 << 20, 64 << 10
	for block := make([]byte, stride+overlap); ; offset += stride {
		count, err := content.ReadAt(block, offset)
		if found := m.Contains(string(block[:count])); found || err != nil {
			return !found && err == io.EOF
		}
	}
}

// FindSecrets returns a subset of the added secrets that is sufficient to mask text.
func (m *Mask) FindSecrets(text string) []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found := map[string]bool{}
	for index := 0; m.index != nil && index < len(text); index++ {
		if m.index.canMatchAt(text, index) {
			m.index.search(text[index:], found)
		}
	}
	return slices.Collect(maps.Keys(found))
}

// Value returns v with its secrets masked, for display.
func (m *Mask) Value(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(m.Text(string(v)))
	case value.Bytes:
		return value.Bytes(m.Text(string(v)))
	case value.Int, value.BigInt, value.Decimal:
		if text, _ := value.Text(v); len(text) >= MinSecretLength && m.Contains(text) {
			return value.String(Masked)
		}
	case value.List:
		return value.MapList(v, m.Value)
	case value.Dict:
		return m.maskEntries(v)
	case value.Struct:
		return value.Struct(m.maskEntries(value.Dict(v)))
	}
	return v
}

func (m *Mask) maskEntries(entries value.Dict) value.Dict {
	masked := make(value.Dict, len(entries))
	for i, entry := range entries {
		masked[i] = value.Entry{Key: m.Text(entry.Key), Value: value.String(Masked)}
		if findHeaderName(entry.Key) < 0 {
			masked[i].Value = m.Value(entry.Value)
		}
	}
	return masked
}

// span is a byte range to mask.
type span struct{ start, end int }

// scan appends the spans found in text[from:limit]. Unless final is true, it stops at the first incomplete match.
func (m *Mask) scan(spans []span, text string, from, limit int, final bool) (_ []span, stop int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for index := m.findNextCandidate(text, from, limit); index < limit; index = m.findNextCandidate(text, index+1, limit) {
		length, needsMoreText := 0, false
		if m.index != nil && m.index.canMatchAt(text, index) {
			length, needsMoreText = m.index.search(text[index:], nil)
		}
		var credential span
		if text[index] == ':' {
			var incomplete bool
			credential, incomplete = findCredential(text, index)
			needsMoreText = needsMoreText || incomplete
		}
		if needsMoreText && !final {
			return spans, index
		}
		if length > 0 {
			spans = append(spans, span{index, index + length})
		}
		if credential.end > credential.start {
			spans = append(spans, credential)
		}
	}
	return spans, limit
}

// findNextCandidate returns the next index before limit of a colon or a possible start of a secret.
func (m *Mask) findNextCandidate(text string, index, limit int) int {
	patterns := m.index
	if patterns == nil {
		before, _, _ := strings.Cut(text[index:limit], ":")
		return index + len(before)
	}
	for index < limit && text[index] != ':' && !patterns.canMatchAt(text, index) {
		index++
	}
	return index
}

// MaskStream masks text that is appended to Buffer in chunks.
type MaskStream struct {
	Mask *Mask
	// Buffer contains the unflushed text, preceded by up to 64 flushed bytes of context.
	Buffer string
	// scanned and emitted are offsets in Buffer. emitted is greater than scanned inside a secret.
	scanned, emitted int
	spans            []span
}

// Flush returns the masked text up to limit or, unless final is true, up to the first incomplete match.
func (s *MaskStream) Flush(limit int, final bool) string {
	const lookBehind = 64
	var stop int
	s.spans, stop = s.Mask.scan(s.spans, s.Buffer, s.scanned, max(limit, s.scanned), final)
	slices.SortFunc(s.spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	for ; len(s.spans) > 0 && s.spans[0].start < stop; s.spans = s.spans[1:] {
		if match := s.spans[0]; match.start >= s.emitted {
			out.WriteString(s.Buffer[s.emitted:match.start])
			out.WriteString(Masked)
		}
		s.emitted = max(s.emitted, s.spans[0].end)
	}
	rest := s.Buffer[min(s.emitted, stop):stop]
	discardCount := max(stop-lookBehind, 0)
	s.Buffer, s.scanned, s.emitted = s.Buffer[discardCount:], stop-discardCount, max(s.emitted, stop)-discardCount
	for i := range s.spans {
		s.spans[i].start -= discardCount
		s.spans[i].end -= discardCount
	}
	if out.Len() == 0 {
		return rest
	}
	out.WriteString(rest)
	return out.String()
}

// PendingLength returns the length of the text in Buffer that Flush has not scanned.
func (s *MaskStream) PendingLength() int { return len(s.Buffer) - s.scanned }
