// Package value defines the data that steps exchange, and its encodings.
//
//   - value.go and decimal.go define the resolved types, and reference.go the run-time references.
//   - json.go implements standard JSON, and stored.go the lossless stored form.
//   - document.go selects elements of JSON text, and patch.go encodes the difference between two values.
package value

import (
	"math/big"
	"time"
)

// The limits on one value. Larger data must be passed as a file.
const (
	MaxValueBytes = 64 << 20
	MaxValueDepth = 1000
)

// Value is immutable data that is passed between steps. The types in this file are resolved values; those in
// reference.go are resolved at run time.
type Value interface {
	// Type returns the type name that messages use.
	Type() string
}

type (
	None struct{}
	Bool bool
	Int  int64
	// BigInt is an integer outside the range of Int.
	BigInt struct{ *big.Int }
	Float  float64
	// String may contain invalid UTF-8.
	String string
	Bytes  string
	Time   struct{ time.Time }
	List   []Value
	// Dict is an ordered map with string keys.
	Dict []Entry
	// Struct is a Dict whose entries are read as attributes.
	Struct []Entry
)

type Entry struct {
	Key   string
	Value Value
}

func (None) Type() string   { return "None" }
func (Bool) Type() string   { return "bool" }
func (Int) Type() string    { return "int" }
func (BigInt) Type() string { return "int" }
func (Float) Type() string  { return "float" }
func (String) Type() string { return "string" }
func (Bytes) Type() string  { return "bytes" }
func (Time) Type() string   { return "time" }
func (List) Type() string   { return "list" }
func (Dict) Type() string   { return "dict" }
func (Struct) Type() string { return "struct" }

// Integer returns n as an Int if it is in range, and otherwise as a BigInt.
func Integer(n *big.Int) Value {
	if n.IsInt64() {
		return Int(n.Int64())
	}
	return BigInt{n}
}

func Strings(texts []string) List {
	return MapList(texts, func(text string) Value { return String(text) })
}

func IsNone(v Value) bool {
	_, none := v.(None)
	return none || v == nil
}

// Lookup returns the value for key, and whether key is present.
func (d Dict) Lookup(key string) (Value, bool) {
	for _, entry := range d {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return None{}, false
}

// Get returns the value for key, or None.
func (d Dict) Get(key string) Value {
	v, _ := d.Lookup(key)
	return v
}

func MapList[T any](items []T, convert func(T) Value) List {
	list := make(List, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

func (d Dict) MapValues(convert func(Value) Value) Dict {
	mapped := make(Dict, len(d))
	for i, entry := range d {
		mapped[i] = Entry{entry.Key, convert(entry.Value)}
	}
	return mapped
}

func WrapInList(v Value) List {
	if list, isList := v.(List); isList {
		return list
	}
	return List{v}
}

func AsDict(v Value) (Dict, bool) {
	if fields, isStruct := v.(Struct); isStruct {
		return Dict(fields), true
	}
	dict, isDict := v.(Dict)
	return dict, isDict
}
