package starlark

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// paramError is a missing or invalid value of the parameter name.
type paramError struct {
	error
	name string
}

func (e paramError) Unwrap() error { return e.error }

// attributeError sets the Param of err if one parameter caused it: its value is
// invalid, or it is the only given one that the message or the source line mentions.
func (e *evaluation) attributeError(err error) {
	failure, isDiagnosed := errors.AsType[*lang.Error](err)
	if !isDiagnosed {
		return
	}
	if invalid, ok := errors.AsType[paramError](err); ok {
		failure.Param = invalid.name
		return
	}
	given := e.listGivenParams()
	var candidates []string
	for _, param := range e.flow.Inputs.Params {
		text, isText := param.Value.(value.String)
		isMentioned := failure.LineHasWord(param.Key) || isText && strings.Contains(failure.Message, strconv.Quote(string(text)))
		if isMentioned && (slices.Contains(given, param.Key) || slices.Contains(e.flow.Placeholders, param.Key)) {
			candidates = append(candidates, param.Key)
		}
	}
	if len(candidates) == 1 && !slices.Contains(e.flow.Placeholders, candidates[0]) {
		failure.Param = candidates[0]
	}
}

// recordUnreachedCalls sets the flow's UnreachedParams and DeclaresAutomaticStart from the syntax of the flow file.
func (e *evaluation) recordUnreachedCalls() {
	main := e.modules[e.request.File]
	if main == nil || main.Program == nil {
		return
	}
	tree, _ := main.Parse() // it has compiled
	syntax.Walk(tree, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			return true
		}
		switch function, _ := call.Fn.(*syntax.Ident); {
		case function == nil:
		case function.Name == "flow":
			arguments := readConstantArguments(call)
			e.flow.DeclaresAutomaticStart = arguments["schedule"] != nil || arguments["triggers"] != nil
		case function.Name == "param":
			param := readParamCall(call)
			hasSameName := func(other engine.Param) bool { return other.Name == param.Name }
			if param.Name != "" && !slices.ContainsFunc(slices.Concat(e.flow.Params, e.flow.UnreachedParams), hasSameName) {
				e.flow.UnreachedParams = append(e.flow.UnreachedParams, param)
			}
		}
		return true
	})
}

// readConstantArguments returns the arguments of call by name. One that is not constant is None.
func readConstantArguments(call *syntax.CallExpr, positionalNames ...string) map[string]value.Value {
	arguments := map[string]value.Value{}
	for index, argument := range call.Args {
		if keyword, isBinary := argument.(*syntax.BinaryExpr); isBinary && keyword.Op == syntax.EQ {
			arguments[keyword.X.(*syntax.Ident).Name] = evaluateConstant(keyword.Y)
		} else if index < len(positionalNames) {
			arguments[positionalNames[index]] = evaluateConstant(argument)
		}
	}
	return arguments
}

// readParamCall describes a parameter from the constant arguments of call. A default that is not constant, or may be a
// secret, is None.
func readParamCall(call *syntax.CallExpr) engine.Param {
	arguments := readConstantArguments(call, "name", "default", "type", "choices", "help", "secret")
	getString := func(name string) string {
		text, _ := arguments[name].(value.String)
		return string(text)
	}
	param := engine.Param{Name: getString("name"), Type: getString("type"), Help: getString("help"), Default: arguments["default"]}
	param.Choices, _ = arguments["choices"].(value.List)
	if param.Type = cmp.Or(param.Type, inferParamType(param)); !slices.Contains(paramTypes, param.Type) {
		param.Type = "string"
	}
	if param.Default != nil && (arguments["secret"] != nil || secret.IsCredentialName(param.Name) || new(secret.Mask).DisclosesValue(param.Default)) {
		param.Default = value.None{}
	}
	return param
}

// evaluateConstant returns the value of an expression that consists of literals, and None for any other.
func evaluateConstant(expression syntax.Expr) value.Value {
	isConstant := true
	syntax.Walk(expression, func(node syntax.Node) bool {
		switch node.(type) {
		case nil, *syntax.Literal, *syntax.Ident, *syntax.ListExpr, *syntax.DictExpr, *syntax.DictEntry, *syntax.UnaryExpr:
		default:
			isConstant = false
		}
		return isConstant
	})
	if isConstant {
		if result, err := starlark.EvalExprOptions(lang.Dialect(), new(starlark.Thread), expression, nil); err == nil {
			if exported, err := Export(result); err == nil {
				return exported
			}
		}
	}
	return value.None{}
}
