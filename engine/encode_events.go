package engine

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"time"
)

// WriteEvents writes events to w in the format of Encode. It formats the two events of an ordinary function step without
// reflection, which would take a sixth of the step's time.
func WriteEvents(w io.Writer, events []Event) (err error) {
	buffer := append(make([]byte, 0, 256), '[')
	for i := 0; i < len(events) && err == nil; i++ {
		if i > 0 {
			buffer = append(buffer, ',')
		}
		if extended, isAppended := appendSimpleEvent(buffer, &events[i]); isAppended {
			buffer = extended
			_, err = w.Write(buffer)
		} else if _, err = w.Write(buffer); err == nil {
			err = json.MarshalWrite(w, &events[i], recordOptions)
		}
		buffer = buffer[:0]
	}
	if err == nil {
		_, err = w.Write(append(buffer, ']'))
	}
	return err
}

// appendSimpleEvent appends a TaskStarted event, or a TaskEnded event whose outcome is a success with only Result.Fields.
// It returns false for any other event, and for one that cannot be encoded.
func appendSimpleEvent(buffer []byte, event *Event) ([]byte, bool) {
	isStart, isEnd := event.Kind == TaskStarted && event.Outcome == nil, event.Kind == TaskEnded && event.Outcome.isSimpleSuccess()
	if !isStart && !isEnd || event.Step == "" || event.Plan != nil || event.Signal != nil {
		return nil, false
	}
	buffer = append(append(append(buffer, `{"kind":"`...), event.Kind...), `","time":"`...)
	buffer = append(event.Time.AppendFormat(buffer, time.RFC3339Nano), `","step":`...)
	buffer, err := jsontext.AppendQuote(buffer, event.Step)
	if isStart || err != nil {
		return append(buffer, '}'), err == nil
	}
	fields, err := event.Outcome.Result.Fields.MarshalJSON()
	buffer = append(append(buffer, `,"outcome":{"kind":"`+OutcomeSucceeded+`","result":{"fields":`...), fields...)
	return append(buffer, "}}}"...), err == nil
}

// isSimpleSuccess reports whether o, which may be nil, is a success with nothing but Result.Fields.
func (o *Outcome) isSimpleSuccess() bool {
	return o != nil && o.Kind == OutcomeSucceeded && o.Result != nil && o.Result.Fields != nil && o.Result.hasOnlyFields() &&
		o.Error == "" && o.Code == "" && o.Tail == "" && !o.Permanent && o.DefaultRetries == 0 && !o.Unstarted && o.Delay == 0 &&
		!o.Cached && o.Note == "" && o.Dependencies == nil && o.Created == nil && o.Renamed == nil && o.Unconfirmed == "" &&
		!o.ChildHookPending && !o.Done && o.Children == nil && o.Next == nil && o.Limit == 0 && o.Signal == "" && o.Prompt == "" &&
		o.Approvers == nil && o.SignalRun == "" && o.Wake.IsZero()
}
