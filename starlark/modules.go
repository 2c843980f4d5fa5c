package starlark

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/modules"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// getLibraryModules returns the Starlark form of package modules. It is immutable, so all evaluations share it.
var getLibraryModules = sync.OnceValue(func() starlark.StringDict {
	names := starlark.StringDict{}
	for _, module := range modules.Modules() {
		members := starlark.StringDict{}
		for _, constant := range module.Constants {
			members[constant.Key] = Import(constant.Value)
		}
		for _, function := range module.Functions {
			members[strings.TrimPrefix(function.Name, module.Name+".")] = newModuleBuiltin(function)
		}
		names[module.Name] = &starlarkstruct.Module{Name: module.Name, Members: members}
	}
	return names
})

func newModuleBuiltin(function *modules.Function) *starlark.Builtin {
	return starlark.NewBuiltin(function.Name, func(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if b.Receiver() != nil {
			args = append(starlark.Tuple{b.Receiver()}, args...)
		}
		named, err := nameArguments(function, args, kwargs)
		if err != nil {
			return nil, err
		}
		return callModuleFunction(function, named)
	})
}

func nameArguments(function *modules.Function, args starlark.Tuple, kwargs []starlark.Tuple) (named []starlark.Tuple, err error) {
	values, targets := make([]starlark.Value, len(function.Params)), make([]any, 0, 2*len(function.Params))
	for i, param := range function.Params {
		if !param.Required {
			param.Name += "?"
		}
		targets = append(targets, param.Name, &values[i])
	}
	err = starlark.UnpackArgs(function.Name, args, kwargs, targets...)
	for i, param := range function.Params {
		if values[i] != nil {
			named = append(named, starlark.Tuple{starlark.String(param.Name), values[i]})
		}
	}
	return named, err
}

// callModuleFunction returns the result, or a reference to it if an argument contains one.
func callModuleFunction(function *modules.Function, named []starlark.Tuple) (starlark.Value, error) {
	args, err := new(exporter).exportPairs(named)
	if err != nil {
		return nil, err
	}
	if value.HasReference(args) {
		if err := function.Check(args); err != nil {
			return nil, err
		}
		return deferOperation(opModuleCall, starlark.String(function.Name), newKeywordDict(named))
	}
	result, err := function.Call(args)
	if err != nil {
		return nil, err
	}
	found, err := inspectValues(newKeywordDict(named))
	if err != nil || found.level == taint.None {
		return Import(result), err
	}
	// Trusted input can decode to arbitrary text, so the result is untrusted.
	text, isString := result.(value.String)
	switch {
	case !isString:
		return importTainted(result), nil
	case function.URLEncoded:
		return taint.MarkURLEncoded(string(text)), nil
	}
	return taint.Mark(string(text), taint.Untrusted), nil
}

func isModuleResult(v value.Value) (found bool) {
	value.Walk(v, func(v value.Value) {
		op, _ := v.(value.Op)
		found = found || op.Name == opModuleCall
	})
	return found
}

func isURLEncoded(v value.Value) bool {
	op, _ := v.(value.Op)
	return op.Name == opModuleCall && getCalledFunction(op.Operands).URLEncoded
}

func getCalledFunction(operands []value.Value) *modules.Function {
	return modules.FindFunction(string(operands[0].(value.String)))
}

// getStructConstructor returns the constructor for the Starlark struct of
// fields: the name of its type if it has methods.
func getStructConstructor(fields value.Struct) starlark.Value {
	if typeName := modules.ObjectType(fields); typeName != "" {
		return starlark.String(typeName)
	}
	return starlarkstruct.Default
}

// objectReceiver exposes the methods of a struct that a module's function returned.
type objectReceiver struct {
	*starlarkstruct.Struct
	methods map[string]*modules.Function
}

func asObjectReceiver(object *starlarkstruct.Struct) starlark.Value {
	if object.Constructor() == starlarkstruct.Default {
		return object
	}
	typeName, _ := object.Constructor().(starlark.String)
	return objectReceiver{object, modules.Methods(string(typeName))}
}

func (r objectReceiver) AttrNames() []string { return slices.Sorted(maps.Keys(r.methods)) }

func (r objectReceiver) Attr(name string) (starlark.Value, error) {
	if method := r.methods[name]; method != nil {
		return newModuleBuiltin(method).BindReceiver(r.Struct), nil
	}
	return r.Struct.Attr(name)
}
