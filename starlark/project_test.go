package starlark

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const projectSource = `load("limits.star", "LLM")
project(
    pools = {"warehouse": int(env("WAREHOUSE", "3")), "llm": LLM, "tenant": pool(1, per_key = True)},
    max_runs = 64, keep = "90d", url = "https://flows.example.com/",
    on_alert = lambda alert: shell(["notify", alert, secret("HOOK")]),
)
`

// newNestedProject returns a project whose flow is in a subdirectory.
func newNestedProject(t *testing.T, projectFile, flowFile string) *project {
	p := newProject(t, "").writeFile("project.star", projectFile).writeFile("etl/load.star", flowFile)
	p.File = filepath.Join(p.Root, "etl/load.star")
	return p.writeFile("limits.star", `LLM = pool(8, rate = "500/m")`)
}

func TestProjectFileIsEvaluated(t *testing.T) {
	encodeUTF16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	firstLine := "project(max_runs = 64)\n"
	for _, source := range []string{"\ufeff" + firstLine, encodeUTF16(firstLine), "if True:\r\n    " + firstLine} {
		expectEqual(t, newNestedProject(t, source, "").loadFlow().Project.MaxRuns, 64)
	}
	p := newNestedProject(t, projectSource, `step("a", shell("a"))`)
	alone, err := Loader(newTestActions()).LoadProject(t.Context(), filepath.Join(p.Root, "etl"))
	if err != nil {
		t.Fatal(err)
	}
	for _, project := range []engine.Project{p.loadFlow().Project, alone} {
		expectEqual(t, project.Root, p.Root)
		expectEqual(t, project.MaxRuns, 64)
		expectEqual(t, project.URL, "https://flows.example.com")
		expectEqual(t, project.Pools["warehouse"], engine.Pool{Size: 3})
		expectEqual(t, project.Pools["llm"], engine.Pool{Size: 8, Rate: 500, Period: time.Minute})
		expectEqual(t, project.Pools["tenant"], engine.Pool{Size: 1, PerKey: true})
		expansion, err := project.OnAlert.Call(t.Context(), engine.Invocation{Args: value.List{value.String("failed")}})
		if err != nil || expansion.Action.Name != "shell" {
			t.Errorf("on_alert returned %+v, %v", expansion, err)
		}
	}
	expectEqual(t, host.FindWorkspaceParent(filepath.Dir(p.File), filepath.Dir(p.File)), p.Root)
	expectEqual(t, host.FindProjectRoot(filepath.Dir(p.File)), p.Root)
}

func TestProjectKeepIsTheDefault(t *testing.T) {
	for source, expected := range map[string]engine.Settings{
		`flow()`: {KeepFor: 90 * 24 * time.Hour}, `flow(keep = 5)`: {KeepRuns: 5}, `flow(keep = None)`: {},
	} {
		settings := newNestedProject(t, projectSource, source).loadFlow().Settings
		expectEqual(t, settings.KeepRuns, expected.KeepRuns)
		expectEqual(t, settings.KeepFor, expected.KeepFor)
	}
}

func TestProjectFileIsPinnedAndNotFingerprinted(t *testing.T) {
	p := newNestedProject(t, "", `step("a", call(lambda: shell(env_name)))`+"\nenv_name = env('WAREHOUSE')")
	p.writeFile(".env", "WAREHOUSE=5").writeFile("etl/.env", "WAREHOUSE=7")
	without := p.loadFlow()
	with := p.writeFile("project.star", projectSource).loadFlow()
	expectEqual(t, with.Steps[0].Fingerprint, without.Steps[0].Fingerprint)
	expectEqual(t, len(with.Secrets), 0)

	p.Recorded, p.Pinned = &without.Inputs, true
	expectEqual(t, p.loadFlow().Project.File, "")

	p.writeFile(".env", "WAREHOUSE=6")
	p.Recorded, p.Pinned = &with.Inputs, false
	expectEqual(t, p.loadFlow().Project.Pools["warehouse"].Size, 6)

	for _, name := range []string{"project.star", "limits.star"} {
		if err := os.Remove(filepath.Join(p.Root, name)); err != nil {
			t.Fatal(err)
		}
	}
	p.Pinned = true
	expectEqual(t, p.loadFlow().Project.Pools["warehouse"].Size, 5)
}

func TestProjectFileWithoutTheCallIsAFlow(t *testing.T) {
	for _, source := range []string{
		`step("a", shell("a")) # project()`,
		"def project(name):\n    step(name, shell(name))\nproject('a')",
		"load(\n    'helpers.star',\n    'project',\n)\nproject('a')",
	} {
		p := newProject(t, "").writeFile("project.star", source).writeFile("helpers.star", "project = lambda name: step(name, shell(name))")
		expectEqual(t, p.loadFlow().Project.File, "")
		p.File = filepath.Join(p.Root, "project.star")
		expectEqual(t, p.loadLastStep().Name, "a")
	}
}

func TestProjectFileErrors(t *testing.T) {
	for source, pattern := range map[string]string{
		`project(pools = {"db": 0})`:                   `project.star:1:1.*the size of pool db must be between 1`,
		`project(pools = {"db": 2}`:                    `project.star:1`,
		`project(pools = ["db"])`:                      `pools must be a dict`,
		`project(pools = {"a": pool()})`:               `requires a size, a rate or both`,
		`project(pools = {"a": pool(rate = "500")})`:   `rate must be a positive integer and a period, not "500"`,
		`project(pools = {"a": pool(rate = "0/s")})`:   `rate must be`,
		`project(pools = {"a": pool(rate = "1.5/s")})`: `rate must be`,
		`project(max_run = 2)`:                         `no option max_run.*max_runs`,
		`project(url = "flows.example.com")`:           `url must be an http or https URL`,
		`project(on_alert = shell("x"))`:               `on_alert must be a function of one argument`,
		"project()\nproject()":                         `only once`,
		"project()\nstep('a', shell('a'))":             `project.star:2.*step\(\) cannot be used in the project file`,
	} {
		newNestedProject(t, source, "").expectLoadError(pattern)
	}
	newProject(t, "project()").expectLoadError("only in the project file")
	p := newNestedProject(t, "project()", "")
	p.File = filepath.Join(p.Root, "project.star")
	p.expectLoadError("it is the project file and not a flow")
}
