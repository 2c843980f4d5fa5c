package trigger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

// scheduleFixture is one scheduled flow, with the local back end and a fake clock.
type scheduleFixture struct {
	t *testing.T
	workspace
	flow *registry.Entry
}

const timedFlow = `flow(%s)
step("work", call(lambda: 1))
`

// runWithFakeClock runs test at the time start, which must be in the year 2000 or later.
func runWithFakeClock(t *testing.T, start, options string, test func(scheduleFixture)) {
	// A store's first use starts a goroutine for the whole process, which must be outside the bubble.
	_, err := openWorkspace(t, t.TempDir()).Schedules.UpdateSchedule("flow", func(*schedule.Record) {})
	requireNoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		fixture := scheduleFixture{t: t, workspace: openWorkspace(t, t.TempDir())}
		fixture.sleepUntil(start)
		test(fixture.withOptions(options))
	})
}

func (f scheduleFixture) withOptions(options string) scheduleFixture {
	file := writeFile(f.t, f.Dir, "flow.star", fmt.Sprintf(timedFlow, options))
	flow, err := f.Service.Load(f.t.Context(), engine.LoadRequest{File: file, Root: f.Dir, Describe: true})
	requireNoError(f.t, err)
	f.flow = registry.NewEntry(flow)
	return f
}

func (f scheduleFixture) sleepUntil(timestamp string) {
	deadline, err := time.Parse(time.RFC3339, timestamp)
	requireNoError(f.t, err)
	time.Sleep(time.Until(deadline))
}

func (f scheduleFixture) newScheduler(ctx context.Context) *Scheduler {
	log := zerolog.New(zerolog.NewTestWriter(f.t))
	return NewScheduler(ctx, runs.NewManager(ctx, f.Service, log), f.Schedules, log)
}

// serveUntil runs a scheduler until timestamp, and returns the flow's last error.
func (f scheduleFixture) serveUntil(timestamp string) error {
	ctx, stop := context.WithCancel(f.t.Context())
	s := f.newScheduler(ctx)
	s.SetFlows(map[string]*registry.Entry{"flow": f.flow})
	f.sleepUntil(timestamp)
	_, err := s.GetNextSlot("flow")
	stop()
	s.Wait()
	s.manager.Wait()
	return err
}

// expectRuns checks the run.time of each run, oldest first, and the count of missed slots.
func (f scheduleFixture) expectRuns(layout, times string, missed int) {
	f.t.Helper()
	history, err := f.Service.List(f.t.Context(), backend.Filter{})
	requireNoError(f.t, err)
	var got []string
	for _, run := range slices.Backward(history) {
		if got = append(got, run.Time.Format(layout)); run.Unevaluated {
			got[len(got)-1] += ":unevaluated"
		} else if run.Status != engine.Success {
			f.t.Errorf("the run for %s is %s", run.Time, run.Status)
		}
	}
	record, err := f.Schedules.Schedule("flow")
	requireNoError(f.t, err)
	if strings.Join(got, " ") != times || record.Missed.Count != missed {
		f.t.Errorf("ran %v and missed %d, expected [%s] and %d", got, record.Missed.Count, times, missed)
	}
}

func TestDailySlotFiresOnceWhenClocksChange(t *testing.T) {
	const layout = "02T15:04-07"
	runWithFakeClock(t, "2027-03-13T00:00:00-05:00", `schedule = "30 2 * * *", timezone = "America/New_York"`, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-03-16T00:00:00-04:00"))
		f.expectRuns(layout, "13T02:30-05 14T03:00-04 15T02:30-04", 0)
	})
	runWithFakeClock(t, "2027-11-06T00:00:00-04:00", `schedule = "30 1 * * *", timezone = "America/New_York"`, func(f scheduleFixture) {
		// The restart is between the two occurrences of 01:30.
		requireNoError(f.t, f.serveUntil("2027-11-07T01:10:00-05:00"))
		requireNoError(f.t, f.serveUntil("2027-11-09T00:00:00-05:00"))
		f.expectRuns(layout, "06T01:30-04 07T01:30-04 08T01:30-05", 0)
	})
}

const hourly = `schedule = "@hourly", timezone = "UTC"`

var catchups = []struct {
	rule, hours string
	missed      int
}{{"none", "01 07", 5}, {"latest", "01 06 07", 4}, {"all", "01 02 03 04 05 06 07", 0}}

func TestDowntimeAcrossFiveSlots(t *testing.T) {
	for _, c := range catchups {
		runWithFakeClock(t, "2027-01-01T00:30:00Z", fmt.Sprintf("%s, catchup = %q", hourly, c.rule), func(f scheduleFixture) {
			requireNoError(f.t, f.serveUntil("2027-01-01T01:30:00Z"))
			f.sleepUntil("2027-01-01T06:30:00Z")
			requireNoError(f.t, f.serveUntil("2027-01-01T07:30:00Z"))
			f.expectRuns("15", c.hours, c.missed)
		})
	}
}

// After a system suspend, the scheduler's timer fires once, hours late.
func TestSuspendedAcrossFiveSlots(t *testing.T) {
	for _, c := range catchups {
		runWithFakeClock(t, "2027-01-01T00:30:00Z", fmt.Sprintf("%s, catchup = %q", hourly, c.rule), func(f scheduleFixture) {
			slots, err := schedule.Parse("@hourly", "UTC")
			requireNoError(f.t, err)
			suspended := &flowScheduler{Scheduler: f.newScheduler(f.t.Context()), flow: f.flow, slots: slots, startTime: time.Now()}
			for _, wakeTime := range []string{"00:30", "01:00", "06:30", "07:00"} {
				f.sleepUntil("2027-01-01T" + wakeTime + ":00Z")
				requireNoError(f.t, suspended.fireDueSlots(f.t.Context(), time.Now()))
			}
			suspended.manager.Wait()
			f.expectRuns("15", c.hours, c.missed)
		})
	}
}

func TestQuickRestartMissesNothing(t *testing.T) {
	runWithFakeClock(t, "2027-01-01T00:30:00Z", hourly, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T00:59:50Z"))
		f.sleepUntil("2027-01-01T01:00:20Z")
		requireNoError(f.t, f.serveUntil("2027-01-01T01:00:30Z"))
		requireNoError(f.t, f.serveUntil("2027-01-01T01:30:00Z"))
		f.expectRuns("15", "01", 0)
	})
}

func TestNewScheduleSkipsPastSlots(t *testing.T) {
	runWithFakeClock(t, "2027-01-01T00:30:00Z", `schedule = "@yearly", timezone = "UTC"`, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T05:30:00Z"))
		requireNoError(f.t, f.withOptions(hourly+`, catchup = "all"`).serveUntil("2027-01-01T06:30:00Z"))
		f.expectRuns("15", "06", 0)
	})
}

func TestSlotThatCannotStart(t *testing.T) {
	for _, c := range []struct {
		rule, hours string
		missed      int
	}{{"none", "01:unevaluated 02:unevaluated 03", 0}, {"all", "01 02 03", 0}} {
		options := fmt.Sprintf("%s, catchup = %q", hourly, c.rule)
		runWithFakeClock(t, "2027-01-01T00:30:00Z", options, func(f scheduleFixture) {
			writeFile(f.t, f.Dir, "flow.star", `fail("not today")`)
			expectContains(f.t, fmt.Sprint(f.serveUntil("2027-01-01T02:30:00Z")), "did not start", "not today")
			requireNoError(f.t, f.withOptions(options).serveUntil("2027-01-01T03:30:00Z"))
			f.expectRuns("15", c.hours, c.missed)
		})
	}
}

// The server crashed after it started the slot's run and before it recorded the slot.
func TestStartedSlotIsNeitherRepeatedNorMissed(t *testing.T) {
	runWithFakeClock(t, "2027-01-01T00:30:00Z", hourly, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T01:00:10Z"))
		for _, restart := range []string{"01:00:20", "01:30:00"} {
			_, err := f.Schedules.UpdateSchedule("flow", func(r *schedule.Record) { r.Through = r.Through.Add(-time.Minute) })
			requireNoError(f.t, err)
			f.sleepUntil("2027-01-01T" + restart + "Z")
			requireNoError(f.t, f.serveUntil(time.Now().Add(5*time.Second).Format(time.RFC3339)))
		}
		f.expectRuns("15", "01", 0)
	})
}

// The record is as a server left it at 05:30, before the clock was set back five hours.
func TestClockSetBackPausesWithError(t *testing.T) {
	runWithFakeClock(t, "2027-01-01T00:30:00Z", hourly+`, catchup = "all"`, func(f scheduleFixture) {
		_, err := f.Schedules.UpdateSchedule("flow", func(r *schedule.Record) {
			*r = schedule.Record{Schedule: "@hourly", Timezone: "UTC", Through: time.Now().Add(270 * time.Minute)}
		})
		requireNoError(f.t, err)
		expectContains(f.t, fmt.Sprint(f.serveUntil("2027-01-01T02:30:00Z")), "set back", "until 2027-01-01T06:00:00Z")
		requireNoError(f.t, f.serveUntil("2027-01-01T06:30:00Z"))
		f.expectRuns("15", "06", 0)
	})
}

func TestRestoredScheduleSkipsPastSlots(t *testing.T) {
	const options = hourly + `, catchup = "all"`
	runWithFakeClock(t, "2027-01-01T00:30:00Z", options, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T01:30:00Z"))
		requireNoError(f.t, f.withOptions("").serveUntil("2027-01-01T05:30:00Z"))
		requireNoError(f.t, f.withOptions(options).serveUntil("2027-01-01T06:30:00Z"))
		f.expectRuns("15", "01 06", 0)
	})
}
