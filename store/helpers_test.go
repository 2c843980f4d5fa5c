package store

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// TestMain runs the test binary as a writer process if STORE_TEST_WRITER is set.
func TestMain(m *testing.M) {
	if dir := os.Getenv("STORE_TEST_WRITER"); dir != "" {
		if err := writeForever(dir, os.Args[1]); err != nil {
			fmt.Println(err)
		}
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// writeForever commits the events of run id and prints the acknowledged count. It reopens the store often, so that
// kills also occur while opening and closing.
func writeForever(dir, id string) error {
	s, err := Open(dir, "", nil)
	if err != nil {
		return err
	}
	claim, err := s.Locks.Claim(id)
	if err != nil {
		return err
	}
	if _, _, err := claim.Admit(Admission{Run: engine.RunInfo{ID: id, Flow: "concurrent"}}); err != nil {
		return err
	}
	for count := 0; ; count++ {
		if err := claim.Commit(Commit{From: count, Events: []engine.Event{newNumberedEvent(count)}}); err != nil {
			return err
		}
		fmt.Println(count + 1)
		if count%3 == 2 && os.Getenv("STORE_TEST_STEADY") == "" {
			if err := s.Close(); err != nil {
				return err
			}
		}
	}
}

func newNumberedEvent(n int) engine.Event {
	return engine.Event{Kind: engine.TaskStarted, Step: strconv.Itoa(n)}
}

type writer struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func startWriter(t *testing.T, dir, id string, env ...string) writer {
	t.Helper()
	command := exec.Command(must(os.Executable())(t), id)
	command.Env = append(append(os.Environ(), "STORE_TEST_WRITER="+dir), env...)
	command.Stderr = os.Stderr
	output := must(command.StdoutPipe())(t)
	check(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return writer{command, bufio.NewScanner(output)}
}

// readAcknowledged reads up to lines lines and returns the last count.
func (w writer) readAcknowledged(t *testing.T, lines int) (count int) {
	t.Helper()
	for ; lines > 0 && w.lines.Scan(); lines-- {
		var err error
		if count, err = strconv.Atoi(w.lines.Text()); err != nil {
			t.Errorf("a writer failed: %s", w.lines.Text())
		}
	}
	return count
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func newStore(t testing.TB) *Store { return openStore(t, filepath.Join(t.TempDir(), DirName)) }

func openStore(t testing.TB, dir string) *Store {
	s := must(Open(dir, "", nil))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// admitRun starts a run that stays alive until it is ended or released.
func admitRun(t testing.TB, s *Store, request Admission) (*Claim, engine.Summary) {
	t.Helper()
	claim := must(s.Locks.Claim(request.Run.ID))(t)
	summary, _, err := claim.Admit(request)
	check(t, err)
	return claim, summary
}

// recordRun stores a complete run with summary as its final summary.
func recordRun(t testing.TB, s *Store, summary engine.Summary, snapshot *Snapshot, commit Commit) {
	t.Helper()
	claim, _ := admitRun(t, s, Admission{Run: summary.RunInfo, Snapshot: snapshot})
	defer claim.Release()
	summary.Updated, commit.Summary = time.Now(), &summary
	check(t, claim.Commit(commit))
}

func newSummary(id, flow string, status engine.Status) engine.Summary {
	return engine.Summary{ID: id, Flow: flow, File: "/" + flow + ".star", Status: status}
}

func readEvents(t testing.TB, s *Store, id string) (all []engine.Event) {
	t.Helper()
	must(s.Runs.Replay(id, 0, func(event engine.Event) { all = append(all, event) }))(t)
	return all
}

func formatIDs(runs []engine.Summary) string {
	var list []string
	for _, run := range runs {
		list = append(list, run.ID)
	}
	return fmt.Sprint(list)
}

func assertEqual[T comparable](t testing.TB, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, expected %v", label, got, expected)
	}
}
