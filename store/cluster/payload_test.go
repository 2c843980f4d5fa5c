package cluster

import (
	"reflect"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestTaskPayloadRoundTrip(t *testing.T) {
	a := openArchive(t)
	for _, sent := range []engine.Task{{Step: "a", Kind: engine.KindWork, Timeout: time.Minute}, {Step: "b", CancelRuns: []string{"child"}}} {
		payload, err := a.StorePayload(t.Context(), "run", sent)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := payload.Open(t.Context(), a, "run"); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("sent %#v, got %#v, %v", sent, got, err)
		}
	}
}
