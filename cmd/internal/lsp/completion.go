package lsp

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark"
)

// cursorPlaceholder completes an expression that is missing at the cursor.
const cursorPlaceholder = "_"

// parseSource parses the query's document with placeholder at the cursor, and returns the nodes there, outermost first.
func (q query) parseSource(placeholder string) (src *source, cursor syntax.Position, path []syntax.Node) {
	src, cursor = &source{q.document, parseAtCursor(q.document.text, q.offset, placeholder)}, q.document.getSyntaxPosition(q.offset)
	return src, cursor, src.findPath(cursor)
}

// findInnermost returns the last T of path that satisfies accept.
func findInnermost[T syntax.Node](path []syntax.Node, accept func(T) bool) (found T) {
	for _, node := range path {
		if node, ok := node.(T); ok && accept(node) {
			found = node
		}
	}
	return found
}

func findLoad(path []syntax.Node) *syntax.LoadStmt {
	return findInnermost(path, func(*syntax.LoadStmt) bool { return true })
}

// listCompletions returns all candidates for the name at the cursor, the most specific first. The editor filters them.
func listCompletions(q query) (any, error) {
	items := []completionItem{}
	for i, sym := range q.listCandidates() {
		help := q.resolveSymbol(sym)
		item := completionItem{Label: sym.Name, Kind: help.kind, Detail: help.Signature, Documentation: newPlainText(help.Doc), SortText: fmt.Sprintf("%05d", i)}
		if sym.kind == kindProperty {
			item.InsertText = sym.Name + " = "
		}
		items = append(items, item)
	}
	return items, nil
}

func (q query) listCandidates() []*symbol {
	before := q.document.text[:q.offset]
	state := scanContext(before)
	src, cursor, path := q.parseSource(cursorPlaceholder)
	if load := findLoad(path); load != nil && state.inString && !slices.Contains(path, syntax.Node(load.Module)) {
		return q.listExports(src, load)
	}
	if state.inString || state.inComment {
		return nil
	}
	before = strings.TrimRight(strings.TrimRightFunc(before, isNameRune), " \t")
	if strings.HasSuffix(before, ".") {
		dotPosition := q.document.getSyntaxPosition(len(before) - 1)
		access := findInnermost(path, func(dot *syntax.DotExpr) bool {
			return dot.Dot.Line == dotPosition.Line && dot.Dot.Col == dotPosition.Col
		})
		if access == nil {
			return nil
		}
		return q.listMembers(src, access.X, 0)
	}
	variables := slices.DeleteFunc(src.listSymbols(cursor), func(sym *symbol) bool { return slices.Contains(path, syntax.Node(sym.binding)) && sym.def == nil })
	predeclared := slices.DeleteFunc(slices.Clone(q.catalog.listNames(src.path)), func(sym *symbol) bool { return findSymbol(variables, sym.Name) != nil })
	return slices.Concat(q.listKeywords(src, cursor, path), variables, predeclared)
}

// listKeywords returns the unused parameters of the enclosing call, if the cursor is at the start of an argument.
func (q query) listKeywords(src *source, cursor syntax.Position, path []syntax.Node) (keywords []*symbol) {
	call := findEnclosingCall(path, cursor)
	if call == nil {
		return nil
	}
	name, isName := path[len(path)-1].(*syntax.Ident)
	callee, index := q.resolveExpression(src, call.Fn, 0), slices.Index(call.Args, syntax.Expr(name))
	if !isName || index < 0 || callee == nil {
		return nil
	}
	parameters := parseParameters(callee.Entry)
	isUsed := map[int]bool{}
	for i := range call.Args {
		isUsed[matchParameter(parameters, call.Args, i)] = i != index || isUsed[matchParameter(parameters, call.Args, i)]
	}
	for i, param := range parameters {
		if !isUsed[i] && !strings.HasPrefix(param.name, "*") {
			keywords = append(keywords, &symbol{Entry: starlark.Entry{Name: param.name, Signature: callee.Signature[param.start:param.end], Doc: param.doc}, kind: kindProperty})
		}
	}
	return keywords
}

func newPlainText(text string) markupContent {
	if text == "" {
		return markupContent{}
	}
	return markupContent{"plaintext", text}
}
