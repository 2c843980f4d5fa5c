package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestSlots(t *testing.T) {
	// Each case starts at its first time, and the rest are the slots that follow.
	for _, c := range []struct{ name, text, zone, times string }{
		{"spring gap fires once, at the jump", "30 2 * * *", "America/New_York",
			"2027-03-13T00:00:00-05:00 2027-03-13T02:30:00-05:00 2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"autumn repeat fires once", "30 1 * * *", "America/New_York",
			"2027-11-07T00:00:00-04:00 2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"from inside the repeated hour", "30 1 * * *", "America/New_York",
			"2027-11-07T01:10:00-05:00 2027-11-08T01:30:00-05:00"},
		{"two times in the repeated hour", "0,30 1 * * *", "America/New_York",
			"2027-11-07T00:00:00-04:00 2027-11-07T01:00:00-04:00 2027-11-07T01:30:00-04:00 2027-11-08T01:00:00-05:00"},
		{"hourly keeps its pace in autumn", "30 * * * *", "America/New_York",
			"2027-11-07T01:00:00-04:00 2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00 2027-11-07T02:30:00-05:00"},
		{"hourly keeps its pace in spring", "30 * * * *", "America/New_York",
			"2027-03-14T01:00:00-05:00 2027-03-14T01:30:00-05:00 2027-03-14T03:30:00-04:00 2027-03-14T04:30:00-04:00"},
		{"a day with no midnight", "@daily", "America/Santiago",
			"2024-09-07T12:00:00-04:00 2024-09-08T01:00:00-03:00 2024-09-09T00:00:00-03:00"},
		{"a half-hour shift", "15 2 * * *", "Australia/Lord_Howe",
			"2024-10-05T12:00:00+10:30 2024-10-06T02:30:00+11:00 2024-10-07T02:15:00+11:00"},
		{"day or weekday", "0 0 13 * FRI", "UTC",
			"2027-01-02T00:00:00Z 2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		{"a starred day narrows the weekday", "0 0 */2 * 1", "UTC",
			"2027-01-02T00:00:00Z 2027-01-11T00:00:00Z 2027-01-25T00:00:00Z"},
		{"Sunday as 7", " 0 9\t* * 7 ", "UTC", "2027-01-02T00:00:00Z 2027-01-03T09:00:00Z 2027-01-10T09:00:00Z"},
		{"a step of 60 minutes", "*/60 * * * *", "UTC", "2027-01-02T00:10:00Z 2027-01-02T01:00:00Z 2027-01-02T02:00:00Z"},
		{"a step of 24 hours", "0 */24 * * *", "America/New_York",
			"2027-03-13T12:00:00-05:00 2027-03-14T00:00:00-05:00 2027-03-15T00:00:00-04:00"},
		{"a step of 12 months", "0 0 1 */12 *", "UTC", "2027-01-02T00:00:00Z 2028-01-01T00:00:00Z 2029-01-01T00:00:00Z"},
		{"leap day", "0 0 29 2 *", "UTC", "2095-01-01T00:00:00Z 2096-02-29T00:00:00Z 2104-02-29T00:00:00Z"},
		{"interval", "@every 10s", "UTC", "2027-01-02T00:00:09.5Z 2027-01-02T00:00:10Z 2027-01-02T00:00:20Z"},
		{"interval in autumn", "@every 1h", "America/New_York",
			"2027-11-07T00:30:00-04:00 2027-11-07T01:00:00-04:00 2027-11-07T01:00:00-05:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			schedule, err := Parse(c.text, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			times := strings.Fields(c.times)
			start, err := time.Parse(time.RFC3339, times[0])
			if err != nil {
				t.Fatal(err)
			}
			slots := schedule.Upcoming(start, len(times)-1)
			for i, slot := range slots {
				if got := slot.Format(time.RFC3339); got != times[i+1] {
					t.Fatalf("slot %d is %s, expected %s", i, got, times[i+1])
				}
				if got := schedule.Previous(slot.Add(1)); !got.Equal(slot) {
					t.Errorf("just after %s, the previous slot is %s", slot, got)
				}
				if got := schedule.Previous(slot); i > 0 && !got.Equal(slots[i-1]) {
					t.Errorf("the slot before %s is %s, expected %s", slot, got, slots[i-1])
				}
			}
		})
	}
}

func TestParseErrors(t *testing.T) {
	for _, c := range []struct{ text, zone, expected string }{
		{"0 3 * * *", "America/New_Yrok", "unknown time zone"},
		{"0 0 30 2 *", "UTC", "never"},
		{"61 * * * *", "", "61"},
		{"*/90 * * * *", "", "@every 90m"},
		{"0 */48 * * *", "", "larger than 24"},
		{"*/0 * * * *", "", "step"},
		{"0 0 3 * * *", "", "6 fields"},
		{"", "", "empty"},
		{"TZ=UTC", "", "timezone="},
		{"@reboot", "", "@daily"},
		{"@triggered", "", "@daily"},
		{"@every 500ms", "", "whole seconds"},
		{"@every", "", "whole seconds"},
	} {
		if _, err := Parse(c.text, c.zone); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("Parse(%q, %q) = %v, expected an error with %q", c.text, c.zone, err, c.expected)
		}
	}
}
