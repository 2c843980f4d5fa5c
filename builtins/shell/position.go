package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

type quoting int

const (
	// unknown accepts only characters that are plain in every position.
	unknown quoting = iota
	unquoted
	doubleQuoted
	singleQuoted
	dollarQuoted
	hereDocument
	quotedHereDocument
	comment
)

// A position describes how the shell parses one offset of a script.
type position struct {
	quoting quoting
	// rejection, if set, completes the message "a reference cannot be used ...".
	rejection string
	// before is the source from the last whitespace up to the offset.
	before string
}

const (
	reasonUnknown    = "here, where the shell would not treat it as data; pass it with args= or env="
	reasonArithmetic = "in shell arithmetic, which would evaluate it; " +
		"compute with the reference in Starlark, as in step.json + 1, or compare with [ ] and not [[ ]]"
	reasonQuotedHere = "in a here-document with a quoted delimiter, where nothing is expanded; unquote the delimiter, or use stdin="
	reasonComment    = "in a shell comment; to wait for its step, use needs="
	reasonBackquotes = "between backquotes; write $( ) instead"
	reasonExpansion  = "inside ${ }; assign it to a variable first"
	reasonRange      = "in a range such as {1..3}, which the shell expands before it has the value; write $(seq 1 VALUE)"
	reasonTilde      = "directly after ~, which the shell expands before it has the value; write $HOME"
	reasonEscaped    = `directly after \ or $; write \\ or \$ for the character itself`
)

func (p position) inBraces() bool {
	return p.quoting == unquoted && strings.LastIndex(p.before, "{") > strings.LastIndex(p.before, "}")
}

// keepsLiteral reports whether text, inserted here, stays literal text.
func (p position) keepsLiteral(text string) bool {
	if isPlainText(text) {
		// Inside braces, "," and ".." cause brace expansion.
		return !p.inBraces() || !strings.Contains(text, ",") && !strings.Contains(text, "..")
	}
	special := "\x00"
	switch p.quoting {
	case unknown:
		return false
	case unquoted:
		special += " \t\r\n'\"\\`$;&|<>()*?[]{}"
		if strings.HasPrefix(text, "~") || strings.Contains(text, "=~") || strings.Contains(text, ":~") {
			return false
		}
	case doubleQuoted:
		special += "\"\\`$"
	case singleQuoted:
		special += "'"
	case dollarQuoted:
		special += `'\`
	case hereDocument:
		special += "\\`$"
	case comment:
		special += "\n"
	}
	return !strings.ContainsAny(text, special)
}

// findPositions finds each marker in file, which was parsed from source and may be nil.
func (m markers) findPositions(file *syntax.File, source string) []position {
	positions := slices.Repeat([]position{{rejection: reasonUnknown}}, len(m.template))
	if file == nil {
		return positions
	}
	offsets := make([]int, len(m.template))
	m.forEachMarker(source, func(index, offset int) { offsets[index] = offset - strings.Index(m.getMarker(index), m.prefix) })
	var path []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		m.forEachMarker(literalText(node), func(index, _ int) {
			before := source[:offsets[index]]
			positions[index] = classify(path, before[strings.LastIndexAny(before, " \t\n")+1:])
		})
		return true
	})
	return positions
}

func literalText(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Lit:
		return node.Value
	case *syntax.SglQuoted:
		return node.Value
	case *syntax.Comment:
		return node.Text
	}
	return ""
}

// classify returns the position of a marker in the last node of path, which starts at the file.
func classify(path []syntax.Node, before string) position {
	p := position{quoting: unquoted, before: before}
	word := len(path) - 2
	switch leaf := path[len(path)-1].(type) {
	case *syntax.Comment:
		return position{quoting: comment, rejection: reasonComment}
	case *syntax.SglQuoted:
		if p.quoting = singleQuoted; leaf.Dollar {
			p.quoting = dollarQuoted
		}
	default:
		if _, quoted := path[word].(*syntax.DblQuoted); quoted {
			p.quoting = doubleQuoted
			word--
		}
	}
	if rejection := findWordRejection(path[:word+1]); rejection != "" {
		return position{rejection: rejection}
	}
	if redirect, ok := path[word-1].(*syntax.Redirect); ok && redirect.Hdoc == path[word] {
		if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
			return position{quoting: quotedHereDocument, rejection: reasonQuotedHere}
		}
		p.quoting = hereDocument
	}
	if p.quoting != singleQuoted && endsInEscape(before) {
		return position{rejection: reasonEscaped}
	}
	if p.quoting == unquoted && before == "~" {
		p.rejection = reasonTilde
	}
	if text := literalText(path[len(path)-1]); p.inBraces() && strings.Contains(text, "..") && !strings.Contains(text, ",") {
		p.rejection = reasonRange
	}
	return p
}

// endsInEscape reports whether text ends in a \ or $ that applies to the next character.
func endsInEscape(text string) bool {
	text, dollar := strings.CutSuffix(text, "$")
	escaping := (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
	return dollar != escaping
}

// findWordRejection returns the reason why the last node of path cannot contain data, or "" for the uses that are
// known to be safe.
func findWordRejection(path []syntax.Node) string {
	if rejection := findAncestorRejection(path); rejection != "" {
		return rejection
	}
	word, isWord := path[len(path)-1].(*syntax.Word)
	if !isWord {
		return reasonUnknown
	}
	switch parent := path[len(path)-2].(type) {
	case *syntax.CallExpr:
		return findArgumentRejection(listWords(parent), slices.Index(parent.Args, word))
	case *syntax.Redirect:
		return findRedirectRejection(parent, word, path[len(path)-3])
	case *syntax.Assign:
		if parent.Value == word && !parent.Naked && !evaluatesValues(path[len(path)-3]) {
			return ""
		}
	case *syntax.ArrayElem:
		if parent.Value == word {
			return ""
		}
	case *syntax.BinaryTest:
		switch parent.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			return reasonArithmetic
		}
		return ""
	case *syntax.UnaryTest:
		if parent.Op != syntax.TsVarSet && parent.Op != syntax.TsRefVar {
			return ""
		}
	case *syntax.WordIter, *syntax.CaseClause, *syntax.CaseItem, *syntax.TestClause, *syntax.ParenTest:
		return ""
	}
	return reasonUnknown
}

// findAncestorRejection checks the enclosing nodes. A $( ) resets the result, except inside backquotes.
func findAncestorRejection(path []syntax.Node) (rejection string) {
	for _, node := range path {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			if node.Backquotes {
				return reasonBackquotes
			}
			rejection = ""
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			rejection = reasonArithmetic
		case *syntax.ParamExp:
			rejection = reasonExpansion
		}
	}
	return rejection
}

func findRedirectRejection(redirect *syntax.Redirect, word *syntax.Word, owner syntax.Node) string {
	switch {
	case redirect.Hdoc == word || redirect.Op == syntax.WordHdoc:
		if statement, ok := owner.(*syntax.Stmt); ok {
			if call, ok := statement.Cmd.(*syntax.CallExpr); ok && runsInput(listWords(call)) {
				return reasonShellInput
			}
		}
	case slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.DplIn, syntax.DplOut}, redirect.Op):
		return reasonUnknown
	}
	return ""
}

// evaluatesValues reports whether node declares integers, arrays or name references.
func evaluatesValues(node syntax.Node) bool {
	clause, ok := node.(*syntax.DeclClause)
	return ok && slices.ContainsFunc(clause.Args, func(arg *syntax.Assign) bool {
		return arg.Naked && arg.Value != nil && strings.HasPrefix(arg.Value.Lit(), "-") && strings.ContainsAny(arg.Value.Lit(), "inaA")
	})
}

// listWords returns the literal text of each of a command's words.
func listWords(call *syntax.CallExpr) []string {
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		for node := range syntax.Preorder(word) {
			words[i] += literalText(node)
		}
	}
	return words
}
