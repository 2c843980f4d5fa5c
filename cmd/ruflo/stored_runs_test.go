package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const storedReportLine = "report O'Brien & Sons 2 eu eu script-output GET notified O'Brien & Sons\n"

func TestFailedRunOfFormatOneResumesWithoutRepeatingSteps(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, flags := range [][]string{nil, {"--pinned"}} {
		p := copyStoredProject(t)
		p.writeFile("fixed", "")
		resumeStoredRun(p, "failed", flags)
		p.expectFile("trace", "gate\n"+storedReportLine)
	}
}

func TestParkedRunOfFormatOneResumesWithoutRepeatingSteps(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, flags := range [][]string{nil, {"--pinned"}} {
		p := copyStoredProject(t)
		p.runRuflo(0, "signal", "parked", "approve")
		resumeStoredRun(p, "parked", flags)
		p.expectFile("trace", storedReportLine+"return-lease-7\n")
	}
}

// copyStoredProject copies testdata/format1-resume, whose steps append their names to the file "trace".
func copyStoredProject(t *testing.T) project {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the stored runs have /proc/self/cwd as their workdir")
	}
	p := newProject(t, nil)
	if err := os.CopyFS(p.dir, os.DirFS("testdata/format1-resume")); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(p.dir, "workspace"), filepath.Join(p.dir, ".ruflo")); err != nil {
		t.Fatal(err)
	}
	return p
}

// resumeStoredRun resumes runID, and checks that it succeeds, keeps every finished step and sends no request.
func resumeStoredRun(p project, runID string, flags []string) {
	p.t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		p.t.Errorf("resume %s %v repeated the request %s %s", runID, flags, r.Method, r.URL)
	}))
	defer server.Close()
	isFinished := map[string]bool{}
	for _, step := range p.showRun(runID).Steps {
		isFinished[step.Name] = step.Status == "success"
	}
	if !isFinished["charge"] || !isFinished["items/bolt"] {
		p.t.Fatalf("the stored run %s lacks its finished steps: %v", runID, isFinished)
	}
	command := exec.Command("ruflo", append([]string{"resume", runID, "--no-wait"}, flags...)...)
	command.Env = append(os.Environ(), "SERVICE_URL="+server.URL)
	p.waitForExit(p.startCommand(command), 0)
	var repeated []string
	for _, step := range p.showRun(runID).Steps {
		if isFinished[step.Name] && !step.Kept && !strings.HasSuffix(step.Name, "/cleanup") {
			repeated = append(repeated, step.Name)
		}
	}
	if len(repeated) > 0 {
		p.t.Errorf("resume %s %v repeated the finished steps %v", runID, flags, repeated)
	}
}
