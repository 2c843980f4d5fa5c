package format

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// DecodeTOML returns the root table of text. A date-time with an offset becomes
// a Time; a local date or time, which is not an instant, stays a String.
func DecodeTOML(text string) (value.Value, error) {
	data := []byte(trimBOM(text))
	// Unmarshal validates the document, but loses the order of keys and the
	// digits of long floats. The value is therefore built from the syntax tree.
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		return nil, wrapTOMLError(err)
	}
	var parser unstable.Parser
	parser.Reset(data)
	root := new(tomlTable)
	for current := root; parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind != unstable.KeyValue {
			current = root.openTable(expression)
		} else if err := current.setValue(expression); err != nil {
			return nil, fmt.Errorf("invalid TOML: %w", err)
		}
		if current.depth > value.MaxValueDepth {
			return nil, fmt.Errorf("invalid TOML: %w", errTooDeep)
		}
	}
	return root.toValue(), parser.Error()
}

func wrapTOMLError(err error) error {
	cause := errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decodeErr.Position()
		return newPositionError("TOML", line, column, cause)
	}
	return fmt.Errorf("invalid TOML: %w", cause)
}

// tomlTable is a node of the document being built: a table, unless value or elements is set.
type tomlTable struct {
	depth    int
	keys     []string
	children map[string]*tomlTable
	// elements are the tables of an array of tables.
	elements []*tomlTable
	value    value.Value
}

// findOrCreate returns the node at a dotted key. An array of tables on the path resolves to its last element.
func (t *tomlTable) findOrCreate(key unstable.Iterator) *tomlTable {
	for key.Next() {
		if len(t.elements) > 0 {
			t = t.elements[len(t.elements)-1]
		}
		name := string(key.Node().Data)
		if t.children == nil {
			t.children = map[string]*tomlTable{}
		}
		if t.children[name] == nil {
			t.keys, t.children[name] = append(t.keys, name), &tomlTable{depth: t.depth + 1}
		}
		t = t.children[name]
	}
	return t
}

// openTable returns the table that a [header] or [[header]] starts.
func (t *tomlTable) openTable(header *unstable.Node) *tomlTable {
	table := t.findOrCreate(header.Key())
	if header.Kind == unstable.Table {
		return table
	}
	element := &tomlTable{depth: table.depth + 1}
	table.elements = append(table.elements, element)
	return element
}

func (t *tomlTable) setValue(keyValue *unstable.Node) (err error) {
	target := t.findOrCreate(keyValue.Key())
	target.value, err = decodeTOMLValue(keyValue.Value(), target.depth)
	return err
}

func (t *tomlTable) toValue() value.Value {
	if t.value != nil {
		return t.value
	}
	if t.elements != nil {
		return value.MapList(t.elements, (*tomlTable).toValue)
	}
	dict := make(value.Dict, len(t.keys))
	for i, key := range t.keys {
		dict[i] = value.Entry{Key: key, Value: t.children[key].toValue()}
	}
	return dict
}

func decodeTOMLValue(node *unstable.Node, depth int) (value.Value, error) {
	if depth > value.MaxValueDepth {
		return nil, errTooDeep
	}
	switch children := node.Children(); node.Kind {
	case unstable.Array:
		list := value.List{}
		for children.Next() {
			item, err := decodeTOMLValue(children.Node(), depth+1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	case unstable.InlineTable:
		table := &tomlTable{depth: depth}
		for children.Next() {
			if err := table.setValue(children.Node()); err != nil {
				return nil, err
			}
		}
		return table.toValue(), nil
	}
	return decodeTOMLScalar(node.Kind, string(node.Data))
}

func decodeTOMLScalar(kind unstable.Kind, text string) (value.Value, error) {
	switch kind {
	case unstable.Bool:
		return value.Bool(text == "true"), nil
	case unstable.Integer:
		number, err := strconv.ParseInt(text, 0, 64)
		return value.Int(number), err
	case unstable.Float:
		if strings.HasSuffix(text, "nan") {
			return value.Float(math.NaN()), nil
		} else if strings.HasSuffix(text, "inf") {
			infinity, err := strconv.ParseFloat(text, 64)
			return value.Float(infinity), err
		}
		return value.ParseNumber(strings.ReplaceAll(text, "_", ""))
	case unstable.DateTime:
		var document struct{ Value time.Time }
		err := toml.Unmarshal([]byte("Value = "+text), &document)
		return value.Time{Time: document.Value}, err
	}
	return value.String(text), nil
}
