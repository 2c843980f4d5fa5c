package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/cache"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/kv"
)

func TestLocate(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{"project/.ruflo", "project/flows", "bare/flows", "elsewhere"} {
		check(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	for _, c := range []struct{ explicit, flow, cwd, expected string }{
		{"", "", "project/flows", "project/.ruflo"},
		{"", "../project/flows/a.star", "elsewhere", "project/.ruflo"},
		{"", "flows/a.star", "bare", "bare/.ruflo"},
		{"", "../bare/flows/a.star", "elsewhere", "bare/flows/.ruflo"},
		{"work", "flows/a.star", "project", "project/work"},
	} {
		assertEqual(t, fmt.Sprint(c), must(Locate(c.explicit, c.flow, filepath.Join(root, c.cwd)))(t), filepath.Join(root, c.expected))
	}
	assertEqual(t, "from the root", must(Locate("", filepath.Join(root, "bare/a.star"), "/"))(t), filepath.Join(root, "bare/.ruflo"))
}

func TestReadsCreateNoFiles(t *testing.T) {
	s := newStore(t)
	s.Prepare()
	assertEqual(t, "runs", len(must(s.Runs.List(backend.Filter{}))(t)), 0)
	assertEqual(t, "state", len(must(s.Flows.State("f"))(t)), 0)
	if _, err := s.Signals.Send("run", engine.Signal{}); !errors.Is(err, backend.ErrNotFound) {
		t.Errorf("a signal to no run returned %v", err)
	}
	check(t, errors.Join(s.Cache.Evict("", cache.NewEvictionPolicy(0)), s.Pruner.Compact()))
	assertEqual(t, "the workspace exists", host.Exists(s.Workspace()), false)
}

func TestListPagesAndFilters(t *testing.T) {
	s := newStore(t)
	for i, status := range []engine.Status{engine.Success, engine.Failed, engine.Running, engine.Success, engine.Failed} {
		recordRun(t, s, newSummary(fmt.Sprint("r", 9-i), []string{"a", "b"}[i%2], status), nil, Commit{})
	}
	for query, expected := range map[backend.Filter]string{
		{}:                                 "[r5 r6 r7 r8 r9]",
		{Limit: 2, Before: "r6"}:           "[r7 r8]",
		{Flow: "b"}:                        "[r6 r8]",
		{File: "/a.star", Before: "r6"}:    "[r7 r9]",
		{Status: engine.Failed}:            "[r5 r8]",
		{Status: engine.Failed, Flow: "b"}: "[r8]",
		{Status: engine.Interrupted}:       "[r7]",
		{Status: engine.Running}:           "[]",
	} {
		assertEqual(t, fmt.Sprint(query), formatIDs(must(s.Runs.List(query))(t)), expected)
	}
	recordRun(t, s, newSummary("r", "a", engine.Success), nil, Commit{})
	assertEqual(t, "an id that is also a prefix", formatIDs(must(s.Runs.Match("r", 3))(t)), "[r]")

	other := must(Open(s.Workspace(), "staging", nil))(t)
	assertEqual(t, "runs in another domain", len(must(other.Runs.List(backend.Filter{}))(t)), 0)
}

func generateBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestLargeRecordsRoundTripAndAreDeleted(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s, large := newStore(t), generateBytes(3<<20)
	event := engine.Event{Kind: engine.TaskEnded, Outcome: &engine.Outcome{Result: &engine.Result{Output: &engine.Stream{Head: large}}}}
	snapshot := &Snapshot{Inputs: engine.Inputs{Sources: []engine.Source{{Path: "/big", Content: large}, {Path: "/empty"}}}}
	for _, id := range []string{"one", "two"} {
		recordRun(t, s, newSummary(id, "f", engine.Success), snapshot, Commit{Events: []engine.Event{newNumberedEvent(0), event}})
	}
	runs := must(s.Runs.List(backend.Filter{}))(t)
	_, _, err := s.Pruner.Remove(runs[1:])
	check(t, errors.Join(err, s.Pruner.Compact()))
	assertEqual(t, "the event", bytes.Equal(readEvents(t, s, "two")[1].Outcome.Result.Output.Head, large), true)
	assertEqual(t, "the shared source", bytes.Equal(must(s.Runs.Inputs("two"))(t).Sources[0].Content, large), true)

	_, _, err = s.Pruner.Remove(runs)
	check(t, errors.Join(err, s.Pruner.Compact()))
	if size := measureTree(s.path("state")); size > 2<<20 {
		t.Errorf("with no runs, the database uses %d bytes", size)
	}
}

func TestOlderRunDoesNotOverwriteState(t *testing.T) {
	s := newStore(t)
	set := func(day int, changes value.Dict) {
		run := newSummary(fmt.Sprint("day", day), "f", engine.Success)
		run.Time = time.Date(2020, 1, day, 0, 0, 0, 0, time.UTC)
		recordRun(t, s, run, nil, Commit{State: changes})
	}
	set(2, value.Dict{{Key: "mark", Value: value.Int(2)}})
	set(1, value.Dict{{Key: "mark", Value: value.Int(1)}, {Key: "$odd", Value: value.Float(1)}})
	state := must(s.Flows.State("f"))(t)
	assertEqual[value.Value](t, "mark", state.Get("mark"), value.Int(2))
	assertEqual[value.Value](t, "another key", state.Get("$odd"), value.Float(1))
	set(3, value.Dict{{Key: "mark", Value: value.Int(3)}})
	assertEqual[value.Value](t, "mark", must(s.Flows.State("f"))(t).Get("mark"), value.Int(3))
}

func TestSignalJustBeforeParkingMakesTheRunDue(t *testing.T) {
	s := newStore(t)
	claim, summary := admitRun(t, s, Admission{Run: engine.RunInfo{ID: "run"}})
	defer claim.Release()
	wakeCh := must(claim.Listen())(t)
	for _, name := range []string{"first", "second"} {
		must(s.Signals.Send("run", engine.Signal{Name: name, Value: value.Box{Value: value.None{}}}))(t)
		<-wakeCh
	}
	summary.Status, summary.Parked = engine.Waiting, true
	check(t, claim.Commit(Commit{Summary: &summary, SignalsSeen: 1}))
	assertEqual(t, "Wake is zero", must(s.Runs.Summary("run"))(t).Wake.IsZero(), false)
	assertEqual(t, "undelivered signal", must(s.Signals.List("run", 1))(t)[0].Name, "second")
}

func TestLogRecoversFromTruncatedLine(t *testing.T) {
	s := newStore(t)
	claim, _ := admitRun(t, s, Admission{Run: engine.RunInfo{ID: "run"}})
	defer claim.Release()
	check(t, os.WriteFile(s.Logs.path("run"), []byte(`{"level":"info","mess`), 0o600))
	log := must(claim.OpenLog())(t)
	log.Write(engine.LogEntry{Time: time.Now(), Level: "info", Step: "a", Message: "bad \xff byte\n"})
	check(t, log.Close())
	var messages []string
	check(t, s.Logs.Read(context.Background(), "run", func() bool { return false }, func(entry engine.LogEntry) error {
		messages = append(messages, entry.Message)
		return nil
	}))
	assertEqual(t, "log", strings.Join(messages, "|"), "this log line is truncated or corrupt|bad \ufffd byte\n")
}

func TestBadgerReadsRewrittenManifest(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s := newStore(t)
	size := func() int64 { return measureTree(s.path("state", "MANIFEST")) }
	runs := 0
	for before := int64(0); size() >= before; runs++ {
		if before = size(); runs > 300 {
			t.Fatal("the manifest only grows")
		}
		recordRun(t, s, newSummary(fmt.Sprint(runs), "f", engine.Success), nil, Commit{})
		check(t, s.Close())
	}
	assertEqual(t, "runs", len(must(s.Runs.List(backend.Filter{}))(t)), runs)
}

func TestInvalidWorkspaceIsRejected(t *testing.T) {
	table := func(s *Store) string { return must(filepath.Glob(s.path("state", "*.sst")))(t)[0] }
	overwrite := func(path string, at func(size int) int) error {
		content := must(os.ReadFile(path))(t)
		defer func() { check(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute))) }()
		copy(content[at(len(content)):], "XXXXXXXX")
		return os.WriteFile(path, content, 0o600)
	}
	for name, c := range map[string]struct {
		corrupt  func(*Store) error
		expected string
	}{
		"newer format":       {func(s *Store) error { return writeFile(s.path("format"), []byte("2\n")) }, "newer than this ruflo"},
		"corrupt manifest":   {func(s *Store) error { return writeFile(s.path("state", "MANIFEST"), generateBytes(99)) }, "is corrupt"},
		"missing manifest":   {func(s *Store) error { return os.Remove(s.path("state", "MANIFEST")) }, "is corrupt"},
		"truncated manifest": {func(s *Store) error { return os.Truncate(s.path("state", "MANIFEST"), 18) }, "is corrupt"},
		"missing table":      {func(s *Store) error { return os.Remove(table(s)) }, "is corrupt"},
		"empty table":        {func(s *Store) error { return os.Truncate(table(s), 0) }, "is corrupt"},
		"truncated table":    {func(s *Store) error { return os.Truncate(table(s), 200) }, "is corrupt"},
		"modified block":     {func(s *Store) error { return overwrite(table(s), func(int) int { return 100 }) }, "is corrupt"},
		"modified index":     {func(s *Store) error { return overwrite(table(s), func(n int) int { return n - 40 }) }, "is corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			recordRun(t, s, newSummary("run", "f", engine.Success), nil, Commit{})
			check(t, s.Close())
			check(t, c.corrupt(s))
			s, err := Open(s.Workspace(), "", nil)
			if err == nil {
				_, err = s.Runs.List(backend.Filter{})
				_ = s.Close()
			}
			if err == nil || !strings.Contains(err.Error(), c.expected) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, expected one line with %q", err, c.expected)
			}
		})
	}
}

func TestNonEmptyDirectoryIsRejected(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "unrelated.txt"), nil, 0o600))
	if err := openStore(t, dir).Create(); err == nil || host.Exists(filepath.Join(dir, ".gitignore")) {
		t.Errorf("got %v", err)
	}
}

func TestListenFailsWithoutFIFO(t *testing.T) {
	s := newStore(t)
	claim := must(s.Locks.Claim("run"))(t)
	defer claim.Release()
	check(t, os.Mkdir(s.Locks.path("run", wakePipe), 0o700))
	if _, err := claim.Listen(); err == nil || !strings.Contains(err.Error(), "run"+wakePipe) {
		t.Errorf("got %v, expected an error with the path of the FIFO", err)
	}
}

func TestTableCountIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const maxLevel0Tables = 12 // as in package kv
	s := newStore(t)
	for i := range 3 * maxLevel0Tables {
		recordRun(t, s, newSummary(fmt.Sprint(i), "f", engine.Success), nil, Commit{})
		check(t, s.Close())
	}
	if tables := must(filepath.Glob(s.path("state", "*.sst")))(t); len(tables) > 2*maxLevel0Tables {
		t.Errorf("%d tables are left", len(tables))
	}
	assertEqual(t, "runs", len(must(s.Runs.List(backend.Filter{}))(t)), 3*maxLevel0Tables)
}

func TestLogCorruptionAfterCrashIsDetected(t *testing.T) {
	for name, corrupt := range map[string]func(log string) error{
		"removed": os.Remove,
		"emptied": func(log string) error { return os.Truncate(log, 0) },
		"modified": func(log string) error {
			content := must(os.ReadFile(log))(t)
			content[bytes.LastIndex(content, []byte(keyEvents+kv.FormatOrdinal(1)))]++
			return os.WriteFile(log, content, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			live, s := newStore(t), newStore(t)
			recordRun(t, live, newSummary("run", "f", engine.Success), nil, Commit{})
			// A copy of the open database is equivalent to its state after a crash.
			check(t, live.update(func(tx *kv.Txn) {
				// The values exceed the transaction size limit, so Checkpoint commits while the lease is held.
				for i := range 8 {
					tx.Put(keyEvents+kv.FormatOrdinal(1)+kv.FormatOrdinal(uint64(i)), generateBytes(20<<10))
				}
				tx.Checkpoint()
				tx.Fail(os.CopyFS(s.path("state"), os.DirFS(live.path("state"))))
			}))
			check(t, corrupt(must(filepath.Glob(s.path("state", "*.mem")))(t)[0]))
			for range 2 {
				if _, err := s.Runs.List(backend.Filter{}); err == nil || !strings.Contains(err.Error(), "may run again") {
					t.Fatalf("got %v", err)
				}
			}
			check(t, os.Remove(s.path("state", "COMMITS")))
			recordRun(t, s, newSummary("next", "f", engine.Success), nil, Commit{})
		})
	}
}
