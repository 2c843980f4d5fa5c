package lsp

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// maxStatementParts limits the unindented lines of one statement, as in a multiline string, that parseValidStatements joins.
const maxStatementParts = 100

// parseAtCursor returns a syntax tree of the possibly incomplete text. It tries to insert placeholder, which may be
// empty, at offset, and then also to close the strings and brackets that are open there. Positions before offset are
// unchanged.
func parseAtCursor(text string, offset int, placeholder string) *syntax.File {
	before, after := text[:offset], text[offset:]
	candidates := []string{before + placeholder + after, text}
	nameEnd := len(text) - len(strings.TrimLeftFunc(after, isNameRune))
	_, nextLines, _ := strings.Cut(after, "\n")
	closers := scanContext(before).closers
	for _, insertion := range []string{placeholder, ""} {
		for _, ending := range []string{"", ":", ": pass"} {
			candidates = append(candidates, text[:nameEnd]+insertion+closers+ending+"\n"+nextLines)
		}
	}
	for _, candidate := range candidates {
		if tree, err := lang.Dialect().Parse("", candidate, 0); err == nil {
			return tree
		}
	}
	for _, candidate := range candidates {
		if tree, isCursorValid := parseValidStatements(candidate, offset); isCursorValid {
			return tree
		}
	}
	tree, _ := parseValidStatements(text, offset)
	return tree
}

// parseValidStatements omits the top-level statements that have a syntax error, and reports whether it kept offset's.
func parseValidStatements(text string, offset int) (tree *syntax.File, isOffsetKept bool) {
	parts := splitStatements(text)
	tree, isOffsetKept = &syntax.File{}, true
	start, line := 0, int32(1)
	for len(parts) > 0 {
		statements, partCount := parseFirstStatement(parts, line)
		consumed := strings.Join(parts[:max(partCount, 1)], "")
		tree.Stmts, parts = append(tree.Stmts, statements...), parts[max(partCount, 1):]
		if partCount == 0 && start <= offset && (offset < start+len(consumed) || len(parts) == 0) {
			isOffsetKept = false
		}
		start, line = start+len(consumed), line+int32(strings.Count(consumed, "\n"))
	}
	return tree, isOffsetKept
}

// parseFirstStatement parses the fewest parts that are valid together. partCount is 0 if there are none.
func parseFirstStatement(parts []string, line int32) (statements []syntax.Stmt, partCount int) {
	var text []byte
	for i, part := range parts[:min(len(parts), maxStatementParts)] {
		text = append(text, part...)
		if tree, err := lang.Dialect().Parse("", syntax.FilePortion{Content: text, FirstLine: line, FirstCol: 1}, 0); err == nil {
			return tree.Stmts, i + 1
		}
	}
	return nil, 0
}

// splitStatements splits text before each line that may start a top-level statement.
func splitStatements(text string) (parts []string) {
	start := 0
	for _, match := range regexp.MustCompile(`(?m)^[\pL_]\w*`).FindAllStringIndex(text, -1) {
		if word := text[match[0]:match[1]]; word != "else" && word != "elif" {
			parts, start = append(parts, text[start:match[0]]), match[0]
		}
	}
	return append(parts, text[start:])
}

// lexicalContext is the scanner's state at the end of a text.
type lexicalContext struct {
	inString, inComment bool
	// closers are the quotes and brackets that complete the text.
	closers string
	// commas are the offsets of the commas that are inside exactly one bracket.
	commas []int
}

// scanContext scans text, which may have syntax errors. An unindented name starts a new statement.
func scanContext(text string) (state lexicalContext) {
	var quote string
	var brackets []byte
	for i := 0; i < len(text); i++ {
		c, rest := text[i], text[i:]
		switch opening := strings.IndexByte("([{", c); {
		case c == '\n' && len(quote) < 3:
			if quote, state.inComment = "", false; len(rest) > 1 && isNameRune(rune(rest[1])) {
				brackets = nil
			}
		case state.inComment:
		case c == '\\':
			i++
		case quote != "":
			if strings.HasPrefix(rest, quote) {
				i, quote = i+len(quote)-1, ""
			}
		case strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''"):
			i, quote = i+2, rest[:3]
		case c == '"' || c == '\'':
			quote = rest[:1]
		case c == '#':
			state.inComment = true
		case opening >= 0:
			brackets = append(brackets, ")]}"[opening])
		case len(brackets) > 0 && c == brackets[len(brackets)-1]:
			brackets = brackets[:len(brackets)-1]
		case len(brackets) == 1 && c == ',':
			state.commas = append(state.commas, i)
		}
	}
	slices.Reverse(brackets)
	state.inString, state.closers = quote != "", quote+string(brackets)
	return state
}
