package trigger

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/eventqueue"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const eventTestStart = "2027-01-01T00:00:00Z"

// startDispatcher serves the fixture's flow until the returned function is called.
func (f scheduleFixture) startDispatcher() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	log := zerolog.New(zerolog.NewTestWriter(f.t))
	d := NewDispatcher(ctx, runs.NewManager(ctx, f.Service, log), log)
	d.SetFlows(map[string]*registry.Entry{"flow": f.flow})
	return func() {
		cancel()
		d.Wait()
		d.manager.Wait()
	}
}

func (f scheduleFixture) expectRunCount(expected int) {
	f.t.Helper()
	history, err := f.Service.List(f.t.Context(), backend.Filter{Flow: "flow"})
	if requireNoError(f.t, err); len(history) != expected {
		f.t.Fatalf("there are %d runs, expected %d", len(history), expected)
	}
}

func (f scheduleFixture) pruneAll() {
	_, err := f.Service.Prune(f.t.Context(), runs.PruneRequest{})
	requireNoError(f.t, err)
}

func TestFileStartsOnlyOnceItIsComplete(t *testing.T) {
	runWithFakeClock(t, eventTestStart, `triggers = [trigger.file("*.csv")]`, func(f scheduleFixture) {
		defer f.startDispatcher()()
		for size := range 5 {
			// Like some copy programs, this sets an old modification time.
			requireNoError(f.t, os.Chtimes(writeFile(f.t, f.Dir, "a.csv", strings.Repeat("x", size)), time.Time{}, time.Unix(1, 0)))
			time.Sleep(4 * time.Second)
			f.expectRunCount(0)
		}
		time.Sleep(20 * time.Second)
		f.expectRunCount(1)
	})
}

// crashingBackend fails every write of a record after the first writeCount.
type crashingBackend struct {
	backend.Backend
	writeCount int
}

var errCrashed = errors.New("crashed")

func (b *crashingBackend) UpdateRecord(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	if b.writeCount--; b.writeCount < 0 {
		return errCrashed
	}
	return b.Backend.UpdateRecord(ctx, key, change)
}

// deliverEvent adds the same event on each call and dispatches the queue. It counts the runs that it creates.
func (f scheduleFixture) deliverEvent(queue eventqueue.Queue, startCount *int, beforeStart func()) error {
	ctx := f.t.Context()
	_, err := queue.Add(ctx, eventqueue.Event{Flow: "flow", RunID: "event", Trigger: engine.TriggerWebhook, Time: time.Now()})
	events, listErr := queue.List(ctx, "flow", "", 0)
	for i := 0; i < len(events) && err == nil; i++ {
		err = queue.Dispatch(ctx, events[i], func(ctx context.Context) error {
			beforeStart()
			run, err := f.Service.Start(ctx, backend.StartRequest{File: f.flow.File, ID: "event", Trigger: engine.TriggerWebhook})
			if err == nil && !run.Existing() {
				*startCount++
				_, err = run.Wait()
			}
			return err
		})
	}
	return errors.Join(err, listErr)
}

func TestEventStartsOnceAfterCrashAtAnyWrite(t *testing.T) {
	for writeCount, hasCrashed := 0, true; hasCrashed; writeCount++ {
		runWithFakeClock(t, eventTestStart, "", func(f scheduleFixture) {
			startCount := 0
			crashing := eventqueue.Queue{Backend: &crashingBackend{f.Service, writeCount}, Now: time.Now}
			hasCrashed = errors.Is(f.deliverEvent(crashing, &startCount, func() {}), errCrashed)
			for range 2 {
				time.Sleep(time.Hour)
				f.pruneAll()
				requireNoError(f.t, f.deliverEvent(f.Service.Events(), &startCount, func() {}))
			}
			if f.expectRunCount(0); startCount != 1 {
				f.t.Errorf("after a crash at write %d, the event started %d runs", writeCount, startCount)
			}
		})
	}
}

// While one server is about to start the run, another starts and finishes it, and then prunes.
func TestSlowServerDoesNotRepeatPrunedRun(t *testing.T) {
	runWithFakeClock(t, eventTestStart, "", func(f scheduleFixture) {
		startCount := 0
		requireNoError(f.t, f.deliverEvent(f.Service.Events(), &startCount, func() {
			requireNoError(f.t, f.deliverEvent(f.Service.Events(), &startCount, func() {}))
			f.pruneAll()
		}))
		if startCount != 1 {
			f.t.Errorf("the event started %d runs", startCount)
		}
	})
}

func TestOnlyReceiptsOfWebhooksAndFlowsExpire(t *testing.T) {
	runWithFakeClock(t, eventTestStart, "", func(f scheduleFixture) {
		ctx, queue := f.t.Context(), f.Service.Events()
		for _, test := range []struct {
			days     time.Duration
			expected string
		}{{0, "webhook file"}, {34, ""}, {2, "webhook"}} {
			time.Sleep(test.days * 24 * time.Hour)
			requireNoError(f.t, queue.DeleteExpiredReceipts(ctx))
			var added []string
			for _, trigger := range []engine.Trigger{engine.TriggerWebhook, engine.TriggerFile} {
				event := eventqueue.Event{Flow: "flow", RunID: string(trigger), Trigger: trigger, Time: time.Now()}
				isNew, err := queue.Add(ctx, event)
				if requireNoError(f.t, err); isNew {
					added = append(added, event.RunID)
					requireNoError(f.t, queue.Dispatch(ctx, event, func(context.Context) error { return nil }))
				}
			}
			if actual := strings.Join(added, " "); actual != test.expected {
				f.t.Errorf("after %d more days, the new events are %q, expected %q", test.days, actual, test.expected)
			}
		}
	})
}

func TestFlowTriggerIgnoresRunsFromBeforeItWasDeclared(t *testing.T) {
	const options = `triggers = [trigger.flow("upstream")]`
	runWithFakeClock(t, eventTestStart, options, func(f scheduleFixture) {
		runUpstream := func(count int) {
			for range count {
				run, err := f.Service.Start(f.t.Context(), backend.StartRequest{File: writeFile(f.t, f.Dir, "upstream.star", "")})
				requireNoError(f.t, err)
				_, err = run.Wait()
				requireNoError(f.t, err)
				time.Sleep(time.Second)
			}
		}
		serve := func(options string, upstreamCount int) {
			defer f.withOptions(options).startDispatcher()()
			runUpstream(upstreamCount)
			time.Sleep(2 * maxWriteWait)
		}
		runUpstream(5)
		serve(options, 2)
		f.expectRunCount(2)
		serve("", 1)
		serve(options, 1)
		f.expectRunCount(3)
	})
}
