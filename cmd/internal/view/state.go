package view

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine/runs"
)

// StateEntry is the JSON form of a key of a flow's state.
type StateEntry struct {
	Key   string `json:"key"`
	Value Value  `json:"value"`
	// Time is the run.time of the run that set the value. Edited is set instead if a command or request set it.
	Time   time.Time `json:"time,omitzero"`
	Edited time.Time `json:"edited,omitzero"`
}

func FromStateItem(item runs.StateItem) StateEntry {
	entry := StateEntry{Key: item.Key, Value: Value{item.Value.Value}, Time: item.Time}
	if item.Time.IsZero() {
		entry.Edited = item.Edited
	}
	return entry
}

func FromStateItems(items []runs.StateItem) []StateEntry {
	entries := make([]StateEntry, len(items))
	for i, item := range items {
		entries[i] = FromStateItem(item)
	}
	return entries
}
