package format_test

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ruflo-engine/ruflo/engine/format"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// checkDecoder decodes each key of cases. The value is the expected stored
// form or, after "error: ", a pattern for the expected error.
func checkDecoder[V value.Value](t *testing.T, decode func(string) (V, error), cases map[string]string) {
	t.Helper()
	for input, expected := range cases {
		val, err := decode(input)
		if pattern, isError := strings.CutPrefix(expected, "error: "); isError {
			if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
				t.Errorf("%.80q: got the error %v, expected %s", input, err, pattern)
			}
		} else if err != nil {
			t.Errorf("%.80q: %v", input, err)
		} else if actual := string(value.AppendStored(nil, val)); actual != expected {
			t.Errorf("%.80q:\n     got %s\nexpected %s", input, actual, expected)
		}
	}
}

func TestDecodeYAML(t *testing.T) {
	checkDecoder(t, format.DecodeYAML, map[string]string{
		"[no, on, y, 12:30, 2030-01-02, 1_000, 0b1, '7', true, ~, 02134, 08.5, !!int 010, 0, 0.5, 0o10, 0xff, +1, .5, 1e3]": `[["no","on","y","12:30","2030-01-02","1_000","0b1","7",true,null,"02134","08.5",10,0,0.5,8,255,1,0.5,1000.0]]`,
		"[123456789012345678901234567890, 12345678901234567.89, -.inf]":                                                     `[[123456789012345678901234567890,{"$decimal":["12345678901234567.89"]},{"$float":["-Inf"]}]]`,
		"[!!str 1, !!float 1, !!int '2', !!binary aGk=]":                                                                    `[["1",1.0,2,{"$bytes":["aGk="]}]]`,
		"!!timestamp 2030-01-02T03:04:05Z":                                                                                  `[{"$time":["2030-01-02T03:04:05Z","UTC"]}]`,
		"z: 1\n200: ok\non: push\n1.10: x\nempty:":                                                                          `[{"z":1,"200":"ok","on":"push","1.10":"x","empty":null}]`,
		"- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 0, <<: [*a, *b], z: 3, '<<': 4}":                                       `[[{"x":1,"y":1},{"y":2,"z":2},{"x":0,"y":1,"z":3,"<<":4}]]`,
		"\ufeff%YAML 1.2\r\n---\r\na: |\r\n  x\r\n  y\r\n":                                                                  `[{"a":"x\ny\n"}]`,
		"a: 1\n---\nnull\n---\n":                                                                                            `[{"a":1},null]`,
		"# only a comment\n":                                                                                                `[]`,
		`{"url": "a\/b"}`:                                                                                                   `[{"url":"a/b"}]`,
		"a: 1\nb: 2\na: 3":                                                                                                  `error: line 3, column 1: duplicate key "a"`,
		"a:\n\tb: 1":                                                                                                        `error: line 2, .*not tabs`,
		"a: 'x\nb: 1\n":                                                                                                     `error: quoted scalar that starts at line 1`,
		"a:\u00a01\nb: 2":                                                                                                   `error: on line 1, a no-break space`,
		"a:\n  b:\u00a01":                                                                                                   `error: line 2, column 3: a no-break space`,
		"a: !Ref b":                                                                                                         `error: line 1, column 4: the tag !Ref is not supported`,
		"a: !Sub [b]":                                                                                                       `error: the tag !Sub is not supported`,
		"a: !!int x":                                                                                                        `error: not a valid !!int`,
		"a: {{ name }}":                                                                                                     `error: a key must be a scalar`,
		"<<: 1":                                                                                                             `error: the merge key << expects a mapping`,
		"a: &a [*a]":                                                                                                        `error: &a contains an alias of itself`,
		"a: caf\xe9":                                                                                                        `error: UTF-8`,
		strings.Repeat("[", 2000) + strings.Repeat("]", 2000):                                                               `error: depth`,
	})
}

func TestYAMLAliasExpansionIsLimited(t *testing.T) {
	document := "- &a0 " + strings.Repeat("x", 1000) + "\n"
	for level := 1; level < 30; level++ {
		document += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", level, level-1)
	}
	checkDecoder(t, format.DecodeYAML, map[string]string{document: "error: aliases expand to more than 64 MB"})
}

func TestEncodeYAML(t *testing.T) {
	price, _ := value.ParseDecimal("19.90")
	encoded, err := format.EncodeYAML(value.Dict{
		{Key: "text", Value: value.Strings([]string{"plain text", "no", "00123", "12:30", "", "a: b", "two\nlines\n"})},
		{Key: "on", Value: value.List{price, value.Float(1e20), value.Float(math.Inf(-1)), value.None{}, value.Bytes("hi"), value.Dict{}}},
		{Key: "at", Value: value.Time{Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}},
	})
	const expected = `text:
- plain text
- "no"
- "00123"
- "12:30"
- ""
- 'a: b'
- |
  two
  lines
"on":
- 19.90
- 1.0e+20
- -.inf
- null
- !!binary "aGk="
- {}
at: 2030-01-02T03:04:05Z
`
	if err != nil || string(encoded) != expected {
		t.Errorf("got %v and\n%s", err, encoded)
	}
	if _, err := format.EncodeYAML(value.String("\xff")); err == nil {
		t.Error("invalid UTF-8 was encoded")
	}
}

func generateValue(depth int) *rapid.Generator[value.Value] {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("ae1 \n\t\r:#-.<'\"\\\u0085\u2028\ufeff"))), rapid.SampledFrom([]string{"<<", "null", "~"}))
	return rapid.Custom(func(t *rapid.T) value.Value {
		switch kind := rapid.IntRange(0, 6).Draw(t, "kind"); {
		case kind == 0:
			return value.Float(rapid.Float64().Draw(t, "float"))
		case kind == 1:
			number, _ := value.ParseNumber(rapid.StringMatching(`-?[1-9]\d{0,30}(\.\d{1,20})?`).Draw(t, "number"))
			return number
		case kind == 2:
			return value.Bytes(text.Draw(t, "bytes"))
		case kind == 3 && depth > 0:
			return value.List(rapid.SliceOfN(generateValue(depth-1), 0, 4).Draw(t, "list"))
		case kind == 4 && depth > 0:
			dict := value.Dict{}
			for _, key := range rapid.SliceOfNDistinct(text, 0, 4, rapid.ID).Draw(t, "keys") {
				dict = append(dict, value.Entry{Key: key, Value: generateValue(depth-1).Draw(t, "value")})
			}
			return dict
		}
		return value.String(text.Draw(t, "string"))
	})
}

func TestYAMLRoundTrip(t *testing.T) {
	for seed := range 2000 {
		val := generateValue(3).Example(seed)
		encoded, err := format.EncodeYAML(val)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		checkDecoder(t, format.DecodeYAML, map[string]string{string(encoded): string(value.AppendStored(nil, value.List{val}))})
	}
}
