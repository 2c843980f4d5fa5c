package format

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// DecodeYAML returns the value of each document in text, except for empty
// documents. Scalars follow the YAML 1.2 core schema, except that a number with a leading zero is a string.
// A key is its source text, and merge keys (<<) are applied.
func DecodeYAML(text string) (value.List, error) {
	// The parser accepts only "%YAML 1.1", although the directive does not affect parsing.
	text = versionDirective().ReplaceAllString(trimBOM(text), "${1}1.1")
	loader, err := yaml.NewLoader(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	documents := value.List{}
	decoder := yamlDecoder{expanding: map[*yaml.Node]bool{}}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, wrapYAMLError(err, text)
		}
		for _, root := range document.Content {
			if root.Kind == yaml.ScalarNode && root.Style == 0 && root.Value == "" {
				continue
			}
			value, err := decoder.decodeNode(root, 0)
			if err != nil {
				return nil, err
			}
			documents = append(documents, value)
		}
	}
}

// colonAndNoBreakSpace looks like the separator of a key, but is not one. It occurs in text copied from a web page.
const colonAndNoBreakSpace = ":\u00a0"

var errNoBreakSpace = errors.New("a no-break space (U+00A0) follows a colon; replace it with a space, or quote the string")

func wrapYAMLError(err error, text string) error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || loadErr.Mark.Line == 0 {
		return fmt.Errorf("invalid YAML: %w", err)
	}
	message := loadErr.Message
	if loadErr.ContextMsg != "" && loadErr.ContextMark.Line != loadErr.Mark.Line {
		message += fmt.Sprintf(" %s that starts at line %d", loadErr.ContextMsg, loadErr.ContextMark.Line)
	}
	if lines := strings.Split(text, "\n"); loadErr.Mark.Line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[loadErr.Mark.Line-1], " "), "\t") {
		message += "; indent with spaces, not tabs"
	}
	if before, _, found := strings.Cut(text, colonAndNoBreakSpace); found {
		message += fmt.Sprintf("; on line %d, %v", strings.Count(before, "\n")+1, errNoBreakSpace)
	}
	return newPositionError("YAML", loadErr.Mark.Line, loadErr.Mark.Column, errors.New(message))
}

type yamlDecoder struct {
	// expanding contains the anchored nodes whose aliases are being decoded.
	expanding map[*yaml.Node]bool
	// aliasBytes is the approximate size of all alias expansions so far.
	aliasBytes int
}

func newYAMLError(node *yaml.Node, cause error) error {
	return newPositionError("YAML", node.Line, node.Column, cause)
}

func (d *yamlDecoder) decodeNode(node *yaml.Node, depth int) (value.Value, error) {
	const bytesPerNode = 16
	if len(d.expanding) > 0 {
		if d.aliasBytes += bytesPerNode + len(node.Value); d.aliasBytes > value.MaxValueBytes {
			return nil, newYAMLError(node, errors.New("the aliases expand to more than 64 MB, the limit for a value"))
		}
	}
	switch {
	case depth > value.MaxValueDepth:
		return nil, newYAMLError(node, errTooDeep)
	case node.Kind == yaml.AliasNode:
		return d.decodeAlias(node, depth)
	case node.Kind == yaml.ScalarNode:
		value, err := decodeYAMLScalar(node)
		if err != nil {
			return nil, newYAMLError(node, err)
		}
		return value, nil
	case node.Kind == yaml.SequenceNode && node.ShortTag() == "!!seq":
		return d.decodeSequence(node, depth+1)
	case node.Kind == yaml.MappingNode && node.ShortTag() == "!!map":
		return d.decodeMapping(node, depth+1)
	}
	return nil, newYAMLError(node, newTagError(node))
}

func newTagError(node *yaml.Node) error {
	return fmt.Errorf("the tag %s is not supported; if it is part of a string, quote the string", node.ShortTag())
}

func (d *yamlDecoder) decodeAlias(node *yaml.Node, depth int) (value.Value, error) {
	if d.expanding[node.Alias] {
		return nil, newYAMLError(node, fmt.Errorf("the anchor &%s contains an alias of itself", node.Value))
	}
	d.expanding[node.Alias] = true
	defer delete(d.expanding, node.Alias)
	return d.decodeNode(node.Alias, depth)
}

func (d *yamlDecoder) decodeSequence(node *yaml.Node, depth int) (_ value.List, err error) {
	list := make(value.List, len(node.Content))
	for i, item := range node.Content {
		if list[i], err = d.decodeNode(item, depth); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// decodeMapping gives explicit keys precedence over merged keys, and an earlier
// merged mapping precedence over a later one.
func (d *yamlDecoder) decodeMapping(node *yaml.Node, depth int) (value.Dict, error) {
	seen, err := collectYAMLKeys(node)
	if err != nil {
		return nil, err
	}
	dict := make(value.Dict, 0, len(seen))
	for i := 0; i < len(node.Content); i += 2 {
		key := resolveAlias(node.Content[i])
		if len(d.expanding) > 0 || key != node.Content[i] {
			d.aliasBytes += len(key.Value)
		}
		val, err := d.decodeNode(node.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		if !isMergeKey(key) {
			dict = append(dict, value.Entry{Key: key.Value, Value: val})
		} else if dict, err = appendMerged(dict, val, seen); err != nil {
			return nil, newYAMLError(key, err)
		}
	}
	return dict, nil
}

func collectYAMLKeys(mapping *yaml.Node) (map[string]bool, error) {
	keys := make(map[string]bool, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		switch key := resolveAlias(mapping.Content[i]); {
		case key.Kind != yaml.ScalarNode:
			return nil, newYAMLError(key, errors.New("a key must be a scalar; quote a string that starts with {{"))
		case isMergeKey(key):
		case keys[key.Value]:
			return nil, newYAMLError(key, fmt.Errorf("duplicate key %q", key.Value))
		default:
			keys[key.Value] = true
		}
	}
	return keys, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isMergeKey(key *yaml.Node) bool { return key.Value == "<<" && key.Style&^yaml.TaggedStyle == 0 }

// appendMerged appends the entries of merged, a dict or a list of dicts, whose keys are not in seen.
func appendMerged(dict value.Dict, merged value.Value, seen map[string]bool) (value.Dict, error) {
	for _, source := range value.WrapInList(merged) {
		entries, isDict := source.(value.Dict)
		if !isDict {
			return nil, fmt.Errorf("the merge key << expects a mapping or a list of mappings, not a value of type %s", source.Type())
		}
		for _, entry := range entries {
			if !seen[entry.Key] {
				seen[entry.Key], dict = true, append(dict, entry)
			}
		}
	}
	return dict, nil
}

func decodeYAMLScalar(node *yaml.Node) (value.Value, error) {
	switch {
	case node.Style&yaml.TaggedStyle != 0:
		return decodeTaggedScalar(node)
	case node.Style != 0:
		return value.String(node.Value), nil
	case strings.Contains(node.Value, colonAndNoBreakSpace):
		return nil, errNoBreakSpace
	case leadingZero().MatchString(node.Value): // a code such as 02134, which YAML 1.1 and 1.2 read as different numbers
		return value.String(node.Value), nil
	}
	return resolveCoreScalar(node.Value)
}

func decodeTaggedScalar(node *yaml.Node) (value.Value, error) {
	tag := node.ShortTag()
	mismatch := fmt.Errorf("the value is not a valid %s", tag)
	switch tag {
	case "!!str":
		return value.String(node.Value), nil
	case "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return nil, mismatch
		}
		return value.Bytes(decoded), nil
	case "!!timestamp":
		var instant time.Time
		if node.Decode(&instant) != nil {
			return nil, mismatch
		}
		return value.Time{Time: instant}, nil
	case "!!null", "!!bool", "!!int", "!!float":
		val, err := resolveCoreScalar(node.Value)
		if err == nil && tag == "!!float" && val.Type() == "int" {
			digits, _ := value.Text(val) // an int always has a text form
			return value.ParseNumber(digits + ".0")
		}
		if err == nil && coreTags[val.Type()] != tag {
			return nil, mismatch
		}
		return val, err
	}
	return nil, newTagError(node)
}

var coreTags = map[string]string{"None": "!!null", "bool": "!!bool", "int": "!!int", "float": "!!float", "decimal": "!!float"}

var (
	versionDirective  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^((?:[#%].*\n|\s*\n)*%YAML +)1\.2\b`) })
	coreDecimalNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`) })
	leadingZero       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-+]?0\d`) })
	corePrefixedInt   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^0(o[0-7]+|x[0-9a-fA-F]+)$`) })
)

// resolveCoreScalar applies the YAML 1.2 core schema to a plain scalar. The
// library's resolver also applies YAML 1.1 rules, and rounds long numbers.
func resolveCoreScalar(text string) (value.Value, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return value.None{}, nil
	case "true", "True", "TRUE":
		return value.Bool(true), nil
	case "false", "False", "FALSE":
		return value.Bool(false), nil
	case ".nan", ".NaN", ".NAN":
		return value.Float(math.NaN()), nil
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return value.Float(math.Inf(1)), nil
	case "-.inf", "-.Inf", "-.INF":
		return value.Float(math.Inf(-1)), nil
	}
	if coreDecimalNumber().MatchString(text) {
		return value.ParseNumber(text)
	}
	if corePrefixedInt().MatchString(text) {
		number, _ := new(big.Int).SetString(text, 0) // the pattern has validated the digits
		return value.Integer(number), nil
	}
	return value.String(text), nil
}
