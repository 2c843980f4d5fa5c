package executor

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxLogSizeRatio limits the size of a patch log relative to its latest value, and so the cost of reading that value.
const maxLogSizeRatio = 4

// loopState passes the value of one round of a loop to the next, so that neither parses nor stores the unchanged parts.
type loopState struct {
	// functionCache is engine.Invocation.Cache. Rounds are sequential, so it needs no lock.
	functionCache any

	mu sync.Mutex
	// value is the latest spilled value of a round, or nil, and field is its record.
	value value.Value
	field engine.SpilledField
}

// getLoopState returns the state of the loop whose round is j. It is nil for a sensitive round, whose value is not
// stored, and if the next round may run on another machine.
func (j *job) getLoopState() *loopState {
	if !j.step.isRound || j.Task.Sensitive || j.runner.config.ProcessLock == nil {
		return nil
	}
	state, _ := j.runner.loops.LoadOrStore(getLoopName(j.step.Name), &loopState{})
	return state.(*loopState)
}

func getLoopName(round string) string {
	name, _, _ := strings.CutLast(round, "/")
	return name
}

// findLoopValue returns the value of field if it is the latest value of the loop that has step.
func (r *Runner) findLoopValue(step string, field engine.SpilledField) (_ value.Value, found bool) {
	stored, isLoop := r.loops.Load(getLoopName(step))
	if !isLoop {
		return nil, false
	}
	state := stored.(*loopState)
	state.mu.Lock()
	defer state.mu.Unlock()
	return state.value, state.value != nil && state.field.Artifact == field.Artifact
}

// readPatchedField reconstructs the value of field from its patch log.
func (s *resultStore) readPatchedField(field engine.SpilledField) (value.Value, error) {
	return s.memo.get(memoKey{field.Artifact, field.Name}, maxValueMemoBytes, func() (value.Value, error) {
		return artifact.NewPatchReader(s.files.Root).Read(field)
	})
}

// recordRoundValue returns the result of a round that is not the last, with a patch if val is large and mostly unchanged.
func (j *job) recordRoundValue(state *loopState, val value.Value) (result *engine.Result, err error) {
	state.mu.Lock()
	defer state.mu.Unlock()
	patch, growth, isPatchable := value.CreatePatch(state.value, val, int(state.field.Size/2))
	if size := state.field.Size + int64(growth); isPatchable && size > inlineFieldBytes && size <= value.MaxValueBytes {
		result, err = j.recordPatch(state.field, val, patch, size)
	} else {
		result, err = j.recordValue(val)
	}
	if state.value, state.field = nil, (engine.SpilledField{}); err == nil && len(result.Spilled) > 0 && result.Spilled[0].Size > inlineFieldBytes {
		state.value, state.field = val, result.Spilled[0]
		// The stages of a round contain copies of the value. A hook that needs them replays the round.
		j.runner.expansions.Delete(j.step.Name)
	}
	return result, err
}

// recordPatch appends patch to the log of previous, or starts a log with val, whose stored form has size bytes.
func (j *job) recordPatch(previous engine.SpilledField, val value.Value, patch []byte, size int64) (*engine.Result, error) {
	if previous.Patch == nil || previous.Patch.End > maxLogSizeRatio*size {
		previous.Patch, patch = nil, value.AppendStored(make([]byte, 0, size), val)
	}
	field := engine.SpilledField{Name: "value", Path: artifact.GenerateStem(j.Task.Step, j.Task.Attempt) + ".value.json", Size: size}
	if err := j.runner.files.AppendPatch(&field, previous, patch); err != nil {
		return nil, fmt.Errorf("cannot store the step's value: %w", err)
	}
	return &engine.Result{Spilled: []engine.SpilledField{field}}, nil
}
