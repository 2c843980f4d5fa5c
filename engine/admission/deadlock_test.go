package admission

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestOverlapDeadlock(test *testing.T) {
	db := newUse("db", 1, engine.Pool{Size: 2})
	for name, scenario := range map[string]struct {
		// second is the other holder, and waiter the run that waits for a permit.
		second, waiter string
		weight         int
		isDeadlock     bool
	}{
		"both holders are queued":     {"parent queued", "admitted", 1, true},
		"the other holder is a step":  {"step", "admitted", 1, false},
		"the other child is running":  {"parent running", "admitted", 1, false},
		"the waiter needs all":        {"step", "admitted", 2, true},
		"the waiter is unrelated":     {"parent queued", "unrelated", 1, false},
		"the waiter resumes that run": {"parent queued", "parent parked", 1, true},
	} {
		t := newTableTest(test)
		t.addRequest("parent", db)
		t.addRequest(scenario.second, db)
		t.addRequest(scenario.waiter, newUse("db", scenario.weight, db.Limits))
		waits := map[string]RunWaits{
			"run of parent": {Runs: []string{"admitted"}}, "run of parent queued": {Runs: []string{"admitted"}},
			"admitted": {ResumedThrough: []string{"run of parent parked"}},
		}
		description := t.table.DescribeOverlapDeadlock([]string{"run of parent"}, nil, func(run string) RunWaits { return waits[run] })
		if strings.Contains(description, "holds pool db") != scenario.isDeadlock {
			t.Errorf("%s: the description is %q, expected a deadlock: %v", name, description, scenario.isDeadlock)
		}
	}
}
