package format

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// DecodeXML returns the root element of text. An element is a Dict with the keys
// tag, namespace, attributes, text, children and tail. Comments and processing
// instructions are omitted, and entities that a DTD declares are not expanded.
func DecodeXML(text string) (value.Value, error) {
	decoder := xml.NewDecoder(strings.NewReader(trimBOM(text)))
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		if utf8.ValidString(text) {
			return input, nil // the source of text, such as an HTTP step, has already decoded it
		}
		encoding, err := htmlindex.Get(name)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	root, err := readXMLDocument(decoder)
	if err == nil {
		return root.toValue(), nil
	}
	if syntaxErr, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = errors.New(syntaxErr.Msg)
	}
	line, column := decoder.InputPos()
	return nil, newPositionError("XML", line, column, err)
}

type xmlElement struct {
	name       xml.Name
	attributes value.Dict
	children   []*xmlElement
	// text precedes the first child, and tail follows the end tag.
	text, tail []byte
}

func readXMLDocument(decoder *xml.Decoder) (*xmlElement, error) {
	var root *xmlElement
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && root != nil:
			return root, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("the document has no root element")
		case err != nil:
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if root != nil {
				return nil, fmt.Errorf("<%s> is a second root element", token.Name.Local)
			}
			if root, err = readXMLElement(decoder, token, 0); err != nil {
				return nil, err
			}
		case xml.CharData:
			if strings.TrimSpace(string(token)) != "" {
				return nil, errors.New("there is text outside the root element")
			}
		}
	}
}

func readXMLElement(decoder *xml.Decoder, start xml.StartElement, depth int) (*xmlElement, error) {
	const depthPerElement = 2 // its dict and its list of children
	if depth += depthPerElement; depth > value.MaxValueDepth {
		return nil, errTooDeep
	}
	attributes, err := convertXMLAttributes(start.Attr)
	if err != nil {
		return nil, err
	}
	element := &xmlElement{name: start.Name, attributes: attributes}
	for text := &element.text; ; {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.EndElement:
			return element, nil
		case xml.CharData:
			*text = append(*text, token...)
		case xml.StartElement:
			child, err := readXMLElement(decoder, token, depth)
			if err != nil {
				return nil, err
			}
			element.children, text = append(element.children, child), &child.tail
		}
	}
}

// convertXMLAttributes names an attribute in a namespace "{uri}name", and a declaration "xmlns:prefix".
func convertXMLAttributes(attributes []xml.Attr) (value.Dict, error) {
	dict, seen := make(value.Dict, len(attributes)), map[string]bool{}
	for i, attribute := range attributes {
		key := attribute.Name.Local
		if space := attribute.Name.Space; space == "xmlns" {
			key = "xmlns:" + key
		} else if space != "" {
			key = "{" + space + "}" + key
		}
		if seen[key] {
			return nil, fmt.Errorf("duplicate attribute %q", key)
		}
		seen[key], dict[i] = true, value.Entry{Key: key, Value: value.String(attribute.Value)}
	}
	return dict, nil
}

func (e *xmlElement) toValue() value.Value {
	return value.Dict{
		{Key: "tag", Value: value.String(e.name.Local)},
		{Key: "namespace", Value: value.String(e.name.Space)},
		{Key: "attributes", Value: e.attributes},
		{Key: "text", Value: value.String(e.text)},
		{Key: "children", Value: value.MapList(e.children, (*xmlElement).toValue)},
		{Key: "tail", Value: value.String(e.tail)},
	}
}
