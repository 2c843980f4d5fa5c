package starlark

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// textBuilder is a taint.Builder for Starlark values that enforces the size limits.
type textBuilder struct {
	taint.Builder
	weight int
}

func (t *textBuilder) isTooLarge() bool { return t.Len() > value.MaxValueBytes || t.weight > maxItems }

// addValue appends v if it is a string or a reference, and reports whether it was.
func (t *textBuilder) addValue(v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.String:
		t.AddOperand(v)
	case *reference:
		if t.weight += v.weight; !t.isTooLarge() {
			t.AddReference(v.value)
		}
	default:
		return false
	}
	return true
}

// buildValue returns a string, or a reference if any part is a reference.
func (t *textBuilder) buildValue() (starlark.Value, error) {
	switch {
	case t.isTooLarge():
		return nil, errTooLarge
	case t.weight > 0:
		return newReference(t.BuildTemplate(), t.weight+t.Len()/bytesPerItem+1)
	}
	return t.BuildString(), nil
}

func concatenateText(x, y starlark.Value) (starlark.Value, error) {
	var t textBuilder
	t.Grow(max(starlark.Len(x), 0) + max(starlark.Len(y), 0))
	t.addValue(x)
	t.addValue(y)
	return t.buildValue()
}

func builtinRaw(c Call) (starlark.Value, error) {
	var v starlark.Value
	if err := c.Unpack("text", &v); err != nil {
		return nil, err
	}
	if r := findReference(v); r != nil {
		return nil, lang.NewError("raw() expects a plain string, but "+r.describeSource()+" is a reference, which is always data",
			`to pass its words as separate arguments, write shell(["program"] + reference.split())`)
	}
	s, isString := v.(starlark.String)
	if !isString {
		return nil, lang.NewError("raw() expects a string, not a value of type "+v.Type(), `convert it with str() or " ".join()`)
	}
	return starlark.String(strings.Clone(string(s))), nil // new memory is untracked
}
