package starlark

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// The names of a value.Op other than Starlark's operators, with their operands.
const (
	opIndex       = value.OpIndex     // container, key
	opSlice       = "slice"           // container, low, high, stride
	opAttribute   = value.OpAttribute // value, name
	opMethod      = "method"          // value, name, arguments, keywords
	opFormat      = "format"          // directive, value
	opInterpolate = "interpolate"     // format, arguments
	opQuote       = value.OpQuote     // value
	opSum         = "sum"             // items, start
	opCall        = "call"            // function name, arguments, keywords
	opModuleCall  = "module call"     // function name, arguments by name
	opEncode      = "json.encode"     // value
	opDecode      = "json.decode"     // text
)

// applyDeferredOp is the engine.Operator of every flow.
func applyDeferredOp(name string, operands []value.Value) (value.Value, error) {
	if result, isComputed := computeWithoutImport(name, operands); isComputed {
		return result, nil
	}
	if name == opModuleCall {
		return getCalledFunction(operands).Call(operands[1].(value.Dict))
	}
	result, err := computeOperation(name, new(importer).importList(operands))
	if err != nil {
		return nil, addFailureHint(err, name, operands)
	}
	return Export(result)
}

// computeWithoutImport computes the common operations on containers without converting their elements.
func computeWithoutImport(name string, operands []value.Value) (_ value.Value, isComputed bool) {
	switch name {
	case opIndex:
		return lookUpItem(operands[0], operands[1])
	case "+":
		return concatenateLists(operands)
	case opSlice:
		return sliceList(operands[0], operands[1], operands[2], operands[3])
	case opMethod:
		dict, isDict := operands[0].(value.Dict)
		if args := operands[2].(value.List); isDict && operands[1] == value.String("get") && len(operands[3].(value.Dict)) == 0 {
			return getEntry(dict, args)
		}
	case opCall:
		if args := operands[1].(value.List); operands[0] == value.String("len") && len(args) == 1 && len(operands[2].(value.Dict)) == 0 {
			list, isList := args[0].(value.List)
			dict, isDict := args[0].(value.Dict)
			return value.Int(len(list) + len(dict)), isList || isDict
		}
	}
	return nil, false
}

// concatenateLists returns the sum of operands if they are two lists, and it is within the size limit.
func concatenateLists(operands []value.Value) (_ value.Value, isComputed bool) {
	first, isFirstList := operands[0].(value.List)
	second, isSecondList := operands[len(operands)-1].(value.List)
	if len(operands) != 2 || !isFirstList || !isSecondList {
		return nil, false
	}
	sum, weight := append(append(make(value.List, 0, len(first)+len(second)), first...), second...), 0
	value.Walk(sum, func(v value.Value) {
		text, _ := v.(value.String)
		data, _ := v.(value.Bytes)
		weight += max((len(text)+len(data))/bytesPerItem, 1)
	})
	return sum, weight <= maxItems
}

// getEntry returns dict.get(*args) if the key is a string.
func getEntry(dict value.Dict, args value.List) (_ value.Value, isComputed bool) {
	if len(args) != 1 && len(args) != 2 {
		return nil, false
	}
	key, isString := args[0].(value.String)
	item, found := dict.Lookup(string(key))
	if !found && len(args) == 2 {
		item = args[1]
	}
	return item, isString
}

// sliceList returns container[low:high] if container is a list, the bounds are integers or None, and there is no stride.
func sliceList(container, low, high, stride value.Value) (_ value.Value, isComputed bool) {
	list, isList := container.(value.List)
	clampBound := func(bound value.Value, defaultIndex int) (int, bool) {
		index, isInt := bound.(value.Int)
		if !isInt || index != value.Int(int32(index)) { // the interpreter rejects a larger index
			return defaultIndex, value.IsNone(bound)
		} else if index < 0 {
			index += value.Int(len(list))
		}
		return min(max(int(index), 0), len(list)), true
	}
	start, hasStart := clampBound(low, 0)
	end, hasEnd := clampBound(high, len(list))
	return append(value.List{}, list[start:max(start, end)]...), isList && hasStart && hasEnd && value.IsNone(stride)
}

// lookUpItem returns container[key] without converting the whole container.
func lookUpItem(container, key value.Value) (value.Value, bool) {
	switch container := container.(type) {
	case value.Dict:
		if name, ok := key.(value.String); ok {
			return container.Lookup(string(name))
		}
	case value.List:
		index, ok := key.(value.Int)
		if index < 0 {
			index += value.Int(len(container))
		}
		if ok && index >= 0 && int(index) < len(container) {
			return container[index], true
		}
	}
	return nil, false
}

func addFailureHint(err error, name string, operands []value.Value) error {
	if failure, ok := errors.AsType[*lang.HintedError](err); ok && len(failure.Hints) > 0 {
		return fmt.Errorf("%s; %s", failure.Message, failure.Hints[0])
	}
	if dict, isDict := operands[0].(value.Dict); isDict && name == opIndex && isHashable(operands[1]) {
		var keys []string
		for _, entry := range dict {
			keys = append(keys, entry.Key)
		}
		key, _ := value.Text(operands[1]) // a key without a text form gets no suggestion
		return fmt.Errorf("%w%s; .get(key) returns None for a missing key", err, lang.FormatSuggestion(key, keys))
	}
	if value.IsNone(operands[0]) {
		return fmt.Errorf("%w: the value is None, as is any field that its step did not produce", err)
	}
	return err
}

func isHashable(v value.Value) bool {
	_, err := normalizeKey(Import(v)).Hash()
	return err == nil
}

func computeOperation(name string, args starlark.Tuple) (starlark.Value, error) {
	thread := new(starlark.Thread)
	switch name {
	case opIndex, opSlice:
		return starlark.Call(thread, getSyntaxFunctions()[name], args, nil)
	case opAttribute:
		return getAttribute(args[0], string(args[1].(starlark.String)))
	case opMethod:
		return callMethod(thread, args[0], string(args[1].(starlark.String)), asTuple(args[2]), args[3].(*starlark.Dict))
	case opFormat:
		formatted, err := formatValue(string(args[0].(starlark.String)), args[1])
		return starlark.String(formatted), err
	case opInterpolate:
		return applyPercent(args[0], asTuple(args[1]))
	case opQuote:
		return quoteValue(args[0])
	case opSum:
		return sumValues(args[0], args[1])
	case opCall:
		return callDeferred(thread, string(args[0].(starlark.String)), asTuple(args[1]), args[2].(*starlark.Dict).Items())
	case opEncode:
		return encodeJSON(args[0])
	case opDecode:
		return decodeJSON(args[0], true)
	}
	for op := syntax.PLUS; op <= syntax.NOT_IN; op++ {
		if op.String() == name {
			return applyOperator(op, args)
		}
	}
	return nil, fmt.Errorf("unknown operation %q", name)
}

func deferCall(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return deferOperation(opCall, starlark.String(name), args, newKeywordDict(kwargs))
}

func callDeferred(thread *starlark.Thread, name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	switch c := (Call{thread: thread, name: name, args: args, kwargs: kwargs}); name {
	case "round":
		return builtinRound(c)
	case "decimal":
		return builtinDecimal(c)
	}
	return callStandard(thread, starlark.Universe[name].(*starlark.Builtin), args, kwargs)
}

func getAttribute(v starlark.Value, name string) (starlark.Value, error) {
	if receiverValue, ok := asReceiver(nil, v).(starlark.HasAttrs); ok {
		if found, err := receiverValue.Attr(name); found != nil || err != nil {
			return found, err
		}
	}
	if v.Type() == "dict" {
		return nil, fmt.Errorf("a dict has no .%s field; a key is read with [%[1]q]", name)
	}
	return nil, fmt.Errorf("%s has no .%s field or method", v.Type(), name)
}

func callMethod(thread *starlark.Thread, v starlark.Value, name string, args starlark.Tuple, kwargs *starlark.Dict) (starlark.Value, error) {
	method, err := getAttribute(v, name)
	if err != nil {
		return nil, err
	}
	// These methods expect a tuple, which Export converted to a list.
	if (name == "startswith" || name == "endswith") && len(args) > 0 && args[0].Type() == "list" {
		args[0] = asTuple(args[0])
	}
	return starlark.Call(thread, method, args, kwargs.Items())
}

func applyOperator(op syntax.Token, args starlark.Tuple) (starlark.Value, error) {
	x := args[0]
	condition, isCondition := x.(starlark.Bool)
	if len(args) == 1 {
		if isCondition && op == syntax.TILDE {
			return !condition, nil
		}
		return starlark.Unary(op, x)
	}
	y := args[1]
	if other, both := y.(starlark.Bool); both && isCondition {
		switch op {
		case syntax.AMP:
			return condition && other, nil
		case syntax.PIPE:
			return condition || other, nil
		case syntax.CIRCUMFLEX:
			return starlark.Bool(condition != other), nil
		}
	}
	// The origin of a resolved string is unknown, so all strings are checked.
	if err := textFilter(func(starlark.String) bool { return true }).checkOperands(op, x, y); err != nil {
		return nil, err
	}
	if lang.IsCheckedOperator(op) {
		return applyCheckedOperator(op, x, y)
	}
	return starlark.Binary(op, x, y)
}
