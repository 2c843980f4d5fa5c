package store

import (
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Key prefixes. In a key, a flow is represented by its digest and a run by its serial number.
// Package kv reserves "p/".
const (
	keySerial         = "serial"
	keyHashKey        = "hashkey"
	keyRun            = "r/" // id: record
	keyIndex          = "i/" // scope, serial descending: id
	keyEvents         = "e/" // run, position: a batch of events
	keyCheckpoint     = "d/" // run: the decider's state before a resume
	keySignal         = "m/" // run, position: signal
	keyInputs         = "n/" // run: inputs
	keySource         = "s/" // SHA-256: content
	keySourceRefCount = "u/" // SHA-256: count
	keyState          = "v/" // flow: its state
	keySchedule       = "t/" // flow: the record of its schedule
	keyCache          = "c/" // flow, step, key: entry
	keyLatest         = "l/" // flow, step: the newest entry's key
	keyRecord         = "k/" // key: a value of backend.Records
	keyDue            = "w/" // time, run: id of a parked run
	keyDeferred       = "q/" // overlap group, run: id
	keyQueueHead      = "h/" // keyDue, or keyDeferred and a group: the first key of that index
	keyFeedLength     = "feedlength"
	keyFeed           = "f/" // position: a finished run
	keyRunFeed        = "g/" // run, position: nothing; lists the run's entries in the feed
)

func hashName(name string) string { return engine.Digest([]byte(name)) }

func encodeRecord[R engine.Record](t *kv.Txn, record *R) []byte {
	data, err := engine.Encode(record)
	t.Fail(err)
	return data
}

func decodeRecord[R engine.Record](data []byte, record *R) error {
	if err := engine.Decode(data, record); err != nil {
		return kv.Corruptf("a record cannot be decoded: %v", err)
	}
	return nil
}
