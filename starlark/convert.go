package starlark

import (
	"fmt"
	"slices"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// exporter converts Starlark values to engine values.
type exporter struct {
	// allowHandles exports a step handle as a Ref. allowDurations exports a duration as a string.
	allowHandles, allowDurations bool
	sizeCounter
	// dictEntries is allocated for the first dict.
	dictEntries *entryStack
}

func (e *exporter) exportValue(v starlark.Value) (value.Value, error) {
	if err := e.enterValue(v); err != nil {
		return nil, err
	}
	defer e.leaveValue()
	switch v := v.(type) {
	case starlark.NoneType:
		return value.None{}, nil
	case starlark.Bool:
		return value.Bool(v), nil
	case starlark.Int:
		if n, fits := v.Int64(); fits {
			return value.Int(n), nil
		}
		return value.Integer(v.BigInt()), nil
	case starlark.Float:
		return value.Float(v), nil
	case decimal:
		return value.NewDecimal(v.number), nil
	case starlark.String:
		return value.String(v), nil
	case starlark.Bytes:
		return value.Bytes(v), nil
	case startime.Time:
		return value.Time{Time: time.Time(v)}, nil
	case *reference:
		return v.value, nil
	case *starlark.Dict:
		return e.exportDict(v)
	case *starlarkstruct.Struct:
		entries, err := e.exportPairs(listStructFields(v))
		return value.Struct(entries), err
	case starlark.Iterable:
		return e.exportIterable(v)
	case startime.Duration:
		if e.allowDurations {
			return value.String(v.String()), nil
		}
		return nil, lang.NewError("a duration cannot be passed between steps", "pass its .seconds")
	case *handle, *stepResult:
		if e.allowHandles {
			return value.Ref{Step: asHandle(v).step}, nil
		}
		return nil, asHandle(v).newNotValueError()
	case *actionValue:
		return nil, lang.NewError(v.String()+" is an action, not data", "pass it to step(name, action), and use the fields of the returned handle")
	case starlark.Callable:
		return nil, lang.NewError("the function "+v.Name()+" is not data", "call it, as in "+v.Name()+"(), or use it inside the function that needs it")
	}
	return nil, fmt.Errorf("a value of type %s cannot be passed between steps", v.Type())
}

func (e *exporter) exportIterable(items starlark.Iterable) (value.List, error) {
	if err := checkLength(items); err != nil {
		return nil, err
	}
	return e.exportList(asTuple(items))
}

func (e *exporter) exportList(items starlark.Tuple) (list value.List, err error) {
	list = make(value.List, len(items))
	for i, item := range items {
		if list[i], err = e.exportValue(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (e *exporter) exportDict(dict *starlark.Dict) (_ value.Dict, err error) {
	if e.dictEntries == nil {
		e.dictEntries = &entryStack{}
	}
	entries := make(value.Dict, dict.Len())
	defer e.dictEntries.popEntries(len(entries))
	for i, entry := range e.dictEntries.pushEntries(dict) {
		if entries[i], err = e.exportEntry(entry[0], entry[1]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (e *exporter) exportPairs(pairs []starlark.Tuple) (_ value.Dict, err error) {
	entries := make(value.Dict, len(pairs))
	for i, pair := range pairs {
		if entries[i], err = e.exportEntry(pair[0], pair[1]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (e *exporter) exportEntry(key, item starlark.Value) (value.Entry, error) {
	text, isText := key.(starlark.String)
	if !isText {
		return value.Entry{}, lang.NewError(fmt.Sprintf("a dict that is passed between steps requires string keys, and %s is of type %s", key, key.Type()),
			"use str(key)")
	}
	v, err := e.exportValue(item)
	return value.Entry{Key: string(text), Value: v}, err
}

func asTuple(v starlark.Value) starlark.Tuple {
	return slices.Collect(starlark.Elements(v.(starlark.Iterable)))
}

func listStructFields(s *starlarkstruct.Struct) []starlark.Tuple {
	var pairs []starlark.Tuple
	for _, name := range s.AttrNames() {
		v, _ := s.Attr(name) // name comes from AttrNames
		pairs = append(pairs, starlark.Tuple{starlark.String(name), v})
	}
	return pairs
}

// Export converts v, which may contain references, to an engine value.
func Export(v starlark.Value) (value.Value, error) { return new(exporter).exportValue(v) }

// ExportArgument is Export for an action argument or an option, in which durations are allowed.
func ExportArgument(v starlark.Value) (value.Value, error) {
	return (&exporter{allowDurations: true}).exportValue(v)
}

// importer converts engine values to Starlark values.
type importer struct {
	level taint.Level
	taint.Allocator
	// getResult, if set, returns the value for a Ref to a whole step.
	getResult func(step string) starlark.Value
}

func (im *importer) importValue(v value.Value) starlark.Value {
	switch v := v.(type) {
	case nil, value.None:
		return starlark.None
	case value.Bool:
		return starlark.Bool(v)
	case value.Int:
		return starlark.MakeInt64(int64(v))
	case value.BigInt:
		return starlark.MakeBigInt(v.Int)
	case value.Float:
		return starlark.Float(v)
	case value.Decimal:
		return decimal{number: v.Number()}
	case value.String:
		return im.importString(string(v))
	case value.Bytes:
		return starlark.Bytes(im.importString(string(v)).(starlark.String))
	case value.Time:
		return startime.Time(v.Time)
	case value.List:
		return starlark.NewList(im.importList(v))
	case value.Dict:
		dict := starlark.NewDict(len(v))
		for _, entry := range v {
			_ = dict.SetKey(im.importString(entry.Key), im.importValue(entry.Value)) // cannot fail: the dict is new and the key is a string
		}
		return dict
	case value.Struct:
		return starlarkstruct.FromKeywords(getStructConstructor(v), im.importPairs(v))
	case importedArgument:
		return v.Value
	case value.Ref:
		if v.Field == "" && im.getResult != nil {
			return im.getResult(v.Step)
		}
	}
	return &reference{value: v, weight: 1}
}

func (im *importer) importString(s string) starlark.Value {
	if im.level == taint.Untrusted {
		return im.MarkInput(s)
	}
	return taint.Mark(s, im.level)
}

func (im *importer) importList(list []value.Value) starlark.Tuple {
	values := make(starlark.Tuple, len(list))
	for i, item := range list {
		values[i] = im.importValue(item)
	}
	return values
}

func (im *importer) importPairs(entries []value.Entry) []starlark.Tuple {
	pairs := make([]starlark.Tuple, len(entries))
	for i, entry := range entries {
		pairs[i] = starlark.Tuple{starlark.String(entry.Key), im.importValue(entry.Value)}
	}
	return pairs
}

// Import converts v to a Starlark value whose strings are untainted.
func Import(v value.Value) starlark.Value { return new(importer).importValue(v) }

func importTainted(v value.Value) starlark.Value {
	return (&importer{level: taint.Untrusted}).importValue(v)
}

type valueTraits struct {
	hasReference, hasDecimal bool
	level                    taint.Level
}

// inspectValues returns the traits of values, or an error if they exceed the size or depth limit.
func inspectValues(values ...starlark.Value) (valueTraits, error) {
	var in inspector
	err := in.visitAll(values)
	return in.valueTraits, err
}

// ContainsReference is inspectValues without the cost of the taint lookup.
func ContainsReference(values ...starlark.Value) (bool, error) {
	in := inspector{level: taint.Untrusted}
	err := in.visitAll(values)
	return in.hasReference, err
}

type inspector struct {
	valueTraits
	sizeCounter
}

func (in *inspector) visitAll(values []starlark.Value) error {
	for _, v := range values {
		if err := in.visit(v); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspector) visit(v starlark.Value) error {
	if err := in.enterValue(v); err != nil {
		return err
	}
	defer in.leaveValue()
	switch v := v.(type) {
	case *reference:
		in.hasReference = true
	case starlark.String:
		in.visitString(v)
	case starlark.Bytes:
		in.visitString(starlark.String(v))
	case startime.Time: // its text contains a + in zones east of UTC
		in.level = max(in.level, taint.Trusted)
	case decimal:
		in.hasDecimal = true
	case starlark.Int:
	default:
		return visitChildren(v, in.visit)
	}
	return nil
}

func (in *inspector) visitString(s starlark.String) {
	if in.level != taint.Untrusted {
		in.level = max(in.level, taint.GetLevel(s))
	}
}

// visitChildren calls visit for each item of the container v, or for each key and value of a dict or struct.
func visitChildren(v starlark.Value, visit func(starlark.Value) error) error {
	var pairs []starlark.Tuple
	switch v := v.(type) {
	case *starlark.List, starlark.Tuple, *starlark.Set:
		for item := range starlark.Elements(v.(starlark.Iterable)) {
			if err := visit(item); err != nil {
				return err
			}
		}
	case *starlark.Dict:
		pairs = v.Items()
	case *starlarkstruct.Struct:
		pairs = listStructFields(v)
	}
	for _, pair := range pairs {
		for _, item := range pair {
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}
