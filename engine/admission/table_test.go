package admission

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// tableTest has one owner and one run for each request, which are named after its step.
type tableTest struct {
	*testing.T
	table    SharedTable
	now      time.Time
	sequence int
}

func newTableTest(t *testing.T) *tableTest { return &tableTest{T: t, now: epoch} }

func newUse(name string, weight int, limits engine.Pool) engine.PoolUse {
	name, key, _ := strings.Cut(name, "/")
	limits.Shared = true
	return engine.PoolUse{ID: engine.PoolID{Name: name, Key: key}, Weight: weight, Limits: limits}
}

func (t *tableTest) sendChange(step string, change Change) Reply {
	t.sequence++
	change.Run = step
	return t.table.ApplyUpdate(Update{Owner: step, Sequence: t.sequence, Time: t.now, Changes: []Change{change}, Forget: true})
}

func (t *tableTest) addRequest(step string, uses ...engine.PoolUse) Reply {
	return t.addNested(step, "", uses...)
}

// addNested adds a request below the subflow step parent. A step whose name starts with "parent" is a subflow step.
func (t *tableTest) addNested(step, parent string, uses ...engine.PoolUse) Reply {
	request := engine.PermitRequest{Run: step, Step: step, Uses: uses}
	if strings.HasPrefix(step, "parent") {
		request.ChildRun = "run of " + step
	}
	if parent != "" {
		request.Lineage = []string{"run of " + parent}
	}
	return t.sendChange(step, Change{Add: &Request{PermitRequest: request, Since: t.now}})
}

func (t *tableTest) releaseRequest(step string) Reply { return t.sendChange(step, Change{}) }

func (t *tableTest) expectHolders(expected string) {
	t.Helper()
	t.table.grantPermits(t.now)
	var holders []string
	for _, r := range t.table.Requests {
		if r.isHolder() {
			holders = append(holders, r.Step)
		}
	}
	if actual := strings.Join(holders, " "); actual != expected {
		t.Fatalf("the holders are %q, expected %q", actual, expected)
	}
}

func TestLargeRequestIsNotStarved(test *testing.T) {
	t, cpu := newTableTest(test), engine.Pool{Size: 4}
	t.addRequest("a", newUse("cpu", 1, cpu))
	t.addRequest("large", newUse("cpu", 4, cpu))
	t.addRequest("b", newUse("cpu", 1, cpu))
	t.expectHolders("a")
	if reply := t.releaseRequest("a"); !slices.Contains(reply.Notify, "large") {
		t.Errorf("the release notified %v", reply.Notify)
	}
	t.expectHolders("large")
	t.releaseRequest("large")
	t.expectHolders("b")
}

func TestRequestForTwoBusyPoolsIsNotStarved(test *testing.T) {
	t, x, y := newTableTest(test), newUse("x", 1, engine.Pool{Size: 1}), newUse("y", 1, engine.Pool{Size: 1})
	t.addRequest("x1", x)
	t.addRequest("both", x, y)
	t.addRequest("y1", y)
	t.expectHolders("x1 y1")
	t.addRequest("x2", x)
	t.addRequest("y2", y)
	t.releaseRequest("x1")
	t.expectHolders("y1")
	t.releaseRequest("y1")
	t.expectHolders("both")
}

func TestBusyKeyDoesNotBlockOtherKeys(test *testing.T) {
	t, tenant, db := newTableTest(test), engine.Pool{Size: 1, PerKey: true}, newUse("db", 1, engine.Pool{Size: 2})
	t.addRequest("all", newUse("db", 2, db.Limits))
	for _, step := range []string{"a1", "a2", "a3", "a4", "b1"} {
		t.addRequest(step, newUse("tenant/"+step[:1], 1, tenant), db)
	}
	t.releaseRequest("all")
	t.expectHolders("a1 b1")
}

func TestRateCountsUntilOnePeriodAfterTheStartUp(test *testing.T) {
	t, api := newTableTest(test), newUse("api", 1, engine.Pool{Rate: 1, Period: time.Minute})
	t.addRequest("slow", api)
	t.now = epoch.Add(time.Hour)
	t.addRequest("short", api)
	t.expectHolders("slow") // it has not started
	t.sendChange("slow", Change{Started: t.now})
	t.now = t.now.Add(66*time.Second - 1)
	t.expectHolders("slow")
	t.now = t.now.Add(1)
	t.expectHolders("slow short")

	t.sendChange("short", Change{Started: t.now})
	t.now = t.now.Add(time.Second)
	t.releaseRequest("short")
	if reply := t.addRequest("cached", api); !reply.Wake.Equal(t.now.Add(time.Minute)) {
		t.Errorf("the waiter wakes after %s", reply.Wake.Sub(t.now))
	}
	t.now = t.now.Add(time.Minute)
	t.addRequest("last", api)
	t.sendChange("cached", Change{Unused: true})
	t.expectHolders("slow last")
}

func TestRetryAfterPausesThePoolsWithARate(test *testing.T) {
	t, api, cpu := newTableTest(test), newUse("api", 1, engine.Pool{Rate: 100, Period: time.Second}), newUse("cpu", 1, engine.Pool{Size: 4})
	t.addRequest("throttled", cpu, api)
	t.sendChange("throttled", Change{RetryAfter: 1000 * time.Hour})
	t.addRequest("call", api)
	t.addRequest("compute", cpu)
	t.expectHolders("compute")
	t.sendChange("compute", Change{RetryAfter: time.Minute})
	t.addRequest("next", cpu)
	t.expectHolders("")
	t.now = epoch.Add(maxPause)
	t.expectHolders("call next")
}

func TestDeadlocksAreRejected(test *testing.T) {
	t, x, y := newTableTest(test), newUse("x", 1, engine.Pool{Size: 1}), newUse("y", 1, engine.Pool{Size: 1})
	wide, rate := newUse("wide", 1, engine.Pool{Size: 9}), newUse("rate", 1, engine.Pool{Rate: 9, Period: time.Second})
	t.addRequest("parent1", x, wide, rate)
	t.addRequest("parent2", y)
	for _, c := range []struct {
		step, parent string
		use          engine.PoolUse
		expected     string
	}{
		{"own", "parent1", wide, "it needs pool wide, which the subflow step parent1"},
		{"rated", "parent1", rate, ""},
		{"first", "parent1", y, ""},
		{"cycle", "parent2", x, "deadlock: the subflow step parent2"},
	} {
		if actual := t.addNested(c.step, c.parent, c.use).Answers[0].Error; !strings.HasPrefix(actual, c.expected) || (actual == "") != (c.expected == "") {
			t.Errorf("%s has the error %q, expected %q", c.step, actual, c.expected)
		}
	}
	t.releaseRequest("parent2")
	t.expectHolders("parent1 rated first")
}

func TestChildOvertakesAWaiterThatDependsOnItsParent(test *testing.T) {
	t, x, y := newTableTest(test), newUse("x", 1, engine.Pool{Size: 1}), newUse("y", 1, engine.Pool{Size: 1})
	t.addRequest("parent", x)
	t.addRequest("holder", y)
	t.addRequest("both", y, x)
	t.addRequest("behind", y)
	t.releaseRequest("holder")
	t.expectHolders("parent")
	t.addNested("child", "parent", y)
	t.expectHolders("parent child")
}

func TestRepeatedUpdateChangesNothing(test *testing.T) {
	t := newTableTest(test)
	request := &Request{PermitRequest: engine.PermitRequest{Step: "a", Uses: []engine.PoolUse{newUse("db", 1, engine.Pool{Size: 2})}}}
	add := Update{Owner: "a", Sequence: 1, Time: epoch, Changes: []Change{{Add: request}}}
	t.table.ApplyUpdate(add)
	if reply := t.table.ApplyUpdate(add); len(reply.Answers) != 1 || !reply.Answers[0].Granted {
		t.Errorf("the reply to the retry is %+v", reply)
	}
	t.table.ApplyUpdate(Update{Owner: "a", Sequence: 2, Time: epoch, Changes: []Change{{}}})
	t.table.ApplyUpdate(add)
	t.expectHolders("")
}
