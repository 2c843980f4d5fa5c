package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// ParseJSON parses one JSON document, preserving big integers, the int/float distinction and the key order. A duplicate
// key is an error.
func ParseJSON(data []byte) (Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	value, err := readJSON(decoder, MaxValueDepth, func(d Dict) (Value, error) { return d, nil })
	if err == nil {
		if _, err = decoder.ReadToken(); errors.Is(err, io.EOF) {
			return value, nil
		} else if err == nil {
			err = errors.New("unexpected text after the first value")
			if first, _, isMultiline := bytes.Cut(data, []byte("\n")); isMultiline && jsontext.Value(first).IsValid() {
				err = fmt.Errorf("%w; if the input is JSON Lines, decode each line separately", err)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("not valid JSON: the input is empty")
	}
	offset := decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, DescribeJSONError(syntax)
	}
	before := data[:min(int(offset), len(data))]
	line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
	return nil, fmt.Errorf("not valid JSON at line %d, column %d: %w", line, column, err)
}

// DescribeJSONError returns the cause of syntax without its position, and without any value, which may be secret.
func DescribeJSONError(syntax *jsontext.SyntacticError) error {
	switch text := syntax.Err.Error(); {
	case errors.Is(syntax, jsontext.ErrDuplicateName):
		return fmt.Errorf("duplicate key %q", syntax.JSONPointer.LastToken())
	case strings.HasPrefix(text, "invalid character ',' at start of value"):
		return errors.New("missing value before or after a comma")
	case strings.HasPrefix(text, "invalid character '/'") && !strings.Contains(text, " in "):
		return fmt.Errorf("%w; JSON has no comments", syntax.Err)
	case strings.HasPrefix(text, "invalid character 'N' at start of value"), strings.HasPrefix(text, "invalid character 'I' at start of value"):
		return fmt.Errorf("%w; JSON has no NaN, Infinity or None, and a string needs quotes", syntax.Err)
	case strings.HasPrefix(text, "invalid character '`' at start of value"):
		return fmt.Errorf("%w; remove the Markdown code fence", syntax.Err)
	case strings.HasPrefix(text, "invalid surrogate pair"):
		return errors.New(`a \u escape contains an unpaired surrogate`)
	case strings.HasPrefix(text, "invalid UTF-8"):
		return errors.New("invalid UTF-8; convert the text first, as with iconv")
	}
	return syntax.Err
}

func readJSON(decoder *jsontext.Decoder, depth int, convertObject func(Dict) (Value, error)) (Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return None{}, nil
	case 't', 'f':
		return Bool(token.Bool()), nil
	case '"':
		return String(token.String()), nil
	case '0':
		return ParseNumber(token.String())
	}
	if depth == 0 {
		return nil, fmt.Errorf("nested more than %d deep, the limit for a value", MaxValueDepth)
	}
	if token.Kind() == '[' {
		list := List{}
		for decoder.PeekKind() != ']' {
			item, err := readJSON(decoder, depth-1, convertObject)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = decoder.ReadToken()
		return list, err
	}
	dict := Dict{}
	for {
		if token, err = decoder.ReadToken(); err != nil {
			return nil, err
		} else if token.Kind() == '}' {
			return convertObject(dict)
		}
		entry := Entry{Key: token.String()}
		if entry.Value, err = readJSON(decoder, depth-1, convertObject); err != nil {
			return nil, err
		}
		dict = append(dict, entry)
	}
}

// AppendJSON appends v as standard JSON, with times in RFC 3339 and bytes in base64. It returns an error for a value
// that JSON cannot represent.
func AppendJSON(out []byte, v Value) ([]byte, error) {
	var err error
	switch v := v.(type) {
	case nil, None:
		return append(out, "null"...), nil
	case Bool:
		return strconv.AppendBool(out, bool(v)), nil
	case Int:
		return strconv.AppendInt(out, int64(v), 10), nil
	case BigInt:
		return v.Append(out, 10), nil
	case Decimal:
		return append(out, v.String()...), nil
	case Float:
		if !v.isFinite() {
			return out, fmt.Errorf("JSON cannot represent the number %v", float64(v))
		}
		return v.appendText(out), nil
	case String:
		if out, err = jsontext.AppendQuote(out, v); err != nil {
			return out, errors.New("JSON cannot represent text that is not valid UTF-8; slice indices count bytes, so a slice may have split a multi-byte character")
		}
		return out, nil
	case Bytes:
		return jsontext.AppendQuote(out, base64.StdEncoding.EncodeToString([]byte(v)))
	case Time:
		return jsontext.AppendQuote(out, v.Format(time.RFC3339Nano))
	case List:
		return appendItems(out, v, AppendJSON)
	case Dict:
		return appendEntries(out, v, AppendJSON)
	case Struct:
		return appendEntries(out, v, AppendJSON)
	}
	return out, fmt.Errorf("JSON cannot represent a %s", v.Type())
}

type appender func([]byte, Value) ([]byte, error)

func appendItems(out []byte, items []Value, appendValue appender) (_ []byte, err error) {
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendValue(out, item); err != nil {
			return out, err
		}
	}
	return append(out, ']'), nil
}

func appendEntries(out []byte, entries []Entry, appendValue appender) (_ []byte, err error) {
	out = append(out, '{')
	for i, entry := range entries {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendValue(out, String(entry.Key)); err != nil {
			return out, err
		}
		if out, err = appendValue(append(out, ':'), entry.Value); err != nil {
			return out, err
		}
	}
	return append(out, '}'), nil
}

func (f Float) isFinite() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

func (f Float) format() string { return string(f.appendText(make([]byte, 0, 32))) }

// appendText always includes a point or an exponent, so that 1.0 is not parsed back as an integer.
func (f Float) appendText(out []byte) []byte {
	notation := byte('g')
	if size := math.Abs(float64(f)); size >= 1e-4 && size < 1e16 {
		notation = 'f'
	}
	start := len(out)
	out = strconv.AppendFloat(out, float64(f), notation, -1, 64)
	if f.isFinite() && !bytes.ContainsAny(out[start:], ".e") {
		out = append(out, ".0"...)
	}
	return out
}

var ErrNone = errors.New("it is None")

// Text formats the resolved value v for a command, URL or path: a string unchanged, a bool as a Starlark literal, a
// time in RFC 3339, and a container as JSON. None is an error.
func Text(v Value) (string, error) {
	switch v := v.(type) {
	case nil, None:
		return "", ErrNone
	case String:
		return string(v), nil
	case Bytes:
		return string(v), nil
	case Bool:
		if v {
			return "True", nil
		}
		return "False", nil
	case Time:
		return v.Format(time.RFC3339Nano), nil
	case Template:
		var text strings.Builder
		for _, part := range v {
			if part.Reference != nil {
				return "", errors.New("the string contains an unresolved reference")
			}
			text.WriteString(part.Text)
		}
		return text.String(), nil
	}
	out, err := AppendJSON(nil, v)
	return string(out), err
}

// DecodeJSON decodes user-written JSON into the pointer target. Its errors include the position and no Go type names.
func DecodeJSON(data []byte, target any, options ...json.Options) error {
	if _, err := ParseJSON(data); err != nil {
		return err
	}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), target, options...)
	mismatch, isMismatch := errors.AsType[*json.SemanticError](err)
	if !isMismatch {
		return err
	}
	subject := "the document"
	if mismatch.JSONPointer != "" {
		subject = fmt.Sprintf("the value at %q", mismatch.JSONPointer)
	}
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %q", mismatch.JSONPointer.LastToken())
	case mismatch.Err != nil:
		return fmt.Errorf("%s: %w", subject, mismatch.Err)
	}
	return fmt.Errorf("%s must be %s", subject, describeJSONType(mismatch.GoType))
}

func describeJSONType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a number"
}
