package starlark

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// grammar generates small, mostly well-typed programs. P is a tainted string that contains shell syntax.
var grammar = map[string][]string{
	"<int>": {"1", "0", "-2", "n", "len(<str>)", "len(<list>)", "(<int> + <int>)", "(<int> * <int>)", "(<int> % 3)",
		"<str>.find(<str>)", "<str>.count(<str>)", "note(<int>)", "(<int> if <bool> else <int>)", "(lambda x = <int>: x + n)()", "max(*[<int>, 1])"},
	"<str>": {`"a"`, `""`, `"é b"`, "P", "s", `d["k"]`, "(<str> + <str>)", "(<str> * 2)", "<str>[<int>:]", "<str>[::-1]", "<str>[:<int>]",
		`("%s-%d%%" % (<any>, <int>))`, `("%r" % <any>)`, `("%(k)s" % d)`, `("%x %g" % (<int>, <int>))`, `"{}{{{!r}}}".format(<any>, <any>)`,
		`"{1}{0}{z}".format(<any>, <str>, z = <any>)`, "str(<any>)", "repr(<any>)", "<str>.upper()", "<str>.title()", "<str>.strip()",
		"<str>.replace(<str>, <str>)", "<str>.replace(<str>, <str>, <int>)", "<str>.join(<str>.split())", "note(<str>)", "(<str> or <str>)"},
	"<list>": {"[]", "l", "[<any>, <int>]", "(<list> + <list>)", "(2 * <list>)", "<list>[<int>:<int>]", "<str>.split()", "[x for x in <list> if <bool>]"},
	"<bool>": {"True", "False", "(<any> == <any>)", "(<list> != <list>)", "(<int> < <int>)", "(<str> >= <str>)", "(<any> in <list>)",
		"(<str> not in <str>)", "(<str> in d)", "(not <any>)", "(<bool> and <bool>)", "<str>.startswith(<str>)", "any(<list>)"},
	"<any>": {"None", "1.5", "<int>", "<str>", "<bool>", "(<int>, <str>)", "{<str>: <int>}", "[<str>]", "(<int> + <any>)"},
	"<statement>": {"n += <int>", "n *= <int>", "n %= 5", "s += <str>", "l += <list>", "l += (<int>,)", `d[note("k")] += <str>`, `d["f"] %= <any>`,
		"l.extend(<list>)", "print(<any>)", "if <bool>: print(<list>)", "for x in list(<list>): print(x)", "def f(x = <any>): return x\nprint(f(), f)"},
}

var placeholder = regexp.MustCompile(`<\w+>`)

func generateSource(random *rand.Rand, symbol string, depth int) string {
	choices := grammar[symbol]
	if depth == 0 {
		choices = choices[:2]
	}
	return placeholder.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(inner string) string {
		return generateSource(random, inner, depth-1)
	})
}

func TestRewritePreservesProgramsWithoutReferences(t *testing.T) {
	const prelude = `P = param("p", "x; y")
n, s, l, d = 3, "s t", [1], {"k": "v", "f": "<%s>"}
alias = l
def note(x):
    print("evaluated", x)
    return x
`
	programs := 1500
	if testing.Short() {
		programs = 150
	}
	param := starlark.NewBuiltin("param", func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		return args[1], nil
	})
	random, p, succeeded := rand.New(rand.NewPCG(1, 2)), newProject(t, ""), 0
	for range programs {
		source := prelude
		for range 4 {
			source += generateSource(random, "<statement>", 4) + "\n"
		}
		source += "print(n, s, l, alias, d)\n"

		var plain, rewritten strings.Builder
		thread := &starlark.Thread{Print: func(_ *starlark.Thread, line string) { plain.WriteString(line + "\n") }}
		_, plainErr := starlark.ExecFileOptions(lang.Dialect(), thread, "flow.star", source, starlark.StringDict{"param": param})
		p.Print = func(line string) { rewritten.WriteString(line + "\n") }
		_, err := p.writeFile("flow.star", source).tryLoadFlow()
		if plain.String() != rewritten.String() || (plainErr == nil) != (err == nil) {
			t.Fatalf("%s\noriginal: %v\n%s\nrewritten: %v\n%s", source, plainErr, &plain, err, &rewritten)
		}
		if err == nil {
			succeeded++
		}
	}
	if succeeded < programs/2 {
		t.Errorf("only %d of %d programs succeeded", succeeded, programs)
	}
}
