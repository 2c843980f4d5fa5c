package starlark

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// spliceArgument converts v, the argument of a parameter that separates data from code, to a Template with origins.
func spliceArgument(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return taint.SplitCode(v)
	case value.Template:
		parts := slices.DeleteFunc(slices.Clone(v), func(part value.Part) bool { return part.Reference == value.EmptyAfterSlash })
		for i, part := range parts {
			// The action quotes references itself, and quoting twice would change the data.
			if op, ok := part.Reference.(value.Op); ok && op.Name == opQuote {
				parts[i].Reference = op.Operands[0]
			}
			parts[i].URLEncoded = part.URLEncoded || isURLEncoded(part.Reference)
		}
		return taint.MergeLiterals(parts)
	}
	return v
}

// withSplicedItems returns args for an action's Check, with the origins in the
// items of a spliced list, since one of them may be a script for another shell.
func withSplicedItems(params []action.Param, args value.Dict) action.Args {
	return action.Args(mapArguments(params, args, func(param action.Param, v value.Value) value.Value {
		list, isList := v.(value.List)
		if !isList || !param.Spliced {
			return v
		}
		items := slices.Clone(list)
		for i, item := range items {
			if s, isString := item.(value.String); isString && taint.GetLevel(starlark.String(s)) != taint.None {
				if items[i] = spliceArgument(s); items[i] == item {
					items[i] = taint.Split(string(s))
				}
			}
		}
		return items
	}))
}

// withPathOrigins returns args with a Template for each path whose origins the runner needs.
func withPathOrigins(params []action.Param, args value.Dict) value.Dict {
	return mapArguments(params, args, func(param action.Param, v value.Value) value.Value {
		if _, isString := v.(value.String); !param.IsPath() || isString && param.Spliced {
			return v
		}
		return action.MapPaths(v, func(path value.Value) value.Value {
			if s, isString := path.(value.String); isString {
				return taint.SplitPath(param, string(s))
			}
			return path
		})
	})
}

func mapArguments(params []action.Param, args value.Dict, convert func(action.Param, value.Value) value.Value) value.Dict {
	converted := slices.Clone(args)
	for i, arg := range args {
		index := slices.IndexFunc(params, func(param action.Param) bool { return param.Name == arg.Key })
		converted[i].Value = convert(params[index], arg.Value)
	}
	return converted
}

// checkRemovedPaths rejects, before any step runs, an empty segment in a path
// that an action would remove. The runner checks paths that contain references.
func (c Call) checkRemovedPaths(params []action.Param, args value.Dict) (err error) {
	mapArguments(params, args, func(param action.Param, v value.Value) value.Value {
		if param.Removed && err == nil && !value.HasReference(v) {
			action.MapPaths(v, func(path value.Value) value.Value {
				if template, isTemplate := path.(value.Template); isTemplate && err == nil {
					if err = action.CheckSegments(template); err != nil {
						err = lang.NewError(c.name + "(" + param.Name + "=): " + err.Error())
					}
				}
				return path
			})
		}
		return v
	})
	return err
}

// builtinIsOutsideText lets join() in @std/paths.star keep an empty tainted string as a segment.
func builtinIsOutsideText(c Call) (starlark.Value, error) {
	var v starlark.Value
	err := c.Unpack("text", &v)
	s, _ := v.(starlark.String)
	return starlark.Bool(taint.GetLevel(s) != taint.None), err
}
