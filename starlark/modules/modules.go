// Package modules implements the predeclared modules yaml, toml, csv, xml, re,
// base64, hashlib and urllib. Every function is pure and works on engine values,
// so the same code runs at evaluation and when a reference is resolved.
// [Modules] is the only table: the evaluator and the manual are built from it.
package modules

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Module is a predeclared name and its members.
type Module struct {
	Name      string
	Functions []*Function
	Constants value.Dict
}

// Function is a member of a module, or a method of an object.
type Function struct {
	// Name is the qualified name, such as "yaml.decode". Fingerprints contain it.
	Name, Doc string
	// Params uses the fields Name, Doc, Type, Required and Default.
	Params []action.Param
	// URLEncoded is true if the result is percent-encoded text, which a URL must not encode again.
	URLEncoded bool
	// check, if set, validates at evaluation the arguments of a call that is deferred.
	check func(args action.Args) error
	run   func(args action.Args) (value.Value, error)
}

// Modules lists the modules in the order of the manual.
var Modules = sync.OnceValue(func() []Module {
	return []Module{newYAMLModule(), newTOMLModule(), newCSVModule(), newXMLModule(), newReModule(), newBase64Module(), newHashlibModule(), newUrllibModule()}
})

// FindFunction returns the function or method with this qualified name, or nil.
func FindFunction(name string) *Function {
	for _, module := range Modules() {
		for _, function := range module.Functions {
			if function.Name == name {
				return function
			}
		}
	}
	typeName, methodName, _ := strings.CutLast(name, ".")
	return Methods(typeName)[methodName]
}

// Check validates args, which are named and may contain references.
func (f *Function) Check(args value.Dict) error {
	complete, err := f.completeArguments(args)
	if err == nil && f.check != nil {
		err = f.check(complete)
	}
	return f.wrapError(err)
}

// Call returns the result for args, which are named and contain no references.
func (f *Function) Call(args value.Dict) (value.Value, error) {
	complete, err := f.completeArguments(args)
	if err != nil {
		return nil, f.wrapError(err)
	}
	result, err := f.run(complete)
	if text, isString := result.(value.String); isString && len(text) > value.MaxValueBytes {
		err = errTooLarge
	}
	return result, f.wrapError(err)
}

var errTooLarge = fmt.Errorf("the result exceeds %d MB, the limit for a value", value.MaxValueBytes>>20)

func (f *Function) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}

// completeArguments checks the types of args and adds the defaults. None selects an optional parameter's default.
func (f *Function) completeArguments(args value.Dict) (action.Args, error) {
	complete := make(action.Args, 0, len(f.Params))
	for _, param := range f.Params {
		val := args.Get(param.Name)
		if value.IsNone(val) && !param.Required {
			if val = param.Default; val == nil {
				continue
			}
		}
		if !param.Type.Accepts(val) {
			return nil, fmt.Errorf("%s must be of type %s, not %s", param.Name, param.Type, val.Type())
		}
		complete = append(complete, value.Entry{Key: param.Name, Value: val})
	}
	return complete, nil
}

// objectTypeField is the first field of a Struct that has methods. Its value is the type's name.
const objectTypeField = "__type__"

func newObject(typeName string, fields ...value.Entry) value.Struct {
	return slices.Insert(fields, 0, value.Entry{Key: objectTypeField, Value: value.String(typeName)})
}

// ObjectType returns the type's name if value is an object that a function returned, and otherwise "".
func ObjectType(val value.Value) string {
	if fields, _ := val.(value.Struct); len(fields) > 0 && fields[0].Key == objectTypeField {
		if name, _ := fields[0].Value.(value.String); name == patternType || name == matchType {
			return string(name)
		}
	}
	return ""
}

// Methods returns the methods of an object type by name. The first parameter of each receives the object.
func Methods(typeName string) map[string]*Function { return methodsByType()[typeName] }

var methodsByType = sync.OnceValue(func() map[string]map[string]*Function {
	return map[string]map[string]*Function{patternType: patternMethods(), matchType: matchMethods()}
})

func newRequiredParam(name string, valueType action.Type, doc string) action.Param {
	return action.Param{Name: name, Type: valueType, Required: true, Doc: doc}
}

// newTextParam declares the input of a decoder or an encoder.
func newTextParam(doc string) action.Param {
	return newRequiredParam("text", action.String|action.Bytes, doc)
}

func getInt(args action.Args, name string) (int, error) {
	number, isInt := args.Get(name).(value.Int)
	if !isInt || number < 0 {
		return 0, fmt.Errorf("%s must be a non-negative 64-bit integer", name)
	}
	return int(number), nil
}
