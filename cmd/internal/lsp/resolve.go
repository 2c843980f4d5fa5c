package lsp

import (
	"context"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// maxIndirections limits the variables that are followed, which may be assigned to each other.
const maxIndirections = 16

// resolver finds what a name refers to, without evaluating anything. It serves one request.
type resolver struct {
	ctx          context.Context
	catalog      *catalog
	unsavedFiles map[string]string
	modules      map[*syntax.LoadStmt]*source
}

// readModule returns the file that load, a statement of from, names, or nil if it cannot be read.
func (r *resolver) readModule(from *source, load *syntax.LoadStmt) *source {
	if module, isRead := r.modules[load]; isRead {
		return module
	}
	if r.modules == nil {
		r.modules = map[*syntax.LoadStmt]*source{}
	}
	r.modules[load] = nil
	path, text, err := starlark.ReadModule(r.ctx, engine.LoadRequest{File: from.path, UnsavedFiles: r.unsavedFiles}, load.ModuleName())
	if err == nil {
		doc := newDocument(path, text)
		r.modules[load] = &source{doc, parseAtCursor(doc.text, len(doc.text), "")}
	}
	return r.modules[load]
}

// listExports returns the symbols that load, a statement of from, can import.
func (r *resolver) listExports(from *source, load *syntax.LoadStmt) []*symbol {
	module := r.readModule(from, load)
	if module == nil {
		return nil
	}
	afterEnd := syntax.Position{Line: int32(len(module.lineStarts) + 1)}
	return slices.DeleteFunc(module.listSymbols(afterEnd), func(sym *symbol) bool { return sym.load != nil || strings.HasPrefix(sym.Name, "_") })
}

// resolveSymbol returns sym, or the symbol that it imports, with its help.
func (r *resolver) resolveSymbol(sym *symbol) *symbol {
	if sym != nil && sym.load != nil {
		name := sym.load.From[slices.Index(sym.load.To, sym.binding)].Name
		if exported := findSymbol(r.listExports(sym.source, sym.load), name); exported != nil {
			sym = exported
		}
	}
	if sym != nil && sym.def != nil {
		sym.Signature, sym.Doc = sym.source.formatSignature(sym.def), lang.GetDocstring(sym.def.Body)
	}
	return sym
}

// formatSignature returns the signature of def. Its positions may be past the text's end if the text was repaired.
func (s *source) formatSignature(def *syntax.DefStmt) string {
	end := min(s.getSyntaxOffset(def.Rparen.Line, def.Rparen.Col)+1, len(s.text))
	return def.Name.Name + s.text[s.getSyntaxOffset(def.Lparen.Line, def.Lparen.Col):end]
}

// resolveExpression returns the symbol of a name or of a member access in src, or nil.
func (r *resolver) resolveExpression(src *source, expr syntax.Node, depth int) *symbol {
	switch expr := expr.(type) {
	case *syntax.Ident:
		return r.resolveSymbol(findSymbol(append(src.listSymbols(expr.NamePos), r.catalog.listNames(src.path)...), expr.Name))
	case *syntax.DotExpr:
		return findSymbol(r.listMembers(src, expr.X, depth+1), expr.Name.Name)
	}
	return nil
}

// inferValue follows variables, and calls of functions that end in a return statement. It returns the
// predeclared symbol that expr finally is or, if call is not nil, calls.
func (r *resolver) inferValue(src *source, expr syntax.Expr, depth int) (builtin *symbol, call *syntax.CallExpr, callSource *source) {
	for ; depth < maxIndirections; depth++ {
		if call, _ = expr.(*syntax.CallExpr); call != nil {
			expr = call.Fn
		}
		switch sym := r.resolveExpression(src, expr, depth); {
		case sym == nil:
			return nil, nil, nil
		case sym.source == nil:
			return sym, call, src
		case call == nil:
			src, expr = sym.source, sym.value
		default:
			src, expr = sym.source, getFinalResult(sym.def)
		}
	}
	return nil, nil, nil
}

// getFinalResult returns the expression that the last statement of def returns, or nil.
func getFinalResult(def *syntax.DefStmt) syntax.Expr {
	if def != nil {
		if statement, isReturn := def.Body[len(def.Body)-1].(*syntax.ReturnStmt); isReturn {
			return statement.Result
		}
	}
	return nil
}

// listMembers returns the members of expr if it is a module, a step's handle or a struct.
func (r *resolver) listMembers(src *source, expr syntax.Expr, depth int) (members []*symbol) {
	builtin, call, src := r.inferValue(src, expr, depth)
	switch {
	case builtin == nil:
	case call == nil && builtin.kind == kindModule:
		return r.catalog.members[builtin.Name]
	case call != nil && builtin.Name == "step":
		return r.catalog.listFields(r.findActionName(src, call, depth+1))
	case call != nil && builtin.Name == "struct":
		for _, argument := range call.Args {
			if name, value := getKeyword(argument); name != nil {
				members = append(members, &symbol{Entry: starlark.Entry{Name: name.Name}, kind: kindField, source: src, binding: name, value: value})
			}
		}
	}
	return members
}

// findActionName returns the name of the action of a step() call, or "" if it is unknown.
func (r *resolver) findActionName(src *source, step *syntax.CallExpr, depth int) string {
	for i, argument := range step.Args {
		if keyword, value := getKeyword(argument); keyword == nil && i == 1 || keyword != nil && keyword.Name == "action" {
			if builtin, call, _ := r.inferValue(src, value, depth); call != nil {
				qualifiedName, _, _ := strings.Cut(builtin.Signature, "(")
				return qualifiedName
			}
			return ""
		}
	}
	return action.Join.Name
}
