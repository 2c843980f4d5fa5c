package format

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// EncodeYAML returns val as one block-style document that ends in a newline.
// It keeps the order of keys, and YAML 1.1 and 1.2 parsers decode it identically.
func EncodeYAML(val value.Value) ([]byte, error) {
	node, err := newYAMLNode(val)
	if err != nil {
		return nil, err
	}
	return yaml.Dump(node, yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

func newYAMLNode(val value.Value) (*yaml.Node, error) {
	switch val := val.(type) {
	case value.String:
		return newYAMLString(string(val))
	case value.List:
		return newYAMLCollection(yaml.SequenceNode, val)
	case value.Struct:
		return newYAMLNode(value.Dict(val))
	case value.Dict:
		return newYAMLCollection(yaml.MappingNode, value.FlattenEntries(val))
	case value.Bytes:
		encoded := base64.StdEncoding.EncodeToString([]byte(val))
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!binary", Style: yaml.TaggedStyle | yaml.DoubleQuotedStyle, Value: encoded}, nil
	}
	text, err := formatYAMLScalar(val)
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text}, err
}

func newYAMLCollection(kind yaml.Kind, items value.List) (_ *yaml.Node, err error) {
	node := &yaml.Node{Kind: kind, Content: make([]*yaml.Node, len(items))}
	for i, item := range items {
		if node.Content[i], err = newYAMLNode(item); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// yamlKeywords are the words that YAML 1.1 resolves to a bool or null.
var yamlKeywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

// newYAMLString quotes text unless it starts with a letter and is not a keyword,
// in which case no schema resolves it to another type.
func newYAMLString(text string) (*yaml.Node, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("YAML cannot represent a string that is not valid UTF-8")
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	first, _ := utf8.DecodeRuneInString(text)
	needsEscape := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if !unicode.IsLetter(first) || slices.Contains(yamlKeywords, strings.ToLower(text)) || strings.ContainsFunc(text, needsEscape) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, nil
}

func formatYAMLScalar(val value.Value) (string, error) {
	switch value := val.(type) {
	case nil, value.None:
		return "null", nil
	case value.Bool:
		return strconv.FormatBool(bool(value)), nil
	case value.Float:
		if math.IsNaN(float64(value)) {
			return ".nan", nil
		} else if math.IsInf(float64(value), 1) {
			return ".inf", nil
		} else if math.IsInf(float64(value), -1) {
			return "-.inf", nil
		}
	case value.Int, value.BigInt, value.Decimal, value.Time:
	default:
		return "", fmt.Errorf("YAML cannot represent a %s", value.Type())
	}
	text, err := value.Text(val)
	if !strings.Contains(text, ".") {
		text = strings.Replace(text, "e", ".0e", 1) // a YAML 1.1 float needs a decimal point
	}
	return text, err
}
