package main

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/admission"
)

// poolTest is a project whose commands use one back end.
type poolTest struct {
	project
	// address is the Temporal server's, or empty for the local back end.
	address string
	flags   []string
	scratch string
	worker  *process
}

const poolProjectFile = `project(pools = {
    "db": 3, "one": 1, "tenant": pool(1, per_key = True), "api": pool(rate = "50/s"), "paused": pool(rate = "1000/s"),
})`

// holdFlow holds the pool "one" until the file "go" exists. Its cleanup runs outside the pool.
const holdFlow = `flow(timeout = param("timeout", "10m"))
step("hold", shell("echo $RUFLO_RUN_ID >>trace; ` + waitForGoFile + `"), pool = "one", timeout = param("step_timeout", "10m"), cleanup = shell("true"))`

func TestPools(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	testPools(t, "")
}

// testPools runs the tests of limits between runs, on the Temporal server at address unless that is empty.
func testPools(t *testing.T, address string) {
	for name, test := range map[string]func(poolTest){
		"connections": testConnectionLimit, "rate": testRateLimit, "retry_after": testRetryAfter, "stopped": testStoppedHoldersAndWaiters,
		"timeouts": testPoolTimeouts, "resume": testPoolsWithResume, "subflows": testPoolsWithSubflows, "keys": testKeys,
		"overlap_deadlock": testOverlapDeadlock, "parked_deadlock": testParkedDeadlock, "hooks": testPoolsWithHooks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := poolTest{project: newProject(t, map[string]string{"project.star": poolProjectFile, "hold.star": holdFlow}), address: address, scratch: t.TempDir()}
			if address != "" {
				p.flags = []string{"--temporal", address, "--artifacts", t.TempDir()}
				p.worker = p.start("worker")
			}
			test(p)
			p.waitForPool("one", "", "")
		})
	}
}

func (p poolTest) start(args ...string) *process {
	p.t.Helper()
	command := exec.Command("ruflo", append(args, p.flags...)...)
	command.Env = append(os.Environ(), "RUFLO_SCRATCH="+p.scratch)
	return p.startCommand(command)
}

func (p poolTest) runRuflo(status int, args ...string) string {
	p.t.Helper()
	return p.waitForExit(p.start(args...), status)
}

func (p poolTest) expectOutput(status int, expected string, args ...string) {
	p.t.Helper()
	started := p.start(args...)
	p.waitForExit(started, status)
	p.expectMessages(started, expected)
}

// waitForPool waits until the pool has these holders and waiters, which are run IDs separated by spaces.
func (p poolTest) waitForPool(name, holders, waiters string) {
	p.t.Helper()
	var output string
	isExpected := waitUntil(func() bool {
		var pools []admission.PoolStatus
		output = p.runRuflo(0, "pools", "--json")
		if err := json.Unmarshal([]byte(output), &pools); err != nil {
			p.t.Fatal(err)
		}
		var runs [2][]string
		for _, pool := range pools {
			for i, entries := range [][]admission.PermitEntry{pool.Holders, pool.Waiters} {
				for j := 0; j < len(entries) && pool.Name == name; j++ {
					runs[i] = append(runs[i], entries[j].Run)
				}
			}
		}
		return strings.Join(runs[0], " ") == holders && strings.Join(runs[1], " ") == waiters
	})
	if !isExpected {
		p.t.Fatalf("expected the holders %q and the waiters %q of pool %s, got %s", holders, waiters, name, output)
	}
}

func (p poolTest) waitForTrace(expected string) {
	p.t.Helper()
	p.requireCondition("the trace is "+expected, func() bool { return strings.Join(strings.Fields(p.readFile("trace")), " ") == expected })
}

// startAPI serves handle on loopback, and returns its URL.
func (p poolTest) startAPI(handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	p.t.Cleanup(server.Close)
	return server.URL
}

func testConnectionLimit(p poolTest) {
	var mu sync.Mutex
	var openCount, maxOpenCount, callCount int
	addConnections := func(delta int) {
		mu.Lock()
		defer mu.Unlock()
		openCount += delta
		maxOpenCount, callCount = max(maxOpenCount, openCount), callCount+max(delta, 0)
	}
	url := p.startAPI(func(_ http.ResponseWriter, r *http.Request) {
		weight := len(r.URL.Path)
		addConnections(weight)
		time.Sleep(40 * time.Millisecond)
		addConnections(-weight)
	})
	p.writeFile("orders/flow.star", fmt.Sprintf(`[step(str(i), http("%s/"), pool = "db") for i in range(6)]`, url))
	p.writeFile("stock/flow.star", fmt.Sprintf(`flow(pools = {"cpu": 2})
[step(str(i), http("%[1]s/"), pool = {"cpu": 1, "db": 1}) for i in range(3)]
step("all", http("%[1]s/xx"), pool = {"db": 3})`, url))
	// A workspace from before the project file does not get pools of its own.
	if err := os.Mkdir(filepath.Join(p.dir, "stock/.ruflo"), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if p.address != "" {
		p.start("worker")
	}
	var runs []*process
	for range 3 {
		runs = append(runs, p.start("run", "orders"), p.start("run", "stock"))
	}
	for _, run := range runs {
		p.waitForExit(run, 0)
	}
	if addConnections(0); maxOpenCount != 3 || callCount != 36 {
		p.t.Errorf("%d connections were made, at most %d at once; expected 36 and 3", callCount, maxOpenCount)
	}
}

func testRateLimit(p poolTest) {
	var mu sync.Mutex
	var arrivals []time.Time
	url := p.startAPI(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if arrivals = append(arrivals, time.Now()); len(arrivals) > 50 && time.Since(arrivals[len(arrivals)-51]) < time.Second {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	p.writeFile("flow.star", fmt.Sprintf(`flow(parallel = 50)
[step(str(i), http(%q), pool = "api", retries = 0) for i in range(100)]`, url))
	first, second := p.start("run"), p.start("run")
	p.waitForExit(first, 0)
	p.waitForExit(second, 0)
	mu.Lock()
	defer mu.Unlock()
	if len(arrivals) != 200 {
		p.t.Errorf("the API received %d calls, expected 200", len(arrivals))
	}
}

func testRetryAfter(p poolTest) {
	url := p.startAPI(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	p.writeFile("flow.star", fmt.Sprintf(`step("call", http(%q), pool = "paused", retries = 0)`, url))
	p.expectOutput(1, "429", "run")
	p.waitForPool("paused", "", "")
	waiter := p.start("run", "--id", "waiter")
	p.waitForPool("paused", "", "waiter")
	p.expectOutput(0, "paused until", "pools")
	p.requireCondition("show names the pause", func() bool { return strings.Contains(p.runRuflo(0, "show", "waiter"), "a Retry-After has paused") })
	p.runRuflo(0, "cancel", "waiter")
	p.waitForExit(waiter, 130)
}

// killRun ends a run without letting it release anything.
func (p poolTest) killRun(id string, client *process) {
	p.t.Helper()
	if client.kill(); p.address == "" {
		return
	}
	stored, err := filepath.Glob(filepath.Join(p.flags[3], "*", "records", "pools", "pools*"))
	if err != nil || len(stored) != 1 {
		p.t.Fatalf("found the tables %v: %v", stored, err)
	}
	table, _ := os.ReadFile(stored[0])
	before, _, _ := strings.Cut(string(table), "-"+id+"~1")
	workflowID := before[strings.LastIndex(before, " ")+1:] + "-" + id + "~1"
	p.waitForExit(p.startCommand(exec.Command("temporal", "workflow", "terminate", "--address", p.address, "-w", workflowID)), 0)
}

func testStoppedHoldersAndWaiters(p poolTest) {
	runs, ids := map[string]*process{}, []string{"a", "b", "c", "d", "e", "f"}
	for i, id := range ids {
		runs[id] = p.start("run", "hold.star", "--id", id)
		p.waitForPool("one", "a", strings.Join(ids[1:i+1], " "))
	}
	p.expectOutput(0, "1 of 1", "pools")
	p.killRun("b", runs["b"])
	p.runRuflo(0, "cancel", "d")
	p.waitForExit(runs["d"], 130)
	p.waitForTrace("a")
	p.killRun("a", runs["a"])
	p.waitForTrace("a c")
	p.runRuflo(0, "cancel", "c")
	p.waitForTrace("a c e")
	expected := "a c e"
	if p.worker != nil { // the step of a lost worker runs again, before the waiters
		p.worker.kill()
		p.start("worker")
		expected += " e"
		p.waitForTrace(expected)
	}
	resumed := p.start("resume", "a")
	p.waitForPool("one", "e", "f a")
	p.writeFile("go", "")
	p.waitForExit(runs["f"], 0)
	p.expectMessages(runs["f"], "waiting for a permit of pool one")
	p.waitForExit(resumed, 0)
	p.waitForTrace(expected + " f a")
}

func testPoolTimeouts(p poolTest) {
	p.expectOutput(1, "timed out after 1s", "run", "hold.star", "-p", "step_timeout=1s")
	holder := p.start("run", "hold.star", "--id", "holder")
	p.waitForPool("one", "holder", "")
	// The waiter has one slot, which its other step gets, and it waits for longer than its timeout.
	p.writeFile("flow.star", `flow(parallel = 1)
step("waiter", file.write("waited", ""), pool = "one", timeout = "3s")
step("other", file.write("trace", "other"))`)
	waiter := p.start("run", "--id", "waiter")
	p.waitForPool("one", "holder", "waiter")
	p.requireCondition("the other step runs", func() bool { return strings.Contains(p.readFile("trace"), "other") })
	p.expectOutput(1, "the run timed out after 3s", "run", "hold.star", "-p", "timeout=3s")
	p.waitForPool("one", "holder", "waiter")
	p.writeFile("go", "")
	p.waitForExit(holder, 0)
	p.waitForExit(waiter, 0)
}

func testPoolsWithResume(p poolTest) {
	p.writeFile("project.star", `project(pools = {"one": 1, "daily": pool(rate = "2/d")})`)
	p.writeFile("flow.star", `
def release(_):
    step("inner", shell("echo undo >>trace"), pool = "one")

cached = step("cached", shell("echo cached >>trace"), pool = {"one": 1, "daily": 1}, cache = True)
first = step("first", shell("echo first >>trace"), pool = "one", needs = cached, undo = release)
step("second", shell("test -e go"), pool = "one", needs = first)`)
	p.runRuflo(1, "run", "--id", "failed")
	p.writeFile("go", "")
	p.writeFile("project.star", `project(pools = {"one": 2, "daily": pool(rate = "2/d")})`)
	p.runRuflo(0, "resume", "failed")
	p.waitForTrace("cached first undo first")
	// Cache hits do not count against the rate.
	for range 3 {
		p.runRuflo(0, "run", "--only", "cached")
	}
	p.waitForPool("daily", "", "")
	p.expectOutput(0, "rate 1 of 2/d", "pools")
}

func testPoolsWithSubflows(p poolTest) {
	p.writeFile("child.star", `step("work", shell("mkdir lock; sleep 0.1; rmdir lock"), pool = "one")`)
	p.writeFile("middle.star", `step("inner", subflow("child.star"))`)
	p.writeFile("flow.star", `[step(str(i), call(lambda: subflow("child.star")), pool = "db") for i in range(4)]`)
	p.runRuflo(0, "run")
	p.writeFile("flow.star", `step("outer", subflow("middle.star"), pool = "one")`)
	p.expectOutput(1, "it needs pool one, which the subflow step outer of flow holds", "run")
}

func testKeys(p poolTest) {
	const hold = `step("hold", shell("echo $RUFLO_RUN_ID >>trace; ` + waitForGoFile + `")`
	p.writeFile("pooled.star", hold+`, pool = "tenant", pool_key = param("key"))`)
	p.writeFile("overlap.star", `flow(overlap = param("overlap", "queue"), overlap_key = param("key"))`+"\n"+hold+")")
	runs := []*process{p.start("run", "pooled.star", "-p", "key=a", "--id", "a1")}
	p.waitForTrace("a1")
	runs = append(runs, p.start("run", "pooled.star", "-p", "key=a", "--id", "a2"), p.start("run", "pooled.star", "-p", "key=b", "--id", "b1"))
	p.waitForPool("tenant", "a1 b1", "a2")
	p.waitForTrace("a1 b1")

	runs = append(runs, p.start("run", "overlap.star", "-p", "key=c", "--id", "c1"))
	p.waitForTrace("a1 b1 c1")
	p.runRuflo(3, "run", "overlap.star", "-p", "key=c", "-p", "overlap=skip")
	runs = append(runs, p.start("run", "overlap.star", "-p", "key=c", "--id", "c2"))
	p.requireCondition("c2 is queued", func() bool { return strings.Contains(p.runRuflo(0, "history", "--status", "queued"), "c2") })
	runs = append(runs, p.start("run", "overlap.star", "-p", "key=d", "--id", "d1"))
	p.waitForTrace("a1 b1 c1 d1")
	p.writeFile("go", "")
	for _, run := range runs {
		p.waitForExit(run, 0)
	}
}
