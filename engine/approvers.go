package engine

import (
	"maps"
	"slices"
)

// maxListedSignals limits SignalApprovers.BySignal, which is rewritten with every summary update.
const maxListedSignals = 100

// SignalApprovers lists the actors who may answer the waits of a run. Its zero value accepts every actor.
type SignalApprovers struct {
	// BySignal has the approvers of the oldest wait for each signal, if that wait has any.
	BySignal map[string][]string `json:"by_signal,omitzero"`
	// IsOmitted is true if BySignal is nil because it would exceed maxListedSignals.
	IsOmitted bool `json:"is_omitted,omitzero"`
}

// Accepts is true if the run has no wait for signal, or one that accepts its sender. If it is false, only the run's
// steps determine whether one does.
func (a SignalApprovers) Accepts(signal Signal) bool {
	return !a.IsOmitted && IsApprover(a.BySignal[signal.Name], signal.Actor)
}

func (a SignalApprovers) Equal(other SignalApprovers) bool {
	return a.IsOmitted == other.IsOmitted && maps.EqualFunc(a.BySignal, other.BySignal, slices.Equal)
}

func (s *State) listApprovers() (approvers SignalApprovers) {
	if !s.hasApprovers {
		return approvers
	}
	for name, listeners := range s.listeners {
		if len(listeners) == 0 || len(listeners[0].approvers) == 0 {
			continue
		}
		if len(approvers.BySignal) == maxListedSignals {
			return SignalApprovers{IsOmitted: true}
		}
		if approvers.BySignal == nil {
			approvers.BySignal = map[string][]string{}
		}
		approvers.BySignal[name] = listeners[0].approvers
	}
	return approvers
}
