package starlark

import (
	"os"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func listScripts(definition *action.Definition, args value.Dict) []string {
	if definition.Scripts == nil {
		return nil
	}
	return definition.Scripts(action.Args(args))
}

func (s *scope) fingerprintScript(script string) engine.Fingerprint {
	part, known := s.scriptFingerprints[script]
	if !known {
		path := host.Resolve(s.flow.Workdir, script)
		s.appendUnique(&s.flow.Inputs.Scripts, "script", path)
		content, pinned := s.request.Scripts[path]
		if !pinned {
			// A missing script is not an error here, because an earlier step may create it.
			content, _ = readUpToLimit(os.Open(path))
		}
		part = engine.FingerprintPart("file "+script, content)
		putLazily(&s.scriptFingerprints, script, part)
	}
	return part
}

// addScripts records the scripts that fn's body names, such as python("clean.py"), so that
// editing one invalidates a finished parent step.
func (c *closureBuilder) addScripts(fn *Function) {
	for _, callExpr := range fn.code.Calls {
		callee := callExpr.Fn.(*syntax.Ident).Name
		index := slices.IndexFunc(c.actions, func(d *action.Definition) bool { return d.Scripts != nil && d.Name == callee })
		if index < 0 {
			continue
		}
		definition := c.actions[index]
		var args value.Dict
		for i, arg := range callExpr.Args {
			name := definition.Params[min(i, len(definition.Params)-1)].Name
			if keyword, ok := arg.(*syntax.BinaryExpr); ok && keyword.Op == syntax.EQ {
				name, arg = keyword.X.(*syntax.Ident).Name, keyword.Y
			}
			if text, known := c.evaluateConstant(fn, arg); known {
				args = append(args, value.Entry{Key: name, Value: value.String(text)})
			}
		}
		c.scripts = append(c.scripts, listScripts(definition, args)...)
	}
}

// evaluateConstant evaluates expr if it is a string literal, a captured variable, or here() of either.
func (c *closureBuilder) evaluateConstant(fn *Function, expr syntax.Expr) (text string, known bool) {
	switch e := expr.(type) {
	case *syntax.Literal:
		text, known = e.Value.(string)
	case *syntax.Ident:
		for _, v := range fn.code.Variables {
			if v.Name == e.Name {
				return starlark.AsString(c.globals.readVariable(fn, v))
			}
		}
	case *syntax.CallExpr:
		if callee, ok := e.Fn.(*syntax.Ident); ok && callee.Name == "here" && len(e.Args) == 1 {
			text, known = c.evaluateConstant(fn, e.Args[0])
			path, err := c.resolveRelativePath(fn.module.path, text)
			return path, known && err == nil
		}
	}
	return text, known
}
