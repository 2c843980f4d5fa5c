package cluster

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/blob"
)

func openArchive(t *testing.T) Archive {
	t.Helper()
	store, err := blob.Open(t.TempDir(), "default")
	if err != nil {
		t.Fatal(err)
	}
	return Archive{store}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestStateKeepsEveryKeyAndTheLatestRun(t *testing.T) {
	a, now := openArchive(t), time.Now()
	var runs sync.WaitGroup
	for i := range 12 {
		run := engine.Summary{Flow: "f", Time: now.Add(time.Duration(i-12) * time.Hour), Updated: now}
		changes := value.Dict{{Key: "mark", Value: value.Int(i)}, {Key: fmt.Sprint(i), Value: value.None{}}}
		runs.Go(func() { check(t, a.SetState(t.Context(), run, changes)) })
	}
	runs.Wait()
	state, _, err := a.mergeState(t.Context(), "f")
	if err != nil || len(state) != 13 || state["mark"].Value.Value != value.Int(11) {
		t.Errorf("got %v, %v", state, err)
	}
}

func TestTicketNumbersAreUnique(t *testing.T) {
	a, numbers := openArchive(t), make([]int64, 8)
	var writers sync.WaitGroup
	for i := range numbers {
		writers.Go(func() {
			var err error
			numbers[i], err = a.Queues().Enqueue(t.Context(), "f", Execution{Run: fmt.Sprint(i)})
			check(t, err)
		})
	}
	writers.Wait()
	if slices.Sort(numbers); !slices.Equal(numbers, []int64{1, 2, 3, 4, 5, 6, 7, 8}) {
		t.Errorf("got %v", numbers)
	}
}

func TestLogOfSeveralWorkersIsInOrder(t *testing.T) {
	a := openArchive(t)
	for _, seconds := range [][]int64{{1, 4, 6}, {2, 3}, {5, 7}} {
		var entries []engine.LogEntry
		for _, second := range seconds {
			entries = append(entries, engine.LogEntry{Time: time.Unix(second, 0), Message: fmt.Sprint(second)})
		}
		check(t, a.AppendLog(t.Context(), "run", "worker", entries))
	}
	reader, got := a.NewLogReader("run", time.Time{}), ""
	for range 2 {
		check(t, reader.ReadNew(t.Context(), func(entry engine.LogEntry) error { got += entry.Message; return nil }))
	}
	if got != "1234567" {
		t.Errorf("got %s", got)
	}
}

func TestModifiedContentIsRejected(t *testing.T) {
	a := openArchive(t)
	payload, err := a.StorePayload(t.Context(), "run", strings.Repeat("x", MaxInlineBytes))
	check(t, err)
	check(t, a.Put(t.Context(), runKey("run", "parcels", payload.SHA256), blob.NewObject([]byte(`"y"`))))
	if _, err := payload.Open(t.Context(), a, "run"); !errors.Is(err, blob.ErrAltered) {
		t.Errorf("payload: got %v", err)
	}

	dir := t.TempDir()
	check(t, a.Put(t.Context(), runKey("run", "artifacts", "file"), blob.NewObject([]byte("altered"))))
	err = a.Artifacts("run").Download(t.Context(), dir, []engine.Artifact{{Path: "file", SHA256: hashBytes([]byte("recorded"))}})
	if remaining, _ := os.ReadDir(dir); !errors.Is(err, blob.ErrAltered) || len(remaining) > 0 {
		t.Errorf("file: got %v, remaining files %v", err, remaining)
	}
}
