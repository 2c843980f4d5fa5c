package schedule

import (
	"fmt"
	"strings"
	"time"
)

// ParseTimeRange returns the first and last instants of the date or time in text, which is in zone unless it has an
// offset. name is the flag or field that errors refer to.
func ParseTimeRange(name, text string, zone *time.Location) (first, last time.Time, err error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return FindInstant(day, zone), FindInstant(day.AddDate(0, 0, 1), zone).Add(-1), nil
	}
	normalized := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if localTime, err := time.Parse(layout, normalized); err == nil {
			return FindInstant(localTime, zone), FindInstant(localTime, zone), nil
		}
		if instant, err := time.Parse(layout+"Z07:00", normalized); err == nil {
			return instant, instant, nil
		}
	}
	return first, last, fmt.Errorf(`%s expects a time such as 2026-03-01, "2026-03-01 14:30" or 2026-03-01T14:30:00Z, but got %q`, name, text)
}

// ParseRunTime returns the run.time that text names, in the zone timezone. A date means the start of that day.
func ParseRunTime(name, text, timezone string) (time.Time, error) {
	zone, err := Zone(timezone)
	if err != nil {
		return time.Time{}, err
	}
	instant, _, err := ParseTimeRange(name, text, zone)
	return instant.In(zone), err
}

// ParsePeriod parses the inclusive bounds of a backfill. An empty toText means now. prefix precedes the names
// "from" and "to" in errors.
func ParsePeriod(prefix, fromText, toText string, zone *time.Location, now time.Time) (from, to time.Time, err error) {
	if fromText == "" {
		return from, to, fmt.Errorf("%sfrom is required, such as %[1]sfrom %s", prefix, now.AddDate(0, 0, -7).Format(time.DateOnly))
	}
	if from, _, err = ParseTimeRange(prefix+"from", fromText, zone); err != nil {
		return from, to, err
	}
	if to = now; toText != "" {
		_, to, err = ParseTimeRange(prefix+"to", toText, zone)
	}
	switch {
	case err != nil:
	case from.After(now):
		err = fmt.Errorf("%sfrom %s is in the future, and only past slots can be run", prefix, fromText)
	case from.After(to):
		err = fmt.Errorf("%sfrom %s is after %[1]sto %[3]s", prefix, fromText, toText)
	}
	return from, to, err
}
