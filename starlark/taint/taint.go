// Package taint tracks which parts of a Starlark string come from outside the flow's source,
// such as a parameter or a step's output, so that an action can separate data from code.
//
//   - taint.go marks strings, queries their [Level] and splits them by origin.
//   - region.go stores the marks, indexed by the address of the string.
//   - builder.go concatenates strings and references, preserving the origin of each part.
package taint

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// getMarks returns the mark of each byte of s, or nil if s is literal text. The result is read-only.
func getMarks(s string) []byte {
	marks, tracked := lookUpMarks(s)
	if tracked && marks == nil {
		marks = newPartMarks(len(s), isShellSafe(s))
		if r, _ := findRegion(s); r.isSQLFile {
			for i := range marks {
				marks[i] |= markSQLFile
			}
		}
	}
	return marks
}

func newPartMarks(size int, trusted bool) []byte {
	mark := markTainted
	if trusted {
		mark |= markTrusted
	}
	marks := bytes.Repeat([]byte{mark}, size)
	marks[0] |= markPartStart
	return marks
}

var emptyPart = value.Part{Origin: value.OriginTainted, Trusted: true}

// appendParts splits s where its origin changes. The marks may be nil.
func appendParts(parts value.Template, s string, marks []byte) value.Template {
	if marks == nil && s != "" {
		return append(parts, value.Part{Text: s})
	}
	for start, end := 0, 0; start < len(s); start = end {
		if marks[start]&markEmptyBefore != 0 && (start == 0 || marks[start-1]&markEmptyAfter == 0) {
			parts = append(parts, emptyPart)
		}
		for end++; end < len(s) && continuesPart(marks[end-1], marks[end]); {
			end++
		}
		part := value.Part{Text: s[start:end]}
		if marks[start]&markTainted != 0 {
			part.Origin, part.Trusted = value.OriginTainted, marks[start]&markTrusted != 0 || isShellSafe(part.Text)
			part.URLEncoded, part.FromSQLFile = marks[start]&markURLEncoded != 0, marks[start]&markSQLFile != 0
		}
		if parts = append(parts, part); marks[end-1]&markEmptyAfter != 0 {
			parts = append(parts, emptyPart)
		}
	}
	return parts
}

func continuesPart(previous, next byte) bool {
	return previous&markEmptyAfter == 0 && next&(originMask|markPartStart|markEmptyBefore) == previous&originMask
}

func Split(s string) value.Template { return appendParts(nil, s, getMarks(s)) }

// Level classifies the tainted text in a value.
type Level uint8

const (
	None Level = iota
	// Trusted values contain tainted text, all of which is value.Part.Trusted.
	Trusted
	Untrusted
)

func GetLevel(s starlark.String) (level Level) {
	marks, tracked := lookUpMarks(string(s))
	switch {
	case IsEmpty(s), tracked && marks == nil && isShellSafe(string(s)):
		return Trusted
	case !tracked:
		return None
	case marks == nil:
		return Untrusted
	}
	for _, part := range appendParts(make(value.Template, 0, 8), string(s), marks) {
		if part.Trusted {
			level = Trusted
		} else if part.Origin == value.OriginTainted {
			return Untrusted
		}
	}
	return level
}

// IsInput reports whether s starts with tainted text that was not converted with str() or formatted.
func IsInput(s starlark.String) bool {
	marks, tracked := lookUpMarks(string(s))
	return tracked && (marks == nil || marks[0]&originMask == markTainted) || IsEmpty(s)
}

// Mark returns s, which was computed from a value of this level, as a single tainted part.
func Mark(s string, level Level) starlark.Value {
	switch {
	case level == None:
		return starlark.String(s)
	case s == "":
		return emptyTainted
	}
	return starlark.String(newMarkedString(s, newPartMarks(len(s), level == Trusted || isShellSafe(s))))
}

// MarkURLEncoded returns s, the percent-encoded form of tainted text, as a single tainted part.
func MarkURLEncoded(s string) starlark.Value {
	if s == "" {
		return emptyTainted
	}
	marks := newPartMarks(len(s), isShellSafe(s))
	for i := range marks {
		marks[i] |= markURLEncoded
	}
	return starlark.String(newMarkedString(s, marks))
}

// emptyTainted is the empty tainted string, identified by its data pointer. Converting an empty string to
// an interface discards that pointer, so the value must be passed as the interface.
var (
	emptyTaintedData = new(byte)
	emptyTainted     = func() starlark.Value {
		boxed := starlark.Value(starlark.String(""))
		data := (*[2]unsafe.Pointer)(unsafe.Pointer(&boxed))
		data[1] = unsafe.Pointer(new(starlark.String(unsafe.String(emptyTaintedData, 0))))
		return boxed
	}()
)

func IsEmpty(s starlark.String) bool {
	return s == "" && unsafe.StringData(string(s)) == emptyTaintedData
}

// MarkEmptyStrings taints the empty strings in result, which contains substrings of tainted text.
func MarkEmptyStrings(result starlark.Value) starlark.Value {
	switch result := result.(type) {
	case starlark.String:
		if result == "" {
			return emptyTainted
		}
	case starlark.Tuple:
		for i, item := range result {
			result[i] = MarkEmptyStrings(item)
		}
	case *starlark.List:
		for i := range result.Len() {
			_ = result.SetIndex(i, MarkEmptyStrings(result.Index(i))) // a new list is not frozen
		}
	}
	return result
}

// Allocator marks strings as unmodified input, and packs them into shared regions.
type Allocator struct {
	free      []byte
	chunkSize int
}

func (t *Allocator) MarkInput(s string) starlark.Value {
	if s == "" {
		return emptyTainted
	}
	if len(t.free) < len(s) {
		t.chunkSize = min(2*t.chunkSize+32, 64<<10)
		t.free, _ = newRegion(max(len(s), t.chunkSize), &region{})
	}
	copy(t.free, s)
	s, t.free = unsafe.String(&t.free[0], len(s)), t.free[len(s):]
	return starlark.String(s)
}

func MarkInput(s string) starlark.Value { return new(Allocator).MarkInput(s) }

// MarkSQLFile is MarkInput for the content of a .sql file.
func MarkSQLFile(s string) starlark.Value {
	allocator := &Allocator{}
	allocator.free, _ = newRegion(len(s)+1, &region{isSQLFile: true})
	return allocator.MarkInput(s)
}

// isShellSafe reports whether s contains no shell metacharacter.
func isShellSafe(s string) bool {
	for i := range len(s) {
		c := s[i]
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && c < utf8.RuneSelf && strings.IndexByte("_-./:@%+,=", c) < 0 {
			return false
		}
	}
	return true
}

// SplitPath returns path as a Template if the origins of its parts affect how param interprets it.
func SplitPath(param action.Param, path string) value.Value {
	marks := getMarks(path)
	if marks == nil {
		return value.String(path)
	}
	if param.Removed {
		marks = slices.Clone(marks)
		for i, mark := range marks {
			if mark&markEmptyLiteralAfter != 0 {
				marks[i] |= markEmptyAfter
			}
		}
	}
	parts := appendParts(nil, path, marks)
	needsOrigins := slices.Contains(parts, emptyPart) || param.Pattern || param.IsModified() && action.CheckContainment(parts) != nil ||
		param.Removed && (strings.HasSuffix(path, "/") || strings.ContainsAny(path, "*?["))
	if !needsOrigins {
		return value.String(path)
	}
	for i := range parts {
		parts[i].Trusted = parts[i].Origin == value.OriginTainted // a path is not parsed as code
	}
	return parts
}

// SplitCode returns s, the whole argument of a parameter that is parsed as code, split by origin.
// The result is a String if s is literal, trusted, or an unmodified input, because those are code.
func SplitCode(s value.String) value.Value {
	marks, _ := lookUpMarks(string(s))
	if marks == nil {
		return s
	}
	switch parts := appendParts(nil, string(s), marks); {
	case len(parts) > 1:
		return parts
	case parts[0].Origin == value.OriginTainted && !parts[0].Trusted:
		return append(parts, value.Part{Origin: value.OriginLiteral}) // a modified input is data
	}
	return s
}

// CopyMarks returns s with the marks of source. ok is false if source is literal or differs in length.
func CopyMarks(s, source string) (marked starlark.String, ok bool) {
	marks := getMarks(source)
	if marks == nil || len(s) != len(marks) {
		return "", false
	}
	return starlark.String(newMarkedString(s, marks)), true
}
