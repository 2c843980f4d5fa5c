package schedule

import (
	"time"

	cron "github.com/netresearch/go-cron"
)

// Separator joins the elements of a list in flow(schedule=) into the text that Parse reads.
const Separator = "; "

// union has the slots of several schedules. An instant that several of them share is one slot.
type union []cron.ScheduleWithPrev

func (u union) Next(t time.Time) time.Time {
	earliest := u[0].Next(t)
	for _, slots := range u[1:] {
		if slot := slots.Next(t); slot.Before(earliest) {
			earliest = slot
		}
	}
	return earliest
}

func (u union) Prev(t time.Time) time.Time {
	latest := u[0].Prev(t)
	for _, slots := range u[1:] {
		if slot := slots.Prev(t); slot.After(latest) {
			latest = slot
		}
	}
	return latest
}
