package view

import "time"

// Pause is the result of pausing or unpausing a flow.
type Pause struct {
	Flow   string    `json:"flow"`
	Paused bool      `json:"paused"`
	Since  time.Time `json:"since,omitzero"`
}

// NewPause returns the Pause of a flow. since is zero if the flow is not paused.
func NewPause(flow string, since time.Time) Pause { return Pause{flow, !since.IsZero(), since} }
