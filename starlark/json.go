package starlark

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// newJSONModule returns Starlark's json module with the engine's codec, which preserves key order and limits depth.
func newJSONModule() starlark.Value {
	members := maps.Clone(starjson.Module.Members)
	members["encode"] = newBuiltin("json.encode", builtinEncode)
	members["decode"] = newBuiltin("json.decode", builtinDecode)
	members["indent"] = newBuiltin("json.indent", builtinIndent)
	members["encode_indent"] = newBuiltin("json.encode_indent", func(c Call) (_ starlark.Value, err error) {
		if len(c.args) > 0 {
			if c.args[0], err = encodeJSON(c.args[0]); err != nil {
				return nil, err
			}
		}
		return builtinIndent(c)
	})
	return &starlarkstruct.Module{Name: "json", Members: members}
}

func builtinIndent(c Call) (starlark.Value, error) {
	if r := findReference(c.args...); r != nil {
		return nil, r.newUnresolvedError(c.name + "()")
	}
	var encoded, prefix, indent = "", "", "\t"
	if err := c.Unpack("text", &encoded, "prefix?", &prefix, "indent?", &indent); err != nil {
		return nil, err
	}
	if err := checkIndentedSize(encoded, len(prefix)+len(indent)); err != nil {
		return nil, err
	}
	indented, err := starjson.Module.Members["indent"].(*starlark.Builtin).CallInternal(c.thread, c.args, c.kwargs)
	return inheritOrigin(indented, c.args...), err
}

func builtinEncode(c Call) (starlark.Value, error) {
	var v starlark.Value
	if err := c.Unpack("value", &v); err != nil {
		return nil, err
	}
	return encodeJSON(v)
}

func encodeJSON(v starlark.Value) (starlark.Value, error) {
	val, err := Export(v)
	if err != nil {
		return nil, err
	}
	if value.HasReference(val) {
		return deferOperation(opEncode, v)
	}
	encoded, err := value.AppendJSON(nil, val)
	return inheritOrigin(starlark.String(encoded), v), err
}

func builtinDecode(c Call) (starlark.Value, error) {
	var encoded, fallback starlark.Value
	if err := c.Unpack("text", &encoded, "default?", &fallback); err != nil {
		return nil, err
	}
	if r := findReference(encoded); r != nil {
		if fallback != nil {
			return nil, r.newUnresolvedError("json.decode with a default")
		}
		return deferOperation(opDecode, r)
	}
	v, err := decodeJSON(encoded, c.flow.Inputs.ExactNumbers)
	if err != nil && fallback != nil && isText(encoded) {
		return fallback, nil
	}
	return v, err
}

// selectNumberMode makes a resumed run parse JSON numbers as it did when it started.
func (e *evaluation) selectNumberMode() {
	if e.flow.Inputs.ExactNumbers = e.request.Recorded == nil || e.request.Recorded.ExactNumbers; e.flow.Inputs.ExactNumbers {
		return
	}
	e.flow.Operator = func(name string, operands []value.Value) (value.Value, error) {
		result, err := applyDeferredOp(name, operands)
		if name == opDecode {
			result = value.RoundDecimals(result)
		}
		return result, err
	}
}

func decodeJSON(encoded starlark.Value, exactNumbers bool) (starlark.Value, error) {
	s, isString := encoded.(starlark.String)
	if !isString {
		return nil, errors.New("json.decode expects a string, not a value of type " + encoded.Type())
	}
	v, err := value.ParseJSON([]byte(strings.TrimPrefix(string(s), "\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("json.decode: %w", err)
	}
	if !exactNumbers {
		v = value.RoundDecimals(v)
	}
	return (&importer{level: taint.GetLevel(s)}).importValue(v), nil
}

// checkIndentedSize rejects encoded if indenting it by indent bytes per level would exceed the size limit.
func checkIndentedSize(encoded string, indent int) error {
	size, depth, quoted := len(encoded), 0, false
	for i := 0; i < len(encoded); i++ {
		switch c := encoded[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == ']' || c == '}':
			size += depth * indent
			depth = max(depth-1, 0)
		case c == '[' || c == '{':
			depth++
			fallthrough
		case c == ',':
			size += depth * indent
		}
		if size > value.MaxValueBytes {
			return errTooLarge
		}
	}
	return nil
}
