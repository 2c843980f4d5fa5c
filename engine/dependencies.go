package engine

import (
	"cmp"
	"slices"
	"time"
)

// Dependencies records the files and variables that a step read. Resume compares it with their current values, and
// cache keys are derived from it.
type Dependencies struct {
	Inputs    []Input    `json:"inputs,omitzero"`
	Variables []Variable `json:"variables,omitzero"`
	// Digest covers Inputs, every variable that the command names, and the content of
	// the step's references. It is empty if the run has no cache key to derive.
	Digest string `json:"digest,omitzero"`
	// UndoEpoch identifies the latest undo of the step in any run, if there was one.
	UndoEpoch string `json:"undo_epoch,omitzero"`
	// Arguments is set for a once step.
	Arguments *Arguments `json:"arguments,omitzero"`
}

// Input is a file or directory with its digest at the time a step read it.
type Input struct {
	Path string `json:"path"`
	// Digest covers the names and content of its files, except the paths in Without.
	Digest  string   `json:"digest"`
	Without []string `json:"without,omitzero"`
}

// Variable is a variable that a command names, and that was unset or a non-secret value from .env.
type Variable struct {
	Name string `json:"name"`
	// Digest is a keyed hash of the value, or empty if the variable was unset.
	Digest string `json:"digest,omitzero"`
}

// Arguments describes the action that a once step ran.
type Arguments struct {
	// Text is the masked call, for display.
	Text string `json:"text"`
	// Digest covers the content of the references, except secrets.
	Digest string `json:"digest"`
}

// merge returns the record of an attempt whose earlier stages recorded d and whose
// latest stage recorded next. Either may be nil.
func (d *Dependencies) merge(next *Dependencies) *Dependencies {
	if d == nil || next == nil {
		return cmp.Or(d, next)
	}
	return &Dependencies{
		Inputs: slices.Concat(d.Inputs, next.Inputs), Variables: slices.Concat(d.Variables, next.Variables),
		Digest: combineDigests(d.Digest, next.Digest), UndoEpoch: combineDigests(d.UndoEpoch, next.UndoEpoch),
		Arguments: cmp.Or(next.Arguments, d.Arguments),
	}
}

// Interval is the period during which one execution of a run was active.
type Interval struct {
	Start time.Time `json:"Start"`
	End   time.Time `json:"End"`
}

// Activity returns an interval for each execution, oldest first. The last one
// ends with the last recorded event.
func (s *State) Activity() []Interval {
	activity := slices.Clone(s.activity)
	if last := len(activity) - 1; last >= 0 {
		activity[last].End = s.now
	}
	return activity
}

// Executions returns the number of starts and resumes in the history.
func (s *State) Executions() int { return len(s.activity) }
