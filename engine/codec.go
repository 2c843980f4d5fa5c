package engine

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"
)

var recordOptions = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true))

// RecordOptions returns the options of Encode, for back-end records that embed engine records.
func RecordOptions() json.Options { return recordOptions }

type Record interface {
	Event | []Event | Summary | Inputs | Signal | Outcome | CacheEntry
}

// Encode returns record as single-line JSON.
func Encode[R Record](record *R) ([]byte, error) { return json.Marshal(record, recordOptions) }

// Decode parses data, in the format of Encode, into record.
func Decode[R Record](data []byte, record *R) error {
	return json.Unmarshal(data, record, recordOptions)
}

// CacheEntry is a successful result that later runs may reuse.
type CacheEntry struct {
	Flow string `json:"flow"`
	Step string `json:"step"`
	// Key covers every input of the result.
	Key     Fingerprint `json:"key"`
	Run     string      `json:"run"`
	Created time.Time   `json:"created"`
	Result  *Result     `json:"result"`
	// Imports are the files that the action reported reading. They must be unchanged for a hit.
	Imports []Input `json:"imports,omitzero"`
}
