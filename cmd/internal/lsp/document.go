package lsp

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.starlark.net/syntax"
)

// document is an immutable version of a file. The protocol addresses it by UTF-16 code unit, the parser by code point,
// and this package by byte offset.
type document struct {
	// path is absolute, or starts with "@std/".
	path, text string
	lineStarts []int
	// uri and version are set if the document is open in the editor.
	uri     string
	version int
}

func newDocument(path, text string) *document {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	doc := &document{path: path, text: text, lineStarts: []int{0}}
	for offset := range len(text) {
		if text[offset] == '\n' {
			doc.lineStarts = append(doc.lineStarts, offset+1)
		}
	}
	return doc
}

// parseFileURI returns the path of a file URI. A buffer without a file gets a path in the working directory.
func parseFileURI(uri string) string {
	if parsed, err := url.Parse(uri); err == nil && parsed.Scheme == "file" && filepath.IsAbs(parsed.Path) {
		return filepath.Clean(parsed.Path)
	}
	path, _ := filepath.Abs(url.PathEscape(uri)) // without a working directory, diagnostics report the empty path
	return path
}

func formatFileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// findOffset returns the offset after column units of the zero-based line. Both are clamped to the text.
func (d *document) findOffset(line, column int, countUnits func(rune) int) int {
	if line >= len(d.lineStarts) {
		return len(d.text)
	}
	start := d.lineStarts[max(line, 0)]
	for i, r := range d.text[start:] {
		if column <= 0 || r == '\n' {
			return start + i
		}
		column -= countUnits(r)
	}
	return len(d.text)
}

func (d *document) getOffset(p position) int { return d.findOffset(p.Line, p.Character, utf16.RuneLen) }

// getSyntaxOffset returns the offset of the parser's one-based line and column.
func (d *document) getSyntaxOffset(line, column int32) int {
	return d.findOffset(int(line)-1, int(column)-1, func(rune) int { return 1 })
}

func (d *document) getPosition(offset int) position {
	nextLine, _ := slices.BinarySearch(d.lineStarts, offset+1)
	return position{nextLine - 1, countUTF16(d.text[d.lineStarts[nextLine-1]:offset])}
}

func (d *document) getSyntaxPosition(offset int) syntax.Position {
	line := d.getPosition(offset).Line
	return syntax.Position{Line: int32(line + 1), Col: int32(utf8.RuneCountInString(d.text[d.lineStarts[line]:offset]) + 1)}
}

// getTokenRange returns the range of the name, or else of the character, at the parser's line and column.
func (d *document) getTokenRange(line, column int32) textRange {
	start := d.getSyntaxOffset(line, column)
	end := len(d.text) - len(strings.TrimLeftFunc(d.text[start:], isNameRune))
	if r, size := utf8.DecodeRuneInString(d.text[start:]); end == start && r != '\n' {
		end += size
	}
	return textRange{d.getPosition(start), d.getPosition(end)}
}

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func countUTF16(text string) int { return len(utf16.Encode([]rune(text))) }
