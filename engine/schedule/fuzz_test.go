package schedule

import (
	"testing"
	"time"
)

// FuzzSchedule checks that Next and Previous walk the same slots.
func FuzzSchedule(f *testing.F) {
	for _, text := range []string{"30 2 * * *", "*/7 1-3 */2 mar,nov sun", "0 0 29 2 *", "@weekly", "@every 1h30m", "15 * * * 1-5"} {
		f.Add(text, uint32(1805000000), uint8(0))
	}
	zones := []string{"America/New_York", "UTC", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"}
	f.Fuzz(func(t *testing.T, text string, seconds uint32, zone uint8) {
		s, err := Parse(text, zones[int(zone)%len(zones)])
		if err != nil {
			return
		}
		now := time.Unix(1_000_000_000+int64(seconds)/2, 0)
		first := s.Next(now)
		second := s.Next(first)
		if !first.After(now) || !second.After(first) || !s.Previous(second).Equal(first) || s.Previous(first).After(now) {
			t.Fatalf("%q after %v: %v, then %v; before those: %v, %v", text, now, first, second, s.Previous(first), s.Previous(second))
		}
	})
}
