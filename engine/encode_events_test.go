package engine

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// TestWriteEventsMatchesEncode sets each field of a simple event in turn, so it fails if isSimpleSuccess or hasOnlyFields
// ignores one.
func TestWriteEventsMatchesEncode(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 6000, time.FixedZone("", 3600))
	result := &Result{Fields: value.Dict{{Key: "value", Value: value.List{value.String("<é\n\">"), value.Int(1)}}}}
	outcome := &Outcome{Kind: OutcomeSucceeded, Result: result}
	events := []Event{{Kind: TaskEnded, Time: now, Step: `a/"日"`, Outcome: outcome}, {Kind: TaskStarted, Time: now.UTC(), Step: "b"}, {Kind: RunParked}}
	compare := func() {
		var actual bytes.Buffer
		err := WriteEvents(&actual, events)
		if expected, _ := Encode(&events); err != nil || !bytes.Equal(actual.Bytes(), expected) {
			t.Errorf("WriteEvents wrote %s with the error %v, expected %s", actual.Bytes(), err, expected)
		}
	}
	if compare(); !outcome.isSimpleSuccess() {
		t.Fatal("isSimpleSuccess is false for a result with only Fields")
	}
	for _, record := range []any{result, outcome, &events[0]} {
		for _, field := range reflect.ValueOf(record).Elem().Fields() {
			if field.IsZero() {
				setNonZero(field, now)
				compare()
				field.SetZero()
			}
		}
	}
}

func setNonZero(field reflect.Value, now time.Time) {
	switch field.Kind() {
	case reflect.String:
		field.SetString("x")
	case reflect.Bool:
		field.SetBool(true)
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 0, 0))
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
	case reflect.Struct:
		field.Set(reflect.ValueOf(now))
	default:
		field.SetInt(1)
	}
}
