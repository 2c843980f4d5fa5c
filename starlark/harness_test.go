package starlark

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// newTestActions returns definitions with the signatures of real actions. Evaluation never runs an action.
func newTestActions() []*action.Definition {
	return append(action.Controls(),
		&action.Definition{
			Name: "shell", Output: true, Fields: []action.Field{{Name: "exit_code"}, {Name: "stderr"}},
			Params: []action.Param{
				{Name: "command", Type: action.String | action.List, Required: true, Spliced: true},
				{Name: "env", Type: action.Dict},
			},
		},
		&action.Definition{
			Name: "python", Params: []action.Param{{Name: "file", Type: action.String, Required: true}},
			Scripts: func(args action.Args) []string { return []string{args.String("file")} },
		},
		&action.Definition{Name: "data.keep", Params: []action.Param{{Name: "value", Type: action.Any, Required: true}}},
	)
}

// project is a temporary directory that contains flow.star.
type project struct {
	testing.TB
	engine.LoadRequest
	limits limits
}

func newProject(t testing.TB, source string) *project {
	dir := t.TempDir()
	started := time.Date(2030, 5, 6, 7, 8, 9, 0, time.UTC)
	p := &project{t, engine.LoadRequest{File: filepath.Join(dir, "flow.star"), Root: dir, RunID: "run-1", Time: started, Started: started}, limits{defaultStepLimit, defaultMemoryLimit}}
	return p.writeFile("flow.star", source)
}

func (p *project) writeFile(name, content string) *project {
	path := filepath.Join(p.Root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		p.Fatal(err)
	}
	return p
}

func (p *project) tryLoadFlow() (*engine.Flow, error) {
	e := newEvaluation(newTestActions(), p.LoadRequest)
	e.limits = p.limits
	declareBuiltin(e.predeclared, "expect", func(c Call) (starlark.Value, error) {
		if got, expected := c.args[0].String(), c.args[1].String(); got != expected {
			return nil, errors.New("got " + got + ", expected " + expected)
		}
		return starlark.None, nil
	})
	return e.evaluateFile(p.Context())
}

func (p *project) loadFlow() *engine.Flow {
	p.Helper()
	flow, err := p.tryLoadFlow()
	if err != nil {
		p.Fatal(err)
	}
	return flow
}

func (p *project) loadLastStep() *engine.Step {
	p.Helper()
	steps := p.loadFlow().Steps
	return steps[len(steps)-1]
}

func (p *project) expectLoadError(pattern string) {
	p.Helper()
	_, err := p.tryLoadFlow()
	expectError(p, err, pattern)
}

func expectError(t testing.TB, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile("(?s)"+pattern).MatchString(err.Error()) {
		t.Errorf("expected an error matching %q, got: %v", pattern, err)
	}
}

func expectEqual[T comparable](t testing.TB, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("got      %v\nexpected %v", got, expected)
	}
}

func formatStored(v value.Value) string { return string(value.AppendStored(nil, v)) }

func parseJSON(t testing.TB, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// TestScripts evaluates each chunk of each testdata file. A chunk must succeed, unless a
// line ends in ### and a pattern for the error expected on that line.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.star")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		if testing.Short() && filepath.Base(file) == "limits.star" {
			continue // allocates hundreds of megabytes
		}
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		before := 0
		for chunk := range strings.SplitSeq(string(content), "\n---\n") {
			// Padding preserves the file's line numbers.
			source := strings.Repeat("\n", before) + chunk + "\n"
			before += strings.Count(chunk, "\n") + 2
			t.Run(filepath.Base(file), func(t *testing.T) { checkScript(t, source) })
		}
	}
}

func checkScript(t *testing.T, source string) {
	upToMark, rest, marked := strings.Cut(source, " ### ")
	if !marked {
		newProject(t, source).loadFlow()
		return
	}
	pattern, rest, _ := strings.Cut(rest, "\n")
	line := strings.Count(upToMark, "\n") + 1
	newProject(t, upToMark+"\n"+rest).expectLoadError(fmt.Sprintf(`^\S*flow.star:%d:\d+: .*%s`, line, pattern))
}
