package starlark

import (
	"encoding/json/jsontext"
	"io"
	"slices"
	"strconv"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// minStreamedWeight is the sizeCounter.weight from which a return value is encoded without a copy as engine values.
const minStreamedWeight = 64 << 10

// entryStack lists the entries of nested dicts without the allocations of Dict.Items and of an iterator's closure.
type entryStack struct {
	entries     [][2]starlark.Value
	appendEntry func(key, item starlark.Value) bool
}

// pushEntries returns the keys and values of dict, which are valid until popEntries removes them.
func (s *entryStack) pushEntries(dict *starlark.Dict) [][2]starlark.Value {
	if s.appendEntry == nil {
		s.appendEntry = func(key, item starlark.Value) bool {
			s.entries = append(s.entries, [2]starlark.Value{key, item})
			return true
		}
	}
	start := len(s.entries)
	dict.Entries()(s.appendEntry)
	return s.entries[start:]
}

func (s *entryStack) popEntries(count int) { s.entries = s.entries[:len(s.entries)-count] }

// isStreamable reports whether v is a large list or dict that can be exported without an error and without references.
func isStreamable(v starlark.Value) bool {
	switch v.(type) {
	case *starlark.List, *starlark.Dict:
		var c dataChecker
		return c.isPlainData(v) && c.weight >= minStreamedWeight
	}
	return false
}

type dataChecker struct {
	exporter
	entryStack
}

// isPlainData adds the weight of v to c, and reports whether exportValue would return a value without references.
func (c *dataChecker) isPlainData(v starlark.Value) bool {
	switch v.(type) {
	case *starlark.List, *starlark.Dict, starlark.String, starlark.Int, starlark.Float, starlark.Bool, starlark.NoneType:
	default:
		exported, err := c.exportValue(v)
		return err == nil && !value.HasReference(exported)
	}
	if c.enterValue(v) != nil {
		return false
	}
	isPlain := true
	switch v := v.(type) {
	case *starlark.List:
		for i := 0; isPlain && i < v.Len(); i++ {
			isPlain = c.isPlainData(v.Index(i))
		}
	case *starlark.Dict:
		for _, entry := range c.pushEntries(v) {
			_, isString := entry[0].(starlark.String)
			isPlain = isPlain && isString && c.isPlainData(entry[1])
		}
		c.popEntries(v.Len())
	}
	c.leaveValue()
	return isPlain
}

// writeStored writes the stored form of v, which must be streamable, to output.
func writeStored(output io.Writer, v starlark.Value) error {
	e := storedEncoder{output: output}
	e.encodeValue(v)
	e.flushBuffer()
	return e.err
}

// storedEncoder produces the output of value.AppendStored, and allocates no memory for the types of JSON.
type storedEncoder struct {
	output io.Writer
	buffer []byte
	err    error
	entryStack
}

const encoderBufferBytes = 256 << 10

func (e *storedEncoder) flushBuffer() {
	if e.err == nil {
		_, e.err = e.output.Write(e.buffer)
	}
	e.buffer = e.buffer[:0]
}

func (e *storedEncoder) encodeValue(v starlark.Value) {
	if len(e.buffer) >= encoderBufferBytes {
		e.flushBuffer()
	}
	if !e.encodeUntagged(v) {
		exported, _ := Export(v) // isStreamable has checked for errors
		e.buffer = value.AppendStored(e.buffer, exported)
	}
}

// encodeUntagged encodes v if it has a common type whose stored form is standard JSON.
func (e *storedEncoder) encodeUntagged(v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.String:
		return e.encodeString(v)
	case starlark.Int:
		n, fits := v.Int64()
		if fits {
			e.buffer = strconv.AppendInt(e.buffer, n, 10)
		}
		return fits
	case starlark.Float:
		e.buffer = value.AppendStoredFloat(e.buffer, value.Float(v))
	case starlark.Bool:
		e.buffer = strconv.AppendBool(e.buffer, bool(v))
	case *starlark.List:
		e.encodeList(v)
	case *starlark.Dict:
		return e.encodeDict(v)
	default:
		return false
	}
	return true
}

func (e *storedEncoder) encodeString(s starlark.String) bool {
	quoted, err := jsontext.AppendQuote(e.buffer, s)
	if err == nil {
		e.buffer = quoted
	}
	return err == nil
}

func (e *storedEncoder) encodeList(list *starlark.List) {
	e.buffer = append(e.buffer, '[')
	for i := range list.Len() {
		if i > 0 {
			e.buffer = append(e.buffer, ',')
		}
		e.encodeValue(list.Index(i))
	}
	e.buffer = append(e.buffer, ']')
}

func (e *storedEncoder) encodeDict(dict *starlark.Dict) bool {
	entries := e.pushEntries(dict)
	defer e.popEntries(len(entries))
	if slices.ContainsFunc(entries, func(entry [2]starlark.Value) bool { return value.KeyRequiresTag(string(entry[0].(starlark.String))) }) {
		return false
	}
	e.buffer = append(e.buffer, '{')
	for i, entry := range entries {
		if i > 0 {
			e.buffer = append(e.buffer, ',')
		}
		e.encodeString(entry[0].(starlark.String))
		e.buffer = append(e.buffer, ':')
		e.encodeValue(entry[1])
	}
	e.buffer = append(e.buffer, '}')
	return true
}
