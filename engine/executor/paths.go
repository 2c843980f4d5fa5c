package executor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// checkPaths applies the rules for paths to the unresolved argument of param.
func (r *resolver) checkPaths(param action.Param, argument value.Value) (err error) {
	action.MapPaths(argument, func(path value.Value) value.Value {
		if _, isLiteral := path.(value.String); !isLiteral && err == nil {
			err = r.checkComputedPath(param, path)
		}
		return path
	})
	return err
}

func (r *resolver) checkComputedPath(param action.Param, path value.Value) error {
	op, _ := path.(value.Op)
	if _, isTemplate := path.(value.Template); isTemplate || op.Name == value.OpQuote {
		words, err := r.resolveWords(param, path)
		for i := 0; i < len(words) && err == nil; i++ {
			if err = action.CheckSegments(words[i]); err == nil && param.IsModified() {
				err = action.CheckContainment(words[i])
			}
		}
		if err != nil {
			return err
		}
	}
	if !param.Removed {
		return nil
	}
	resolved, err := r.resolve(path)
	value.Walk(resolved, func(v value.Value) {
		if s, _ := v.(value.String); strings.HasSuffix(string(s), "/") {
			err = fmt.Errorf("the computed path %q ends in a slash, as if its last segment were empty; "+
				`to remove that directory, omit the slash, as with .rstrip("/")`, s)
		}
	})
	return err
}

// resolveWords returns the resolved parts of path, without the quotes that
// quote() adds. Text that uses quote() is a command line, and is split at its literal spaces.
func (r *resolver) resolveWords(param action.Param, path value.Value) ([]value.Template, error) {
	parts, isCommandLine := flattenParts(path, true)
	if !param.Removed {
		parts = slices.DeleteFunc(parts, func(part value.Part) bool { return part.Reference == value.EmptyAfterSlash })
	}
	filled, err := r.resolveParts(parts)
	if err != nil {
		return nil, err
	}
	words := []value.Template{nil}
	for i, part := range filled {
		part.Reference = parts[i].Reference
		for isCommandLine && part.Origin == value.OriginLiteral && strings.Contains(part.Text, " ") {
			var before string
			before, part.Text, _ = strings.Cut(part.Text, " ")
			words[len(words)-1] = append(words[len(words)-1], value.Part{Text: before})
			words = append(words, nil)
		}
		words[len(words)-1] = append(words[len(words)-1], part)
	}
	return words, nil
}

// flattenParts replaces each part that refers to a Template by that Template's
// parts, as data. If unquote is true it does the same for the operand of quote().
func flattenParts(v value.Value, unquote bool) (parts value.Template, hasQuote bool) {
	if op, isOp := v.(value.Op); isOp && unquote && op.Name == value.OpQuote {
		parts, _ = flattenParts(op.Operands[0], unquote)
		return parts, true
	}
	template, isTemplate := v.(value.Template)
	if !isTemplate {
		return value.Template{{Origin: value.OriginReference, Reference: v}}, false
	}
	for _, part := range template {
		if part.Reference == nil {
			parts = append(parts, part)
			continue
		}
		nested, nestedQuote := flattenParts(part.Reference, unquote)
		for _, inner := range nested {
			if inner.Reference != value.EmptyAfterSlash || len(nested) == 1 {
				parts = append(parts, value.Part{Origin: value.OriginReference, URLEncoded: part.URLEncoded, Text: inner.Text, Reference: inner.Reference})
			}
		}
		hasQuote = hasQuote || nestedQuote
	}
	return parts, hasQuote
}
