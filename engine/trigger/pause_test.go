package trigger

import (
	"fmt"
	"testing"
	"time"
)

const minutely = `schedule = "* * * * *", timezone = "UTC"`

func (f scheduleFixture) setPaused(isPaused bool) {
	if _, err := SetPaused(f.t.Context(), f.Service, "flow", isPaused); err != nil {
		f.t.Error(err)
	}
}

func TestCatchupDecidesAboutPausedSlots(t *testing.T) {
	for rule, minutes := range map[string]string{"none": "01 05", "latest": "01 04 05", "all": "01 02 03 04 05"} {
		runWithFakeClock(t, "2027-01-01T00:00:30Z", fmt.Sprintf("%s, catchup = %q", minutely, rule), func(f scheduleFixture) {
			time.AfterFunc(time.Minute, func() { f.setPaused(true) })
			time.AfterFunc(4*time.Minute, func() { f.setPaused(false) })
			requireNoError(f.t, f.serveUntil("2027-01-01T00:03:30Z"))
			f.expectRuns("04", "01", 0)
			requireNoError(f.t, f.serveUntil("2027-01-01T00:05:30Z"))
			f.expectRuns("04", minutes, 0)
		})
	}
}

func TestSlotsBeforePauseAreMissed(t *testing.T) {
	runWithFakeClock(t, "2027-01-01T00:00:30Z", minutely, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T00:01:30Z"))
		f.sleepUntil("2027-01-01T00:03:30Z")
		f.setPaused(true)
		f.sleepUntil("2027-01-01T00:06:30Z")
		requireNoError(f.t, f.serveUntil("2027-01-01T00:06:40Z"))
		f.expectRuns("04", "01", 2)
	})
}

func TestScheduleListFiresSharedSlotOnce(t *testing.T) {
	const options = `schedule = ["0 */2 * * *", "0 3,4 * * *", "30 1 * * *"], timezone = "UTC", catchup = "latest"`
	runWithFakeClock(t, "2027-01-01T00:30:00Z", options, func(f scheduleFixture) {
		requireNoError(f.t, f.serveUntil("2027-01-01T04:30:00Z"))
		f.sleepUntil("2027-01-02T01:45:00Z")
		requireNoError(f.t, f.serveUntil("2027-01-02T01:50:00Z"))
		f.expectRuns("15:04", "01:30 02:00 03:00 04:00 01:30", 10)
	})
}
