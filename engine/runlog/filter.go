package runlog

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
)

// Filter selects lines. Its zero value selects all.
type Filter struct {
	Step    string
	Attempt int
	Stream  string
	// Search is a part of the line, in any letter case.
	Search string
}

// matcher applies a Filter. Its may… methods reject most text without decoding it, and have no false negatives.
type matcher struct {
	Filter
	// members are the encoded members that an entry must have before its message.
	members [][]byte
	// lowerSearch is Search in lower case. literal is its longest part that JSON does not escape.
	lowerSearch, literal []byte
	// shifts has, for each last byte of a candidate match, the distance to the next candidate.
	shifts [256]uint8
}

// isUnstable reports whether the stored form of r depends on the encoder or on Unicode case mapping.
func isUnstable(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

func newMatcher(filter Filter) *matcher {
	m := &matcher{Filter: filter, lowerSearch: []byte(strings.ToLower(filter.Search))}
	for part := range strings.FieldsFuncSeq(filter.Search, isUnstable) {
		if len(part) > len(m.literal) {
			m.setLiteral(part[:min(len(part), math.MaxUint8)])
		}
	}
	if end := strings.IndexFunc(filter.Step, isUnstable); end >= 0 {
		m.members = append(m.members, []byte(`"step":"`+filter.Step[:end]))
	} else if filter.Step != "" {
		m.members = append(m.members, []byte(`"step":"`+filter.Step+`"`))
	}
	if filter.Attempt != 0 {
		m.members = append(m.members, fmt.Appendf(nil, `"attempt":%d`, filter.Attempt))
	}
	if filter.Stream != "" {
		m.members = append(m.members, []byte(`"stream":"`+filter.Stream+`"`))
	}
	return m
}

// caseBit distinguishes the cases of an ASCII letter.
const caseBit = 0x20

// setLiteral stores literal, which has at most 255 bytes, with its shift table.
func (m *matcher) setLiteral(literal string) {
	m.literal = []byte(literal)
	for c := range m.shifts {
		m.shifts[c] = uint8(len(literal))
	}
	for i := range len(literal) - 1 {
		m.shifts[literal[i]|caseBit], m.shifts[literal[i]&^caseBit] = uint8(len(literal)-1-i), uint8(len(literal)-1-i)
	}
}

// mayContainSearch looks for literal in any letter case with Horspool's algorithm, which package bytes lacks.
func (m *matcher) mayContainSearch(text []byte) bool {
	last := len(m.literal) - 1
	if last < 0 {
		return true
	}
	shifts, lastByte := &m.shifts, m.literal[last]|caseBit
	for end := last; end < len(text); end += int(shifts[text[end]]) {
		if text[end]|caseBit != lastByte {
			continue
		}
		remaining := last
		for remaining > 0 && text[end-last+remaining-1]|caseBit == m.literal[remaining-1]|caseBit {
			remaining--
		}
		if remaining == 0 {
			return true
		}
	}
	return false
}

// mayMatchEntry tests one encoded entry. The text of an entry with a remainder is in another file.
func (m *matcher) mayMatchEntry(encoded []byte) bool {
	head, message, _ := bytes.Cut(encoded, []byte(`"message":`))
	for _, member := range m.members {
		if !bytes.Contains(head, member) {
			return false
		}
	}
	return m.mayContainSearch(message) || bytes.Contains(head, []byte(`"remainder":`))
}

func (m *matcher) matchesEntry(entry *engine.LogEntry) bool {
	return (m.Step == "" || m.Step == entry.Step) && (m.Attempt == 0 || m.Attempt == entry.Attempt) && (m.Stream == "" || m.Stream == entry.Stream)
}

func (m *matcher) matchesLine(line []byte) bool {
	return m.Search == "" || m.mayContainSearch(line) && bytes.Contains(bytes.ToLower(line), m.lowerSearch)
}
