package starlark

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// FuzzEvaluation checks that no source makes the rewrite or a builtin panic.
func FuzzEvaluation(f *testing.F) {
	for _, source := range []string{
		"a = step('a', shell('x'))\nstep('b', shell('echo %s' % a.json['k'][1:]), when = a.ok & (a.exit_code > 1))",
		"def f(x, *y, z = 1, **k):\n    return [i for i in y if not i][::2]\nstep('a', call(f, 1, 2), retries = 2)",
		"x = {(1, 2): [3]}\nx[1, 2] += (4,)\nx[1, 2] *= 2\nprint(json.indent(json.encode(x.values())), '{:>4}'.format(1))",
		"flow(name = 'n', defaults = {'timeout': '1d2h'})\nstep('l', loop(lambda s: done(s), param('p', 1)))",
	} {
		f.Add(source)
	}
	p := newProject(f, "")
	p.limits.steps = 10_000
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "load") || strings.Contains(source, "read") || strings.Contains(source, "glob") {
			t.Skip("the source could read arbitrary files")
		}
		p.TB = t
		if _, err := p.writeFile("flow.star", source).tryLoadFlow(); errors.Is(err, action.ErrInternal) {
			t.Fatal(err)
		}
	})
}

// FuzzFormatting checks that % and format() match the interpreter's results wherever those succeed.
func FuzzFormatting(f *testing.F) {
	for _, format := range []string{"%s %d%% %r", "%5.2s%03x%-8s", "%(k)s", "{} {!r} {{}}", "{1:>8.2f}{0:<5}{k}"} {
		f.Add(format, "é'", int64(-3))
	}
	original, err := starlark.ExecFileOptions(lang.Dialect(), new(starlark.Thread), "own.star",
		"def percent(f, *a): return f % a\ndef fields(f, *a): return f.format(k = a[0], *a)", nil)
	if err != nil {
		f.Fatal(err)
	}
	// The interpreter's field index overflows on such a number.
	longNumber := regexp.MustCompile(`\d{18}`)
	f.Fuzz(func(t *testing.T, format, word string, n int64) {
		args := starlark.Tuple{starlark.String(word), starlark.MakeInt64(n), starlark.Float(n) / 8}
		compare := func(name string, got starlark.Value, gotErr error) {
			expected, err := starlark.Call(new(starlark.Thread), original[name], append(starlark.Tuple{starlark.String(format)}, args...), nil)
			if err == nil && got != expected && !longNumber.MatchString(format) {
				t.Errorf("%s of %q returned %v, %v; expected %v", name, format, got, gotErr, expected)
			}
		}
		got, err := interpolateString(format, args)
		compare("percent", got, err)
		got, err = formatFields(format, args, []starlark.Tuple{{starlark.String("k"), args[0]}})
		compare("fields", got, err)
	})
}
