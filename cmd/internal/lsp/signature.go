package lsp

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// parameter is one parameter of a signature. name includes the * or ** of a variadic one.
type parameter struct {
	name, doc string
	// start and end are offsets in the signature.
	start, end int
}

// parseParameters returns the parameters in entry's signature.
func parseParameters(entry starlark.Entry) (parameters []parameter) {
	signature := entry.Signature
	start := strings.IndexByte(signature, '(') + 1
	if start == 0 || !strings.HasSuffix(signature, ")") {
		return nil
	}
	pattern := regexp.MustCompile(`(?s)^(?:\s|#[^\n]*\n)*(([*\pL\d_]+).*?)\s*$`)
	for _, end := range append(scanContext(signature).commas, len(signature)-1) {
		if match := pattern.FindStringSubmatchIndex(signature[start:end]); match != nil {
			param := parameter{name: signature[start+match[4] : start+match[5]], start: start + match[2], end: start + match[3]}
			if index := slices.IndexFunc(entry.Params, func(term starlark.Term) bool { return term.Name == param.name }); index >= 0 {
				param.doc = entry.Params[index].Doc
			}
			parameters = append(parameters, param)
		}
		start = end + 1
	}
	return parameters
}

// matchParameter returns the index of the parameter that receives arguments[index], or len(parameters). index may be
// len(arguments).
func matchParameter(parameters []parameter, arguments []syntax.Expr, index int) int {
	var keyword *syntax.Ident
	for _, argument := range arguments[:min(index+1, len(arguments))] {
		name, _ := getKeyword(argument)
		if name == nil && keyword != nil {
			return len(parameters) // a positional argument cannot follow a keyword
		}
		keyword = name
	}
	for i, param := range parameters {
		isKwargs := strings.HasPrefix(param.name, "**")
		if keyword != nil && (param.name == keyword.Name || isKwargs) || keyword == nil && !isKwargs && (i == index || param.name[0] == '*') {
			return i
		}
	}
	return len(parameters)
}

// findEnclosingCall returns the innermost call of path whose parentheses contain cursor, or nil.
func findEnclosingCall(path []syntax.Node, cursor syntax.Position) *syntax.CallExpr {
	return findInnermost(path, func(call *syntax.CallExpr) bool {
		return lang.ComparePositions(call.Lparen, cursor) < 0 && lang.ComparePositions(cursor, call.Rparen) <= 0
	})
}

func getSignatureHelp(q query) (any, error) {
	src, cursor, path := q.parseSource(cursorPlaceholder)
	call := findEnclosingCall(path, cursor)
	if call == nil {
		return nil, nil
	}
	callee := q.resolveExpression(src, call.Fn, 0)
	if callee == nil || callee.kind != kindFunction || callee.Signature == "" {
		return nil, nil
	}
	parameters := parseParameters(callee.Entry)
	information := signatureInformation{Label: callee.Signature, Documentation: newPlainText(callee.Doc)}
	for _, param := range parameters {
		label := [2]int{countUTF16(callee.Signature[:param.start]), countUTF16(callee.Signature[:param.end])}
		information.Parameters = append(information.Parameters, parameterInformation{label, param.doc})
	}
	argumentIndex := len(scanContext(src.text[src.getSyntaxOffset(call.Lparen.Line, call.Lparen.Col):q.offset]).commas)
	return signatureHelp{[]signatureInformation{information}, matchParameter(parameters, call.Args, argumentIndex)}, nil
}
