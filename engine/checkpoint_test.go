package engine

import (
	"reflect"
	"slices"
	"testing"
)

// TestCheckpointCoversPersistentFields fails if a field that outlasts an execution is added without its checkpointField.
func TestCheckpointCoversPersistentFields(t *testing.T) {
	state, buffer := NewState(), newNodeBuffer()
	fields := slices.Concat(state.listCheckpointFields(&stopRequest{}), buffer.fields)
	excluded := []string{
		"run", "settings", "nodes", "decision", "execution", // each execution replaces them
		"root", "onlyField", "pendingHooks", // Checkpoint handles them
	}
	var check func(structure reflect.Value)
	check = func(structure reflect.Value) {
		for field, member := range structure.Fields() {
			isListed := func(listed checkpointField) bool {
				return reflect.ValueOf(listed.pointer).Pointer() == member.UnsafeAddr()
			}
			switch {
			case slices.Contains(excluded, field.Name):
			case field.Anonymous:
				check(reflect.Indirect(member))
			case !slices.ContainsFunc(fields, isListed):
				t.Errorf("a checkpoint lacks %s.%s; list it and increment checkpointFormat", structure.Type(), field.Name)
			}
		}
	}
	check(reflect.ValueOf(state).Elem())
	check(reflect.ValueOf(&buffer.node.persistentState).Elem())
}

func TestInvalidCheckpointIsRejected(t *testing.T) {
	state := NewState()
	state.Apply(Event{Kind: RunStarted, Plan: &Plan{Steps: []*Step{{Name: "a", Template: &Template{Kind: KindWork}}}}})
	checkpoint, err := state.Checkpoint()
	if _, restoreErr := RestoreCheckpoint(checkpoint); err != nil || restoreErr != nil {
		t.Fatalf("Checkpoint returned %v and RestoreCheckpoint %v, expected no error", err, restoreErr)
	}
	for length := range len(checkpoint) - 1 {
		if _, err := RestoreCheckpoint(checkpoint[:length]); err == nil {
			t.Errorf("RestoreCheckpoint accepted %q", checkpoint[:length])
		}
	}
	if _, err := RestoreCheckpoint(append([]byte("9"), checkpoint...)); err == nil {
		t.Error("RestoreCheckpoint accepted another format")
	}
}
