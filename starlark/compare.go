package starlark

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// Starlark treats values of different types as unequal, except for int and
// float. This file extends that exception to decimal, at any depth.

// Compare is starlark.Compare with decimals comparable to ints and floats.
func Compare(op syntax.Token, x, y starlark.Value) (bool, error) {
	if containsDecimal(x) || containsDecimal(y) {
		if _, err := ContainsReference(x, y); err != nil { // enforces the size limits before copying
			return false, err
		}
		x, y = promoteNumbers(x), promoteNumbers(y)
	}
	// The interpreter compares an int with a float as two big.Rat, which is slow.
	if _, isFloat := x.(starlark.Float); isFloat {
		y = convertExactInt(y)
	} else if _, isFloat := y.(starlark.Float); isFloat {
		x = convertExactInt(x)
	}
	return starlark.Compare(op, x, y)
}

// convertExactInt returns v as a float if it is an int in the range in which floats are exact.
func convertExactInt(v starlark.Value) starlark.Value {
	if integer, isInt := v.(starlark.Int); isInt {
		if n, fits := integer.Int64(); fits && -1<<53 <= n && n <= 1<<53 {
			return starlark.Float(n)
		}
	}
	return v
}

// TestMembership is the operator in or not in, with decimals comparable to ints and floats.
func TestMembership(op syntax.Token, item, container starlark.Value) (starlark.Value, error) {
	switch container.(type) {
	case *starlark.List, starlark.Tuple:
		item, container = promoteForSearch(item, container)
	default:
		item = normalizeKey(item)
	}
	return starlark.Binary(op, item, container)
}

func promoteForSearch(item, sequence starlark.Value) (_, _ starlark.Value) {
	if _, isString := item.(starlark.String); isString || !containsDecimal(item) && !containsDecimal(sequence) {
		return item, sequence
	}
	return promoteNumbers(item), promoteNumbers(sequence)
}

func containsDecimal(v starlark.Value) bool {
	switch v.(type) {
	case decimal:
		return true
	case *starlark.List, starlark.Tuple, *starlark.Dict, *starlarkstruct.Struct:
		in := inspector{level: taint.Untrusted} // skips the taint lookup
		return in.visit(v) == nil && in.hasDecimal
	}
	return false
}

// promoteNumbers returns a copy of v in which every number, except a key, is a
// decimal. The copy is only for comparison: it may hold NaN or an infinity.
func promoteNumbers(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case starlark.Int, starlark.Float:
		promoted, _ := toDecimal(v)
		return promoted
	case starlark.Tuple:
		return mapTuple(v, promoteNumbers)
	case *starlark.List:
		return starlark.NewList(mapTuple(asTuple(v), promoteNumbers))
	case *starlark.Dict:
		promoted := starlark.NewDict(v.Len())
		for key, value := range v.Entries() {
			_ = promoted.SetKey(key, promoteNumbers(value)) // key is hashable
		}
		return promoted
	case *starlarkstruct.Struct:
		fields := listStructFields(v)
		for _, field := range fields {
			field[1] = promoteNumbers(field[1])
		}
		return starlarkstruct.FromKeywords(v.Constructor(), fields)
	}
	return v
}

func mapTuple(items starlark.Tuple, convert func(starlark.Value) starlark.Value) starlark.Tuple {
	converted := slices.Clone(items)
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// normalizeKey replaces each decimal in a dict key or set member with the int or
// float that equals it, if there is one, so that equal numbers are the same key.
func normalizeKey(key starlark.Value) starlark.Value {
	switch v := key.(type) {
	case starlark.Tuple:
		if containsDecimal(v) {
			return mapTuple(v, normalizeKey)
		}
	case decimal:
		if v.number.IsInteger() {
			return v.toInt()
		}
		parsed, _ := value.ParseNumber(v.String()) // an error leaves the key a decimal
		if nearest, isFloat := parsed.(value.Float); isFloat {
			return starlark.Float(nearest)
		}
	}
	return key
}

func normalizePair(item starlark.Value) starlark.Value {
	if pair, ok := item.(starlark.Indexable); ok && pair.Len() == 2 && containsDecimal(pair.Index(0)) {
		return starlark.Tuple{normalizeKey(pair.Index(0)), pair.Index(1)}
	}
	return item
}

func (c methodCall) searchList(list *starlark.List) (starlark.Value, error) {
	item, searched := promoteForSearch(c.args[0], list)
	if searched == starlark.Value(list) {
		return c.callOriginal()
	}
	index, err := callAttribute(c.thread, searched, "index", append(starlark.Tuple{item}, c.args[1:]...), c.kwargs)
	if err != nil || c.original.Name() == "index" {
		return index, err
	}
	_, err = callAttribute(c.thread, list, "pop", starlark.Tuple{index}, nil)
	return starlark.None, err
}

func callAttribute(thread *starlark.Thread, list starlark.Value, name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	method, _ := list.(*starlark.List).Attr(name) // name is a method of every list
	return method.(*starlark.Builtin).CallInternal(thread, args, kwargs)
}

// callOrdering calls sorted, min or max with each key wrapped in a sortKey.
func callOrdering(thread *starlark.Thread, ordering *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	ctx := getThreadContext(thread)
	var keyFunction starlark.Value = starlark.None
	wrapKey := starlark.NewBuiltin("key", func(thread *starlark.Thread, _ *starlark.Builtin, item starlark.Tuple, _ []starlark.Tuple) (key starlark.Value, err error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if key = item[0]; keyFunction != starlark.None {
			if key, err = starlark.Call(thread, keyFunction, starlark.Tuple{key}, nil); err != nil {
				return nil, err
			}
		}
		builtin, isBuiltin := keyFunction.(*starlark.Builtin)
		return &sortKey{Value: key, hasDecimal: containsDecimal(key), inTextOrder: isBuiltin && builtin.Name() == "str"}, nil
	})
	if ordering.Name() == "sorted" && len(args) > 1 {
		keyFunction, args[1] = args[1], wrapKey
	} else if index := slices.IndexFunc(kwargs, isKeyArgument); index >= 0 {
		keyFunction, kwargs[index][1] = kwargs[index][1], wrapKey
	} else {
		kwargs = append(kwargs, starlark.Tuple{starlark.String("key"), wrapKey})
	}
	return ordering.CallInternal(thread, args, kwargs)
}

func isKeyArgument(pair starlark.Tuple) bool { return pair[0] == starlark.String("key") }

type sortKey struct {
	starlark.Value
	hasDecimal bool
	// inTextOrder is true for key = str, which requests text order explicitly.
	inTextOrder bool
}

func (k *sortKey) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	otherKey := other.(*sortKey)
	if !k.inTextOrder {
		if err := textFilter(taint.IsInput).checkOrder(k.Value, otherKey.Value); err != nil {
			return false, err
		}
	}
	if k.hasDecimal || otherKey.hasDecimal {
		return Compare(op, k.Value, otherKey.Value)
	}
	return starlark.Compare(op, k.Value, otherKey.Value)
}
