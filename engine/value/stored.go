package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The stored form of a value is JSON. A value that JSON cannot represent exactly is encoded as an object with one key,
// a tag that starts with "$", whose value is a list.

// AppendStored appends v in a form that ParseStored decodes without loss. References are encoded too, for fingerprints,
// but cannot be decoded.
func AppendStored(out []byte, v Value) []byte {
	out, _ = appendStored(out, v) // every type has a stored form
	return out
}

func appendStored(out []byte, v Value) ([]byte, error) {
	appendTagged := func(tag string, items ...Value) ([]byte, error) {
		out = append(append(append(out, `{"$`...), tag...), `":`...)
		out, err := appendItems(out, items, appendStored)
		return append(out, '}'), err
	}
	encodeBase64 := func(raw string) Value { return String(base64.StdEncoding.EncodeToString([]byte(raw))) }
	switch v := v.(type) {
	case Float:
		if !v.isFinite() {
			return appendTagged("float", String(v.format()))
		}
	case Decimal:
		return appendTagged("decimal", String(v.String()))
	case String:
		if !utf8.ValidString(string(v)) {
			return appendTagged("text", encodeBase64(string(v)))
		}
	case Bytes:
		return appendTagged("bytes", encodeBase64(string(v)))
	case Time:
		return appendTagged("time", String(v.Format(time.RFC3339Nano)), String(v.Location().String()))
	case List:
		return appendItems(out, v, appendStored)
	case Dict:
		if v.requiresTag() {
			return appendTagged("dict", FlattenEntries(v)...)
		}
		return appendEntries(out, v, appendStored)
	case Struct:
		return appendTagged("struct", FlattenEntries(v)...)
	case Ref:
		return appendTagged("ref", String(v.Step), String(v.Field))
	case Secret:
		return appendTagged("secret", String(v.Name))
	case RunError:
		if v.LogTail {
			return appendTagged("log_tail")
		}
		return appendTagged("error")
	case Op:
		return appendTagged("op", String(v.Name), List(v.Operands))
	case Template:
		normalized := v.normalize()
		template, isTemplate := normalized.(Template)
		if !isTemplate {
			return appendStored(out, normalized)
		}
		parts := MapList(template, func(part Part) Value { return List{Int(part.Origin), String(part.Text), part.Reference} })
		return appendTagged("template", parts...)
	}
	return AppendJSON(out, v)
}

// KeyRequiresTag reports whether a dict that has key is not stored as a JSON object.
func KeyRequiresTag(key string) bool { return strings.HasPrefix(key, "$") || !utf8.ValidString(key) }

func (d Dict) requiresTag() bool {
	return slices.ContainsFunc(d, func(entry Entry) bool { return KeyRequiresTag(entry.Key) })
}

// AppendStoredFloat is AppendStored for f, without the allocation of an interface value.
func AppendStoredFloat(out []byte, f Float) []byte {
	if f.isFinite() {
		return f.appendText(out)
	}
	return AppendStored(out, f)
}

// pairEntries is the inverse of FlattenEntries.
func pairEntries(items []Value) []Entry {
	entries := make([]Entry, len(items)/2)
	for i := range entries {
		key, _ := items[2*i].(String)
		entries[i] = Entry{string(key), items[2*i+1]}
	}
	return entries
}

// FlattenEntries returns the keys and values of entries, alternating.
func FlattenEntries(entries []Entry) []Value {
	items := make([]Value, 0, 2*len(entries))
	for _, entry := range entries {
		items = append(items, String(entry.Key), entry.Value)
	}
	return items
}

// ParseStored decodes the output of AppendStored.
func ParseStored(data []byte) (Value, error) {
	return readStored(jsontext.NewDecoder(bytes.NewBuffer(data)))
}

func readStored(decoder *jsontext.Decoder) (Value, error) {
	// A tag doubles the nesting depth of each level.
	return readJSON(decoder, 2*MaxValueDepth+4, decodeTagged)
}

func decodeTagged(d Dict) (Value, error) {
	if len(d) != 1 || !strings.HasPrefix(d[0].Key, "$") {
		return d, nil
	}
	items, _ := d[0].Value.(List)
	text := func(i int) string {
		if i >= len(items) {
			return ""
		}
		s, _ := items[i].(String)
		return string(s)
	}
	switch d[0].Key {
	case "$float":
		f, err := strconv.ParseFloat(text(0), 64)
		return Float(f), err
	case "$decimal":
		return ParseDecimal(text(0))
	case "$text":
		raw, err := base64.StdEncoding.DecodeString(text(0))
		return String(raw), err
	case "$bytes":
		raw, err := base64.StdEncoding.DecodeString(text(0))
		return Bytes(raw), err
	case "$time":
		t, err := time.Parse(time.RFC3339Nano, text(0))
		if zone, zoneErr := time.LoadLocation(text(1)); zoneErr == nil && text(1) != "" {
			t = t.In(zone)
		}
		return Time{t}, err
	case "$dict":
		return Dict(pairEntries(items)), nil
	case "$struct":
		return Struct(pairEntries(items)), nil
	}
	return nil, fmt.Errorf("unknown tag %q in a stored value", d[0].Key)
}

// MarshalJSON encodes d in its stored form.
func (d Dict) MarshalJSON() ([]byte, error) { return appendStored(nil, d) }

func (d *Dict) UnmarshalJSON(data []byte) error {
	return d.UnmarshalJSONFrom(jsontext.NewDecoder(bytes.NewBuffer(data)))
}

// UnmarshalJSONFrom avoids a second decoder for each Dict of a record.
func (d *Dict) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	v, err := readStored(decoder)
	*d, _ = v.(Dict)
	return err
}

// Box wraps a Value so that a struct field serializes it in its stored form.
type Box struct{ Value Value }

func (b Box) MarshalJSON() ([]byte, error) { return appendStored(nil, b.Value) }

func (b *Box) UnmarshalJSON(data []byte) (err error) {
	b.Value, err = ParseStored(data)
	return err
}

// AreEqual reports whether a and b have the same stored form.
func AreEqual(a, b Value) bool { return bytes.Equal(AppendStored(nil, a), AppendStored(nil, b)) }
