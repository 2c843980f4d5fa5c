package starlark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

func addHiddenBuiltins(names starlark.StringDict) {
	add := func(name string, implementation func(*starlark.Thread, starlark.Tuple) (starlark.Value, error)) {
		names[name] = starlark.NewBuiltin(name,
			func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
				return implementation(thread, args)
			})
	}
	for op := syntax.PLUS; op <= syntax.NOT_IN; op++ {
		if lang.IsCheckedOperator(op) {
			add(lang.HiddenPrefix+op.String(), func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
				return applyCheckedOperator(op, args[0], args[1])
			})
		}
	}
	for _, op := range [...]syntax.Token{syntax.PLUS, syntax.STAR, syntax.PERCENT} {
		add(lang.HiddenPrefix+op.String()+"=", func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
			return &augmentation{args[0], op}, nil
		})
	}
	add(lang.HiddenCondition, checkCondition)
	add(lang.HiddenDiscard, checkDiscarded)
	add(lang.HiddenFunction, newFunction)
	add(lang.HiddenKey, func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return normalizeKey(args[0]), checkKey(args[0])
	})
	add(lang.HiddenSlice, sliceValue)
	add(lang.HiddenReceiver, func(thread *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return asReceiver(thread, args[0]), nil
	})
	add(lang.HiddenSpread, func(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
		return args[0], checkLength(args[0])
	})
	names[lang.HiddenPrefix+"None"] = starlark.None
}

func checkCondition(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	if r := findReference(args[0]); r != nil && !r.hasKnownTruth() {
		return nil, r.newConditionError()
	}
	return args[0], nil
}

// checkDiscarded rejects an expression statement that discards an action or done().
func checkDiscarded(_ *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	v := args[0]
	if list, ok := v.(*starlark.List); ok && list.Len() > 0 {
		v = list.Index(0)
	}
	switch v := v.(type) {
	case *actionValue:
		return nil, lang.NewError(v.String()+" only describes an action, and no step runs it",
			fmt.Sprintf(`write step("name", %s), or return it from a function passed to call()`, v))
	case *doneValue:
		return nil, lang.NewError("done() ends a loop only when it is returned", "write return done(...)")
	}
	return starlark.None, nil
}

func applyCheckedOperator(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	if err := textFilter(taint.IsInput).checkOperands(op, x, y); err != nil {
		return nil, err
	}
	switch op {
	case syntax.PLUS:
		return addValues(x, y)
	case syntax.STAR:
		if err := cmp.Or(checkRepeat(x, y), checkRepeat(y, x)); err != nil {
			return nil, err
		}
		return multiplyValues(x, y)
	case syntax.PERCENT:
		return applyPercent(x, y)
	case syntax.IN, syntax.NOT_IN:
		return applyMembership(op, x, y)
	}
	return applyComparison(op, x, y)
}

func isText(v starlark.Value) bool {
	if r, ok := v.(*reference); ok {
		return r.isText()
	}
	_, isString := v.(starlark.String)
	return isString
}

func addValues(x, y starlark.Value) (starlark.Value, error) {
	xText, yText := isText(x), isText(y)
	switch {
	case xText && (yText || findReference(y) != nil), yText && findReference(x) != nil:
		return concatenateText(x, y)
	case xText && asHandle(y) == nil, yText && asHandle(x) == nil:
		other := y
		if yText {
			other = x
		}
		return nil, lang.NewError(fmt.Sprintf("a string and a value of type %s cannot be joined with +", other.Type()),
			`convert it with str(), or use "...%s..." % value`)
	}
	if err := checkLength(x, y); err != nil {
		return nil, err
	}
	return starlark.Binary(syntax.PLUS, x, y)
}

func checkRepeat(x, count starlark.Value) error {
	n, isInt := count.(starlark.Int)
	if !isInt {
		return nil
	}
	maxLength := maxItems
	switch x := x.(type) {
	case starlark.Int:
		if _, small := x.Int64(); !small && x.BigInt().BitLen()+n.BigInt().BitLen() > maxIntBits {
			return errTooLarge
		}
	case starlark.String, starlark.Bytes:
		maxLength = value.MaxValueBytes
	}
	if length := starlark.Len(x); length > 0 && float64(length)*float64(n.Float()) > float64(maxLength) {
		return errTooLarge
	}
	return nil
}

func multiplyValues(x, y starlark.Value) (starlark.Value, error) {
	for _, operand := range [...]starlark.Value{x, y} {
		if r, ok := operand.(*reference); ok && r.isText() {
			return nil, r.newUnresolvedError("repeating formatted text")
		}
	}
	product, err := starlark.Binary(syntax.STAR, x, y)
	return inheritOrigin(product, x, y), err
}

func applyPercent(x, y starlark.Value) (starlark.Value, error) {
	switch x := x.(type) {
	case starlark.String:
		return interpolateString(string(x), y)
	case *reference:
		if args, isTuple := y.(starlark.Tuple); isTuple {
			return x.deriveReference(opInterpolate, args)
		}
		return x.deriveReference(syntax.PERCENT.String(), y)
	}
	return starlark.Binary(syntax.PERCENT, x, y)
}

// inheritOrigin marks result, if it is a string, with the highest taint level of sources.
func inheritOrigin(result starlark.Value, sources ...starlark.Value) starlark.Value {
	s, isString := result.(starlark.String)
	if !isString {
		return result
	}
	found, err := inspectValues(sources...)
	if err != nil {
		found.level = taint.Untrusted
	}
	return taint.Mark(string(s), found.level)
}

func applyComparison(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	if err := cmp.Or(checkComparedHandle(x, y), checkComparedHandle(y, x), checkComparedField(x, y), checkComparedField(y, x)); err != nil {
		return nil, err
	}
	isDeferred := findReference(x, y) != nil
	if !isDeferred && comparesContents(op, x, y) {
		var err error
		if isDeferred, err = ContainsReference(x, y); err != nil {
			return nil, err
		}
	}
	if isDeferred {
		return deferOperation(op.String(), x, y)
	}
	compareOperands := Compare
	if !isNumber(x) && !comparesContents(op, x, y) {
		compareOperands = starlark.Compare // the result does not depend on any item
	}
	result, err := compareOperands(op, x, y)
	return starlark.Bool(result), err
}

// checkComparedHandle rejects a comparison such as handle == "ok", which is always False.
func checkComparedHandle(x, y starlark.Value) error {
	if h := asHandle(x); h != nil && y != starlark.None && asHandle(y) == nil {
		return h.newNotValueError()
	}
	return nil
}

// checkComparedField rejects .status == "ok" and .output == True, which are always False and would silently skip a step.
func checkComparedField(x starlark.Value, others ...starlark.Value) error {
	r, isReference := x.(*reference)
	if !isReference {
		return nil
	}
	ref, _ := r.value.(value.Ref)
	finalStatuses := []string{string(engine.Success), string(engine.Failed), string(engine.Skipped), string(engine.Blocked), string(engine.Cancelled)}
	for _, other := range others {
		word, isWord := other.(starlark.String)
		switch _, isBool := other.(starlark.Bool); {
		case ref.Field == "status" && (isWord && !slices.Contains(finalStatuses, string(word)) || isNumber(other)):
			return lang.NewError(fmt.Sprintf("%s is never %s", r.describeSource(), other),
				"it is one of "+strings.Join(finalStatuses, ", ")+"; a command also has .exit_code, and a request .status_code")
		case ref.Field == "output" && isBool:
			return lang.NewError(fmt.Sprintf("%s is text, and so never %s", r.describeSource(), other), "compare it with text, or use .json, which reads true and false")
		}
	}
	return nil
}

// comparesContents reports whether x op y depends on the items of the operands.
func comparesContents(op syntax.Token, x, y starlark.Value) bool {
	switch x.(type) {
	case starlark.String, starlark.Int:
		return false
	}
	ordering := op != syntax.EQL && op != syntax.NEQ
	return x.Type() == y.Type() && (ordering || starlark.Len(x) == starlark.Len(y))
}

func applyMembership(op syntax.Token, item, container starlark.Value) (starlark.Value, error) {
	operands := starlark.Tuple{item, container}
	switch container.(type) {
	case *starlark.Dict, *starlark.Set, starlark.String:
		operands = operands[:1] // a reference cannot be a key
	}
	if asHandle(item) != nil {
		operands = nil
	}
	isDeferred, err := ContainsReference(operands...)
	if err != nil {
		return nil, err
	}
	if !isDeferred {
		return TestMembership(op, item, container)
	}
	if dict, ok := container.(*starlark.Dict); ok {
		container = starlark.Tuple(dict.Keys())
	}
	if _, listed := container.(starlark.Iterable); listed {
		if err := checkLength(container); err != nil {
			return nil, err
		}
		if err := checkComparedField(item, asTuple(container)...); err != nil {
			return nil, err
		}
	}
	return deferOperation(op.String(), item, container)
}

// augmentation is the right operand of x += y, x *= y or x %= y. All are rewritten to x +=
// augmentation, which evaluates the target once and then calls Binary.
type augmentation struct {
	operand starlark.Value
	op      syntax.Token
}

func (a *augmentation) Type() string          { return a.operand.Type() }
func (a *augmentation) String() string        { return a.operand.String() }
func (a *augmentation) Freeze()               {}
func (a *augmentation) Truth() starlark.Bool  { return true }
func (a *augmentation) Hash() (uint32, error) { return a.operand.Hash() }

func (a *augmentation) Binary(_ syntax.Token, target starlark.Value, _ starlark.Side) (starlark.Value, error) {
	list, isList := target.(*starlark.List)
	if _, iterable := a.operand.(starlark.Iterable); !isList || !iterable || a.op != syntax.PLUS {
		return applyCheckedOperator(a.op, target, a.operand)
	}
	if err := checkLength(list, a.operand); err != nil {
		return nil, err
	}
	_, err := callAttribute(nil, list, "extend", starlark.Tuple{a.operand}, nil)
	return list, err
}

func sliceValue(thread *starlark.Thread, args starlark.Tuple) (starlark.Value, error) {
	if r, ok := args[0].(*reference); ok {
		return r.deriveReference(opSlice, args[1:]...)
	}
	if findReference(args...) != nil {
		return deferOperation(opSlice, args...)
	}
	part, err := starlark.Call(thread, getSyntaxFunctions()[opSlice], args, nil)
	if args[3] != starlark.None {
		part = inheritOrigin(part, args[0]) // a slice with a stride is a copy
	} else if s, isString := args[0].(starlark.String); isString && part == starlark.String("") {
		part = taint.Mark("", taint.GetLevel(s))
	}
	return part, err
}

// getSyntaxFunctions returns function wrappers for slicing and indexing, which have no Go API.
var getSyntaxFunctions = sync.OnceValue(func() starlark.StringDict {
	const source = "def slice(x, lo, hi, step): return x[lo:hi:step]\ndef index(x, key): return x[key]"
	functions, err := starlark.ExecFileOptions(lang.Dialect(), new(starlark.Thread), lang.BuiltinFile, source, nil)
	if err != nil {
		panic(err)
	}
	return functions
})
