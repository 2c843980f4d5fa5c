package value

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"sync"
)

// Document is JSON text whose elements can be selected without parsing the others. It is safe for concurrent use.
type Document struct {
	text      []byte
	loadIndex func() (*documentIndex, error)
	// Parse returns the value of the document, which it parses once.
	Parse func() (Value, error)
}

// documentIndex has the items of a list or the values of a dict.
type documentIndex struct {
	ranges []byteRange
	// indexByKey is nil for a list.
	indexByKey map[string]int
	// largeElements maps an index to the *Document of an element that is too large to parse on each use.
	largeElements sync.Map
}

type byteRange struct{ start, end int }

const minLargeElementBytes = 4 << 10

// NewDocument returns the Document for text, which must not be modified.
func NewDocument(text []byte) *Document {
	return &Document{
		text:      text,
		loadIndex: sync.OnceValues(func() (*documentIndex, error) { return buildIndex(text) }),
		Parse:     sync.OnceValues(func() (Value, error) { return ParseJSON(text) }),
	}
}

// Text returns the JSON text, which is read-only.
func (d *Document) Text() []byte { return d.text }

// Select returns the element for key: a String for a dict, or an Int, which may be negative, for a list. found is
// false if there is no such element, or if any part of the document is invalid JSON.
func (d *Document) Select(key Value) (element *Document, found bool) {
	index, err := d.loadIndex()
	if err != nil {
		return nil, false
	}
	position, found := index.findElement(key)
	if !found {
		return nil, false
	}
	element = NewDocument(d.text[index.ranges[position].start:index.ranges[position].end])
	if len(element.text) >= minLargeElementBytes {
		shared, _ := index.largeElements.LoadOrStore(position, element)
		element = shared.(*Document)
	}
	return element, true
}

func (x *documentIndex) findElement(key Value) (position int, found bool) {
	switch key := key.(type) {
	case String:
		position, found = x.indexByKey[string(key)]
	case Int:
		if position = int(key); position < 0 {
			position += len(x.ranges)
		}
		found = x.indexByKey == nil && position >= 0 && position < len(x.ranges)
	}
	return position, found
}

var errNotContainer = errors.New("the text is not one JSON list or dict")

func buildIndex(text []byte) (*documentIndex, error) {
	decoder, index := jsontext.NewDecoder(bytes.NewBuffer(text)), &documentIndex{}
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() != '[' && opening.Kind() != '{' {
		return nil, errNotContainer
	} else if opening.Kind() == '{' {
		index.indexByKey = map[string]int{}
	}
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		if index.indexByKey != nil {
			key, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			index.indexByKey[key.String()] = len(index.ranges)
		}
		element, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		index.ranges = append(index.ranges, byteRange{end - len(element), end})
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); err != io.EOF {
		return nil, errNotContainer
	}
	return index, nil
}
