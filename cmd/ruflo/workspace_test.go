package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestKilledRunResumesWithoutRepeating(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
first = step("first", shell("echo first >>trace; echo 42"))
slow = step("slow", shell("echo slow >>trace; sleep 600 & echo $$ $! >pids; ` + waitForGoFile + `"), needs = first)
step("last", shell("echo last $1 >>trace", args = [first.output]), needs = slow)
`})
	run := p.start("run", "--id", "job")
	p.requireCondition("the slow step runs", func() bool { return strings.HasSuffix(p.readFile("pids"), "\n") })
	p.runRuflo(2, "resume", "job")
	pids := strings.Fields(p.readFile("pids"))
	run.kill()

	report := p.showRun("job")
	if report.Status != "interrupted" || report.Steps[0].Status != "success" || report.Steps[1].Status != "pending" {
		t.Errorf("after the kill: %+v", report)
	}
	for _, text := range pids {
		pid, _ := strconv.Atoi(text)
		p.requireCondition("process "+text+" has exited", func() bool { return !isProcessAlive(pid) })
	}
	p.writeFile("go", "")
	p.runRuflo(0, "resume")
	p.expectFile("trace", "first\nslow\nslow\nlast 42\n")
}

func TestManyCommandsShareAWorkspace(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
last = step("gate", shell("echo waiting; ` + waitForGoFile + `"))
for i in range(15):
    last = step("s%d" % i, shell(["echo", "line %d" % i]), needs = last)
`})
	var runs []*process
	for i := range 9 {
		runs = append(runs, p.start("run", "--id", fmt.Sprint("run", i)))
	}
	for i := range runs {
		p.waitForStatus(fmt.Sprint("run", i), "running")
	}
	follower, duplicate := p.start("logs", "run0", "--follow"), p.start("run", "--id", "run1")
	p.runRuflo(0, "cancel", "run8")
	p.waitForExit(runs[8], 130)
	p.writeFile("go", "")
	for i, run := range runs[:8] {
		p.runRuflo(0, "history")
		p.runRuflo(0, "prune", "--older-than", "1h")
		p.showRun(fmt.Sprint("run", i))
		p.waitForExit(run, 0)
	}
	p.waitForExit(duplicate, 0)
	if log := p.waitForExit(follower, 0); !strings.Contains(log, "waiting") || !strings.Contains(log, "line 14") {
		t.Errorf("the follower missed lines:\n%s", log)
	}
	if got := strings.Count(p.runRuflo(0, "history", "--json"), `"success"`); got != 8 {
		t.Errorf("%d runs succeeded, expected 8", got)
	}
}

func TestOverlapSkipAdmitsOneConcurrentRun(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
flow(overlap = "skip")
step("work", shell("echo $RUFLO_RUN_ID >>trace; ` + waitForGoFile + `"))
`})
	runs := map[string]*process{}
	for i := range 5 {
		runs[fmt.Sprint("run", i)] = p.start("run", "--id", fmt.Sprint("run", i))
	}
	p.requireCondition("one runs", func() bool { return strings.HasSuffix(p.readFile("trace"), "\n") })
	admittedID := strings.Fields(p.readFile("trace"))[0]
	for id, run := range runs {
		if id == admittedID {
			continue
		}
		p.waitForExit(run, 3)
		if report := p.showRun(id); report.Status != "skipped" || !strings.Contains(report.Error, admittedID) {
			t.Errorf("a skipped run: %+v", report)
		}
	}
	// An interrupted run does not block admission.
	runs[admittedID].kill()
	next := p.start("run", "--id", "next")
	p.requireCondition("the next runs", func() bool { return strings.Contains(p.readFile("trace"), "next") })
	resumed := p.start("resume", admittedID)
	p.waitForStatus(admittedID, "queued")
	p.writeFile("go", "")
	p.waitForExit(next, 0)
	p.waitForExit(resumed, 0)
	p.expectFile("trace", admittedID+"\nnext\n"+admittedID+"\n")
}

func TestQueuedRunsStartInOrderWithLatestState(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
flow(overlap = "queue")
count = state.get("count", 0)
work = step("work", shell("echo $RUFLO_RUN_ID $1 >>trace; ` + waitForGoFile + `", args = [count]))
step("count", state.set("count", count + 1), needs = work)
step("tidy", shell("printf $RUFLO_RUN_ID >>tidied"), needs = work, run_on = "always")
`})
	runs, status := map[string]*process{}, "running"
	for _, id := range []string{"a", "b", "c", "d"} {
		runs[id] = p.start("run", "--id", id)
		p.waitForStatus(id, status)
		status = "queued"
	}
	p.runRuflo(0, "cancel", "c")
	p.waitForExit(runs["c"], 130)
	p.runRuflo(0, "prune", "--keep", "0")
	p.writeFile("go", "")
	for _, id := range []string{"a", "b", "d"} {
		p.waitForExit(runs[id], 0)
	}
	p.expectFile("trace", "a 0\nb 1\nd 2\n")
	p.expectFile("tidied", "abd")
}

func TestSignalsRacingWithParkingAreKept(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
last = []
for i in range(6):
    last = step("wait%d" % i, wait_for("next"), needs = last)
    last = step("note%d" % i, shell("echo $1 >>trace", args = [last.value]))
`})
	p.runRuflo(3, "run", "--id", "job", "--no-wait")
	for i := range 5 {
		resumed := p.start("resume", "job", "--no-wait")
		p.runRuflo(0, "signal", "job", "next", "--data", strconv.Itoa(i))
		p.waitForExit(resumed, 3)
	}
	p.runRuflo(0, "signal", "job", "next", "--data", "5")
	p.runRuflo(0, "resume", "job", "--no-wait")
	p.expectFile("trace", "0\n1\n2\n3\n4\n5\n")
}

func TestCopiedProjectResumesWithItsOwnFiles(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
first = step("first", shell("echo first >>trace"))
step("second", shell("test -e go; echo second >>trace"), needs = first)
`})
	p.runRuflo(1, "run")
	copied := project{t, filepath.Join(t.TempDir(), "copy")}
	if err := os.CopyFS(copied.dir, os.DirFS(p.dir)); err != nil {
		t.Fatal(err)
	}
	copied.writeFile("go", "")
	copied.runRuflo(0, "resume", "flow.star", "--pinned")
	copied.expectFile("trace", "first\nsecond\n")
	p.expectFile("trace", "first\n")
}

func TestFormatOneWorkspaceResumes(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, nil)
	if err := os.CopyFS(p.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(p.dir, "workspace"), filepath.Join(p.dir, ".ruflo")); err != nil {
		t.Fatal(err)
	}
	p.waitForStatus("done", "success")
	p.waitForStatus("parked", "waiting")
	p.runRuflo(0, "resume", "parked", "--pinned", "--no-wait")
	p.expectFile("trace", "second 42 9007199254740993 1\n")
}
