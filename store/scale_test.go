package store

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// The test counts allocations, because timings are not reproducible.
func TestPageCostIsIndependentOfRunCount(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s, stored := newStore(t), 0
	measureCost := func(runs int) float64 {
		for ; stored < runs; stored++ {
			recordRun(t, s, newSummary(fmt.Sprint("r", stored), "f", engine.Success), nil, Commit{})
		}
		// Use the minimum of several samples, because an idle timeout makes a sample reopen the database.
		minCost := math.Inf(1)
		for range 5 {
			minCost = min(minCost, testing.AllocsPerRun(1, func() { assertEqual(t, "runs listed", len(must(s.Runs.List(backend.Filter{Limit: 20}))(t)), 20) }))
		}
		return minCost
	}
	if smallCost, largeCost := measureCost(30), measureCost(600); largeCost > 3*smallCost {
		t.Errorf("a page needs %v allocations with 30 runs, and %v with 600", smallCost, largeCost)
	}
}

func TestDiskUsageIsBoundedUnderRepeatedPrune(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s := newStore(t)
	const rounds, runBytes = 10, 1 << 20
	for round := range rounds {
		event := engine.Event{Kind: engine.TaskEnded, Outcome: &engine.Outcome{Result: &engine.Result{Output: &engine.Stream{Head: generateBytes(runBytes + round)}}}}
		recordRun(t, s, newSummary(fmt.Sprint("r", round), "f", engine.Success), nil, Commit{Events: []engine.Event{event}})
		_, _, err := s.Pruner.Remove(must(s.Runs.List(backend.Filter{}))(t)[1:])
		check(t, errors.Join(err, s.Pruner.Compact(), s.Close()))
		if size := measureTree(s.path("state")); size > 4*runBytes {
			t.Fatalf("one run of %d bytes uses %d bytes after %d prunes", runBytes, size, round+1)
		}
	}
}
