package backend

import (
	"cmp"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// FlowState is what the successful runs of a flow have set, by key.
type FlowState map[string]StateEntry

// StateEntry is a value of a FlowState. A deleted key has the value None.
type StateEntry struct {
	Value value.Box `json:"value"`
	// Time and Ended are the run.time and the end of the run that set it.
	Time  time.Time `json:"time"`
	Ended time.Time `json:"ended"`
	// Edited is the time of the key's last FlowState.Edit. Runs that set the key afterwards preserve it.
	Edited time.Time `json:"edited,omitzero"`
}

// Merge stores entry under key, unless a later edit or run has set that key.
func (s FlowState) Merge(key string, entry StateEntry) {
	stored, found := s[key]
	if !found || cmp.Or(entry.Edited.Compare(stored.Edited), entry.Time.Compare(stored.Time), entry.Ended.Compare(stored.Ended)) >= 0 {
		s[key] = entry
	}
}

// Commit applies the changes of a run that has succeeded, except to the keys that were edited after it read the state.
func (s FlowState) Commit(run engine.Summary, changes value.Dict, now time.Time) {
	for _, change := range changes {
		// A time in the future means that the clock was set back. Respecting it
		// would freeze the key until the clock catches up.
		edited := s[change.Key].Edited
		if edited.After(cmp.Or(run.StateRead, run.Started)) && !edited.After(now) {
			continue
		}
		if run.Trigger != engine.TriggerBackfill && s[change.Key].Time.After(now) {
			delete(s, change.Key)
		}
		s.Merge(change.Key, StateEntry{Value: value.Box{Value: change.Value}, Time: run.Time, Ended: run.Updated, Edited: edited})
	}
}

// Edit replaces the value of key outside any run. Every run that reads the state afterwards can set the key again.
func (s FlowState) Edit(key string, val value.Value, now time.Time) {
	if previous := s[key].Edited; !now.After(previous) {
		now = previous.Add(time.Nanosecond) // Merge must order the edits even if the clock was set back
	}
	s[key] = StateEntry{Value: value.Box{Value: val}, Edited: now}
}

// Get returns the value of key, or None.
func (s FlowState) Get(key string) value.Value {
	if entry, found := s[key]; found {
		return entry.Value.Value
	}
	return value.None{}
}
