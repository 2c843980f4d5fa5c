package starlark

import (
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// newResolver returns a resolver for a run in which every step has these result fields.
func newResolver(fields value.Dict) func(value.Value) (value.Value, error) {
	var resolve func(value.Value) (value.Value, error)
	resolveAll := func(values []value.Value) (resolved value.List, err error) {
		resolved = make(value.List, len(values))
		for i := 0; i < len(values) && err == nil; i++ {
			resolved[i], err = resolve(values[i])
		}
		return resolved, err
	}
	resolve = func(v value.Value) (value.Value, error) {
		switch v := v.(type) {
		case value.Ref:
			return fields.Get(v.Field), nil
		case value.List:
			return resolveAll(v)
		case value.Dict:
			resolved := make(value.Dict, len(v))
			for i, entry := range v {
				val, err := resolve(entry.Value)
				if err != nil {
					return nil, err
				}
				resolved[i] = value.Entry{Key: entry.Key, Value: val}
			}
			return resolved, nil
		case value.Op:
			operands, err := resolveAll(v.Operands)
			if err != nil {
				return nil, err
			}
			return applyDeferredOp(v.Name, operands)
		case value.Template:
			var joined string
			for _, part := range v {
				if part.Reference != nil {
					resolved, err := resolve(part.Reference)
					if err != nil {
						return nil, err
					}
					part.Text, _ = value.Text(resolved)
				}
				joined += part.Text
			}
			return value.String(joined), nil
		}
		return v, nil
	}
	return resolve
}

func TestOperationsOnReferences(t *testing.T) {
	checkDeferred(t, value.Dict{
		{Key: "output", Value: value.String("3")}, {Key: "ok", Value: value.Bool(true)}, {Key: "exit_code", Value: value.Int(0)},
		{Key: "lines", Value: value.Strings([]string{"x", "y", "z"})},
		{Key: "json", Value: parseJSON(t, `{"n": 9007199254740993, "f": 1.0, "items": [{"id": 7}], "name": " Ann "}`)},
		{Key: "value", Value: value.Struct{{Key: "count", Value: value.Int(2)}, {Key: "name", Value: value.String("b")}}},
	}, map[string]string{
		`a.json["items"][-1]["id"]`:                                     `7`,
		`[a.json["n"] + 1, a.json["f"] * 2, -a.json["f"]]`:              `[9007199254740994,2.0,-1.0]`,
		`[10 - a.json["f"], a.json["n"] % 2, 7 // 2]`:                   `[9.0,1,3]`,
		`[a.lines[1:], a.lines[::-2], "abc"[a.exit_code:1]]`:            `[["y","z"],["z","x"],"a"]`,
		`a.json["name"].strip().upper()`:                                `"ANN"`,
		`[a.json.get("none", 5), a.json.keys()[0]]`:                     `[5,"n"]`,
		`a.output.startswith(("2", "3"))`:                               `true`,
		`[a.exit_code == 0, 0 != a.exit_code, 1 > a.exit_code]`:         `[true,false,true]`,
		`(a.exit_code == 0) & ~a.ok | False`:                            `false`,
		`["y" in a.lines, a.output not in ["3"], a.output in {"3": 1}]`: `[true,false,true]`,
		`[a.output] == ["3"]`:                                           `true`,
		`a.stderr == None`:                                              `true`,
		`a.output + a.output`:                                           `"33"`,
		`a.lines + ["w"]`:                                               `["x","y","z","w"]`,
		`"n=" + a.exit_code + "!"`:                                      `"n=0!"`,
		`"%s %03d %r" % (a.output, a.exit_code, a.output)`:              `"3 000 \"3\""`,
		`"%(name)s|" % a.json`:                                          `" Ann |"`,
		`"{}-{x:.2f}".format(a.output, x = a.json["f"])`:                `"3-1.00"`,
		`[",".join(a.lines), "-".join(["q", a.output])]`:                `["x,y,z","q-3"]`,
		`"aXb".replace("X", a.output)`:                                  `"a3b"`,
		`[str(a.exit_code), str([a.output])]`:                           `["0","[\"3\"]"]`,
		`[json.encode([a.ok]), json.decode(a.output)]`:                  `["[true]",3]`,
		`sum([a.exit_code, a.json["f"], 2])`:                            `3.0`,
		`quote(a.json["name"])`:                                         `"' Ann '"`,
		`[a.value.count, a.value.name.upper()]`:                         `[2,"B"]`,
		`a.output == 3`:                                                 `error: cannot compare text with a number`,
		`a.exit_code in ["0", "1"]`:                                     `error: cannot compare text with a number`,
		`a.json["missing"]`:                                             `error: key "missing" not in dict`,
		`a.lines[3]`:                                                    `error: out of range`,
		`a.stderr[0]`:                                                   `error: the value is None`,
	})
}

// formatCommand formats a's command with tainted parts in «» and references in <>.
func formatCommand(a *engine.Action) (formatted string) {
	parts, isTemplate := a.Args.Get("command").(value.Template)
	if !isTemplate {
		return action.Args(a.Args).String("command")
	}
	for _, part := range parts {
		switch part.Origin {
		case value.OriginLiteral:
			formatted += part.Text
		case value.OriginTainted:
			formatted += "«" + part.Text + "»"
		case value.OriginReference:
			formatted += "<" + part.Reference.(value.Ref).Field + ">"
		}
	}
	return formatted
}

func TestCommandPartsKeepTheirOrigin(t *testing.T) {
	t.Setenv("RUFLO_TEST_WORDS", "e f")
	const prelude = `p = param("p", "a b;c")
e = param("e", "")
a = step("a", shell("true"))
def grow(s, how):
    d = {"k": s}
    if how == "+":
        d["k"] += p
    else:
        d["k"] %= p
    return d["k"]
`
	for expression, expected := range map[string]string{
		`"echo " + p + " a b;c"`:                                                              `echo «a b;c» a b;c`,
		`"echo '%s' %s" % (p, a.output)`:                                                      `echo '«a b;c»' <output>`,
		`"echo {x}".format(x = "[" + p + "]")`:                                                `echo [«a b;c»]`,
		`" ".join(["echo"] + p.split(" "))`:                                                   `echo «a» «b;c»`,
		`grow("echo ", "+")`:                                                                  `echo «a b;c»`,
		`grow("echo %s", "%")`:                                                                `echo «a b;c»`,
		`("  echo " + p + "  ").strip()[:-1]`:                                                 `echo «a b;»`,
		`("echo " + p).upper()`:                                                               `ECHO «A B;C»`,
		`"echo X X".replace("X", p, 1)`:                                                       `echo «a b;c» X`,
		`"echo " + p.replace("c", "d")`:                                                       `echo «a b;»d`,
		`"echo " + p * 2 + " " + p[::-1]`:                                                     `echo «a b;ca b;c» «c;b a»`,
		`"echo " + "".join([c for c in p.elems()])`:                                           `echo «a»« »«b»«;»«c»`,
		`"echo " + str([p]) + " " + json.encode(p)`:                                           `echo «["a b;c"]» «"a b;c"»`,
		`"echo " + json.decode(json.encode([p]))[0]`:                                          `echo «a b;c»`,
		`"echo " + getattr(p, "title")()`:                                                     `echo «A B;C»`,
		`"echo " + env("RUFLO_TEST_WORDS")`:                                                   `echo «e f»`,
		`"cat " + glob("*.txt")[0]`:                                                           `cat «my notes.txt»`,
		`"echo " + read_file("my notes.txt")`:                                                 `echo «$(id)»`,
		`"echo " + quote(p) + " " + quote(a.output)`:                                          `echo 'a b;c' <output>`,
		`"echo " + param("word", "plain-1.txt")`:                                              `echo «plain-1.txt»`,
		`"ls " + raw(p) + raw(e) + ""`:                                                        `ls a b;c`,
		`"ls %s %s" % (e, str(e))`:                                                            `ls «» «»`,
		`"ls " + p[:0] + "-" + e.upper() + "-" + e * 2`:                                       `ls «»-«»-«»`,
		`"ls " + p.strip(p) + "-" + p.replace(p, "")`:                                         `ls «»-«»`,
		`"ls " + p.partition("x")[2] + "-" + p.split("a")[0]`:                                 `ls «»-«»`,
		`"ls " + {"k": [e]}["k"][0] + "-" + json.decode(json.encode(e))`:                      `ls «»-«»`,
		`"ls " + quote(e) + " " + quote("d/" + e)`:                                            `ls '«»' d/«»`,
		`"ls " + e + a.output + "/" + e`:                                                      `ls «»<output>/«»`,
		`"ls " + env("RUFLO_TEST_UNSET", "a b") + " " + state.get("k", "")`:                   `ls «a b» «»`,
		`"ls " + e.strip() + "-" + e.split(",")[0] + "-" + e.replace("a", "b") + "-" + e[1:]`: `ls «»-«»-«»-«»`,
		`"ls %s" % run.time`:                                                                  `ls «2030-05-06T07:08:09Z»`,
		`"ls " + run.time.format("Jan 2 -0700")`:                                              `ls May 6 «+»0000`,
		`env("RUFLO_TEST_UNSET", "make all")`:                                                 `make all`,
		`p + p`:                                                                               `«a b;c»«a b;c»`,
		`("ls " + p) * 2`:                                                                     `«ls a b;cls a b;c»`,
		`str(p).strip()`:                                                                      `a b;c`,
		`p`:                                                                                   `a b;c`,
	} {
		step := newProject(t, prelude+`step("b", shell(`+expression+`))`).writeFile("my notes.txt", "$(id)").loadLastStep()
		if got := formatCommand(step.Work.Action); got != expected {
			t.Errorf("%s\ngot      %s\nexpected %s", expression, got, expected)
		}
	}
}
