// Package backendtest is the contract suite that every back end runs. It covers admission,
// idempotent start, flow state, retention, the cache, signals, records and the feed of finished runs.
package backendtest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Run runs the suite. open returns a service with the standard actions on empty storage, for flows in dir.
func Run(t *testing.T, open func(t *testing.T, dir string) *runs.Service) {
	for name, test := range map[string]func(fixture){
		"admission": testAdmission, "idempotent start": testIdempotentStart, "state": testState,
		"retention and feed": testRetention, "cache": testCache, "signals": testSignals,
		"actors": testActors, "age limit": testAgeLimit, "summary of approvers": testSummaryApprovers,
		"records": func(f fixture) { RunRecords(f.T, func() backend.Records { return f.service }) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test(fixture{t, open(t, dir), dir})
		})
	}
}

// counterFlow increments a state key after a signal.
const counterFlow = `flow(overlap = "skip")
step("save", state.set("count", state.get("count", 0) + 1), needs = step("wait", wait_for("go")))`

func testAdmission(f fixture) {
	first := f.start(counterFlow, backend.StartRequest{ID: "first"})
	f.waitForStatus("first", engine.Waiting)
	f.finish(f.start(counterFlow, backend.StartRequest{ID: "skipped"}), engine.Skipped)
	queued := f.start(counterFlow, backend.StartRequest{ID: "queued", Trigger: engine.TriggerBackfill})
	slot := f.start(counterFlow, backend.StartRequest{ID: "slot", Trigger: engine.TriggerSchedule})
	for _, run := range []backend.Run{slot, queued} {
		f.waitForStatus(run.ID(), engine.Queued)
		f.check(f.signal(run.ID(), ""))
	}
	f.check(f.signal("first", ""))
	for _, run := range []backend.Run{first, queued, slot} {
		f.finish(run, engine.Success)
	}
	f.expectState("count", value.Int(3)) // each queued run was evaluated again
}

func testIdempotentStart(f fixture) {
	const source = `step("a", shell("true"))`
	f.finish(f.start(source, backend.StartRequest{ID: "one"}), engine.Success)
	if again := f.start(source, backend.StartRequest{ID: "one"}); !again.Existing() || f.finish(again, engine.Success).Steps[0].Attempts != 1 {
		f.Error("a second start with the same ID ran again")
	}
	other := filepath.Join(f.dir, "other.star")
	f.check(os.WriteFile(other, []byte(source), 0o600))
	_, err := f.service.Start(f.Context(), backend.StartRequest{ID: "one", File: other})
	f.expectError(err, backend.ErrConflict)
	_, err = f.service.Report(f.Context(), "missing")
	f.expectError(err, backend.ErrNotFound)
}

func testState(f fixture) {
	set := func(text string, age time.Duration, trigger engine.Trigger) {
		f.finish(f.start(`step("a", state.set("key", "`+text+`"))`, backend.StartRequest{Time: time.Now().Add(-age), Trigger: trigger}), engine.Success)
	}
	set("new", time.Hour, engine.TriggerSchedule)
	set("old", 2*time.Hour, engine.TriggerBackfill)
	f.finish(f.start(`step("b", shell("false"), needs = step("a", state.set("key", "failed")))`, backend.StartRequest{}), engine.Failed)
	f.expectState("key", value.String("new"))
	set("before the clock was set back", -time.Hour, engine.TriggerSchedule)
	set("present", 0, engine.TriggerCommand)
	f.expectState("key", value.String("present"))
}

func testRetention(f fixture) {
	const source = "flow(keep = 2)\nstep('a', shell('true'))"
	f.finish(f.start(`step("a", shell("true"), cleanup = shell("false"))`, backend.StartRequest{ID: "pending-hook"}), engine.Failed)
	for _, id := range []string{"a", "b", "c"} {
		f.finish(f.start(source, backend.StartRequest{ID: id}), engine.Success)
	}
	f.waitUntil("the feed to list run c last", func() bool {
		feed, err := f.service.ListFinished(f.Context(), 0, 0)
		f.check(err)
		rest, err := f.service.ListFinished(f.Context(), feed[0].Position, 0)
		f.check(err)
		return feed[0].ID == "pending-hook" && feed[0].Status == engine.Failed && slices.Equal(feed[1:], rest) && feed[len(feed)-1].ID == "c"
	})
	_, err := f.service.ReadSummary(f.Context(), "a")
	f.expectError(err, backend.ErrNotFound)
	result, err := f.service.Prune(f.Context(), runs.PruneRequest{Keep: 1})
	if f.check(err); len(result.Runs) != 1 || result.Runs[0].ID != "b" || len(result.Retained) != 1 {
		f.Errorf("prune returned %+v, expected run b deleted and one run retained", result)
	}
}

// testAgeLimit has more expired runs than ApplyRetention first lists, after one that it must retain.
func testAgeLimit(f fixture) {
	f.finish(f.start(`step("a", shell("true"), cleanup = shell("false"))`, backend.StartRequest{ID: "pending-hook"}), engine.Failed)
	ids := []string{"pending-hook"}
	for i := range 10 {
		ids = append(ids, "run"+strconv.Itoa(i))
		f.finish(f.start(`step("a", call(lambda: 1))`, backend.StartRequest{ID: ids[i+1]}), engine.Success)
	}
	expectRuns := func(filter backend.Filter, expected ...string) {
		summaries, err := f.service.List(f.Context(), filter)
		if f.check(err); !slices.EqualFunc(summaries, expected, func(run engine.Summary, id string) bool { return run.ID == id }) {
			f.Fatalf("List(%+v) returned %+v, expected %v", filter, summaries, expected)
		}
	}
	expectRuns(backend.Filter{Flow: "flow", OldestFirst: true, Before: "run0", Limit: 2}, "run1", "run2")
	f.check(f.service.ApplyRetention(f.Context(), "flow", engine.Settings{KeepFor: time.Hour}))
	expectRuns(backend.Filter{OldestFirst: true}, ids...)

	last, err := f.service.ReadSummary(f.Context(), "run9")
	f.check(err)
	later := runs.NewService(f.service.Backend, runs.Config{Now: func() time.Time { return last.Started.Add(time.Hour) }})
	f.check(later.ApplyRetention(f.Context(), "flow", engine.Settings{KeepFor: time.Hour}))
	expectRuns(backend.Filter{}, "run9", "pending-hook")
}

func testCache(f fixture) {
	var hits []bool
	for _, prune := range []*runs.PruneRequest{nil, nil, {}, {Cache: true}} {
		if prune != nil {
			_, err := f.service.Prune(f.Context(), *prune)
			f.check(err)
		}
		report := f.finish(f.start(`step("a", shell("seq 5000"), cache = True)`, backend.StartRequest{}), engine.Success)
		hits = append(hits, report.Steps[0].Cached)
	}
	if expected := []bool{false, true, true, false}; !slices.Equal(hits, expected) {
		f.Errorf("the hits are %v, expected %v", hits, expected)
	}
}

func testSignals(f fixture) {
	run := f.start(`step("second", wait_for("go"), needs = step("first", wait_for("go")))`, backend.StartRequest{ID: "run"})
	f.waitForStatus("run", engine.Waiting)
	f.expectError(f.signal("run", "second"), backend.ErrConflict)
	f.check(f.signal("run", "first"))
	f.expectError(f.signal("run", "first"), backend.ErrConflict)
	f.check(f.signal("run", ""))
	f.finish(run, engine.Success)
	f.expectError(f.signal("run", ""), backend.ErrConflict)
	f.expectError(f.service.Cancel(f.Context(), "run"), backend.ErrConflict)
}

type fixture struct {
	*testing.T
	service *runs.Service
	dir     string
}

func (f fixture) check(err error) { f.Helper(); f.expectError(err, nil) }

func (f fixture) expectError(actual, expected error) {
	if f.Helper(); !errors.Is(actual, expected) {
		f.Fatalf("the error is %v, expected %v", actual, expected)
	}
}

func (f fixture) start(source string, request backend.StartRequest) backend.Run {
	f.Helper()
	request.File = filepath.Join(f.dir, "flow.star")
	f.check(os.WriteFile(request.File, []byte(source), 0o600))
	run, err := f.service.Start(f.Context(), request)
	f.check(err)
	return run
}

func (f fixture) finish(run backend.Run, expected engine.Status) *engine.Report {
	f.Helper()
	report, err := run.Wait()
	if f.check(err); report.Status != expected {
		f.Fatalf("run %s is %s (%s), expected %s", run.ID(), report.Status, report.Error, expected)
	}
	return report
}

func (f fixture) signal(id, step string) error {
	target, signal, err := f.service.AddressSignal(f.Context(), id, "go", step, nil)
	if err != nil {
		return err
	}
	return f.service.Signal(f.Context(), target, signal)
}

func (f fixture) expectState(key string, expected value.Value) {
	state, err := f.service.ReadState(f.Context(), "flow")
	if f.check(err); state.Get(key) != expected {
		f.Errorf("the state key %s is %v, expected %v", key, state.Get(key), expected)
	}
}

func (f fixture) waitForStatus(id string, expected engine.Status) {
	f.waitUntil("run "+id+" to be "+string(expected), func() bool {
		summary, err := f.service.ReadSummary(f.Context(), id)
		f.check(err)
		return summary.Status == expected
	})
}

func (f fixture) waitUntil(description string, condition func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting for %s", description)
		}
	}
}
