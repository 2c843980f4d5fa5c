package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// testConformance runs each flow in testdata/conformance on both back ends and
// compares the reports. A flow's first line contains its expected status.
func testConformance(t *testing.T, address string) {
	flows, err := filepath.Glob("testdata/conformance/*.star")
	if err != nil || len(flows) == 0 {
		t.Fatalf("found no flows: %v", err)
	}
	cluster := []string{"--temporal", address, "--artifacts", t.TempDir()}
	scratch := "RUFLO_SCRATCH=" + t.TempDir()
	for range 2 {
		newProject(t, nil).start(append([]string{"worker"}, cluster...)...)
	}
	for _, path := range flows {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			local, remote := runConformanceFlow(t, string(source), scratch), runConformanceFlow(t, string(source), scratch, cluster...)
			if expected, _, _ := strings.Cut(strings.TrimPrefix(string(source), "# "), "\n"); !strings.HasPrefix(local, expected+"\n") {
				t.Errorf("expected %s, got %s", expected, local)
			}
			if local != remote {
				t.Errorf("%s", diff.Diff("local", []byte(local), "cluster", []byte(remote)))
			}
		})
	}
}

// runConformanceFlow runs source, resumes it once if it fails, and returns the report fields that must match across back ends.
func runConformanceFlow(t *testing.T, source, variable string, flags ...string) string {
	p := newProject(t, map[string]string{"flow.star": source})
	var statuses, steps []string
	for _, argv := range [][]string{{"run"}, {"resume", "flow.star"}} {
		command := exec.Command("ruflo", append(append(argv, "--json"), flags...)...)
		command.Dir, command.Env = p.dir, append(os.Environ(), variable)
		running, err := startProcess(command)
		if err != nil {
			t.Fatal(err)
		}
		_ = running.expectExit(0) // the report has the status
		parsed, err := value.ParseJSON(running.stdout.Bytes())
		if err != nil {
			t.Fatalf("%v\n%s", err, &running.stderr)
		}
		report := parsed.(value.Dict)
		statuses = append(statuses, fmt.Sprint(report.Get("status")))
		for _, step := range report.Get("steps").(value.List) {
			steps = append(steps, describeStep(step.(value.Dict)))
		}
		p.expectUnchangedReplay("flow.star", flags...)
		if report.Get("status") != value.String("failed") {
			break
		}
	}
	return strings.Join(statuses, ", then ") + "\n" + strings.ReplaceAll(strings.Join(steps, "\n"), p.dir, ".") + "\n" + p.readFile("trace")
}

var artifactPath = regexp.MustCompile(`/[^"]*/(\w+-\d+)-[0-9a-z]+\b`)

func describeStep(step value.Dict) string {
	var kept value.Dict
	for _, name := range []string{"name", "status", "needs", "attempts", "cached", "reason", "error", "result", "artifacts"} {
		// The partial result of a step that timed out depends on timing.
		if name != "result" || !strings.HasPrefix(fmt.Sprint(step.Get("error")), "timed out") {
			kept = append(kept, value.Entry{Key: name, Value: step.Get(name)})
		}
	}
	return artifactPath.ReplaceAllString(string(value.AppendStored(nil, kept)), "$1")
}
