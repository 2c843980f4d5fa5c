package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

func copyExamples(t *testing.T) project {
	t.Helper()
	p := newProject(t, nil)
	if err := os.CopyFS(p.dir, os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	// Remove the output of manual runs in the source tree.
	for _, outputDir := range []string{".ruflo", "out"} {
		if err := os.RemoveAll(filepath.Join(p.dir, outputDir)); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// TestExamples runs every example offline, and sends true to each wait_for step.
func TestExamples(t *testing.T) {
	skipIfShort(t)
	paths, err := filepath.Glob("../../examples/*.star")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, path := range paths {
		file := filepath.Base(path)
		if strings.HasSuffix(file, "_test.star") {
			continue
		}
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			p := copyExamples(t)
			running := p.start("run", file, "--id", "example")
			if source := p.readFile(file); strings.Contains(source, "wait_for(") || strings.Contains(source, "approval(") {
				p.signalWaitingSteps(running, "example", "true")
			}
			p.waitForExit(running, 0)
			if run := p.showRun("example"); run.Status != engine.Success || len(run.Steps) == 0 {
				t.Errorf("the run has status %s and %d steps", run.Status, len(run.Steps))
			}
			p.expectUnchangedReplay(file)
		})
	}
}

// expectUnchangedReplay checks that replay reproduces every run of file and reports no difference.
func (p project) expectUnchangedReplay(file string, flags ...string) {
	p.t.Helper()
	if output := p.runRuflo(0, append([]string{"replay", file}, flags...)...); !strings.HasPrefix(output, "0 of ") {
		p.t.Errorf("the replay of the unchanged %s printed:\n%s", file, output)
	}
}

// signalWaitingSteps sends data to every waiting step of the run id until the process exits.
func (p project) signalWaitingSteps(running *process, id, data string) {
	p.t.Helper()
	p.requireCondition("the run is recorded", func() bool { return running.hasExited() || strings.Contains(p.runRuflo(0, "history"), id) })
	signaled := map[string]bool{}
	p.requireCondition("the run ends", func() bool {
		if running.hasExited() {
			return true
		}
		for _, step := range p.showRun(id).Steps {
			if step.Signal != "" && step.Status == engine.Waiting && !signaled[step.Name] {
				signaled[step.Name] = true
				p.runRuflo(0, "signal", id, step.Signal, "--data", data)
			}
		}
		return false
	})
}

func TestRejectedOrderIsCompensated(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := copyExamples(t)
	running := p.start("run", "order.star", "--id", "refused")
	p.signalWaitingSteps(running, "refused", "false")
	p.waitForExit(running, 1)
	p.expectUnchangedReplay("order.star")
	expected := map[string]engine.Status{"charge": engine.Failed, "alert": engine.Success, "reserve/undo": engine.Success, "ship": engine.Blocked}
	for _, step := range p.showRun("refused").Steps {
		if step.Name == "charge" && step.Attempts != 4 {
			t.Errorf("charge made %d attempts, expected 4", step.Attempts)
		}
		if expected[step.Name] == step.Status {
			delete(expected, step.Name)
		}
	}
	if len(expected) > 0 {
		t.Errorf("these steps did not reach their expected status: %v", expected)
	}
}

func TestSyncCopiesOnlyNewRecords(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := copyExamples(t)
	p.runRuflo(0, "run", "sync.star")
	p.runRuflo(0, "run", "sync.star")
	p.writeFile("data/events.jsonl", p.readFile("data/events.jsonl")+`{"id": 4, "kind": "refund"}`+"\n")
	p.runRuflo(0, "run", "sync.star")
	if got := strings.Count(p.readFile("out/synced.jsonl"), "\n"); got != 4 {
		t.Errorf("%d records were synced, expected each of the 4 once:\n%s", got, p.readFile("out/synced.jsonl"))
	}
}

func TestBackupKeepsTheNewestArchives(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := copyExamples(t)
	p.writeFile("vault/backup-20200101-000000.tar.gz", "oldest")
	p.writeFile("vault/backup-20210101-000000.tar.gz", "older")
	p.runRuflo(0, "run", "backup.star", "-p", "vault=vault", "-p", "keep=2")
	kept, _ := filepath.Glob(filepath.Join(p.dir, "vault", "*"))
	if len(kept) != 2 || !strings.Contains(kept[0], "2021") || !strings.HasSuffix(kept[1], ".tar.gz") {
		t.Errorf("the vault contains %q", kept)
	}
}

func TestConvertRerunsOnlyChangedInputs(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := copyExamples(t)
	p.runRuflo(0, "run", "convert.star")
	p.writeFile("data/sales-eu.csv", "a,\"b,c\"\n")
	p.runRuflo(0, "run", "convert.star", "--id", "again")
	for _, step := range p.showRun("again").Steps {
		if edited := step.Name == "data/sales-eu.csv"; step.Cached == edited {
			t.Errorf("%s has cached = %v", step.Name, step.Cached)
		}
	}
	if got := p.readFile("out/tsv/sales-eu.tsv"); got != "a\tb,c\n" {
		t.Errorf("the result is %q", got)
	}
}
