package store

import (
	"encoding/json/v2"
	"io"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// InitEncoders encodes an empty record of each type that every run stores. The JSON package analyses a struct type
// at its first use, which takes 1 ms in total; this lets that overlap [Store.Prepare].
var InitEncoders = sync.OnceFunc(func() {
	records := []any{
		engine.Event{}, engine.Plan{}, engine.Step{}, engine.Action{}, engine.Outcome{}, engine.Result{}, engine.Stream{},
		engine.Summary{}, engine.Inputs{}, engine.Source{}, backend.FinishedRun{},
	}
	for _, record := range records {
		_ = json.MarshalWrite(io.Discard, record, engine.RecordOptions()) // the output is unused
	}
})
