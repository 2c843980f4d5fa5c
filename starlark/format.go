package starlark

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// interpolateString implements format % operand.
func interpolateString(format string, operand starlark.Value) (starlark.Value, error) {
	args, isTuple := operand.(starlark.Tuple)
	if !isTuple {
		args = starlark.Tuple{operand}
	}
	named, _ := operand.(*starlark.Dict)
	var t textBuilder
	used := 0
	for {
		before, rest, found := strings.Cut(format, "%")
		t.AddString(before)
		if !found {
			break
		}
		var arg starlark.Value
		var err error
		switch {
		case strings.HasPrefix(rest, "%"):
			t.AddString(rest[:1])
			format = rest[1:]
			continue
		case strings.HasPrefix(rest, "("):
			if arg, rest, err = parseNamedOperand(rest[1:], operand); err != nil {
				return nil, err
			}
		case used < len(args):
			arg = args[used]
		default:
			return nil, errors.New("not enough arguments for format string")
		}
		verb := len(rest) - len(strings.TrimLeft(rest, "-+0123456789."))
		if verb == len(rest) {
			return nil, errors.New("incomplete format")
		}
		if err := t.addFormatted(rest[:verb+1], arg); err != nil {
			return nil, err
		}
		format = rest[verb+1:]
		used++
	}
	if used < len(args) && named == nil {
		return nil, errors.New("too many arguments for format string")
	}
	return t.buildValue()
}

// parseNamedOperand parses "key)" at the start of format and returns operand[key].
func parseNamedOperand(format string, operand starlark.Value) (arg starlark.Value, rest string, err error) {
	key, rest, isTerminated := strings.Cut(format, ")")
	mapping, isMapping := operand.(starlark.Mapping)
	if !isTerminated {
		return nil, "", errors.New("incomplete format key")
	}
	if !isMapping {
		return nil, "", errors.New("format requires a mapping")
	}
	arg, found, err := mapping.Get(starlark.String(key))
	if err == nil && !found {
		err = fmt.Errorf("key not found: %s", key)
	}
	return arg, rest, err
}

// addFormatted appends v formatted with directive, such as "s" or "05d".
func (t *textBuilder) addFormatted(directive string, v starlark.Value) error {
	if t.isTooLarge() {
		return errTooLarge
	}
	if directive == "s" && t.addValue(v) {
		return nil
	}
	if h := asHandle(v); h != nil {
		return h.newNotValueError()
	}
	if !strings.Contains("srdioxXeEfFgGc%", directive[len(directive)-1:]) {
		return fmt.Errorf("unknown conversion %%%s", directive)
	}
	found, err := inspectValues(v)
	if err != nil {
		return err
	}
	if found.hasReference {
		deferred, err := deferOperation(opFormat, starlark.String(directive), v)
		t.addValue(deferred)
		return err
	}
	formatted, err := formatValue(directive, v)
	t.addValue(taint.Mark(formatted, found.level))
	return err
}

// formatValue extends Starlark's % conversions with width and precision.
func formatValue(directive string, v starlark.Value) (string, error) {
	flags, verb := directive[:len(directive)-1], directive[len(directive)-1:]
	if width, precision, grouped := strings.Cut(flags, ","); grouped {
		return formatGrouped(width, precision+verb, v)
	}
	if !isWidthAndPrecision(strings.TrimLeft(flags, "-+")) {
		return "", fmt.Errorf("unknown conversion %%%s", directive)
	}
	if n, ok := v.(starlark.Int); ok && (directive == "d" || directive == "s") {
		return n.String(), nil
	}
	// Times and floats use the same format as a resolved reference: RFC 3339, and no exponent.
	if instant, ok := v.(startime.Time); ok && verb == "s" {
		v = starlark.String(time.Time(instant).Format(time.RFC3339Nano))
	}
	if number, ok := v.(starlark.Float); ok && verb == "s" {
		if formatted, err := value.Text(value.Float(number)); err == nil {
			v = starlark.String(formatted)
		}
	}
	if number, ok := v.(decimal); ok && strings.Contains("eEfFgG", verb) {
		return number.format(flags, verb), nil
	} else if ok && strings.Contains("dioxX", verb) {
		v = number.toInt()
	}
	plain, err := starlark.Binary(syntax.PERCENT, starlark.String("%"+verb), starlark.Tuple{v})
	if err != nil {
		return "", err
	}
	var operand any = string(plain.(starlark.String))
	switch {
	case flags == "":
		return operand.(string), nil
	case strings.Contains("dioxX", verb):
		n, _ := starlark.NumberToInt(v) // the % operation above validated v
		operand, verb = n.BigInt(), strings.Replace(verb, "i", "d", 1)
	case strings.Contains("eEfFgG", verb):
		operand, _ = starlark.AsFloat(v)
	default:
		verb = "s"
	}
	return fmt.Sprintf("%"+flags+verb, operand), nil
}

func formatGrouped(width, directive string, v starlark.Value) (string, error) {
	if strings.Contains(width, "+") {
		width, directive = strings.ReplaceAll(width, "+", ""), "+"+directive
	}
	number, err := formatValue(directive, v)
	if err != nil {
		return "", err
	}
	unsigned := strings.TrimLeft(number, "+-")
	start, end := len(number)-len(unsigned), len(number)-len(strings.TrimLeft(unsigned, "0123456789"))
	for offset := end - 3; offset > start; offset -= 3 {
		number = number[:offset] + "," + number[offset:]
	}
	return formatValue(width+"s", starlark.String(number))
}

func isWidthAndPrecision(s string) bool {
	const maxDigits = 4
	width, precision, _ := strings.Cut(s, ".")
	return len(width) <= maxDigits && len(precision) <= maxDigits && strings.Trim(width+precision, "0123456789") == ""
}

// formatFields implements format.format(*args, **kwargs).
func formatFields(format string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var t textBuilder
	fields := formatArguments{args: args, kwargs: kwargs}
	for {
		brace := strings.IndexAny(format, "{}")
		if brace < 0 {
			t.AddString(format)
			return t.buildValue()
		}
		if brace+1 < len(format) && format[brace+1] == format[brace] {
			t.AddString(format[:brace+1])
			format = format[brace+2:]
			continue
		}
		field, rest, isTerminated := strings.Cut(format[brace+1:], "}")
		if format[brace] == '}' || !isTerminated {
			return nil, fmt.Errorf("format: unmatched '%c'", format[brace])
		}
		t.AddString(format[:brace])
		field, spec, _ := strings.Cut(field, ":")
		name, conversion, _ := strings.Cut(field, "!")
		v, err := fields.lookUpField(name)
		if err != nil {
			return nil, err
		}
		directive, err := convertFormatSpec(spec, conversion, v)
		if err != nil {
			return nil, err
		}
		if err := t.addFormatted(directive, v); err != nil {
			return nil, err
		}
		format = rest
	}
}

type formatArguments struct {
	args      starlark.Tuple
	kwargs    []starlark.Tuple
	nextIndex int
	numbered  bool
}

func (f *formatArguments) lookUpField(name string) (starlark.Value, error) {
	index, err := strconv.ParseUint(name, 10, 31)
	switch {
	case name == "":
		index = uint64(f.nextIndex)
		f.nextIndex++
	case err == nil:
		f.numbered = true
	default:
		for _, pair := range f.kwargs {
			if pair[0] == starlark.String(name) {
				return pair[1], nil
			}
		}
		return nil, fmt.Errorf("format: keyword %s not found", name)
	}
	if f.numbered && f.nextIndex > 0 {
		return nil, errors.New("format: {} and numbered fields cannot be mixed")
	}
	if index >= uint64(len(f.args)) {
		return nil, errors.New("format: there are more fields than arguments")
	}
	return f.args[index], nil
}

// convertFormatSpec converts spec, the text after the colon in "{:>8.2f}", to a % directive.
func convertFormatSpec(spec, conversion string, v starlark.Value) (string, error) {
	if conversion != "" && conversion != "s" && conversion != "r" {
		return "", fmt.Errorf("format: unknown conversion %q", conversion)
	}
	verb := cmp.Or(conversion, "s")
	if spec == "" {
		return verb, nil
	}
	size := strings.TrimLeft(spec, "<>+")
	flags := strings.NewReplacer("<", "-", ">", "").Replace(spec[:len(spec)-len(size)])
	switch last := spec[len(spec)-1:]; {
	case strings.Contains("sdoxXeEfFgG", last):
		size, verb = size[:len(size)-1], last
	case v.Type() == "int":
		verb = "d"
	case v.Type() != "string" && last != "%" && (strings.Contains(size, ".") || size == spec):
		return "", lang.NewError(fmt.Sprintf("format: {:%s} needs a type for a %s, such as {:%[1]sf} or {:%[1]sd}", spec, v.Type()))
	}
	if width, precision, grouped := strings.Cut(size, ","); !isWidthAndPrecision(width+precision) || grouped && !supportsGrouping(width, precision, verb) {
		return "", lang.NewError(fmt.Sprintf("format: {:%s} is not supported", spec), "a field accepts < or >, a width, a comma, a precision and a type, as in {:>12,.2f}")
	}
	if verb == "s" && flags == "" && spec[0] != '>' {
		flags = "-"
	}
	return flags + size + verb, nil
}

func supportsGrouping(width, precision, verb string) bool {
	return strings.Contains("dfF", verb) && !strings.HasPrefix(width, "0") && !strings.Contains(width, ".") && (precision == "" || precision[0] == '.')
}
