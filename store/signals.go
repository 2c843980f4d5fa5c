package store

import (
	"cmp"
	"slices"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/kv"
)

type Signals struct{ store *Store }

func countSignals(t *kv.Txn, r *record) uint64 { return t.GetUint(r.key(keySignal)) }

// Send stores signal for run id and notifies its process, if any. A parked run becomes due. It returns the run's
// status, also with ErrEnded.
func (s Signals) Send(id string, signal engine.Signal) (status engine.Status, err error) {
	if _, err := s.store.Runs.Summary(id); err != nil {
		return "", err
	}
	isSameWait := func(stored engine.Signal) bool { return stored.Step == signal.Step && stored.Attempt == signal.Attempt }
	var rejection error
	err = withRun(s.store.update, id, func(t *kv.Txn, r *record) {
		// A failed run accepts signals, because it is expected to be resumed.
		if status = r.Status; status.Ended() && status != engine.Failed {
			rejection = ErrEnded
		} else if signal.Step != "" && slices.ContainsFunc(readSignals(t, r, 0), isSameWait) {
			rejection = ErrAnswered
		} else {
			s.put(t, r, signal)
		}
	})
	if err = cmp.Or(err, rejection); err == nil {
		s.store.Locks.notify(id)
	}
	return status, err
}

func (s Signals) put(t *kv.Txn, r *record, signal engine.Signal) {
	count := countSignals(t, r)
	t.Put(r.key(keySignal)+"/"+kv.FormatOrdinal(count), encodeRecord(t, &signal))
	t.PutUint(r.key(keySignal), count+1)
	if r.Parked && !r.isDeferred() {
		s.store.Runs.setDue(t, r, signal.Sent)
	}
}

// List returns the signals of run id, except the first seen.
func (s Signals) List(id string, seen int) (signals []engine.Signal, err error) {
	err = s.store.Runs.view(id, func(t *kv.Txn, r *record) { signals = readSignals(t, r, seen) })
	return signals, err
}

func readSignals(t *kv.Txn, r *record, from int) (signals []engine.Signal) {
	for _, value := range t.Scan(r.key(keySignal)+"/", kv.FormatOrdinal(uint64(from))) {
		var signal engine.Signal
		t.Fail(decodeRecord(value, &signal))
		signals = append(signals, signal)
	}
	return signals
}
