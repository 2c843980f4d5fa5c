package store

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Flows stores each flow's state and schedule record.
type Flows struct{ store *Store }

// readState returns the state of flow. It is stored as one value, so that a run's changes are atomic. Each key
// maps to a list: the run.time of the run that set it, the value and, if the key was ever edited, the time of that.
func readState(t *kv.Txn, flow string) backend.FlowState {
	var stored value.Dict
	if data := t.Get(keyState + hashName(flow)); data != nil {
		if err := stored.UnmarshalJSON(data); err != nil {
			t.Fail(kv.Corruptf("the state of flow %s cannot be read: %v", flow, err))
		}
	}
	state := make(backend.FlowState, len(stored))
	for _, entry := range stored {
		if fields, _ := entry.Value.(value.List); len(fields) >= 2 {
			runTime, _ := fields[0].(value.Time)
			var edited value.Time
			if len(fields) > 2 {
				edited, _ = fields[2].(value.Time)
			}
			state[entry.Key] = backend.StateEntry{Value: value.Box{Value: fields[1]}, Time: runTime.Time, Edited: edited.Time}
		}
	}
	return state
}

func setState(t *kv.Txn, run engine.Summary, changes value.Dict) {
	if len(changes) > 0 {
		updateState(t, run.Flow, func(state backend.FlowState) { state.Commit(run, changes, time.Now()) })
	}
}

func updateState(t *kv.Txn, flow string, change func(backend.FlowState)) {
	state := readState(t, flow)
	change(state)
	var stored value.Dict
	for _, key := range slices.Sorted(maps.Keys(state)) {
		fields := value.List{value.Time{Time: state[key].Time.UTC()}, state.Get(key)}
		if edited := state[key].Edited; !edited.IsZero() {
			fields = append(fields, value.Time{Time: edited.UTC()})
		}
		stored = append(stored, value.Entry{Key: key, Value: fields})
	}
	t.Put(keyState+hashName(flow), value.AppendStored(nil, stored))
}

// UpdateState applies change to the state of flow atomically.
func (f Flows) UpdateState(flow string, change func(backend.FlowState)) error {
	return f.store.update(func(t *kv.Txn) { updateState(t, flow, change) })
}

// State returns the values that the successful runs of flow have set.
func (f Flows) State(flow string) (state backend.FlowState, err error) {
	err = f.store.view(func(t *kv.Txn) { state = readState(t, flow) })
	return state, err
}

func readSchedule(t *kv.Txn, flow string) (record schedule.Record) {
	if value := t.Get(keySchedule + hashName(flow)); value != nil {
		if err := json.Unmarshal(value, &record); err != nil {
			t.Fail(kv.Corruptf("the schedule of flow %s cannot be read: %v", flow, err))
		}
	}
	return record
}

// Schedule returns the scheduler's record for flow.
func (f Flows) Schedule(flow string) (record schedule.Record, err error) {
	err = f.store.view(func(t *kv.Txn) { record = readSchedule(t, flow) })
	return record, err
}

// UpdateSchedule applies change to the record of flow atomically, and returns the result.
func (f Flows) UpdateSchedule(flow string, change func(*schedule.Record)) (record schedule.Record, err error) {
	err = f.store.update(func(t *kv.Txn) {
		record = readSchedule(t, flow)
		change(&record)
		value, err := json.Marshal(record)
		t.Fail(err)
		t.Put(keySchedule+hashName(flow), value)
	})
	return record, err
}
