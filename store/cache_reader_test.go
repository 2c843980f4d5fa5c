package store

import (
	"strconv"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/kv"
)

func TestCacheReaderPrefetchesEntries(t *testing.T) {
	const stepCount = entriesPerScan + 10*hitsPerScan
	s, err := Open(t.TempDir(), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	putEntries := func(flow, run string) {
		err := s.update(func(txn *kv.Txn) {
			for i := range stepCount {
				txn.Checkpoint()
				putCacheEntry(txn, &engine.CacheEntry{Flow: flow, Step: strconv.Itoa(i), Key: "key", Run: run})
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	putEntries("flow", "first")
	putEntries("other", "other")
	reader := s.Cache.NewReader("flow")
	expectHit := func(index int, run string) {
		if hit, _, err := reader.Lookup(strconv.Itoa(index), "key"); hit == nil || hit.Step != strconv.Itoa(index) || hit.Run != run || err != nil {
			t.Fatalf("Lookup of step %d returned %+v, %v; expected the entry of run %s", index, hit, err, run)
		}
	}
	for i := range stepCount - 1 {
		expectHit(i, "first")
		reader.started = time.Now().Add(time.Hour) // prevents expiry
	}
	if !reader.isComplete || reader.hitCount > stepCount/4 {
		t.Errorf("%d of %d entries were read individually; isComplete is %t", reader.hitCount, stepCount, reader.isComplete)
	}
	if hit, latest, err := reader.Lookup("0", "another key"); hit != nil || latest != "key" || err != nil {
		t.Errorf("Lookup of another key returned %+v, %q, %v", hit, latest, err)
	}
	putEntries("flow", "second")
	reader.started = time.Now().Add(-2 * maxPrefetchAge)
	expectHit(stepCount-1, "second")
}
