package value_test

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestStoredValuesRoundTrip(t *testing.T) {
	for _, val := range []value.Value{
		value.None{}, value.Int(9007199254740993), value.Integer(new(big.Int).Lsh(big.NewInt(1), 80)),
		value.Float(1), value.Float(1e300), value.Float(math.Inf(-1)), value.String("a\x00\x7f\xff\""),
		value.Bytes("\x00\x01"), value.Time{Time: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)}, value.List{},
		value.Dict{{Key: "z", Value: value.Int(1)}, {Key: "a", Value: value.List{value.Bool(true)}}},
		value.Dict{{Key: "$bytes", Value: value.List{value.String("AA==")}}},
		value.Struct{{Key: "\xff", Value: value.None{}}},
	} {
		stored := value.AppendStored(nil, val)
		if got, err := value.ParseStored(stored); err != nil || !reflect.DeepEqual(got, val) {
			t.Errorf("%#v was stored as %s and was decoded as %#v, %v", val, stored, got, err)
		}
	}
}

func TestJSONPreservesNumbersAndOrder(t *testing.T) {
	const text = `{"z":9007199254740993,"a":[1.0,1,123456789012345678901234567890,1e+300],"$x":null}`
	val, err := value.ParseJSON([]byte("\ufeff" + text + "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := value.AppendJSON(nil, val); string(got) != text {
		t.Errorf("got %s", got)
	}
}

func TestInvalidJSONReportsPositionAndCause(t *testing.T) {
	for text, expected := range map[string]string{
		"":                         "the input is empty",
		"{\n  \"a\": nope}":        "line 2, column 9",
		`{"a": 1, "a": 2}`:         `column 10: duplicate key "a"`,
		`{"a": 1,}`:                "missing value before or after a comma",
		`[1,,2]`:                   "missing value before or after a comma",
		`"\ud83dhidden"`:           "unpaired surrogate",
		"\"caf\xe9\"":              "convert the text first",
		"{}\n{}\n":                 "JSON Lines",
		"1 2":                      "unexpected text after",
		"// note\n1":               "JSON has no comments",
		"[1 /* note */]":           "JSON has no comments",
		"[NaN]":                    "JSON has no NaN",
		"```json\n1\n```":          "code fence",
		"[1e999999]":               "limit for a decimal",
		strings.Repeat("[", 1<<20): "nested more than 1000 deep",
	} {
		if _, err := value.ParseJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.20q: got %v, expected %q", text, err, expected)
		}
	}
}

func FuzzParseJSON(f *testing.F) {
	f.Add([]byte(`{"$time":[1.5,"\u00e9",{"":-0}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = value.ParseStored(data) // a corrupt record must not cause a panic
		val, err := value.ParseJSON(data)
		if err != nil {
			return
		}
		if got, err := value.ParseStored(value.AppendStored(nil, val)); err != nil || !reflect.DeepEqual(got, val) {
			t.Errorf("%#v was decoded as %#v, %v", val, got, err)
		}
	})
}
