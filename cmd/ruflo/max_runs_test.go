package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
)

// limitedFiles is a project with max_runs = 1.
var limitedFiles = map[string]string{
	"project.star": `project(max_runs = 1)`,
	"hold.star":    `step("hold", shell("echo $RUFLO_RUN_ID >>trace; ` + waitForGoFile + `"))`,
	"note.star":    `step("note", shell("mkdir lock; echo $RUFLO_RUN_ID >>trace; rmdir lock"))`,
	"fail.star":    `step("fail", shell("test -e go"))`,
	"serial.star": `flow(overlap = "queue")
gate = step("gate", wait_for("go"), when = param("gate", False))
step("note", shell("echo $RUFLO_RUN_ID >>trace"), needs = gate, run_on = "always")`,
	"ask.star": `first = step("first", shell("echo first >>trace"), cleanup = shell("echo cleanup ${SERVER_VARIABLE:-} >>trace"))
step("last", shell("echo last >>trace"), needs = [first, step("ask", wait_for("go"), needs = first)])`,
	"parent.star": `step("child", subflow(param("child", "ask.star")))`,
	"chain.star": `first = step("first", shell("echo first >>trace; ` + waitForGoFile + `"), cleanup = shell("echo cleanup >>trace"))
step("second", shell("echo second >>trace"), needs = first)`,
}

func TestMaxRuns(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	testMaxRuns(t, "")
}

// testMaxRuns runs the tests of a server's queue, on the Temporal server at address unless that is empty.
func testMaxRuns(t *testing.T, address string) {
	for name, test := range map[string]func(servedProject){
		"order": testQueueOrder, "overlap": testOverlapQueue, "suspension": testSuspension, "subflows": testQueuedSubflow,
		"pause": testPausedRun, "pause_queued": testPausedQueuedRun,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := poolTest{project: newProject(t, limitedFiles), address: address, scratch: t.TempDir()}
			if address != "" {
				p.flags = []string{"--temporal", address, "--artifacts", t.TempDir()}
				p.start("worker")
			}
			test(p.startServer())
		})
	}
}

func (s servedProject) waitForTrace(expected string) {
	s.t.Helper()
	if !waitUntil(func() bool { return len(s.readFile("trace")) >= len(expected) }) || s.readFile("trace") != expected {
		s.t.Fatalf("the trace is %q, expected %q\n%s", s.readFile("trace"), expected, s.readFile(s.logFile))
	}
}

func testQueueOrder(s servedProject) {
	s.expectStatus(http.StatusCreated, "/api/runs?wait=true", `{"flow": "fail", "id": "failed"}`)
	s.startRun("hold", "holder")
	s.waitForTrace("holder\n")
	for _, id := range []string{"a", "b", "c", "d"} {
		s.startRun("note", id)
		s.waitForRunStatus(id, "queued")
	}
	s.expectStatus(http.StatusTooManyRequests, "/api/runs/failed/resume", "{}")
	s.runRuflo(0, "cancel", "b")
	s.runRuflo(0, "run", "note.star", "--id", "command")
	s.writeFile("go", "")
	if run := s.expectStatus(http.StatusOK, "/api/runs?wait=true", `{"flow": "note", "id": "d"}`); !strings.Contains(run, `"status":"success"`) {
		s.t.Errorf("the response is %s, expected a successful run", run)
	}
	s.waitForTrace("holder\ncommand\na\nc\nd\n")
	s.expectStatus(http.StatusAccepted, "/api/runs/failed/resume", "{}")
	s.waitForRunStatus("failed", "success")
}

func testOverlapQueue(s servedProject) {
	s.expectStatus(http.StatusCreated, "/api/runs", `{"flow": "serial", "id": "gated", "params": {"gate": true}}`)
	s.waitForRunStatus("gated", "waiting")
	for _, id := range []string{"a", "b", "c"} {
		s.startRun("serial", id)
	}
	s.expectStatus(http.StatusCreated, "/api/runs?wait=true", `{"flow": "note", "id": "other"}`)
	s.waitForIdle()
	s.process.kill()
	s = s.startServer()
	s.runRuflo(0, "signal", "gated", "go")
	s.waitForTrace("other\ngated\na\nb\nc\n")
}

func testSuspension(s servedProject) {
	s.writeFile("sleep.star", `step("note", shell("echo woke >>trace"), needs = step("sleep", sleep("3s")))`)
	s.startRun("parent", "signalled")
	s.waitForTrace("first\n")
	s.startRun("ask", "cancelled")
	s.waitForTrace("first\nfirst\n")
	s.startRun("sleep", "timed")
	s.waitForRunStatus("timed", "success")
	s.waitForIdle()
	follower := s.start("logs", "signalled", "--follow")

	s.runRuflo(0, "cancel", "cancelled")
	s.waitForRunStatus("cancelled", "cancelled")
	s.runRuflo(0, "signal", "signalled", "go")
	s.waitForRunStatus("signalled", "success")
	cleanup := "cleanup server\n"
	if s.address != "" {
		cleanup = "cleanup\n" // it runs on a worker
	}
	s.waitForTrace("first\nfirst\nwoke\n" + cleanup + "last\n" + cleanup)
	if log := s.waitForExit(follower, 0); !strings.Contains(log, "run success") {
		s.t.Errorf("logs --follow ended before the run did:\n%s", log)
	}
	s.requireCondition("the server has counted the run", func() bool {
		return strings.Contains(s.expectStatus(http.StatusOK, "/metrics", ""), `ruflo_runs_ended_total{flow="parent",status="success"} 1`)
	})
}

// testQueuedSubflow has a subflow queued behind a run that needs the slot of its parent.
func testQueuedSubflow(s servedProject) {
	s.expectStatus(http.StatusCreated, "/api/runs", `{"flow": "serial", "id": "gated", "params": {"gate": true}}`)
	s.waitForRunStatus("gated", "waiting")
	s.startRun("serial", "queued")
	s.expectStatus(http.StatusCreated, "/api/runs", `{"flow": "parent", "id": "parent", "params": {"child": "serial.star"}}`)
	s.waitForRun("parent", "a child run", func(run view.Run) bool { return len(run.ChildRuns) > 0 })
	s.runRuflo(0, "signal", "gated", "go")
	s.waitForRunStatus("parent", "success")
	s.waitForRunStatus("queued", "success")
}

func testPausedRun(s servedProject) {
	s.expectStatus(http.StatusCreated, "/api/runs", `{"flow": "parent", "id": "paused", "params": {"child": "chain.star"}}`)
	s.waitForTrace("first\n")
	if output := s.runRuflo(0, "pause", "--run", "paused", "--json"); !strings.Contains(output, `"paused": true`) {
		s.t.Errorf("pause printed %s", output)
	}
	s.writeFile("go", "")
	s.waitForIdle()
	s.process.kill()
	s = s.startServer()
	s.expectStatus(http.StatusCreated, "/api/runs?wait=true", `{"flow": "note", "id": "other"}`)
	s.waitForTrace("first\nother\n")
	s.expectOutput(0, "ruflo unpause --run paused", "show", "paused")
	s.expectStatus(http.StatusOK, "/api/runs/paused/unpause", "{}")
	s.waitForRunStatus("paused", "success")
	s.waitForTrace("first\nother\nsecond\ncleanup\n")
	s.expectStatus(http.StatusConflict, "/api/runs/paused/pause", "{}")
}

func testPausedQueuedRun(s servedProject) {
	s.startRun("hold", "holder")
	s.waitForTrace("holder\n")
	s.startRun("note", "paused")
	s.startRun("note", "other")
	s.expectStatus(http.StatusOK, "/api/runs/paused/pause", "{}")
	s.writeFile("go", "")
	s.waitForRun("paused", "paused", func(run view.Run) bool { return run.Paused && run.Status == engine.Waiting })
	s.waitForTrace("holder\nother\n")
	s.runRuflo(0, "unpause", "--run", "paused")
	s.waitForTrace("holder\nother\npaused\n")
}

// TestSuspensionRepeatsNothing covers the runs for which a resume would differ from continuing.
func TestSuspensionRepeatsNothing(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const last = `
step("last", shell(check), needs = [first, step("ask", wait_for("go"), needs = first)])`
	s := poolTest{project: newProject(t, map[string]string{
		"project.star":    `project(max_runs = 1)`,
		"script.sh":       "echo script >>trace\n",
		"sensitive.star":  `first, check = step("first", shell("echo sensitive >>trace"), sensitive = True), "true"` + last,
		"background.star": `first, check = step("first", shell("sleep 600 >/dev/null 2>&1 & echo $! >pid")), "kill $(cat pid)"` + last,
		"edited.star":     `first, check = step("first", shell(["sh", "script.sh"])), "true"` + last,
		"moved.star":      `first, check = step("first", shell("echo output >>trace; touch output"), outputs = ["output"]), "true"` + last,
	})}.startServer()
	flows := []string{"sensitive", "background", "edited", "moved"}
	for _, flow := range flows {
		s.startRun(flow, flow)
		isSuspendable := flow == "edited" || flow == "moved"
		s.waitForRun(flow, "waiting", func(run view.Run) bool { return run.Status == engine.Waiting && run.Parked == isSuspendable })
	}
	s.writeFile("script.sh", "echo edited >>trace\n")
	s.waitForExit(s.startShell("mv output elsewhere"), 0)
	for _, flow := range flows {
		s.runRuflo(0, "signal", flow, "go")
		s.waitForRunStatus(flow, "success")
	}
	s.waitForTrace("sensitive\nscript\noutput\n")
}

// TestBurst starts 400 runs at once on servers that may open 1,024 files.
func TestBurst(t *testing.T) {
	skipIfShort(t)
	const runCount = 400
	for name, serverCount := range map[string]int{"killed": 1, "two_servers": 2} {
		t.Run(name, func(t *testing.T) {
			p := poolTest{project: newProject(t, map[string]string{
				"gated.star": `step("work", shell("read line <gate || true; echo $RUFLO_RUN_ID >>trace"))`,
			})}
			// Opening the FIFO blocks each step until the file "gate" is replaced and the FIFO is opened for writing.
			p.waitForExit(p.startShell("mkfifo fifo; ln -s fifo gate"), 0)
			var servers []servedProject
			for range serverCount {
				servers = append(servers, p.startServer())
			}
			var requests sync.WaitGroup
			for i := range runCount {
				requests.Go(func() {
					status, response, err := servers[i%serverCount].sendRequest("/api/runs", fmt.Sprintf(`{"flow": "gated", "id": "r%d"}`, i))
					if status != http.StatusCreated {
						t.Errorf("request %d: status %d (%v): %s", i, status, err, response)
					}
				})
			}
			requests.Wait()
			countRuns := func(status string) int {
				return len(servers[0].readJSON[[]view.Run]("/api/runs?limit=1000&status=" + status))
			}
			const defaultMaxRuns = 32
			p.requireCondition("all slots are in use", func() bool { return countRuns("queued") == runCount-serverCount*defaultMaxRuns })
			maxRepeats := 0
			if name == "killed" {
				maxRepeats = defaultMaxRuns // a running step may pass the gate before the watchdog stops it
				servers[0].process.kill()
				servers[0] = p.startServer()
			}
			p.startShell("ln -sf /dev/null gate; while :; do echo 1<>fifo; sleep 0.1; done")
			p.requireCondition("all runs have succeeded", func() bool { return countRuns("success")+countRuns("failed") >= runCount })
			if trace := strings.Fields(p.readFile("trace")); len(trace) > runCount+maxRepeats || len(slices.Compact(slices.Sorted(slices.Values(trace)))) != runCount {
				t.Errorf("the steps ran %d times, expected once in each of %d runs and at most %d repeats\n%s", len(trace), runCount, maxRepeats, p.readFile(servers[0].logFile))
			}
		})
	}
}
