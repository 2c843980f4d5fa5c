package schedule

import "time"

// Record is the persistent state of a flow's schedule.
type Record struct {
	// Schedule and Timezone identify the schedule. The record is reset when they change.
	Schedule string `json:"schedule"`
	Timezone string `json:"timezone,omitzero"`
	// Through is the instant up to which every slot has been fired or missed.
	Through time.Time `json:"through"`
	Missed  Missed    `json:"missed,omitzero"`
}

// Missed counts the slots that passed without a run.
type Missed struct {
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Add merges a later range of missed slots.
func (m *Missed) Add(later Missed) {
	if later.Count == 0 {
		return
	}
	if m.Count == 0 {
		m.First = later.First
	}
	m.Count, m.Last = m.Count+later.Count, later.Last
}

// Store stores a Record for each flow. A flow that has none has the zero Record.
type Store interface {
	Schedule(flow string) (Record, error)
	// UpdateSchedule is atomic, also between processes, and returns the new record.
	UpdateSchedule(flow string, change func(*Record)) (Record, error)
}
