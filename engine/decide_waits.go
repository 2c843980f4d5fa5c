package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func (s *State) setTimer(n *node, at time.Time) {
	if at.IsZero() {
		return
	}
	n.editDetails().wakeTime = at
	s.timerNodes[n] = struct{}{}
	s.decision.Timers = append(s.decision.Timers, Timer{Step: n.step.Name, At: at})
}

// ownDeadline returns the time at which a wait or a parent step times out, or the zero time.
func (n *node) ownDeadline() time.Time {
	if !n.step.OwnTimeout || n.step.Timeout == 0 {
		return time.Time{}
	}
	return dereferenceTime(n.timeoutStart).Add(n.step.Timeout)
}

func (s *State) handleTimer(n *node) {
	switch {
	case n == nil:
		s.deadline = time.Time{}
		s.stopRun(&stopRequest{cause: causeTimeout, reason: fmt.Sprintf("the run timed out after %s", s.settings.Timeout)})
	case n.phase == awaitingRetry:
		s.retryStep(n)
	case n.phase == awaitingChildren:
		s.setPhase(n, awaitingChildren) // clears the timer
		s.stopChildren(n, &stopRequest{cause: causeTimeout, reason: fmt.Sprintf("%s timed out after %s", n.step.Name, n.step.Timeout)})
	case n.childParked:
		s.reattachChild(n)
	case n.signal != "":
		s.removeListener(n)
		s.failAttempt(n, &Outcome{Error: fmt.Sprintf("timed out after %s waiting for the signal %s", n.step.Timeout, n.signal)})
	case n.sleepTimesOut:
		s.failAttempt(n, &Outcome{Error: fmt.Sprintf("timed out after %s", n.step.Timeout)})
	default:
		n.setReason("")
		s.succeedStep(n, nil)
	}
}

func (s *State) beginSleep(n *node, outcome *Outcome) {
	wake, deadline := dereferenceTime(n.timeoutStart).Add(outcome.Delay), n.ownDeadline()
	if outcome.Wake.After(wake) {
		wake = outcome.Wake
	}
	if n.editDetails().sleepTimesOut = !deadline.IsZero() && deadline.Before(wake); n.sleepTimesOut {
		wake = deadline
	}
	s.beginWait(n, wake, "sleeping for "+max(wake.Sub(s.now), 0).Round(time.Millisecond).String())
}

func (s *State) beginSignalWait(n *node, outcome *Outcome) {
	n.editDetails().approvers, s.hasApprovers = outcome.Approvers, s.hasApprovers || len(outcome.Approvers) > 0
	stored := s.bufferedSignals[outcome.Signal]
	if index := slices.IndexFunc(stored, n.acceptsSignal); index >= 0 && s.findStopRequest(n) == nil {
		signal := stored[index]
		copy(stored[1:], stored[:index])
		s.bufferedSignals[outcome.Signal] = stored[1:]
		s.deliverSignal(n, signal.Signal)
		return
	}
	n.editDetails().signal, n.editDetails().prompt = outcome.Signal, outcome.Prompt
	s.listeners[n.signal] = append(s.listeners[n.signal], n)
	s.beginWait(n, n.ownDeadline(), "waiting for the signal "+n.signal)
}

func (s *State) beginWait(n *node, until time.Time, reason string) {
	s.setPhase(n, waiting)
	if stop := s.findStopRequest(n); stop != nil {
		s.stopStep(n, stop)
		return
	}
	n.editHistory().reason = reason
	s.setStatus(n, Waiting)
	s.setTimer(n, until)
	s.emitChange(n)
}

// receivedSignal is a Signal with its 1-based sequence number in the run.
type receivedSignal struct {
	Signal
	Sequence int `json:"sequence"`
}

// acceptsSignal reports whether signal may complete the current wait of n.
func (n *node) acceptsSignal(signal receivedSignal) bool {
	if signal.Sequence <= n.ignoredSignals || signal.Step != "" && (signal.Step != n.step.Name || signal.Attempt != len(n.attempts)) {
		return false
	}
	deadline := n.ownDeadline()
	return IsApprover(n.approvers, signal.Actor) && (deadline.IsZero() || !signal.Sent.After(deadline))
}

// receiveSignal delivers signal to the oldest wait that accepts it, or otherwise buffers it.
func (s *State) receiveSignal(signal Signal) {
	if s.signalCount++; signal.Control != "" {
		s.pauseRequested = signal.Control == ControlPause
		return
	}
	received := receivedSignal{signal, s.signalCount}
	for _, n := range s.listeners[signal.Name] {
		if n.acceptsSignal(received) {
			s.removeListener(n)
			s.deliverSignal(n, signal)
			return
		}
	}
	s.bufferedSignals[signal.Name] = append(s.bufferedSignals[signal.Name], received)
}

func (s *State) deliverSignal(n *node, signal Signal) {
	if isApproved, isBool := signal.Value.Value.(value.Bool); isBool && !bool(isApproved) && s.revision >= revisionRejection && s.isGate(n) {
		s.failAttempt(n, &Outcome{Error: describeRejection(signal), Permanent: true})
		return
	}
	n.setReason("")
	fields := value.Dict{{Key: "value", Value: signal.Value.Value}}
	if signal.Actor != "" {
		fields = append(fields, value.Entry{Key: "actor", Value: value.String(signal.Actor)})
	}
	if signal.Reason != "" {
		fields = append(fields, value.Entry{Key: "reason", Value: value.String(signal.Reason)})
	}
	s.succeedStep(n, &Result{Fields: fields, Signal: signal.Name})
}

// isGate reports whether other steps continue after n although none of them reads its result.
func (s *State) isGate(n *node) bool {
	isReader := func(dependant *node) bool { return slices.Contains(dependant.step.Reads, n.step.Name) }
	if n.round >= 0 || n.step.Role != "" || slices.ContainsFunc(n.dependants, isReader) || slices.ContainsFunc(s.handlers, isReader) {
		return false
	}
	if next := n.parent.group.next; next != nil {
		return !slices.Contains(next.Reads, n.step.Name)
	}
	return len(n.dependants) > 0
}

func describeRejection(signal Signal) string {
	message := "the signal " + signal.Name + " was rejected"
	if signal.Actor != "" {
		message += " by " + signal.Actor
	}
	if signal.Reason != "" {
		message += ": " + signal.Reason
	}
	return message
}

func (s *State) removeListener(n *node) {
	// Removing the first listener is the common case, and must take constant time.
	if listeners := s.listeners[n.signal]; len(listeners) > 0 && listeners[0] == n {
		s.listeners[n.signal] = listeners[1:]
	} else {
		s.listeners[n.signal] = slices.DeleteFunc(listeners, func(other *node) bool { return other == n })
	}
}
