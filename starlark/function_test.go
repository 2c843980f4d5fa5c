package starlark

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// invokeFunction calls the function of step, by default with its declared arguments.
func invokeFunction(ctx context.Context, step *engine.Step, in engine.Invocation) (engine.Expansion, error) {
	a := step.Work.Action
	in.Step = step.Name
	if in.Args == nil {
		in.Args, in.Kwargs = a.Args.Get("args").(value.List), a.Args.Get("kwargs").(value.Dict)
	}
	return a.Function.Call(ctx, in)
}

func expandStep(t *testing.T, step *engine.Step, in engine.Invocation) engine.Expansion {
	t.Helper()
	expansion, err := invokeFunction(t.Context(), step, in)
	if err != nil {
		t.Fatal(err)
	}
	return expansion
}

func TestFunctionDeclaresChildren(t *testing.T) {
	parent := newProject(t, `
flow(defaults = {"retries": 2})
def fan(listing, flag):
    first = step("first", shell("echo " + listing.lines[0] + flag), needs = "second")
    step("second", shell(["echo", later.output]), needs = listing)
    return {"file": first.output_file}
source = step("source", shell("ls"))
step("fan", call(fan, source, flag = " -n"))
later = step("later", shell("true"))
`).loadFlow().Steps[1]
	expectEqual(t, fmt.Sprint(parent.Needs, parent.Reads), "[source later] [source later]")

	got := expandStep(t, parent, engine.Invocation{Resolve: newResolver(value.Dict{{Key: "lines", Value: value.Strings([]string{"a b"})}})})
	first, second := got.Children[0], got.Children[1]
	expectEqual(t, fmt.Sprint(first.Name, first.Needs, second.Needs, second.Retries), "fan/first[fan/second] [source later] 2")
	expectEqual(t, formatCommand(first.Work.Action), "echo «a b»« -n»")
	expectEqual(t, formatStored(got.Value), `{"file":{"$ref":["fan/first","output_file"]}}`)
}

func TestChildResolvesCapturedResultIndependently(t *testing.T) {
	parent := newProject(t, `step("p", call(lambda r: step("c", call(lambda: r.output)), step("a", shell("true"))))`).loadLastStep()
	child := expandStep(t, parent, engine.Invocation{}).Children[0]
	expectEqual(t, fmt.Sprint(child.Reads), "[a]")
	got := expandStep(t, child, engine.Invocation{Resolve: newResolver(value.Dict{{Key: "output", Value: value.String("now")}})})
	expectEqual(t, formatStored(got.Value), `"now"`)
}

func TestFunctionReturnValues(t *testing.T) {
	step := func(function string) *engine.Step {
		return newProject(t, `step("f", call(`+function+`))`).loadLastStep()
	}
	expectEqual(t, expandStep(t, step(`lambda: shell("true")`), engine.Invocation{}).Action.Name, "shell")
	ended := expandStep(t, step(`lambda: done((1, 2.0))`), engine.Invocation{Round: true})
	expectEqual(t, fmt.Sprint(ended.Done, formatStored(ended.Value)), "true[1,2.0]")

	for function, pattern := range map[string]string{
		`lambda: done(1)`:                              `only for the function of a loop`,
		`lambda: [shell("true")]`:                      `flow.star:1:16: the return value of lambda.*is an action`,
		`lambda: glob("*")`:                            `glob\(\) cannot be used in a function`,
		`lambda: 1 // 0`:                               `flow.star:1:26: floored division by zero`,
		`lambda: step("x", shell("x"), needs = "f")`:   `no step named "f".*use its handle`,
		`lambda: step("x", shell("x"), needs = ["x"])`: `cycle: f/x -> f/x`,
	} {
		_, err := invokeFunction(t.Context(), step(function), engine.Invocation{})
		expectError(t, err, pattern)
	}
}

func TestCapturedValuesAreFrozen(t *testing.T) {
	flow := newProject(t, `
seen = [1, 2]
def total(n):
    return call(total, n - 1) if n else sum([x for x in seen])
step("read", call(total, 1))
step("write", call(lambda: seen.append(3)))
`).loadFlow()
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			expansion, err := invokeFunction(t.Context(), flow.Steps[0], engine.Invocation{})
			if err == nil {
				expansion, err = expansion.Action.Function.Call(t.Context(), engine.Invocation{Args: value.List{value.Int(0)}})
			}
			expectEqual(t, fmt.Sprint(expansion.Value, err), "3 <nil>")
			_, err = invokeFunction(t.Context(), flow.Steps[1], engine.Invocation{})
			expectError(t, err, "frozen")
		})
	}
	callers.Wait()
}

func TestHooks(t *testing.T) {
	step := newProject(t, `
flow(defaults = {"retries": 1, "allow_failure": True, "cache": True})
other = step("other", shell("true"))
step("db", shell("start"), undo = shell(["undo", other.output]), cleanup = lambda result: shell(["stop", result.output]))
`).loadLastStep()
	expectEqual(t, fmt.Sprint(step.Needs, step.Work.Cache), "[other] &{0s false}") // the executor reports why it is not cached
	expectEqual(t, fmt.Sprint(step.Undo.Name, step.Undo.Retries, step.Undo.AllowFailure), "db/undo1 false")
	got := expandStep(t, step.Cleanup, engine.Invocation{Resolve: newResolver(value.Dict{{Key: "output", Value: value.String("id")}})})
	expectEqual(t, formatStored(got.Action.Args), `{"command":["stop","id"]}`)
}

func TestContextCancelsInfiniteLoop(t *testing.T) {
	step := newProject(t, "def spin():\n    while True:\n        pass\nstep('spin', call(spin))").loadLastStep()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := invokeFunction(ctx, step, engine.Invocation{})
	expectEqual(t, errors.Is(err, context.DeadlineExceeded), true)
}

func TestFingerprintDependsOnSemanticsOnly(t *testing.T) {
	const source = `
load("lib.star", "scale")
RATE = {"eu": [1, 2]}
UNUSED = 1
def make(offset):
    return lambda x: x + offset
shift = make(5)
def helper(x, unit = 10):
    return scale(x) * RATE["eu"][0] * unit
def main(x):
    if x:
        return python("job.py") if run.time else None
    return shift(helper(x))
JOB = python("job.py")
step("s", call(lambda x: main(x) or JOB, 1), timeout = 5)
`
	files := map[string]string{"flow.star": source, "lib.star": "def scale(x):\n    return x * 2\n", "job.py": "print(1)"}
	fingerprint := func(old, replacement string, timeOffset time.Duration) engine.Fingerprint {
		p := newProject(t, "")
		p.Time = p.Time.Add(timeOffset)
		for name, content := range files {
			p.writeFile(name, strings.Replace(content, old, replacement, 1))
		}
		return p.loadLastStep().Fingerprint
	}
	original := fingerprint("", "", 0)
	for _, edit := range [][3]string{
		{"def main(x):\n", "# A comment.\n\ndef main( x ):\n    'A docstring.'\n", ""},
		{`scale(x) * RATE["eu"][0]`, "(scale(x) *\n RATE['eu'][0x0])", ""},
		{"timeout = 5", "retries = 3", ""},
		{"UNUSED = 1", "UNUSED = 2", ""},
		{"x * 2", "x * 3", "function scale changed"},
		{"    return shift", "        return shift", "function main changed"},
		{"[1, 2]", "[1, 2.0]", "variable RATE changed"},
		{"make(5)", "make(6)", "variable offset changed"},
		{"unit = 10", "unit = 11", "function helper, variable unit changed"},
		{"JOB, 1)", "JOB, 2)", "argument args changed"},
		{"print(1)", "print(2)", "file job.py changed"},
		{"UNUSED = 1", `flow(env = {"A": 1})`, "flow env changed"},
	} {
		difference := ""
		if edited := fingerprint(edit[0], edit[1], 0); edited != original {
			difference = edited.DescribeChange(original)
		}
		expectEqual(t, edit[1]+": "+difference, edit[1]+": "+edit[2])
	}
	expectEqual(t, fingerprint("", "", time.Hour).DescribeChange(original), "run.time changed")
}

func TestFingerprintCoversScripts(t *testing.T) {
	for _, work := range []string{
		`python(NAME)`, `call(lambda: JOB)`, `call(lambda: python("job.py"))`,
		`call(lambda: step("child", python(file = NAME)))`, `call(lambda: python(here(NAME)))`,
	} {
		p := newProject(t, "NAME = 'job.py'\nJOB = python(NAME)\nstep('s', "+work+")")
		missing := p.loadLastStep().Fingerprint
		difference := p.writeFile("job.py", "print(1)").loadLastStep().Fingerprint.DescribeChange(missing)
		expectEqual(t, work+strings.Replace(difference, p.Root+"/", "", 1), work+"file job.py changed")
	}
}

const chainSource = `
def inc(n):
    return n + 1
n = 0
for i in range(20000):
    n = step("s%d" % i, call(inc, n)).value
`

func BenchmarkChain(b *testing.B) {
	p := newProject(b, chainSource)
	b.ReportAllocs()
	for b.Loop() {
		p.loadFlow()
	}
}

func BenchmarkCall(b *testing.B) {
	step := newProject(b, chainSource).loadLastStep()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := invokeFunction(b.Context(), step, engine.Invocation{Args: value.List{value.Int(1)}}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFanOut(b *testing.B) {
	step := newProject(b, `
def double(n):
    return n * 2
def fan(count):
    return [step("c%d" % i, call(double, i)).value for i in range(count)]
step("fan", call(fan, 10000))
`).loadLastStep()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := invokeFunction(b.Context(), step, engine.Invocation{}); err != nil {
			b.Fatal(err)
		}
	}
}
