package format_test

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/format"
)

func TestDecodeTOML(t *testing.T) {
	checkDecoder(t, format.DecodeTOML, map[string]string{
		"": `{}`,
		"\ufeffz = 1\r\n# comment\r\na.c = 'x'\r\na.b = \"\\u00e9\"\r\n":                        `{"z":1,"a":{"c":"x","b":"é"}}`,
		"n = [1_000, 0xff, 0o17, 0b11, +7, 0.1, 1e3, 12_345_678_901_234_567.89, -inf, true]":    `{"n":[1000,255,15,3,7,0.1,1000.0,{"$decimal":["12345678901234567.89"]},{"$float":["-Inf"]},true]}`,
		"t = [2030-01-02, 07:30:00, 2030-01-02T07:30:00, 2030-01-02 07:30:00z]":                 `{"t":["2030-01-02","07:30:00","2030-01-02T07:30:00",{"$time":["2030-01-02T07:30:00Z","UTC"]}]}`,
		"[[job]]\nb = 1\n[job.env]\nx = {q.r = 1, p = []}\n[[job]]\n[[job.step]]\na = 2\n[end]": `{"job":[{"b":1,"env":{"x":{"q":{"r":1},"p":[]}}},{"step":[{"a":2}]}],"end":{}}`,
		"a = [\n 1, # one\n 2,\n]": `{"a":[1,2]}`,
		"a = 1\na = 2":             `error: line 2, column 1: .*already defined`,
		"a = 1\nb = text":          `error: invalid TOML at line 2, column 5`,
		"a = " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000): `error: depth|nest`,
		"a = " + strings.Repeat("[", 20<<20):                           `error: depth|nest`,
		"[a" + strings.Repeat(".a", 2000) + "]":                        `error: depth|nest`,
	})
}
