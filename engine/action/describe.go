package action

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Masker replaces secrets. It is implemented by secret.Mask.
type Masker interface {
	Text(text string) string
	Value(v value.Value) value.Value
}

// Describe returns the command, URL, SQL or paths of a, for display, with secrets masked. The arguments of a may be
// resolved or not: a reference is shown as {{step.field}}, and a secret() as {{$NAME}}. The result may have several
// lines. It is empty for call(), loop() and a join, and if a is nil or not in definitions.
func Describe(definitions []*Definition, a *engine.Action, mask Masker) string {
	index := slices.IndexFunc(definitions, func(d *Definition) bool { return a != nil && d.Name == a.Name })
	if index < 0 || len(definitions[index].Params) == 0 {
		return ""
	}
	definition, describe := definitions[index], definitions[index].Describe
	if describe == nil {
		describe = definition.describeOperands
	}
	// The arguments are masked before they are quoted, which could change the text of a secret.
	args := mask.Value(replaceReferences(a.Args)).(value.Dict)
	return mask.Text(strings.TrimSpace(describe(Args(args))))
}

// describeOperands returns the first argument and the Path arguments.
func (d *Definition) describeOperands(args Args) string {
	var operands []value.Value
	for _, param := range d.Params {
		if args.Has(param.Name) && (operands == nil || param.Path) {
			operands = append(operands, args.Get(param.Name))
		}
	}
	return FormatWords(operands...)
}

// FormatWords returns values as quoted shell words, for display. A list has one word for each item, and None has none.
func FormatWords(values ...value.Value) string {
	var words []string
	for _, v := range values {
		if value.IsNone(v) {
			continue
		}
		for _, item := range value.WrapInList(v) {
			word, err := syntax.Quote(FormatText(item), syntax.LangBash)
			if err != nil {
				word = strconv.Quote(FormatText(item))
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// FormatText returns the text of v for display, or "None" if it has none.
func FormatText(v value.Value) string {
	text, err := value.Text(v)
	if err != nil {
		return "None"
	}
	return text
}

// replaceReferences returns v with a String for each Template and each reference.
func replaceReferences(v value.Value) value.Value {
	switch v := v.(type) {
	case value.List:
		return value.MapList(v, replaceReferences)
	case value.Struct:
		return replaceReferences(value.Dict(v))
	case value.Dict:
		entries := slices.Clone(v)
		for i, entry := range v {
			entries[i].Value = replaceReferences(entry.Value)
		}
		return entries
	case value.Template:
		var text strings.Builder
		for _, part := range v {
			if part.Reference == nil {
				text.WriteString(part.Text)
			} else {
				text.WriteString(FormatText(replaceReferences(part.Reference)))
			}
		}
		return value.String(text.String())
	case value.Ref, value.Secret, value.RunError, value.Op:
		return value.String("{{" + formatExpression(v) + "}}")
	}
	return v
}

// formatExpression returns v in a notation similar to its source.
func formatExpression(v value.Value) string {
	switch v := v.(type) {
	case value.Ref:
		return strings.TrimSuffix(v.Step+"."+v.Field, ".")
	case value.Secret:
		return "$" + v.Name
	case value.RunError:
		return "run.error"
	case value.Op:
		return formatOperation(v)
	case value.List:
		return "[" + formatExpressions(v, ", ") + "]"
	case value.String, value.Template:
		return `"` + FormatText(replaceReferences(v)) + `"`
	}
	return FormatText(replaceReferences(v))
}

func formatOperation(op value.Op) string {
	if len(op.Operands) == 2 {
		switch {
		case op.Name == value.OpIndex:
			return formatExpressions(op.Operands, "[") + "]"
		case op.Name == value.OpAttribute:
			return formatExpression(op.Operands[0]) + "." + FormatText(op.Operands[1])
		case !strings.ContainsFunc(op.Name, unicode.IsLetter):
			return "(" + formatExpressions(op.Operands, " "+op.Name+" ") + ")"
		}
	}
	return op.Name + "(" + formatExpressions(op.Operands, ", ") + ")"
}

func formatExpressions(values []value.Value, separator string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = formatExpression(v)
	}
	return strings.Join(texts, separator)
}
