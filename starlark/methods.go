package starlark

import (
	"fmt"
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// methodCall is a call of a method of a built-in Starlark type.
type methodCall struct {
	thread   *starlark.Thread
	original *starlark.Builtin
	args     starlark.Tuple
	kwargs   []starlark.Tuple
}

func findMethodOverride(name string) func(methodCall) (starlark.Value, error) {
	switch name {
	case "format":
		return methodCall.formatReceiver
	case "join":
		return methodCall.joinStrings
	case "replace":
		return methodCall.replaceSubstrings
	case "splitlines":
		return methodCall.splitLines
	case "capitalize", "lower", "title", "upper":
		return methodCall.changeCase
	case "lstrip", "partition", "removeprefix", "removesuffix", "rpartition", "rsplit", "rstrip", "split", "strip":
		return methodCall.extractSubstrings
	case "count", "endswith", "find", "index", "remove", "rfind", "rindex", "startswith":
		return methodCall.searchReceiver
	case "difference", "extend", "intersection", "issubset", "issuperset", "symmetric_difference", "union", "update":
		return methodCall.consumeIterables
	case "add", "discard", "get", "pop", "setdefault":
		return methodCall.lookUpKey
	}
	return nil
}

// receiver wraps a built-in value so that attribute lookup applies the method overrides.
type receiver struct{ starlark.HasAttrs }

func asReceiver(thread *starlark.Thread, v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case *stepResult:
		return getScope(thread).getResult(v.step)
	case *starlarkstruct.Struct:
		return asObjectReceiver(v)
	case starlark.String, *starlark.List, *starlark.Set, *starlark.Dict, startime.Time:
		return receiver{v.(starlark.HasAttrs)}
	}
	return v
}

func (r receiver) Attr(name string) (starlark.Value, error) {
	attribute, err := r.HasAttrs.Attr(name)
	original, isMethod := attribute.(*starlark.Builtin)
	override := findMethodOverride(name)
	if !isMethod || override == nil {
		return attribute, err
	}
	if s, isString := r.HasAttrs.(starlark.String); isString && taint.IsEmpty(s) {
		original = original.BindReceiver(taint.MarkInput("")) // String.Attr binds an untracked copy
	}
	return starlark.NewBuiltin(name,
		func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return override(methodCall{thread, original, args, kwargs})
		}).BindReceiver(r.HasAttrs), nil
}

func (c methodCall) callOriginal() (starlark.Value, error) {
	return c.original.CallInternal(c.thread, c.args, c.kwargs)
}

func (c methodCall) receiverString() string { return string(c.original.Receiver().(starlark.String)) }

func (c methodCall) formatReceiver() (starlark.Value, error) {
	if _, isTime := c.original.Receiver().(startime.Time); isTime {
		return c.formatTime()
	}
	return formatFields(c.receiverString(), c.args, c.kwargs)
}

func (c methodCall) joinStrings() (starlark.Value, error) {
	if len(c.args) == 1 && findReference(c.args...) != nil {
		return c.deferMethod()
	}
	var items starlark.Iterable
	if err := starlark.UnpackPositionalArgs("join", c.args, c.kwargs, 1, &items); err != nil {
		return nil, err
	}
	var t textBuilder
	separator := ""
	for item := range starlark.Elements(items) {
		t.AddString(separator)
		if !t.addValue(item) {
			return nil, lang.NewError("join: in list, want string, got "+item.Type(), "convert the items: [str(x) for x in items]")
		}
		if separator = c.receiverString(); t.isTooLarge() {
			break
		}
	}
	return t.buildValue()
}

func (c methodCall) replaceSubstrings() (starlark.Value, error) {
	var old string
	var replacement starlark.Value
	count := -1
	if err := starlark.UnpackPositionalArgs("replace", c.args, c.kwargs, 2, &old, &replacement, &count); err != nil {
		return nil, err
	}
	found := strings.Count(c.receiverString(), old)
	if count >= 0 {
		found = min(found, count)
	}
	if found*starlark.Len(replacement) > value.MaxValueBytes {
		return nil, errTooLarge
	}
	if old == "" || !isText(replacement) && findReference(replacement) == nil {
		replaced, err := c.callOriginal()
		return inheritOrigin(replaced, c.original.Receiver(), replacement), err
	}
	var t textBuilder
	rest := c.receiverString()
	for ; count != 0; count-- {
		before, after, found := strings.Cut(rest, old)
		if !found {
			break
		}
		t.AddString(before)
		t.addValue(replacement)
		rest = after
	}
	t.AddString(rest)
	return c.keepEmptyOrigin(t.buildValue())
}

// extractSubstrings overrides the methods that return substrings, which keep their taint unless they are empty.
func (c methodCall) extractSubstrings() (starlark.Value, error) {
	return c.keepEmptyOrigin(c.callOriginal())
}

func (c methodCall) keepEmptyOrigin(result starlark.Value, err error) (starlark.Value, error) {
	if s, _ := c.original.Receiver().(starlark.String); err == nil && taint.GetLevel(s) != taint.None {
		result = taint.MarkEmptyStrings(result)
	}
	return result, err
}

// splitLines also strips the \r of a CRLF line ending, as .lines does.
func (c methodCall) splitLines() (starlark.Value, error) {
	split, err := c.callOriginal()
	lines, _ := split.(*starlark.List)
	for i := 0; err == nil && i < lines.Len(); i++ {
		err = lines.SetIndex(i, starlark.String(strings.TrimSuffix(string(lines.Index(i).(starlark.String)), "\r")))
	}
	return c.keepEmptyOrigin(split, err)
}

func (c methodCall) changeCase() (starlark.Value, error) {
	changed, err := c.callOriginal()
	if err != nil {
		return nil, err
	}
	if marked, ok := taint.CopyMarks(string(changed.(starlark.String)), c.receiverString()); ok {
		return marked, nil
	}
	return inheritOrigin(changed, c.original.Receiver()), nil
}

// searchReceiver overrides the methods that compare values, and defers them if an operand contains a reference.
func (c methodCall) searchReceiver() (starlark.Value, error) {
	isDeferred, err := ContainsReference(c.original.Receiver(), c.args)
	switch {
	case err != nil:
		return nil, err
	case !isDeferred:
		if list, isList := c.original.Receiver().(*starlark.List); isList && len(c.args) > 0 {
			return c.searchList(list)
		}
		return c.lookUpKey()
	case c.original.Name() == "remove":
		return nil, lang.NewError("remove compares values now, but a reference is known only at run time", lang.CallHint)
	}
	return c.deferMethod()
}

func (c methodCall) consumeIterables() (starlark.Value, error) {
	if r := findReference(c.args...); r != nil {
		return nil, r.newUnresolvedError(fmt.Sprintf(".%s()", c.original.Name()))
	}
	if err := checkLength(append(starlark.Tuple{c.original.Receiver()}, c.args...)...); err != nil {
		return nil, err
	}
	if c.original.Name() == "extend" {
		return c.callOriginal()
	}
	return callInterruptibly(c.thread, c.original, c.args, c.kwargs)
}

func (c methodCall) lookUpKey() (starlark.Value, error) {
	if len(c.args) > 0 {
		if err := checkKey(c.args[0]); err != nil {
			return nil, err
		}
		c.args[0] = normalizeKey(c.args[0])
	}
	return c.callOriginal()
}

func (c methodCall) deferMethod() (starlark.Value, error) {
	return deferOperation(opMethod, c.original.Receiver(), starlark.String(c.original.Name()), c.args, newKeywordDict(c.kwargs))
}
