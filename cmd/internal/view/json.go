// Package view defines ruflo's public JSON, which the command line prints and the API serves.
//
//   - [FromReport] converts a run with its steps, and [FromSummaries] a list of runs (run.go).
//   - [FromFlow] converts a flow's settings, parameters and graph (flow.go).
//   - [Write] encodes any of them, with exact numbers (json.go).
package view

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Write writes document as one line of JSON.
func Write(w io.Writer, document any) error { return writeJSON(w, document) }

func WriteIndented(w io.Writer, document any) error {
	return writeJSON(w, document, jsontext.WithIndent("  "))
}

func writeJSON(w io.Writer, document any, options ...json.Options) error {
	// Step output may contain invalid UTF-8, which is encoded as U+FFFD.
	options = append(options, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return json.MarshalEncode(jsontext.NewEncoder(w, options...), document)
}

// Value encodes a flow's value as standard JSON, preserving big integers, the int/float distinction and the key order.
type Value struct{ value.Value }

func (v Value) MarshalJSON() ([]byte, error) {
	if out, err := value.AppendJSON(nil, v.Value); err == nil {
		return out, nil
	}
	return value.AppendJSON(nil, makeRepresentable(v.Value))
}

func (v *Value) UnmarshalJSON(data []byte) (err error) {
	v.Value, err = value.ParseJSON(data)
	return err
}

// makeRepresentable replaces each value that JSON cannot represent with a descriptive string, so that it does not fail
// the encoding of a report.
func makeRepresentable(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(strings.ToValidUTF8(string(v), "\ufffd"))
	case value.Float:
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return value.String(strconv.FormatFloat(f, 'g', -1, 64))
		}
	case value.List:
		return value.MapList(v, makeRepresentable)
	case value.Struct:
		return makeRepresentable(value.Dict(v))
	case value.Dict:
		dict := make(value.Dict, len(v))
		for i, entry := range v {
			dict[i] = value.Entry{Key: strings.ToValidUTF8(entry.Key, "\ufffd"), Value: makeRepresentable(entry.Value)}
		}
		return dict
	case value.Ref, value.Secret, value.RunError, value.Op, value.Template:
		return value.String("<" + v.Type() + ">")
	}
	return v
}

// ComputeElapsed returns the time from started to ended, or to the current time if status is an active one.
func ComputeElapsed(status engine.Status, started, ended time.Time) time.Duration {
	if status == engine.Running || status == engine.Waiting || status == engine.Queued {
		ended = time.Now()
	}
	if started.IsZero() || ended.Before(started) {
		return 0
	}
	return ended.Sub(started)
}
