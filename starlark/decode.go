package starlark

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strconv"
	"unsafe"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// importedArgument is a function's argument that is already a Starlark value, with tainted strings.
type importedArgument struct{ starlark.Value }

// DecodeJSON returns the argument that importing the result of value.ParseJSON would produce.
func (*stepFunction) DecodeJSON(text io.Reader) (value.Value, error) {
	d := jsonDecoder{
		// readDict detects duplicate keys at no cost.
		Decoder:  jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true)),
		importer: importer{level: taint.Untrusted}, keys: map[string]starlark.Value{},
	}
	decoded, err := d.readValue()
	if err != nil {
		return nil, err
	}
	if _, err := d.ReadToken(); err != io.EOF {
		return nil, errors.New("unexpected text after the first value")
	}
	return importedArgument{decoded}, nil
}

type jsonDecoder struct {
	*jsontext.Decoder
	importer
	// keys maps the JSON text of a key to the string that all dicts share.
	keys map[string]starlark.Value
	// stack has the elements of the open containers.
	stack    []starlark.Value
	unquoted []byte
	// freeDicts is the unused part of a batch of dicts.
	freeDicts []starlark.Dict
}

const (
	maxSharedKeys = 4096
	// dictBatchSize makes a batch a large object, for which the allocator has 8% less overhead than for single dicts.
	dictBatchSize = 256
	// maxInlineEntries is the capacity of a dict that has no separate hash table.
	maxInlineEntries = 8
)

func (d *jsonDecoder) readValue() (starlark.Value, error) {
	switch d.PeekKind() {
	case '[':
		return d.readList()
	case '{':
		return d.readDict()
	}
	text, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	switch text[0] {
	case '"':
		return d.convertString(text), nil
	case 'n':
		return starlark.None, nil
	case 't', 'f':
		return starlark.Bool(text[0] == 't'), nil
	}
	if bytes.IndexByte(text, '.') < 0 {
		if n, err := strconv.ParseInt(viewAsString(text), 10, 64); err == nil {
			return starlark.MakeInt64(n), nil
		}
	}
	number, err := value.ParseNumber(viewAsString(text))
	return d.importValue(number), err
}

// viewAsString returns text as a string that is valid until text is modified.
func viewAsString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// convertString returns a tainted copy of the string that the valid JSON text represents.
func (d *jsonDecoder) convertString(text []byte) starlark.Value {
	if bytes.IndexByte(text, '\\') < 0 {
		return d.MarkInput(viewAsString(text[1 : len(text)-1]))
	}
	d.unquoted, _ = jsontext.AppendUnquote(d.unquoted[:0], text)
	return d.MarkInput(viewAsString(d.unquoted))
}

func (d *jsonDecoder) readKey() (starlark.Value, error) {
	text, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	key := d.keys[string(text)]
	if key == nil {
		if key = d.convertString(text); len(d.keys) < maxSharedKeys {
			d.keys[string(text)] = key
		}
	}
	return key, nil
}

// readElements reads a container, and returns its items, or its keys and values, which are valid until the next read.
func (d *jsonDecoder) readElements(closing jsontext.Kind) ([]starlark.Value, error) {
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	} else if d.StackDepth() > value.MaxValueDepth {
		return nil, errTooDeep
	}
	start := len(d.stack)
	for d.PeekKind() != closing {
		if closing == '}' {
			key, err := d.readKey()
			if err != nil {
				return nil, err
			}
			d.stack = append(d.stack, key)
		}
		element, err := d.readValue()
		if err != nil {
			return nil, err
		}
		d.stack = append(d.stack, element)
	}
	elements := d.stack[start:]
	d.stack = d.stack[:start]
	_, err := d.ReadToken()
	return elements, err
}

func (d *jsonDecoder) readList() (starlark.Value, error) {
	items, err := d.readElements(']')
	if d.StackDepth() > 0 {
		items = slices.Clone(items)
	}
	return starlark.NewList(items), err
}

func (d *jsonDecoder) allocateDict(size int) *starlark.Dict {
	if size > maxInlineEntries {
		return starlark.NewDict(size)
	}
	if len(d.freeDicts) == 0 {
		d.freeDicts = make([]starlark.Dict, dictBatchSize)
	}
	dict := &d.freeDicts[0]
	d.freeDicts = d.freeDicts[1:]
	return dict
}

func (d *jsonDecoder) readDict() (starlark.Value, error) {
	elements, err := d.readElements('}')
	dict := d.allocateDict(len(elements) / 2)
	for i := 0; i < len(elements); i += 2 {
		_ = dict.SetKey(elements[i], elements[i+1]) // cannot fail: the dict is new and the key is a string
	}
	if dict.Len() != len(elements)/2 {
		return nil, jsontext.ErrDuplicateName
	}
	return dict, err
}
