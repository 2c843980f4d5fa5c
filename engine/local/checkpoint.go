package local

import (
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
)

// minCheckpointExecutions is the number of executions from which a resume stores a checkpoint. Below it, writing and
// reading one costs as much as the replay.
const minCheckpointExecutions = 2

// prepareCheckpoint adds a checkpoint to the commit of the next event, which resumes the run. It is derived from the history,
// so after an error the next resume only replays more events.
func (r *run) prepareCheckpoint() {
	if r.state.Executions() < minCheckpointExecutions {
		return
	}
	if checkpoint, err := r.state.Checkpoint(); err == nil {
		r.checkpoint = checkpoint
	}
}

// replayHistory restores the run's state from its checkpoint and the later events, or from all events if it has no
// checkpoint in the current format.
func (r *run) replayHistory() (engine.Summary, error) {
	checkpoint, err := r.store.Runs.ReadCheckpoint(r.id)
	if err != nil {
		return engine.Summary{}, err
	}
	if checkpoint != nil {
		if state, err := engine.RestoreCheckpoint(checkpoint); err == nil {
			r.state, r.broker = state, admission.NewBroker(state)
		}
	}
	return r.store.Runs.Replay(r.id, r.state.Events(), r.state.Replay)
}
