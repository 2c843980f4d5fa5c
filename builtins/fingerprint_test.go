package builtins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/starlark"
)

// TestOutsideTextKeepsStoredFingerprints protects stored runs: resume repeats a step whose fingerprint has changed.
func TestOutsideTextKeepsStoredFingerprints(t *testing.T) {
	file, err := filepath.Abs("testdata/outside_text.star")
	if err != nil {
		t.Fatal(err)
	}
	started := time.Date(2030, 5, 6, 7, 8, 9, 0, time.FixedZone("", 3600))
	flow, err := starlark.Loader(builtins.All())(t.Context(), engine.LoadRequest{File: file, Root: filepath.Dir(file), Time: started, Started: started})
	if err != nil {
		t.Fatal(err)
	}
	var actual []byte
	for _, step := range flow.Steps {
		actual = fmt.Appendln(actual, step.Name, strings.ReplaceAll(strings.TrimSpace(string(step.Fingerprint)), "\n", ", "))
	}
	expected, err := os.ReadFile("testdata/outside_text.fingerprints")
	if difference := diff.Diff("stored", expected, "actual", actual); err != nil || difference != nil {
		t.Errorf("%v\n%s", err, difference)
	}
}
