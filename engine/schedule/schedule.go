// Package schedule parses a flow's schedule= and timezone= and computes its slots, the instants at which it fires.
// Slots depend only on those values, so all processes compute the same slots. schedule.go has the parser, slots.go
// and union.go the slot arithmetic, id.go the run IDs and record.go the persistent state.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// The values of flow(catchup=). Empty means CatchupNone.
const (
	CatchupNone   = "none"
	CatchupLatest = "latest"
	CatchupAll    = "all"
)

// Schedule is a parsed schedule in its time zone.
type Schedule struct {
	slots cron.ScheduleWithPrev
	zone  *time.Location
}

// Zone loads a time zone by its IANA name. An empty name selects the local time zone.
func Zone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf(`unknown time zone %q: use an IANA name with its capitals, such as "America/New_York" or "UTC"`, name)
	}
	return zone, nil
}

// Parse reads crontab's five fields, a name such as "@daily", or "@every 10s"; or several, joined by Separator.
func Parse(text, timezone string) (*Schedule, error) {
	zone, err := Zone(timezone)
	if err != nil {
		return nil, err
	}
	var all union
	for element := range strings.SplitSeq(text, Separator) {
		slots, err := parseSlots(strings.Fields(element), zone)
		if err != nil {
			return nil, fmt.Errorf("schedule %q: %w", element, err)
		}
		all = append(all, slots)
	}
	return &Schedule{all, zone}, nil
}

// Next is the first slot after t.
func (s *Schedule) Next(t time.Time) time.Time { return s.slots.Next(t).In(s.zone) }

// Previous is the last slot before t.
func (s *Schedule) Previous(t time.Time) time.Time {
	// Slots have a resolution of one second, so rounding up skips none.
	return s.slots.Prev(t.Add(time.Second - 1).Truncate(time.Second)).In(s.zone)
}

// Upcoming lists the n slots after t.
func (s *Schedule) Upcoming(t time.Time, n int) []time.Time {
	slots := make([]time.Time, n)
	for i := range slots {
		t = s.Next(t)
		slots[i] = t
	}
	return slots
}

// Location is the zone in which the schedule is read.
func (s *Schedule) Location() *time.Location { return s.zone }

func parseSlots(fields []string, zone *time.Location) (cron.ScheduleWithPrev, error) {
	switch {
	case len(fields) == 0:
		return nil, errors.New(`the expression is empty; expected five fields, such as "0 3 * * *"`)
	case strings.Contains(fields[0], "TZ="):
		return nil, errors.New("name the zone with flow(timezone=) instead")
	case strings.EqualFold(fields[0], "@every"):
		return parseInterval(strings.Join(fields[1:], ""))
	case len(fields) == 1 && fields[0][0] != '@':
		return nil, errors.New(`write five fields, such as "0 3 * * *", or a name with its @, such as "@daily"`)
	case len(fields) > 5 && strings.ContainsAny(fields[5][:1], "/.~$abcdefghijklmnopqrstuvwxyz"):
		return nil, errors.New("expected only the five fields of a crontab line; the command goes in a step")
	case fields[0][0] != '@' && len(fields) != 5:
		return nil, fmt.Errorf(`the expression has %d fields; expected "minute hour day month weekday" (for seconds, use "@every 10s")`, len(fields))
	}
	// Eight years lie between two leap days at the turn of most centuries, and
	// forty between two that fall on the same weekday.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.LenientSteps).
		WithMaxSearchYears(41)
	parsed, err := parser.Parse(normalizeFields(fields))
	spec, isSpec := parsed.(*cron.SpecSchedule)
	if !isSpec && fields[0][0] == '@' {
		return nil, errors.New("the names are @hourly, @daily, @midnight, @weekly, @monthly, @yearly, @annually and @every")
	}
	if !isSpec {
		return nil, fmt.Errorf(`%w (the fields are "minute hour day month weekday")`, cmp.Or(checkFields(parser, fields), err))
	}
	if err := checkSteps(fields); err != nil {
		return nil, err
	}
	// In crontab, a day field that starts with "*", even "*/2", is combined with the other by AND.
	if len(fields) == 5 && (fields[2][0] == '*' || fields[4][0] == '*') {
		spec.DowOrDom = false
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("it never fires: none of its months has that day")
	}
	const everyHour = 1<<24 - 1
	if spec.Hour&everyHour == everyHour {
		spec.Location = zone
		return spec, nil
	}
	return wallClock{spec, zone}, nil
}

// normalizeFields joins fields in lower case, and abbreviates the names of months and weekdays.
func normalizeFields(fields []string) string {
	text := strings.ToLower(strings.Join(fields, " "))
	for i := range 12 {
		for _, name := range [...]string{time.Month(i + 1).String(), time.Weekday(i % 7).String()} {
			name = strings.ToLower(name)
			text = strings.ReplaceAll(text, name, name[:3])
		}
	}
	return text
}

// checkFields returns an error that names the first of five fields that parser rejects.
func checkFields(parser cron.Parser, fields []string) error {
	names := [...]string{"minute", "hour", "day", "month", "weekday"}
	ranges := [...]string{"0-59", "0-23", "1-31", "1-12 or jan-dec", "0-7 or sun-sat"}
	for index, field := range fields {
		isolated := []string{"*", "*", "*", "*", "*"}
		isolated[index] = field
		if _, err := parser.Parse(normalizeFields(isolated)); err != nil {
			return fmt.Errorf("the %s field %q is invalid; expected values in %s, with an optional positive step", names[index], field, ranges[index])
		}
	}
	return nil
}

// checkSteps rejects a step larger than its field's range: "*/90" would fire every 60 minutes.
func checkSteps(fields []string) error {
	cycles := [...]int{60, 24, 31, 12, 7}
	for index, field := range fields {
		for item := range strings.SplitSeq(field, ",") {
			_, text, _ := strings.Cut(item, "/")
			if step, _ := strconv.Atoi(text); step > cycles[index] {
				return fmt.Errorf(`the step in %q is larger than %d, after which the field starts again; for a fixed interval, use "@every 90m"`, item, cycles[index])
			}
		}
	}
	return nil
}
