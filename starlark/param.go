package starlark

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/spelling"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

var paramTypes = []string{"string", "int", "float", "bool", "list", "dict"}

func builtinParam(c Call) (starlark.Value, error) {
	p, err := c.describeParam()
	if err != nil {
		return nil, err
	}
	if index := slices.IndexFunc(c.flow.Params, func(q engine.Param) bool { return q.Name == p.Name }); index >= 0 {
		first := c.flow.Params[index]
		if p.Default != nil && (first.Default == nil || !isEqualData(p.Default, first.Default)) || p.Type != "" && p.Type != first.Type {
			return nil, lang.NewError(fmt.Sprintf("the parameter %s is declared twice, with different defaults or types", p.Name),
				"declare it once and keep its value in a variable")
		}
		return importTainted(c.flow.Inputs.Params.Get(p.Name)), nil
	}
	p.Type = cmp.Or(p.Type, "string")
	if !value.IsNone(p.Default) {
		if p.Default, err = coerceParam(p, p.Default); err != nil {
			return nil, fmt.Errorf("the default of the parameter %s %w", p.Name, err)
		}
	}
	c.flow.Params = append(c.flow.Params, p)
	v, err := c.resolveParam(p)
	if err != nil {
		return nil, err
	}
	c.flow.Inputs.Params = append(c.flow.Inputs.Params, value.Entry{Key: p.Name, Value: v})
	return importTainted(v), nil
}

// describeParam returns the parameter that c declares. Type is empty if it cannot be inferred.
func (c Call) describeParam() (p engine.Param, err error) {
	var fallback starlark.Value
	var choices starlark.Iterable
	var secret optionalBool
	if err := c.Unpack("name", &p.Name, "default?", &fallback, "type??", &p.Type, "choices??", &choices, "help??", &p.Help, "secret??", &secret); err != nil {
		return p, err
	}
	if !isVariableName(p.Name) {
		return p, fmt.Errorf("%q is not a valid parameter name: -p name=value requires a name without spaces or =", p.Name)
	}
	if err := c.setParamSecrecy(p.Name, secret); err != nil {
		return p, err
	}
	if fallback != nil {
		if p.Default, err = Export(fallback); err != nil {
			return p, err
		}
	}
	if choices != nil {
		if p.Choices, err = new(exporter).exportIterable(choices); err != nil {
			return p, err
		}
	}
	if value.HasReference(value.List{p.Default, p.Choices}) {
		return p, lang.NewError("a parameter is recorded with the run, so its default cannot be a secret or a step's result",
			"use default = None, and choose between the two with an if")
	}
	p.Type = cmp.Or(p.Type, inferParamType(p))
	if p.Type != "" && !slices.Contains(paramTypes, p.Type) {
		return p, newChoiceError("a parameter's type", p.Type, paramTypes)
	}
	return p, nil
}

// inferParamType returns the type of the default or the first choice of p, or "" if it has neither.
func inferParamType(p engine.Param) string {
	if !value.IsNone(p.Default) {
		return p.Default.Type()
	} else if len(p.Choices) > 0 {
		return p.Choices[0].Type()
	}
	return ""
}

// resolveParam returns the value of p, which is the last parameter of the flow so far.
func (e *evaluation) resolveParam(p engine.Param) (value.Value, error) {
	v, isGiven := e.request.Params.Typed.Lookup(p.Name)
	if !isGiven {
		v, isGiven = e.recorded.Params.Lookup(p.Name)
	}
	for _, entry := range e.request.Params.Text {
		if text, ok := entry.Value.(value.String); ok && entry.Key == p.Name {
			v, isGiven = parseParam(p, string(text)), true
		}
	}
	if isGiven && (!value.IsNone(v) || p.Default != value.Value(value.None{})) {
		v, err := coerceParam(p, v)
		if err == nil {
			return v, nil
		} else if err = fmt.Errorf("the parameter %s %w", p.Name, err); !e.request.Form {
			return nil, paramError{err, p.Name}
		}
		e.flow.Params[len(e.flow.Params)-1].Error = err.Error()
	}
	switch {
	case p.Default != nil:
		return p.Default, nil
	case e.request.Describe:
		e.flow.Placeholders = append(e.flow.Placeholders, p.Name)
		return newPlaceholder(p), nil
	}
	hints := []string{fmt.Sprintf("pass it with -p %s=VALUE", p.Name)}
	if misspelled := spelling.FindNearest(p.Name, e.listGivenParams()); misspelled != "" {
		hints = append(hints, fmt.Sprintf("%s was given; is that a misspelling?", misspelled))
	}
	return nil, paramError{lang.NewError(fmt.Sprintf("the parameter %s (%s) is required", p.Name, cmp.Or(p.Help, p.Type)), hints...), p.Name}
}

func (e *evaluation) listGivenParams() (names []string) {
	for _, entry := range slices.Concat(e.request.Params.Typed, e.request.Params.Text) {
		names = append(names, entry.Key)
	}
	return names
}

func (e *evaluation) checkGivenParams() error {
	var declared []string
	for _, p := range e.flow.Params {
		declared = append(declared, p.Name)
	}
	for _, name := range e.listGivenParams() {
		if !slices.Contains(declared, name) && !e.request.Form {
			return lang.Position{File: formatPath(e.request.DisplayDir, e.flow.File)}.Wrap(lang.NewError(
				fmt.Sprintf("the flow has no parameter %s%s", name, lang.FormatSuggestion(name, declared)),
				"its parameters are: "+cmp.Or(strings.Join(declared, ", "), "none")))
		}
	}
	return nil
}

// boolWords alternate between false and true.
var boolWords = []string{"false", "true", "no", "yes", "off", "on", "0", "1"}

// parseParam parses a command-line value. Text that is not of p.Type remains a string, which coerceParam rejects.
func parseParam(p engine.Param, text string) value.Value {
	trimmed := strings.TrimSpace(text)
	switch p.Type {
	case "int":
		if n, ok := new(big.Int).SetString(trimmed, 10); ok {
			return value.Integer(n)
		}
	case "float":
		if x, err := strconv.ParseFloat(trimmed, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return value.Float(x)
		}
	case "bool":
		if index := slices.Index(boolWords, strings.ToLower(trimmed)); index >= 0 {
			return value.Bool(index%2 == 1)
		}
	case "list", "dict":
		if p.Type == "list" && !strings.HasPrefix(trimmed, "[") {
			return parseListItems(p, trimmed)
		}
		if v, err := value.ParseJSON([]byte(trimmed)); err == nil {
			return v
		}
	}
	return value.String(text)
}

// splitListItems returns the lines of text if it has several and none ends with a
// comma, as in a column copied from a spreadsheet. Otherwise it splits at commas.
func splitListItems(text string) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) > 1 && !slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), ",") }) {
		return lines
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
}

// parseListItems parses the items of text as the common item type of p's default and choices.
func parseListItems(p engine.Param, text string) value.Value {
	examples, _ := p.Default.(value.List)
	examples = slices.Concat(examples, p.Choices)
	item := engine.Param{Type: "string"}
	if len(examples) > 0 && !slices.ContainsFunc(examples, func(v value.Value) bool { return v.Type() != examples[0].Type() }) {
		item.Type = examples[0].Type()
	}
	list := value.List{}
	for _, word := range splitListItems(text) {
		if word = strings.TrimSpace(word); word == "" {
			continue
		}
		v := parseParam(item, word)
		if v.Type() != item.Type {
			return value.String(text)
		}
		list = append(list, v)
	}
	return list
}

// coerceParam converts v to p.Type and checks p.Choices. The caller prefixes the error with the parameter's name.
func coerceParam(p engine.Param, v value.Value) (value.Value, error) {
	if n, isInt := v.(value.Int); isInt && p.Type == "float" {
		v = value.Float(n)
	}
	if d, isDecimal := v.(value.Decimal); isDecimal && p.Type == "float" && !math.IsInf(d.Float64(), 0) {
		v = value.Float(d.Float64())
	}
	if v.Type() != p.Type {
		typeDescriptions := map[string]string{
			"string": "a string", "int": "an integer", "float": "a number", "bool": "true or false",
			"list": "a list, as JSON or as a,b,c with items like its default's", "dict": "a JSON object",
		}
		return nil, fmt.Errorf("must be %s, not %s", typeDescriptions[p.Type], formatBrief(v))
	}
	for _, item := range value.WrapInList(v) {
		if len(p.Choices) > 0 && !slices.ContainsFunc(p.Choices, func(choice value.Value) bool { return isEqualData(choice, item) }) {
			return nil, fmt.Errorf("must be one of %s, not %s", formatBrief(p.Choices), formatBrief(item))
		}
	}
	return v, nil
}

// containsPlaceholder reports whether args may contain the placeholder of a missing
// parameter, which an action's Check would reject.
func (e *evaluation) containsPlaceholder(args value.Dict) bool {
	return slices.ContainsFunc(e.flow.Placeholders, func(name string) bool {
		return bytes.Contains(value.AppendStored(nil, args), []byte(engine.FormatPlaceholder(name)))
	})
}

func newPlaceholder(p engine.Param) value.Value {
	if len(p.Choices) > 0 && p.Type != "list" {
		return p.Choices[0]
	}
	return map[string]value.Value{
		"string": value.String(engine.FormatPlaceholder(p.Name)), "int": value.Int(1), "float": value.Float(1), "bool": value.Bool(false),
		"list": value.List{}, "dict": value.Dict{},
	}[p.Type]
}

func isEqualData(a, b value.Value) bool {
	if n, isInt := a.(value.Int); isInt && b == value.Value(value.Float(n)) {
		return true
	}
	return bytes.Equal(value.AppendStored(nil, a), value.AppendStored(nil, b))
}

func formatBrief(v value.Value) string { return lang.Truncate(Import(v).String()) }
