package lsp

import (
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark"
)

func getHover(q query) (any, error) {
	src, _, path := q.parseSource("")
	name, sym := q.resolveName(src, path)
	if sym == nil {
		return nil, nil
	}
	signature := sym.Signature
	if signature == "" && sym.binding != nil {
		signature = sym.source.getLine(sym.binding.NamePos.Line)
	}
	if signature == "" {
		return nil, nil
	}
	return hover{markupContent{"markdown", formatHelp(signature, sym.Entry)}, src.getTokenRange(name.NamePos.Line, name.NamePos.Col)}, nil
}

func (d *document) getLine(line int32) string {
	text, _, _ := strings.Cut(d.text[d.getSyntaxOffset(line, 1):], "\n")
	return strings.TrimSpace(text)
}

// resolveName returns the name at the end of path and its symbol, which is nil if there is none.
func (r *resolver) resolveName(src *source, path []syntax.Node) (*syntax.Ident, *symbol) {
	name := findInnermost(path, func(*syntax.Ident) bool { return true })
	if name == nil {
		return nil, nil
	}
	if load := findLoad(path); load != nil {
		index := max(slices.Index(load.From, name), slices.Index(load.To, name))
		return name, r.resolveSymbol(findSymbol(r.listExports(src, load), load.From[index].Name))
	}
	if access := findInnermost(path, func(dot *syntax.DotExpr) bool { return dot.Name == name }); access != nil {
		return name, r.resolveExpression(src, access, 0)
	}
	call := findInnermost(path, func(call *syntax.CallExpr) bool {
		return slices.ContainsFunc(call.Args, func(argument syntax.Expr) bool {
			keyword, _ := getKeyword(argument)
			return keyword == name
		})
	})
	if call != nil {
		return name, findParameter(r.resolveExpression(src, call.Fn, 0), name.Name)
	}
	return name, r.resolveExpression(src, name, 0)
}

// findParameter returns the symbol of the parameter of callee, which may be nil, with this name, or nil.
func findParameter(callee *symbol, name string) *symbol {
	if callee == nil {
		return nil
	}
	for _, param := range parseParameters(callee.Entry) {
		if param.name != name {
			continue
		}
		sym := &symbol{Entry: starlark.Entry{Name: name, Signature: callee.Signature[param.start:param.end], Doc: param.doc}}
		if callee.def != nil {
			if local := findSymbol(callee.source.listBindings(callee.def), name); local != nil {
				sym.source, sym.binding = local.source, local.binding
			}
		}
		return sym
	}
	return nil
}

// formatHelp returns Markdown in which signature and the help of entry stay literal text.
func formatHelp(signature string, entry starlark.Entry) string {
	text := formatCodeBlock("python", signature)
	summary, details, _ := strings.Cut(entry.Doc, "\n\n")
	text += "\n\n" + escapeMarkdown(summary)
	if details != "" {
		text += "\n\n" + formatCodeBlock("text", details)
	}
	text += "\n"
	for _, term := range slices.Concat(entry.Params, entry.Fields) {
		text += "\n- `" + term.Name + "`: " + escapeMarkdown(term.Doc)
	}
	return strings.TrimSpace(text)
}

func formatCodeBlock(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + "\n" + fence
}

func escapeMarkdown(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "](", `]\(`, "~", `\~`).Replace(text)
}
