package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// recordEventStep appends the event and a key that differs between two runs, even if they have one ID.
const recordEventStep = `
step("record", shell('echo "$1 $RUFLO_IDEMPOTENCY_KEY" >> started', args = [event]))`

// TestSoakTriggers kills two servers at random while events arrive, and prunes the runs meanwhile.
func TestSoakTriggers(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{
		"file.star": `flow(keep = 1, triggers = [trigger.file("inbox/*", param = "path", stable_for = "1ms")])
event = "file-" + param("path")` + recordEventStep,
		"poll.star": `flow(keep = 1, triggers = [trigger.poll(file.glob("inbox/*"), every = "200ms", runs = lambda result: {path: {"path": path} for path in result.paths})])
event = "poll-" + param("path")` + recordEventStep,
		"after.star": `flow(keep = 1, triggers = [trigger.flow("manual", param = "runs")])
event = "after-" + param("runs", {}).get("manual", "")` + recordEventStep,
		"manual.star": "flow(keep = 1)\nstep('a', call(lambda: 1))",
	})
	startServer := func() *process { return p.start("serve", "--listen", "127.0.0.1:0") }
	servers := []*process{startServer(), startServer()}
	p.requireCondition("a server has loaded trigger.flow", func() bool {
		p.runRuflo(0, "run", "manual.star")
		return p.readFile("started") != ""
	})
	var expected []string
	random := rand.New(rand.NewPCG(1, 2))
	for i := range selectSoakSize(6, 150) {
		name := fmt.Sprint("e", i)
		p.writeFile("inbox/"+name, "")
		p.runRuflo(0, "run", "manual.star", "--id", name)
		expected = append(expected, "file-inbox/"+name, "poll-inbox/"+name, "after-"+name)
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		index := random.IntN(len(servers))
		servers[index].kill()
		servers[index] = startServer()
	}
	keys := map[string]map[string]bool{}
	p.requireCondition("every event has started a run", func() bool {
		for line := range strings.Lines(p.readFile("started")) {
			event, key, _ := strings.Cut(strings.TrimSpace(line), " ")
			if keys[event] == nil {
				keys[event] = map[string]bool{}
			}
			keys[event][key] = true
		}
		return !slices.ContainsFunc(expected, func(event string) bool { return keys[event] == nil }) && !strings.Contains(p.runRuflo(0, "list"), "queued event")
	})
	for event, runKeys := range keys {
		if len(runKeys) != 1 {
			t.Errorf("the event %s started %d runs", event, len(runKeys))
		}
	}
}
