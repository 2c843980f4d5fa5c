package starlark

import (
	"math"
	"strings"
	"time"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// Literal returns source text that evaluates to v. The continuation lines of a long container start with indent.
func Literal(v value.Value, indent string) string {
	inner := indent + "    "
	var items []string
	switch v := v.(type) {
	case value.List:
		for _, item := range v {
			items = append(items, Literal(item, inner))
		}
		return formatContainer("[", items, "]", indent)
	case value.Dict:
		for _, entry := range v {
			items = append(items, Literal(value.String(entry.Key), "")+": "+Literal(entry.Value, inner))
		}
		return formatContainer("{", items, "}", indent)
	case value.Struct:
		for _, entry := range v {
			if !isIdentifier(entry.Key) {
				return "struct(**" + Literal(value.Dict(v), indent) + ")"
			}
			items = append(items, entry.Key+" = "+Literal(entry.Value, inner))
		}
		return formatContainer("struct(", items, ")", indent)
	case value.String:
		if text := string(v); strings.ToValidUTF8(text, "") != text {
			return syntax.Quote(text, true) // a string literal cannot contain invalid UTF-8
		}
	case value.Time:
		return `time.parse_time("` + v.Format(time.RFC3339Nano) + `")`
	case value.Decimal:
		return `decimal("` + v.String() + `")`
	case value.Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return `float("` + Import(v).String() + `")`
		}
	}
	return Import(v).String()
}

func isIdentifier(name string) bool {
	expr, _ := lang.Dialect().ParseExpr("", name, 0) // a syntax error returns a nil expr
	identifier, ok := expr.(*syntax.Ident)
	return ok && identifier.Name == name
}

func formatContainer(opening string, items []string, closing, indent string) string {
	const width = 80
	if line := strings.Join(items, ", "); items == nil || len(indent)+len(line) <= width && !strings.Contains(line, "\n") {
		return opening + line + closing
	}
	inner := "\n" + indent + "    "
	return opening + inner + strings.Join(items, ","+inner) + ",\n" + indent + closing
}
