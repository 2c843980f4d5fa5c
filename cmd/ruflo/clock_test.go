package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store"
)

// TestSoakClockSetBack simulates a backward clock adjustment by moving the stored timestamps into the future.
func TestSoakClockSetBack(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{"flow.star": `
count = state.get("count", 0)
first = step("first", shell("echo $RUFLO_RUN_ID $1 >>trace", args = [count]))
last = step("last", shell("test -e go"), needs = first, timeout = "1h", retries = 1, retry_delay = "10ms")
step("count", state.set("count", count + 1), needs = last)
`})
	p.runRuflo(1, "run", "--id", "failed")
	p.writeFile("go", "")
	p.runRuflo(0, "run", "--id", "done")
	p.postdateRun("failed", nil)
	p.postdateRun("done", value.Dict{{Key: "count", Value: value.Int(1)}})

	p.runRuflo(0, "run", "--id", "second")
	p.runRuflo(0, "run", "--id", "third")
	if last := p.showRun("last"); last.ID != "third" {
		t.Errorf("the last run is %s, expected third", last.ID)
	}
	p.runRuflo(0, "resume", "failed")
	p.expectFile("trace", "failed 0\ndone 0\nsecond 1\nthird 2\n")
	if resumed := p.showRun("failed"); resumed.Status != engine.Success || resumed.DurationMS < 0 || !resumed.Started.After(time.Now()) {
		t.Errorf("unexpected report for the resumed postdated run: %+v", resumed)
	}
	p.expectOutput(0, "done", "history")
	p.expectOutput(0, "Deleted 3 runs", "prune", "--keep", "1")
	if kept := p.runRuflo(0, "history"); !strings.Contains(kept, "third") {
		t.Errorf("prune did not keep the run that started last:\n%s", kept)
	}
}

// postdateRun rewrites the run id and its flow state with timestamps 100 years later.
func (p project) postdateRun(id string, state value.Dict) {
	p.t.Helper()
	check := func(err error) {
		p.t.Helper()
		if err != nil {
			p.t.Fatal(err)
		}
	}
	workspace, err := store.Open(filepath.Join(p.dir, ".ruflo"), "", nil)
	check(err)
	defer func() { check(workspace.Close()) }()
	var events []engine.Event
	summary, err := workspace.Runs.Replay(id, 0, func(event engine.Event) { events = append(events, event) })
	check(err)
	inputs, err := workspace.Runs.Inputs(id)
	check(err)
	_, _, err = workspace.Pruner.Remove([]engine.Summary{summary})
	check(err)
	check(postdateRecord(&events))
	check(postdateRecord(&summary))
	claim, err := workspace.Locks.Claim(id)
	check(err)
	defer claim.Release()
	_, _, err = claim.Admit(store.Admission{Run: summary.RunInfo, Snapshot: &store.Snapshot{Inputs: *inputs}})
	check(err)
	check(claim.Commit(store.Commit{Events: events, Summary: &summary, State: state}))
}

func postdateRecord[R engine.Record](record *R) error {
	stored, err := engine.Encode(record)
	if err != nil {
		return err
	}
	return engine.Decode(storedDate.ReplaceAll(stored, []byte(`"21$1`)), record)
}

var storedDate = regexp.MustCompile(`"20(\d\d-\d\d-\d\dT)`)
