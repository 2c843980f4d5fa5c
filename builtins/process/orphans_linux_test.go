package process

import (
	"testing"
	"time"
)

func TestPIDHistoryRestartsAfterAPossibleWraparound(t *testing.T) {
	var history pidHistory
	start := time.Now()
	for _, c := range []struct{ milliseconds, pid, expectedSince int }{
		{0, 100, 0}, {40, 100, 0}, {80, 900, 0},
		{90, 300, 90}, {100, 301, 90},
		{200, 302, 200}, {210, 303, 200},
	} {
		now := start.Add(time.Duration(c.milliseconds) * time.Millisecond)
		history.record(c.pid, now, now)
		if since := int(history.increasingSince.Sub(start).Milliseconds()); since != c.expectedSince {
			t.Errorf("PID %d at %d ms: increasing since %d ms, expected %d", c.pid, c.milliseconds, since, c.expectedSince)
		}
	}
}
