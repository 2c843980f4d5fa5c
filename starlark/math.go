package starlark

import (
	"maps"
	"slices"
	"sync"

	starmath "go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// getMathModule returns Starlark's math module, extended to decimal arguments.
var getMathModule = sync.OnceValue(func() starlark.Value {
	members := maps.Clone(starmath.Module.Members)
	for name, member := range members {
		if function, isFunction := member.(*starlark.Builtin); isFunction {
			members[name] = starlark.NewBuiltin(name,
				func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
					return callMath(thread, function, slices.Clone(args), kwargs)
				})
		}
	}
	return &starlarkstruct.Module{Name: "math", Members: members}
})

// callMath converts decimals in args: exactly for floor and ceil, otherwise to the nearest float.
func callMath(thread *starlark.Thread, function *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (_ starlark.Value, err error) {
	for i, arg := range args {
		switch d, isDecimal := arg.(decimal); {
		case !isDecimal:
		case function.Name() == "floor":
			args[i] = decimal{number: d.number.Floor()}.toInt()
		case function.Name() == "ceil":
			args[i] = decimal{number: d.number.Ceil()}.toInt()
		default:
			if args[i], err = d.toFloat(); err != nil {
				return nil, err
			}
		}
	}
	return function.CallInternal(thread, args, kwargs)
}
