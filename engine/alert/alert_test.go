package alert

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/starlark"
)

// fixture is a project whose on_alert appends to the file "received", unless the file "down" exists.
type fixture struct {
	*testing.T
	service *Service
	target  target
	// clock is the service's current time.
	clock *time.Time
}

const projectSource = `project(on_alert = lambda alert: shell('echo $RUFLO_IDEMPOTENCY_KEY >> keys; test ! -e down && echo "$1" >> received', args = [alert.kind]))`

func newFixture(t *testing.T) fixture {
	t.Parallel()
	dir, actions := t.TempDir(), builtins.All()
	f := fixture{T: t, clock: new(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))}
	f.check(os.WriteFile(filepath.Join(dir, "project.star"), []byte(projectSource), 0o600))
	opened, err := local.Open(local.Config{
		Dir: filepath.Join(dir, ".ruflo"), Config: runs.Config{Load: starlark.Loader(actions), Actions: actions, Now: func() time.Time { return *f.clock }},
	})
	f.check(err)
	t.Cleanup(func() { f.check(opened.Close()) })
	f.service = &Service{Runs: opened.Service()}
	f.target, _ = f.service.newTarget(t.Context(), engine.RunInfo{Flow: "flow", File: filepath.Join(dir, "flow.star")})
	f.check(f.target.projectErr)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) advanceClock(duration time.Duration) { *f.clock = f.clock.Add(duration) }

// endRun advances the clock by a second, and observes the end of a run that took duration.
func (f fixture) endRun(status engine.Status, duration time.Duration) engine.Summary {
	f.advanceClock(time.Second)
	run := engine.Summary{ID: fmt.Sprint("run-", f.clock.Unix()), Flow: "flow", Started: f.clock.Add(-duration), Updated: *f.clock, Status: status}
	f.check(f.service.observeEnd(f.Context(), f.target, run))
	return run
}

func (f fixture) deliverAlerts() {
	_, err := f.service.deliverDue(f.Context(), "flow", f.target.project)
	f.check(err)
}

func (f fixture) readLines(name string) []string {
	content, _ := os.ReadFile(filepath.Join(f.target.project.Root, name)) // a missing file has no lines
	return strings.Fields(string(content))
}

func (f fixture) setEndpointDown(isDown bool) {
	if path := filepath.Join(f.target.project.Root, "down"); isDown {
		f.check(os.WriteFile(path, nil, 0o600))
	} else {
		f.check(os.Remove(path))
	}
}

// expectAlerts checks the kind and status of each stored alert, oldest first.
func (f fixture) expectAlerts(expected string) {
	f.Helper()
	alerts, err := f.service.List(f.Context(), "flow", 0)
	f.check(err)
	var actual []string
	for _, alert := range slices.Backward(alerts) {
		actual = append(actual, string(alert.Kind)+":"+string(alert.Status))
	}
	if strings.Join(actual, " ") != expected {
		f.Errorf("the alerts are %v, expected [%s]", actual, expected)
	}
}

func TestReplayedRunsRaiseNothing(t *testing.T) {
	f := newFixture(t)
	history := []engine.Summary{f.endRun(engine.Failed, 0), f.endRun(engine.Failed, 0), f.endRun(engine.Success, 0), f.endRun(engine.Failed, 0)}
	for _, run := range history {
		f.check(f.service.observeEnd(f.Context(), f.target, run))
	}
	f.expectAlerts("failed:pending recovered:pending failed:pending")
}

func TestSlowFlowIsOneIncident(t *testing.T) {
	f := newFixture(t)
	for range 3 {
		f.advanceClock(time.Minute)
		f.endRun(engine.Skipped, 0)
		f.endRun(engine.Success, 10*time.Second)
	}
	f.expectAlerts("skipped:pending")
	f.endRun(engine.Success, 0)
	f.expectAlerts("skipped:pending recovered:pending")
}

func TestClockSetBackKeepsAlerting(t *testing.T) {
	f := newFixture(t)
	f.endRun(engine.Failed, 0)
	f.advanceClock(-48 * time.Hour)
	f.endRun(engine.Success, 0)
	f.endRun(engine.Failed, 0)
	f.deliverAlerts()
	if received := strings.Join(f.readLines("received"), " "); received != "failed recovered failed" {
		t.Errorf("received [%s], expected both failures and the recovery, in order", received)
	}
}

func TestConcurrentProcessesDeliverOnce(t *testing.T) {
	f := newFixture(t)
	run := engine.Summary{ID: "run", Flow: "flow", Started: *f.clock, Updated: *f.clock, Status: engine.Failed}
	var processes sync.WaitGroup
	for range 8 {
		processes.Go(func() {
			service := &Service{Runs: f.service.Runs}
			err := service.observeEnd(f.Context(), f.target, run)
			if err == nil {
				_, err = service.deliverDue(f.Context(), "flow", f.target.project)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	processes.Wait()
	if f.expectAlerts("failed:sent"); len(f.readLines("received")) != 1 {
		t.Errorf("received %v, expected one alert", f.readLines("received"))
	}
}

func TestRetriesBackOffWithOneIdempotencyKey(t *testing.T) {
	f := newFixture(t)
	f.setEndpointDown(true)
	f.endRun(engine.Failed, 0)
	for range 10 { // the attempts are after 0, 1, 3 and 7 seconds
		f.deliverAlerts()
		f.advanceClock(time.Second)
	}
	f.setEndpointDown(false)
	f.advanceClock(5 * time.Second)
	f.deliverAlerts()
	f.expectAlerts("failed:sent")
	if keys := f.readLines("keys"); len(keys) != 5 || len(slices.Compact(slices.Clone(keys))) != 1 {
		t.Errorf("the attempts had the keys %v, expected five equal ones", keys)
	}
}

func TestClaimOfKilledProcessExpires(t *testing.T) {
	f := newFixture(t)
	f.endRun(engine.Failed, 0)
	f.check(f.service.updateRecord(f.Context(), "flow", func(r *flowRecord) bool {
		r.Outbox[0].IsClaimed, r.Outbox[0].Attempts, r.Outbox[0].NextAttempt = true, 1, f.clock.Add(claimTimeout)
		return true
	}))
	f.endRun(engine.Success, 0)
	f.deliverAlerts()
	f.expectAlerts("failed:pending recovered:pending")
	f.advanceClock(claimTimeout)
	f.deliverAlerts()
	f.expectAlerts("failed:sent recovered:sent")
}

func TestOldAlertsAreAbandonedThenDeleted(t *testing.T) {
	f := newFixture(t)
	f.setEndpointDown(true)
	f.endRun(engine.Failed, 0)
	f.advanceClock(maxAge + time.Second)
	f.deliverAlerts()
	f.expectAlerts("failed:abandoned")
	f.setEndpointDown(false)
	f.advanceClock(logRetention)
	f.endRun(engine.Success, 0)
	f.deliverAlerts()
	f.expectAlerts("recovered:sent")
}

func TestOutboxIsBounded(t *testing.T) {
	var record flowRecord
	for range maxPending + 5 {
		record.enqueue(Alert{Raised: time.Now()})
	}
	if index := slices.IndexFunc(record.Outbox, func(queued *queuedAlert) bool { return queued.Status == Pending }); index != 5 {
		t.Errorf("the first pending alert has the index %d, expected 5", index)
	}
}

// recordCounter counts the accesses to records.
type recordCounter struct {
	backend.Backend
	count int
}

func (c *recordCounter) ReadRecord(ctx context.Context, key string) ([]byte, error) {
	c.count++
	return c.Backend.ReadRecord(ctx, key)
}

func (c *recordCounter) UpdateRecord(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	c.count++
	return c.Backend.UpdateRecord(ctx, key, change)
}

func TestRunWithoutOnAlertAccessesNoRecord(t *testing.T) {
	f := newFixture(t)
	counter := &recordCounter{Backend: f.service.Runs.Backend}
	service := &Service{Runs: runs.NewService(counter, runs.Config{})} // it has no loader to call either
	f.check(service.ObserveRun(f.Context(), engine.Summary{Flow: "flow", File: f.target.file, Status: engine.Failed, Updated: *f.clock}, nil))
	if counter.count != 0 {
		t.Errorf("%d records were accessed, expected none", counter.count)
	}
}
