package taint

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Builder concatenates strings and references and preserves the origin of each part.
type Builder struct {
	// parts ends at the last reference.
	parts value.Template
	// content is the text after parts. marks has one mark for each of its
	// bytes, or is nil while all of them would be 0.
	content strings.Builder
	marks   []byte
	// afterEmpty is true if the last operand was empty tainted text.
	afterEmpty bool
	// first is the first non-empty string operand.
	first         string
	endsWithSlash bool
	size          int
}

// Len returns the total size of the appended strings. Text beyond value.MaxValueBytes is counted but discarded.
func (b *Builder) Len() int { return b.size }

// Grow reserves capacity for size more bytes.
func (b *Builder) Grow(size int) { b.content.Grow(min(size, value.MaxValueBytes)) }

// AddString appends s with its own origins.
func (b *Builder) AddString(s string) { b.addMarked(s, getMarks(s)) }

func (b *Builder) AddLiteral(s string) { b.addMarked(s, nil) }

// AddTrusted appends s, which must not be empty, as trusted tainted text.
func (b *Builder) AddTrusted(s string) { b.addMarked(s, newPartMarks(len(s), true)) }

// AddOperand is AddString, except that it also records the position of an empty s.
func (b *Builder) AddOperand(s starlark.String) {
	if b.AddString(string(s)); s == "" {
		b.addEmpty(IsEmpty(s))
	}
}

func (b *Builder) addMarked(s string, marks []byte) {
	if b.size == 0 {
		b.first = s
	}
	if b.size += len(s); s == "" || b.size > value.MaxValueBytes {
		return
	}
	start := b.content.Len()
	b.content.WriteString(s)
	if marks != nil || b.marks != nil || b.afterEmpty {
		b.extendMarks()
		copy(b.marks[start:], marks)
		if b.marks[start]&markTainted != 0 {
			b.marks[start] |= markPartStart
		}
		if b.afterEmpty {
			b.marks[start] |= markEmptyBefore
		}
	}
	b.afterEmpty, b.endsWithSlash = false, strings.HasSuffix(s, "/")
}

func (b *Builder) extendMarks() {
	if b.marks == nil {
		b.marks = make([]byte, 0, max(b.content.Cap(), 48))
	}
	b.marks = append(b.marks, make([]byte, b.content.Len()-len(b.marks))...)
}

func (b *Builder) markLastByte(flag byte) {
	if b.content.Len() > 0 {
		b.extendMarks()
		b.marks[len(b.marks)-1] |= flag
	}
}

// addEmpty records the position of an empty operand, which may be a whole path segment.
func (b *Builder) addEmpty(isTainted bool) {
	if isTainted {
		b.afterEmpty = true
		b.markLastByte(markEmptyAfter)
	} else if b.endsWithSlash {
		b.markLastByte(markEmptyLiteralAfter)
	}
	if b.endsWithSlash && len(b.parts) > 0 {
		b.parts = append(b.flushParts(), value.Part{Origin: value.OriginReference, Reference: value.EmptyAfterSlash})
	}
}

// AddReference appends a reference or the parts of a template.
func (b *Builder) AddReference(reference value.Value) {
	template, isTemplate := reference.(value.Template)
	if !isTemplate {
		template = value.Template{{Origin: value.OriginReference, Reference: reference}}
	}
	b.parts = append(b.flushParts(), template...)
	b.endsWithSlash = strings.HasSuffix(template[len(template)-1].Text, "/")
}

func (b *Builder) flushParts() value.Template {
	if b.afterEmpty && b.content.Len() == 0 {
		b.parts = append(b.parts, emptyPart)
	}
	b.parts = appendParts(b.parts, b.content.String(), b.marks)
	b.content.Reset()
	b.marks, b.afterEmpty = nil, false
	return b.parts
}

func (b *Builder) BuildTemplate() value.Template { return MergeLiterals(b.flushParts()) }

// BuildString returns the result of a builder that contains no reference.
func (b *Builder) BuildString() starlark.Value {
	switch {
	case b.size == 0 && b.afterEmpty:
		return emptyTainted
	case b.marks == nil:
		return starlark.String(b.content.String())
	case b.size == len(b.first) && b.isOneUntrustedPart():
		return starlark.String(b.first) // still an unmodified input
	}
	return starlark.String(newMarkedString(b.content.String(), b.marks))
}

func (b *Builder) isOneUntrustedPart() bool {
	parts := appendParts(make(value.Template, 0, 8), b.first, b.marks)
	return len(parts) == 1 && parts[0].Origin == value.OriginTainted && !parts[0].Trusted
}

// MergeLiterals joins adjacent literal parts in place.
func MergeLiterals(parts value.Template) value.Template {
	merged := parts[:0]
	for _, part := range parts {
		if last := len(merged) - 1; last >= 0 && part.Origin == value.OriginLiteral && merged[last].Origin == value.OriginLiteral {
			merged[last].Text += part.Text
		} else {
			merged = append(merged, part)
		}
	}
	return merged
}

// AddQuoted appends word, quoted for a POSIX shell, as literal text. It keeps the
// positions of empty tainted text, which the path check needs.
func (b *Builder) AddQuoted(word starlark.String) {
	delimiter := "'"
	if word != "" && isShellSafe(string(word)) {
		delimiter = ""
	}
	parts := Split(string(word))
	if IsEmpty(word) {
		parts = value.Template{emptyPart}
	}
	b.AddLiteral(delimiter)
	for _, part := range parts {
		if b.AddLiteral(strings.ReplaceAll(part.Text, "'", `'\''`)); part == emptyPart {
			b.addEmpty(true)
		}
	}
	b.AddLiteral(delimiter)
}
