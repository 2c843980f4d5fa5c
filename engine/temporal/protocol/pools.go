package protocol

import (
	"strings"

	"github.com/ruflo-engine/ruflo/engine/admission"
)

// PermitUpdate is the argument of PermitActivity.
type PermitUpdate struct {
	Header
	Update admission.Update `json:"update"`
}

// PermitReply is the result of PermitActivity.
type PermitReply struct {
	Header
	Reply admission.Reply `json:"reply"`
}

// PoolState is what continue-as-new preserves of an execution's permits.
type PoolState struct {
	Broker admission.BrokerState `json:"broker"`
	// Sequence is that of the latest admission.Update, or 0.
	Sequence int `json:"sequence,omitzero"`
}

// FormatOwner returns the owner of a workflow's permits. It includes the ID of the workflow's
// first run, because a new run can reuse the workflow ID of one that was pruned.
func FormatOwner(workflowID, firstRunID string) string { return firstRunID + " " + workflowID }

// ParseOwner is the inverse of FormatOwner.
func ParseOwner(owner string) (workflowID, firstRunID string) {
	firstRunID, workflowID, _ = strings.Cut(owner, " ")
	return workflowID, firstRunID
}
