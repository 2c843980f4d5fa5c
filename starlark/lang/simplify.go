package lang

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/syntax"
)

// simplifiedSource is a file in the subset of the dialect that buildtools parses and prints correctly. Each literal,
// and each name that buildtools reserves, is a placeholder of about the same width; while is a for statement; load is
// a call; every tuple has brackets; and indentation has no tabs.
type simplifiedSource struct {
	file *File
	tree *syntax.File
	text string
	// marker starts each placeholder. It is a letter for buildtools, and does not occur in the file.
	marker string
	// substitutions are in source order.
	substitutions []substitution
}

// substitution replaces original, which may be empty, with prefix, a placeholder and suffix. After
// formatting, those are replaced with restored.
type substitution struct {
	position           syntax.Position
	original, restored string
	prefix, suffix     string
	// isPermanent is true if restored is inserted before formatting, without a placeholder.
	isPermanent bool
}

func simplifySource(file *File) (*simplifiedSource, error) {
	tree, err := file.Parse()
	if err != nil {
		return nil, err
	}
	marker := 'Ā'
	for strings.ContainsRune(file.Text, marker) {
		marker++
	}
	s := &simplifiedSource{file: file, tree: tree, marker: string(marker)}
	if err := s.collectSubstitutions(); err != nil {
		return nil, err
	}
	s.text = expandTabs(s.applySubstitutions())
	return s, nil
}

func (s *simplifiedSource) collectSubstitutions() (err error) {
	ancestors := []syntax.Node{nil}
	var tuples []*syntax.TupleExpr
	syntax.Walk(s.tree, func(node syntax.Node) bool {
		if node == nil {
			ancestors = ancestors[:len(ancestors)-1]
			return true
		}
		parent := ancestors[len(ancestors)-1]
		_, isParenthesized := parent.(*syntax.ParenExpr)
		if tuple, isTuple := node.(*syntax.TupleExpr); isTuple && !isParenthesized && len(tuple.List) > 0 {
			tuples = append(tuples, tuple)
		} else if _, isLoad := parent.(*syntax.LoadStmt); !isLoad { // the names in a load's strings are not tokens
			s.substituteTokens(node, parent)
		}
		if ancestors = append(ancestors, node); len(ancestors) > MaxSyntaxDepth {
			err = Position{File: s.file.Name}.Wrap(errTooDeep)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	for _, tuple := range tuples {
		s.encloseTuple(tuple)
	}
	slices.SortStableFunc(s.substitutions, func(a, b substitution) int {
		return cmp.Or(ComparePositions(a.position, b.position), cmp.Compare(len(a.original), len(b.original)))
	})
	return nil
}

// ComparePositions orders two positions in one file.
func ComparePositions(a, b syntax.Position) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Col, b.Col))
}

func (s *simplifiedSource) substituteTokens(node, parent syntax.Node) {
	substitute := func(position syntax.Position, original, restored string) {
		s.substitutions = append(s.substitutions, substitution{position: position, original: original, restored: restored})
	}
	switch node := node.(type) {
	case *syntax.WhileStmt:
		s.substitutions = append(s.substitutions, substitution{position: node.While, original: "while", restored: "while", prefix: "for ", suffix: " in"})
	case *syntax.LoadStmt:
		substitute(node.Load, "load", "load")
		for i, alias := range node.To {
			if alias != node.From[i] {
				substitute(alias.NamePos, alias.Name, alias.Name)
			}
		}
	case *syntax.Literal:
		if _, hasAttribute := parent.(*syntax.DotExpr); hasAttribute && node.Token == syntax.INT {
			substitute(node.TokenPos, node.Raw, "("+node.Raw+")") // 1.x would start with a float
		} else if len(node.Raw) > 1 { // a digit is narrower than a placeholder
			substitute(node.TokenPos, node.Raw, preferDoubleQuotes(node.Raw))
		}
	case *syntax.Ident:
		if node.Name == "cast" || node.Name == "isinstance" || node.Name == "type" {
			substitute(node.NamePos, node.Name, node.Name)
		}
	}
}

// encloseTuple makes a tuple without brackets the arguments of a call or, if it has several lines, adds parentheses.
func (s *simplifiedSource) encloseTuple(tuple *syntax.TupleExpr) {
	start, end := syntax.Start(tuple), FindEnd(tuple)
	if start.Line == end.Line {
		s.substitutions = append(s.substitutions, substitution{position: start, suffix: "("}, substitution{position: end, prefix: ", ", suffix: ")"})
	} else {
		s.substitutions = append(s.substitutions, substitution{position: start, restored: "(", isPermanent: true}, substitution{position: end, restored: ")", isPermanent: true})
	}
}

// FindEnd returns the position after root. syntax.End omits the closing bracket of an index, a slice or ().
func FindEnd(root syntax.Node) syntax.Position {
	end := syntax.End(root)
	syntax.Walk(root, func(node syntax.Node) bool {
		var closing syntax.Position
		switch node := node.(type) {
		case *syntax.IndexExpr:
			closing = node.Rbrack
		case *syntax.SliceExpr:
			closing = node.Rbrack
		case *syntax.TupleExpr:
			closing = node.Rparen
		}
		if ComparePositions(closing, end) == 0 {
			end.Col++
		}
		return true
	})
	return end
}

func (s *simplifiedSource) applySubstitutions() string {
	var out strings.Builder
	text, pending, copied := s.file.Text+"\n", s.substitutions, 0
	position := syntax.Position{Line: 1}
	for offset, r := range text {
		for position.Col++; len(pending) > 0 && ComparePositions(pending[0].position, position) == 0; pending = pending[1:] {
			out.WriteString(text[copied:offset])
			if offset > 0 && 'a' <= text[offset-1] && text[offset-1] <= 'z' {
				out.WriteByte(' ') // after a keyword, as in return"text"
			}
			out.WriteString(s.formatReplacement(pending[0]) + " ")
			copied = offset + len(pending[0].original)
		}
		if r == '\n' {
			position.Line, position.Col = position.Line+1, 0
		}
	}
	return out.String() + text[copied:]
}

func (s *simplifiedSource) formatReplacement(sub substitution) string {
	if sub.isPermanent {
		return sub.restored
	}
	// The printer aligns continuation lines by counting bytes.
	lastLine := sub.restored[strings.LastIndexByte(sub.restored, '\n')+1:]
	padding := utf8.RuneCountInString(lastLine) - len(sub.prefix+s.marker+sub.suffix)
	return sub.prefix + s.marker + strings.Repeat("_", max(padding, 0)) + sub.suffix
}

// restoreTokens reverts the substitutions in formatted.
func (s *simplifiedSource) restoreTokens(formatted string) string {
	var out strings.Builder
	for _, sub := range s.substitutions {
		if !sub.isPermanent {
			before, after, _ := strings.Cut(formatted, s.marker)
			out.WriteString(strings.TrimSuffix(before, sub.prefix) + sub.restored)
			formatted = strings.TrimPrefix(strings.TrimLeft(after, "_"), sub.suffix)
		}
	}
	return out.String() + formatted
}

// preferDoubleQuotes changes the delimiters of a single-quoted literal, unless it contains a double quote.
func preferDoubleQuotes(token string) string {
	if !strings.HasSuffix(token, "'") || strings.Contains(token, `"`) {
		return token
	}
	start, length := strings.IndexByte(token, '\''), 1
	if strings.HasPrefix(token[start:], "'''") {
		length = 3
	}
	quote := strings.Repeat(`"`, length)
	return token[:start] + quote + token[start+length:len(token)-length] + quote
}

// expandTabs replaces each indentation with the number of spaces that the interpreter's scanner counts for it.
func expandTabs(text string) string {
	const tabWidth = 8
	return regexp.MustCompile(`(?m)^ *\t[ \t]*`).ReplaceAllStringFunc(text, func(indentation string) string {
		width := 0
		for i, r := range indentation {
			if r == '\t' {
				width += tabWidth - i%tabWidth
			} else {
				width++
			}
		}
		return strings.Repeat(" ", width)
	})
}
