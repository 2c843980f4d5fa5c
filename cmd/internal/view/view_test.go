package view

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func encodeJSON(t *testing.T, document any) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, document); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestReportIsExactAndAbsolute(t *testing.T) {
	val, err := value.ParseJSON([]byte(`{"z":9007199254740993,"a":1.0,"$n":123456789012345678901234567890}`))
	if err != nil {
		t.Fatal(err)
	}
	started := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	result := &engine.Result{
		Fields:    value.Dict{{Key: "value", Value: val}, {Key: "odd", Value: value.Float(math.Inf(1))}},
		Output:    &engine.Stream{Path: "a/output", Inline: true, Head: []byte("caf\xe9\n")},
		Artifacts: []engine.Artifact{{Path: "a/x.csv", Size: 3, SHA256: "ab"}},
	}
	report := &engine.Report{ArtifactDir: "/runs/1", Steps: []engine.StepReport{{
		Step: &engine.Step{Name: "a", Template: &engine.Template{}}, Status: engine.Success, Result: result,
		Started: started, Ended: started.Add(7 * time.Millisecond),
	}}}
	got := encodeJSON(t, FromReport(report))
	for _, expected := range []string{
		`"value":{"z":9007199254740993,"a":1.0,"$n":123456789012345678901234567890}`, `"odd":"+Inf"`,
		"\"output\":\"caf\ufffd\"", `"output_file":"/runs/1/a/output"`, `"params":{}`, `"needs":[]`, `"duration_ms":7`,
		`"artifacts":[{"path":"/runs/1/a/x.csv","size":3,"sha256":"ab"}]`,
	} {
		if !strings.Contains(got, expected) {
			t.Errorf("no %s in %s", expected, got)
		}
	}
}

func TestOnlyReportsHaveSteps(t *testing.T) {
	if got := encodeJSON(t, FromSummaries([]engine.Summary{{}})); strings.Contains(got, `"steps"`) {
		t.Errorf("a list of runs has steps: %s", got)
	}
	if got := encodeJSON(t, FromReport(&engine.Report{})); !strings.Contains(got, `"steps":[]`) {
		t.Errorf("an empty run has no list of steps: %s", got)
	}
}
