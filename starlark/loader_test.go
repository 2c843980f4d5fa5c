package starlark

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/unicode"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func (p *project) capturePrintOutput() string {
	p.Helper()
	var lines []string
	p.Print = func(line string) { lines = append(lines, line) }
	p.loadFlow()
	return strings.Join(lines, "\n")
}

func TestSettingsAndDefaults(t *testing.T) {
	flow := newProject(t, `
a = step("a", shell("true"), timeout = None, when = False)
step("b", shell("true", env = None), once = True, when = a.ok, needs = [a, "wait", None])
step("wait", sleep(time.minute), run_on = "always")
flow(schedule = "@daily", keep = "7d", pools = {"db": 2}, env = {"N": 1, "K": secret("KEY")},
     defaults = {"retries": 2, "pool": "db", "cache": "1h"}, on_failure = shell(["echo", run.error]), on_success = shell("true"))
`).loadFlow()
	expectEqual(t, fmt.Sprintln(flow.Settings.Name, flow.Settings.Overlap, flow.Settings.KeepFor, flow.Secrets), "flow skip 168h0m0s [KEY]\n")
	expectEqual(t, formatStored(flow.Env), `{"N":"1","K":{"$secret":["KEY"]}}`)
	a, b, wait := flow.Steps[0], flow.Steps[1], flow.Steps[2]
	expectEqual(t, a.Policy, engine.Policy{OwnTimeout: true, Retries: 2, RetryDelay: 5 * time.Second, Backoff: 1, MaxDelay: time.Hour, Pool: "db"})
	expectEqual(t, *a.Work.Cache, engine.CachePolicy{MaxAge: time.Hour})
	expectEqual(t, a.When, engine.WhenFalse)
	expectEqual(t, b.Policy, engine.Policy{Timeout: 5 * time.Minute, DefaultTimeout: true, Once: true, Pool: "db"})
	expectEqual(t, fmt.Sprintln(b.Needs, b.Reads, formatStored(b.Work.Action.Args)), `[a wait] [] {"command":"true"}`+"\n")
	expectEqual(t, fmt.Sprint(wait.Pool, wait.Work.Cache, wait.RunOn, formatStored(wait.Work.Action.Args)), `<nil>always{"duration":"1m0s"}`)
	expectEqual(t, [2]engine.Role{flow.Steps[3].Role, flow.Steps[4].Role}, [2]engine.Role{engine.RoleOnSuccess, engine.RoleOnFailure})
}

func TestParams(t *testing.T) {
	for _, c := range [][3]string{
		{`default = 1`, "010", "10"},
		{`type = "int"`, "9007199254740993123456", "9007199254740993123456"},
		{`default = 0.5`, "2", "2.0"},
		{`default = False`, "Yes", "True"},
		{`default = ""`, "007", `"007"`},
		{`default = None`, "x", `"x"`},
		{`default = ["eu"]`, "a, 1,", `["a", "1"]`},
		{`default = [80]`, "1,2", "[1, 2]"},
		{`type = "list"`, `[1, "a,b"]`, `[1, "a,b"]`},
		{`type = "dict"`, `{"b": 1, "a": 2}`, `{"b": 1, "a": 2}`},
		{`default = 1`, "1.5", `error: must be an integer, not "1.5"`},
		{`default = True`, "maybe", "error: must be true or false"},
		{`default = [80]`, "1,x", "error: must be a list"},
		{`type = "list"`, "[1,", "error: must be a list"},
		{`choices = ["eu", "us"]`, "uk", `error: must be one of \["eu", "us"\], not "uk"`},
	} {
		p := newProject(t, `print(repr(param("size", `+c[0]+`)))`)
		p.Params.Text = value.Dict{{Key: "size", Value: value.String(c[1])}}
		if pattern, fails := strings.CutPrefix(c[2], "error: "); fails {
			p.expectLoadError(pattern)
		} else {
			expectEqual(t, p.capturePrintOutput(), c[2])
		}
	}
	p := newProject(t, `param("size", 1)`)
	p.Params.Typed = value.Dict{{Key: "szie", Value: value.Int(2)}}
	p.expectLoadError(`no parameter szie \(did you mean size\?\)`)
}

func TestDescribeUsesPlaceholdersAndReturnsPartialParams(t *testing.T) {
	p := newProject(t, "n = param('n', type = 'int')\nstep('s', sleep(param('pause')))\nfail(n + 1)")
	p.Describe = true
	flow, err := p.tryLoadFlow()
	expectError(t, err, `:3:1: 2\n`)
	expectEqual(t, flow.Params[0].Name, "n")
}

func TestResumeUsesRecordedInputs(t *testing.T) {
	t.Setenv("RUFLO_TEST_MODE", "old")
	p := newProject(t, `print(param("n", 1), param("o", None), env("RUFLO_TEST_MODE"), glob("**/*.csv"), state.get("at", 0), read_file("note"))`)
	p.writeFile("z/b.csv", "").writeFile("a.csv", "").writeFile(".ruflo/c.csv", "").writeFile("note", "first")
	p.Params.Typed = value.Dict{{Key: "n", Value: value.Int(2)}}
	p.Recorded = &p.loadFlow().Inputs

	t.Setenv("RUFLO_TEST_MODE", "new")
	p.writeFile("d.csv", "").writeFile("note", "second")
	p.Params = engine.Params{}
	p.State = func(flow, key string) (value.Value, bool, error) { return value.String(flow + key), true, nil }
	printNotice, line, _ := strings.Cut(p.capturePrintOutput(), "\n")
	expectEqual(t, strings.HasPrefix(printNotice, "RUFLO_TEST_MODE differs"), true)
	expectEqual(t, line, `2 None old ["a.csv", "z/b.csv"] 0 second`)
	p.Refresh = true
	expectEqual(t, p.capturePrintOutput(), `2 None new ["a.csv", "d.csv", "z/b.csv"] flowat second`)
	p.Refresh, p.Pinned = false, true
	expectEqual(t, p.writeFile("flow.star", "broken(").capturePrintOutput(), `2 None old ["a.csv", "z/b.csv"] 0 first`)
}

func TestCredentialsAreNeverRecorded(t *testing.T) {
	p := newProject(t, `print(env("RUFLO_TEST_TOKEN"), env("RUFLO_TEST_PASSWORD", "x"), env("RUFLO_UNSET_TOKEN", "none"), env("RUFLO_TEST_PLAIN"))`)
	p.writeFile(".env", "RUFLO_TEST_PASSWORD=hunter2\nRUFLO_TEST_PLAIN=shown\n")
	expectEqual(t, p.capturePrintOutput(), "<the secret RUFLO_TEST_TOKEN> <the secret RUFLO_TEST_PASSWORD> none shown")
	expectEqual(t, strings.Contains(formatStored(p.loadFlow().Inputs.Env), "hunter2"), false)
}

func TestLoad(t *testing.T) {
	p := newProject(t, "load('lib/a.star', 'script')\nload('lib/b.star', 'items')\nprint(script())")
	p.writeFile("lib/a.star", "load('b.star', 'items')\ndef script():\n    return here('x.sh')")
	p.writeFile("lib/b.star", "print('once')\nitems = []")
	expectEqual(t, p.capturePrintOutput(), "once\n"+filepath.Join(p.Root, "lib/x.sh"))
	expectEqual(t, len(p.loadFlow().Inputs.Sources), 3)

	p.writeFile("flow.star", "load('lib/b.star', 'items')\nitems.append(1)").expectLoadError("frozen")
	p.writeFile("lib/b.star", "\nitems = (").expectLoadError(`^\S*lib/b.star:2:\d+: .*reached from \S*flow.star:1:1`)
	p.writeFile("lib/b.star", "load('a.star', 'script')").expectLoadError(`b.star -> \S*a.star -> \S*b.star`)
}

func TestSourceEncodingsAndLineEndings(t *testing.T) {
	const source = "def f():\n    return '''é\n'''\nstep('a', call(f, ))\nstep('b', shell(['echo'] + read_file('hosts').splitlines()))\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(source)
	if err != nil {
		t.Fatal(err)
	}
	baseline := newProject(t, source).writeFile("hosts", "a\nb\n").loadFlow()
	for _, variant := range []string{"\ufeff" + source, strings.ReplaceAll(source, "\n", "\r\n"), utf16} {
		for i, step := range newProject(t, variant).writeFile("hosts", "\ufeffa\r\nb\r\n").loadFlow().Steps {
			expectEqual(t, step.Fingerprint, baseline.Steps[i].Fingerprint)
		}
	}
	newProject(t, "\nx = 'caf\xe9'").expectLoadError(`flow.star:2:9: this is not UTF-8`)
}

func TestErrorFormat(t *testing.T) {
	p := newProject(t, "def deploy(check):\n\tif check.ok: # \x1b[2J\n\t\tpass\ndeploy(step('check', shell('true')))\n")
	t.Chdir(p.Root)
	_, err := p.tryLoadFlow()
	expectEqual(t, err.Error(), `flow.star:2:5: a condition needs a value now, but .ok of step "check" is known only at run time
  2 | `+"\tif check.ok: # \ufffd[2J\n    | \t   ^"+`
  reached from flow.star:4:1
  hint: to run a step conditionally, use step(..., when = condition), joining conditions with &, | and ~
  hint: `+lang.CallHint)
}

func TestPanicIsAnErrorWithoutAStackTrace(t *testing.T) {
	t.Setenv("GOTRACEBACK", "")
	e := newEvaluation(nil, newProject(t, "broken()").LoadRequest)
	declareBuiltin(e.predeclared, "broken", func(Call) (starlark.Value, error) { panic("boom") })
	_, err := e.evaluateFile(t.Context())
	expectError(t, err, `internal error in ruflo: boom [^\n]*$`)
	if !errors.Is(err, action.ErrInternal) {
		t.Errorf("%v does not wrap action.ErrInternal", err)
	}
}

func TestLimits(t *testing.T) {
	p := newProject(t, "while True:\n    pass")
	p.limits.steps = 2_000_000
	p.expectLoadError(`flow.star:\d.*limit of 2 million interpreter steps`)

	newProject(t, strings.Repeat("#", maxSourceBytes+1)).expectLoadError("limit of 16 MB")
	newProject(t, "x = 1"+strings.Repeat(" + 1", 2*lang.MaxSyntaxDepth)).expectLoadError("limit of 10,000")
}
