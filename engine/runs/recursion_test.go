package runs

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

// Otherwise each retry and each other branch would recurse to the limit again.
func TestRecursionEndsWhenAnotherWorkerReachedTheLimit(t *testing.T) {
	limiter, run := &recursionLimiter{trees: map[string]*runTree{}}, engine.RunInfo{ID: "root", File: "/self.star"}
	_, limitErr := limiter.acquire(slices.Repeat([]engine.RunInfo{run}, maxSubflowDepth+1), run.File)
	release, err := limiter.acquire([]engine.RunInfo{run}, run.File)
	if limitErr == nil || err != nil {
		t.Fatalf("past the depth limit: %v; at the root: %v", limitErr, err)
	}
	defer release()
	newReport := func(code string) *engine.Report {
		return &engine.Report{Steps: []engine.StepReport{{Error: limitErr.Error(), ErrorCode: code}}}
	}
	if err := limiter.checkReport(run.ID, newReport("")); err != nil {
		t.Errorf("a failure without the code returned %v", err)
	}
	if err := limiter.checkReport(run.ID, newReport(recursionLimitCode)); fmt.Sprint(err) != limitErr.Error() {
		t.Errorf("the child's failure returned %v, expected %v", err, limitErr)
	}
	if _, err := limiter.acquire([]engine.RunInfo{run}, run.File); err == nil {
		t.Error("the flow can still start itself")
	}
}
