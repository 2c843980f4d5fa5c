package engine

// Control is the effect of a Signal that is addressed to the run itself. Its values are stored.
type Control string

const (
	// ControlPause makes the run start no new step, in this execution and in later ones.
	ControlPause   Control = "pause"
	ControlUnpause Control = "unpause"
)

// isPaused is false once the run is cancelled or has timed out, so that its hooks run.
func (s *State) isPaused() bool { return s.pauseRequested && !s.overridesPause }

// isHeld reports whether a pause keeps the queued step n from starting. An attempt that has begun continues.
func (s *State) isHeld(n *node) bool {
	return s.isPaused() && n.cancellation == nil && !n.continuesAttempt && n.stage == 0
}

// countHeld returns the number of queued steps that wait for the end of a pause.
func (s *State) countHeld() int {
	if s.isPaused() {
		return s.queuedCount
	}
	return 0
}
