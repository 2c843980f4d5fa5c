package main

import (
	"encoding/json/v2"
	"os"
	"testing"

	"github.com/ruflo-engine/ruflo/starlark"
)

func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if newProject(t, nil).runRuflo(0, "doc", "--markdown") != string(page) {
		t.Error("the reference is out of date; run: go run ./cmd/ruflo doc --markdown > docs/reference.md")
	}
}

func TestEveryBuiltinHasHelp(t *testing.T) {
	t.Parallel()
	var chapters []starlark.Chapter
	if err := json.Unmarshal([]byte(newProject(t, nil).runRuflo(0, "doc", "--json")), &chapters); err != nil {
		t.Fatal(err)
	}
	for _, chapter := range chapters {
		if chapter.Doc == "" || len(chapter.Entries) == 0 {
			t.Errorf("%s has no docstring or no functions", chapter.Title)
		}
		for _, entry := range chapter.Entries {
			if entry.Doc == "" {
				t.Errorf("%s in %s has no help", entry.Name, chapter.Title)
			}
		}
	}
}
