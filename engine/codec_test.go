package engine_test

import (
	"encoding/json/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

// A field without an explicit JSON name would change the stored format when it is renamed.
func TestSerializedFieldsHaveExplicitNames(t *testing.T) {
	visited := map[reflect.Type]bool{}
	for _, record := range []any{
		engine.Event{}, engine.Inputs{}, engine.CacheEntry{}, engine.LogEntry{}, engine.Report{}, engine.Task{},
		engine.Change{}, engine.Timer{}, engine.Progress{}, engine.Interval{}, engine.Params{},
	} {
		checkFieldNames(t, reflect.TypeOf(record), visited)
	}
	if !visited[reflect.TypeFor[engine.Policy]()] || !visited[reflect.TypeFor[engine.Artifact]()] {
		t.Error("the traversal did not reach Policy and Artifact")
	}
}

func checkFieldNames(t *testing.T, typ reflect.Type, visited map[reflect.Type]bool) {
	if visited[typ] || typ.Implements(reflect.TypeFor[json.Marshaler]()) || typ.Implements(reflect.TypeFor[json.MarshalerTo]()) {
		return
	}
	visited[typ] = true
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		checkFieldNames(t, typ.Elem(), visited)
	case reflect.Struct:
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" || !field.IsExported() && !field.Anonymous {
				continue
			}
			if name == "" && !field.Anonymous {
				t.Errorf("%s.%s has no explicit JSON name", typ, field.Name)
			}
			checkFieldNames(t, field.Type, visited)
		}
	}
}
