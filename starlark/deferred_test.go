package starlark

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// checkDeferred evaluates each key of cases, an expression over the step a, and
// resolves it with fields. The value is the expected stored form or, after
// "error: ", a pattern for the expected error.
func checkDeferred(t *testing.T, fields value.Dict, cases map[string]string) {
	t.Helper()
	for expression, expected := range cases {
		t.Run(expression, func(t *testing.T) {
			step := newProject(t, `a = step("a", call(lambda: 1))`+"\n"+`step("b", data.keep(`+expression+`))`).loadLastStep()
			if fmt.Sprint(step.Needs) != "[a]" {
				t.Errorf("the step depends on %v, expected [a]", step.Needs)
			}
			actual, err := newResolver(fields)(step.Work.Action.Args.Get("value"))
			if pattern, isError := strings.CutPrefix(expected, "error: "); isError {
				expectError(t, err, pattern)
			} else if err != nil || formatStored(actual) != expected {
				t.Errorf("got %s, %v; expected %s", formatStored(actual), err, expected)
			}
		})
	}
}

func TestNumericOperationsOnReferences(t *testing.T) {
	seconds, _ := value.ParseDecimal("12.350")
	checkDeferred(t, value.Dict{
		{Key: "output", Value: value.String(" 42")}, {Key: "lines", Value: value.Strings([]string{"9", "10", "ff"})},
		{Key: "json", Value: parseJSON(t, `{"total": 12345678901234567.89}`)}, {Key: "value", Value: seconds},
	}, map[string]string{
		`[int(a.output) + 1, float(a.output), int(a.lines[2], 16), int(a.value), float(a.value)]`:           `[43,42.0,255,12,12.35]`,
		`[len(a.lines), len(a.json) > 0, len("x" + a.output), "#" * len(a.lines)]`:                          `[3,true,4,"###"]`,
		`[decimal(a.output) / 8, round(a.value, 1), round(a.value), round(float(a.value) * 2, digits = 0)]`: `[{"$decimal":["5.25"]},{"$decimal":["12.4"]},12,25.0]`,
		`[a.json["total"] > 1000, a.value == 12.35, a.value in [1, 12.35], a.value < decimal("13")]`:        `[true,true,true,true]`,
		`[a.json["total"] + 0.01, decimal("1") - a.value, sum([a.value, 1])]`:                               `[{"$decimal":["12345678901234567.90"]},{"$decimal":["-11.350"]},{"$decimal":["13.350"]}]`,
		`"%.1f %s" % (a.value, a.json["total"])`:                                                            `"12.4 12345678901234567.89"`,
		`json.encode(a.json)`:                                                                               `"{\"total\":12345678901234567.89}"`,
		`int(a.lines[2])`:                                                                                   `error: invalid literal`,
		`len(a.stderr)`:                                                                                     `error: NoneType has no len`,
		`a.output * 2`:                                                                                      `error: cannot multiply text`,
		`a.lines[0] < a.lines[1]`:                                                                           `error: text order and numeric order disagree`,
		`a.value == "12.350"`:                                                                               `error: cannot compare text with a number`,
	})
}

func TestModuleFunctionsOnReferences(t *testing.T) {
	checkDeferred(t, value.Dict{
		{Key: "output", Value: value.String("version 2.14")},
		{Key: "lines", Value: value.Strings([]string{"a: [1]", "at = 2030-01-02T03:04:05Z", "<r><i>7</i></r>", "x;y\n01;"})},
	}, map[string]string{
		`[yaml.decode(a.lines[0])["a"], yaml.encode([a.output])]`:            `[[1],"- version 2.14\n"]`,
		`[csv.decode(a.lines[3]), csv.encode([{"v": a.output}])]`:            `[[{"x":"01","y":""}],"v\nversion 2.14\n"]`,
		`toml.decode(a.lines[1])["at"].year`:                                 `2030`,
		`int(xml.find(xml.decode(a.lines[2]), "i")["text"])`:                 `7`,
		`re.search(r"(\d+)\.(\d+)", a.output).group(2)`:                      `"14"`,
		`[re.match("x", a.output) == None, re.match("v", a.output) != None]`: `[true,true]`,
		`re.compile(r"(\d)\.").search(a.output).groups()`:                    `["2"]`,
		`re.finditer(r"\d+", a.output)[1].span()`:                            `[10,12]`,
		`re.match("(a)", "a").group(len(a.lines) - 3)`:                       `"a"`,
		`re.sub(r"\s", "-", "the " + a.output).upper()`:                      `"THE-VERSION-2.14"`,
		`base64.decode(base64.encode(a.output))`:                             `"version 2.14"`,
		`hashlib.sha256(a.output[:0])[:8]`:                                   `"e3b0c442"`,
		`urllib.parse("/?q=" + urllib.quote(a.output))["query"]`:             `"q=version%202.14"`,
		`toml.decode(a.output)`:                                              `error: toml.decode: invalid TOML at line 1`,
		`re.match("x", a.output).group()`:                                    `error: the value is None`,
		`yaml.decode(a.stderr)`:                                              `error: text must be of type string or bytes, not None`,
	})
}
