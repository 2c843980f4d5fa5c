package starlark

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
)

func TestResumeEvaluatesRecordedStandardLibrary(t *testing.T) {
	file := filepath.Join(t.TempDir(), "flow.star")
	source := "load('@std/dates.star', 'days')\nstep('recorded' if days == 1 else 'embedded', sleep(1))\n"
	if err := os.WriteFile(file, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	recorded := &engine.Inputs{Sources: []engine.Source{
		{Path: file, Content: []byte("fail('the flow file must be read from disk')")},
		{Path: "@std/dates.star", Content: []byte("days = 1")},
	}}
	for refresh, expected := range map[bool]string{false: "recorded", true: "embedded"} {
		flow, err := Loader(action.Controls())(t.Context(), engine.LoadRequest{File: file, Recorded: recorded, Refresh: refresh})
		if err != nil {
			t.Fatal(err)
		}
		if name := flow.Steps[0].Name; name != expected {
			t.Errorf("with Refresh = %v the step is %q, expected %q", refresh, name, expected)
		}
	}
}
