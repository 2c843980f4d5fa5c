package schedule

import (
	"errors"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// interval is "@every", in seconds. It counts from the Unix epoch and not from
// a process's start, so a restart does not move its slots.
type interval int64

func parseInterval(text string) (cron.ScheduleWithPrev, error) {
	length, err := action.ParseDuration(value.String(text))
	if err != nil || length < time.Second || length%time.Second != 0 {
		return nil, errors.New(`@every expects a duration of whole seconds, such as "10s", "1h30m" or "7d"`)
	}
	return interval(length / time.Second), nil
}

func (i interval) Next(t time.Time) time.Time {
	return time.Unix((t.Unix()/int64(i)+1)*int64(i), 0)
}

func (i interval) Prev(t time.Time) time.Time {
	return time.Unix((t.Unix()-1)/int64(i)*int64(i), 0)
}

// wallClock fires when local time first reaches a matching value. At a daylight saving transition, a repeated time
// fires once, and a skipped time fires at the transition. Local times are represented in UTC.
type wallClock struct {
	localTimes *cron.SpecSchedule
	zone       *time.Location
}

// maxOffsetShift exceeds the largest backward transition of any time zone.
const maxOffsetShift = 4 * time.Hour

func (w wallClock) Next(t time.Time) time.Time {
	localTime := w.localTimes.Next(toLocalTime(t, w.zone))
	for !localTime.IsZero() && !FindInstant(localTime, w.zone).After(t) {
		localTime = w.localTimes.Next(localTime)
	}
	return FindInstant(localTime, w.zone)
}

func (w wallClock) Prev(t time.Time) time.Time {
	localTime := w.localTimes.Prev(toLocalTime(t, w.zone).Add(maxOffsetShift))
	for !localTime.IsZero() && !FindInstant(localTime, w.zone).Before(t) {
		localTime = w.localTimes.Prev(localTime)
	}
	return FindInstant(localTime, w.zone)
}

func toLocalTime(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// FindInstant returns the first instant at which the local time in zone is at least localTime, which is
// represented in UTC.
func FindInstant(localTime time.Time, zone *time.Location) time.Time {
	for t := localTime.Add(-24 * time.Hour).In(zone); ; {
		arrival := t.Add(max(0, localTime.Sub(toLocalTime(t, zone))))
		_, change := t.ZoneBounds()
		if !change.After(t) || arrival.Before(change) {
			return arrival
		}
		t = change
	}
}
