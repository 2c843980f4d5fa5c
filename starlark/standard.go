package starlark

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// wrapStandardBuiltins adds Starlark's universal builtins to names, with checks for references, taint and size limits.
func wrapStandardBuiltins(names starlark.StringDict) {
	for name, v := range starlark.Universe {
		original, isBuiltin := v.(*starlark.Builtin)
		if !isBuiltin || name == "type" {
			continue
		}
		names[name] = starlark.NewBuiltin(name,
			func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (result starlark.Value, err error) {
				err = recoverTruthPanic(func() (err error) {
					result, err = callStandard(thread, original, args, kwargs)
					return err
				})
				return result, err
			})
	}
}

func callStandard(thread *starlark.Thread, original *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var err error
	switch name := original.Name(); name {
	case "str", "repr":
		if len(args) == 1 && len(kwargs) == 0 {
			return convertToString(name[:1], args[0])
		}
	case "bool": // Truth rejects a reference
	case "print", "fail":
		_, err = inspectValues(args...)
	case "getattr", "hasattr":
		if r := findReference(args...); r != nil && name == "hasattr" {
			return nil, r.newUnresolvedError("hasattr()")
		}
		if len(args) > 0 {
			args[0] = asReceiver(thread, args[0])
		}
	default:
		if r := findReference(args...); r != nil && (name == "int" || name == "float" || name == "len") {
			return deferCall(name, args, kwargs)
		} else if r != nil {
			return nil, r.newUnresolvedError(name + "()")
		}
		if converted, err := convertDecimal(name, args); converted != nil || err != nil {
			return converted, err
		}
		if err := checkArguments(name, args, kwargs); err != nil {
			return nil, err
		}
		if name == "sorted" || name == "min" || name == "max" {
			return callOrdering(thread, original, args, kwargs)
		}
		if name == "set" || name == "dict" {
			return callInterruptibly(thread, original, args, kwargs)
		}
		// Like Python, ignore the whitespace around a number.
		if (name == "int" || name == "float") && len(args) > 0 && args[0].Type() == "string" {
			args[0] = starlark.String(strings.TrimSpace(string(args[0].(starlark.String))))
		}
	}
	if err != nil {
		return nil, err
	}
	return original.CallInternal(thread, args, kwargs)
}

// checkArguments rejects args on which builtin would run uninterruptibly for too long.
func checkArguments(builtin string, args starlark.Tuple, kwargs []starlark.Tuple) error {
	const bitsPerDigit = 4
	switch builtin {
	case "len":
		return nil
	case "int":
		if len(args) > 0 && starlark.Len(args[0]) > maxIntBits/bitsPerDigit {
			return errTooLarge
		}
	case "max", "min", "set", "sorted": // without a key, these compare or hash every item
		if slices.ContainsFunc(kwargs, isKeyArgument) {
			break
		}
		if _, err := ContainsReference(args...); err != nil {
			return err
		}
	}
	return checkLength(args...)
}

// convertToString implements str (directive "s") and repr (directive "r").
func convertToString(directive string, v starlark.Value) (starlark.Value, error) {
	if raw, isBytes := v.(starlark.Bytes); isBytes && directive == "s" {
		decoded, err := starlark.Universe["str"].(*starlark.Builtin).CallInternal(nil, starlark.Tuple{raw}, nil)
		return inheritOrigin(decoded, raw), err
	}
	var t textBuilder
	if err := t.addFormatted(directive, v); err != nil {
		return nil, err
	}
	return t.buildValue()
}

func builtinQuote(c Call) (starlark.Value, error) {
	var v starlark.Value
	if err := c.Unpack("text", &v); err != nil {
		return nil, err
	}
	return quoteValue(v)
}

func quoteValue(v starlark.Value) (starlark.Value, error) {
	if findReference(v) != nil {
		return deferOperation(opQuote, v)
	}
	val, err := Export(v)
	if err != nil {
		return nil, err
	}
	if _, isList := val.(value.List); isList {
		return nil, lang.NewError("quote expects a single value, not a list", `write " ".join([quote(x) for x in items])`)
	}
	word, err := value.Text(val)
	if err != nil {
		return nil, fmt.Errorf("quote cannot use its argument: %w", err)
	}
	s, isString := v.(starlark.String)
	if !isString {
		s = starlark.String(word)
	}
	var t textBuilder
	t.AddQuoted(s)
	return t.buildValue()
}

func builtinSum(c Call) (starlark.Value, error) {
	var items, start starlark.Value = nil, starlark.MakeInt(0)
	if err := c.Unpack("items", &items, "start?", &start); err != nil {
		return nil, err
	}
	isDeferred, err := ContainsReference(items, start)
	if err != nil {
		return nil, err
	}
	if _, isListSum := start.(*starlark.List); findReference(items) != nil || isDeferred && !isListSum {
		return deferOperation(opSum, items, start)
	}
	return sumValues(items, start)
}

func sumValues(items, total starlark.Value) (starlark.Value, error) {
	iterable, ok := items.(starlark.Iterable)
	if !ok {
		return nil, fmt.Errorf("sum expects a list, not a value of type %s", items.Type())
	}
	if err := checkLength(items); err != nil {
		return nil, err
	}
	for item := range starlark.Elements(iterable) {
		var err error
		if total, err = applyCheckedOperator(syntax.PLUS, total, item); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func builtinRound(c Call) (starlark.Value, error) {
	var number starlark.Value
	const absent, maxDigits = math.MinInt, 400
	digits := absent
	if err := c.Unpack("number", &number, "digits??", &digits); err != nil {
		return nil, err
	}
	x, isNumeric := starlark.AsFloat(number)
	n, isInt := number.(starlark.Int)
	d, isDecimal := number.(decimal)
	switch {
	case findReference(number) != nil:
		return deferCall(c.name, c.args, c.kwargs)
	case isDecimal && digits == absent:
		return d.round(0).toInt(), nil
	case isDecimal:
		return newDecimal(d.round(min(max(digits, -maxDigits), maxDigits)).number)
	case !isNumeric:
		return nil, fmt.Errorf("round expects a number, not a value of type %s", number.Type())
	case isInt && (digits == absent || digits >= 0):
		return number, nil
	case isInt:
		return roundInt(n, min(-digits, maxDigits)), nil
	case digits == absent:
		return starlark.NumberToInt(starlark.Float(math.RoundToEven(x)))
	case digits >= 0:
		// Formatting as decimal text rounds the exact value, as Python does.
		rounded, err := strconv.ParseFloat(strconv.FormatFloat(x, 'f', min(digits, maxDigits), 64), 64)
		return starlark.Float(rounded), err
	}
	unit := math.Pow10(min(-digits, 308))
	return starlark.Float(math.RoundToEven(x/unit) * unit), nil
}

// roundInt rounds n to a multiple of 10^zeros, without the precision loss of a float.
func roundInt(n starlark.Int, zeros int) starlark.Int {
	exact, _ := toDecimal(n)
	return exact.round(-zeros).toInt()
}
