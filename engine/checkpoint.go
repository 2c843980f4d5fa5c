package engine

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"reflect"
	"slices"
)

// A checkpoint is the part of a State that a resume reads. It replaces the events before that resume, so that the cost of a
// replay does not grow with the number of executions. It is a sequence of JSON values: checkpointFormat, the fields of the
// State, and for each node in preorder, its fields and the number of its children.

// checkpointFormat must change with the fields of a checkpoint or their meaning, so that stored ones are ignored.
const checkpointFormat = 1

// checkpointField is a field's name in a checkpoint, and its address.
type checkpointField struct {
	name    string
	pointer any
}

// checkpointFields is a JSON object without the fields that are zero.
type checkpointFields []checkpointField

func (fields checkpointFields) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginObject)
	for _, field := range fields {
		if err != nil || reflect.ValueOf(field.pointer).Elem().IsZero() {
			continue
		}
		if err = encoder.WriteToken(jsontext.String(field.name)); err == nil {
			err = json.MarshalEncode(encoder, field.pointer)
		}
	}
	if err != nil {
		return err
	}
	return encoder.WriteToken(jsontext.EndObject)
}

func (fields checkpointFields) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		var name string
		if err = json.UnmarshalDecode(decoder, &name); err != nil {
			return err
		}
		index := slices.IndexFunc(fields, func(field checkpointField) bool { return field.name == name })
		if index < 0 {
			return fmt.Errorf("the checkpoint has the unknown field %q", name)
		}
		err = json.UnmarshalDecode(decoder, fields[index].pointer)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// listCheckpointFields returns the fields that outlast an execution, then those that buildDirectives and beginExecution
// read from the previous one. stop stands for the stop request of the root, and has no reason if there is none.
func (s *State) listCheckpointFields(stop *stopRequest) checkpointFields {
	return checkpointFields{
		{"event_count", &s.eventCount}, {"now", &s.now}, {"signal_count", &s.signalCount}, {"buffered_signals", &s.bufferedSignals},
		{"child_runs", &s.childRuns}, {"activity", &s.activity}, {"directive_id", &s.directiveID}, {"pause_requested", &s.pauseRequested},

		{"deadline", &s.deadline}, {"active_count", &s.activeCount}, {"waiting_count", &s.waitingCount}, {"queued_count", &s.queuedCount},
		{"overrides_pause", &s.overridesPause}, {"steps_ended", &s.stepsEnded}, {"final_status", &s.finalStatus}, {"parked", &s.parked},
		{"stop_cause", &stop.cause}, {"stop_reason", &stop.reason},
	}
}

// listCheckpointFields returns the fields that a later execution reads or reports from a previous node.
func (n *node) listCheckpointFields() checkpointFields {
	details, history := n.editDetails(), n.editHistory()
	return checkpointFields{
		{"step", &n.step}, {"round", &n.round}, {"kind", &n.kind}, {"phase", &n.phase}, {"continues_attempt", &n.continuesAttempt},
		{"kept", &n.kept}, {"is_finalizer", &n.isFinalizer},

		{"status", &n.status}, {"result", &n.result}, {"attempts", &n.attempts}, {"dependencies", &n.dependencies},
		{"first_start", &n.firstStart}, {"timeout_start", &n.timeoutStart}, {"cached", &n.cached}, {"is_last_iteration", &n.isLastIteration},
		{"once", &n.once}, {"side_effect_started", &n.sideEffectStarted}, {"needs_confirmation", &n.needsConfirmation},
		{"undone", &n.undone}, {"cleaned", &n.cleaned}, {"unverified", &n.unverified}, {"must_run", &n.mustRun}, {"removed", &n.removed},
		{"has_successor", &n.hasSuccessor}, {"reuses_outputs", &n.reusesOutputs},

		{"action", &history.action}, {"error", &history.err}, {"tail", &history.tail}, {"reason", &history.reason},
		{"child_outputs", &history.childOutputs}, {"created", &history.created}, {"renamed", &history.renamed},
		{"completion", &history.completion}, {"ignored_signals", &history.ignoredSignals}, {"retries_used", &history.retriesUsed},
		{"generation", &history.generation}, {"invalid_reason", &history.invalidReason},
		{"child_run", &history.childRun}, {"open_child", &history.openChild}, {"child_parked", &history.childParked},
		{"started_child_runs", &history.startedChildRuns}, {"directive", &history.directive}, {"unconfirmed_child", &history.unconfirmedChild},
		{"child_unverified", &history.childUnverified}, {"child_hook_execution", &history.childHookExecution},

		{"wake_time", &details.wakeTime}, {"signal", &details.signal}, {"prompt", &details.prompt}, {"approvers", &details.approvers},
		{"signal_run", &details.signalRun}, {"hook_targets", &details.hookTargets}, {"error_code", &details.errorCode},
	}
}

// nodeBuffer is a copy of one node at a time, so that its fields are listed only once.
type nodeBuffer struct {
	node   node
	fields checkpointFields
}

func newNodeBuffer() *nodeBuffer {
	b := &nodeBuffer{node: *allocateNode(nil, &Step{Template: &Template{}})}
	b.fields = b.node.listCheckpointFields()
	return b
}

// copyFrom replaces the buffer's node with n, without changing the address of any field.
func (b *nodeBuffer) copyFrom(n *node) {
	details, history := b.node.editDetails(), b.node.editHistory()
	b.node, *details, *history = *n, *n.stepDetails, *n.stepHistory
	b.node.stepDetails, b.node.stepHistory = details, history
	b.node.result, b.node.onlyField = n.getResult(nil), nil
}

// buildNode returns a copy of the buffer's node.
func (b *nodeBuffer) buildNode(parent *node) *node {
	n := new(b.node)
	n.parent, n.stepLinks, n.stepDetails, n.stepHistory = parent, zeroLinks, zeroDetails, zeroHistory
	if !reflect.ValueOf(b.node.stepDetails).Elem().IsZero() {
		n.stepDetails = new(*b.node.stepDetails)
	}
	if !reflect.ValueOf(b.node.stepHistory).Elem().IsZero() {
		n.stepHistory = new(*b.node.stepHistory)
	}
	n.setResult(n.result)
	return n
}

// Checkpoint returns a checkpoint of s, whose next event must be RunResumed. It returns nil if s has no event, or has a
// pending hook, which refers to the nodes of earlier executions.
func (s *State) Checkpoint() ([]byte, error) {
	hasPendingHook := false
	if s.root.walkAll(func(n *node) { hasPendingHook = hasPendingHook || n.hasPendingHook() }); hasPendingHook || s.eventCount == 0 {
		return nil, nil
	}
	var checkpoint bytes.Buffer
	var err error
	encoder, buffer := jsontext.NewEncoder(&checkpoint, recordOptions), newNodeBuffer()
	write := func(values ...any) {
		for i := 0; i < len(values) && err == nil; i++ {
			err = json.MarshalEncode(encoder, values[i], recordOptions, json.Deterministic(true))
		}
	}
	var writeNode func(*node)
	writeNode = func(n *node) {
		children := n.listChildrenToArchive()
		buffer.copyFrom(n)
		write(&buffer.fields, len(children))
		for _, child := range children {
			writeNode(child)
		}
	}
	write(checkpointFormat, s.listCheckpointFields(cmp.Or(s.root.group.stop, &stopRequest{})))
	writeNode(s.root)
	return checkpoint.Bytes(), err
}

// RestoreCheckpoint returns the state in checkpoint. It is incomplete until it has replayed its next event, which is
// RunResumed.
func RestoreCheckpoint(checkpoint []byte) (*State, error) {
	var err error
	decoder, buffer := jsontext.NewDecoder(bytes.NewReader(checkpoint), recordOptions), newNodeBuffer()
	read := func(pointers ...any) {
		for i := 0; i < len(pointers) && err == nil; i++ {
			err = json.UnmarshalDecode(decoder, pointers[i], recordOptions)
		}
	}
	var readNode func(parent *node) *node
	readNode = func(parent *node) *node {
		childCount := 0
		buffer.copyFrom(&node{stepDetails: zeroDetails, stepHistory: zeroHistory})
		read(&buffer.fields, &childCount)
		n := buffer.buildNode(parent)
		for ; childCount > 0 && err == nil; childCount-- {
			if child := readNode(n); err == nil {
				n.editDetails().previous = n.previous.add(child)
			}
		}
		return n
	}
	s, format, stop := NewState(), 0, &stopRequest{}
	if read(&format); err == nil && format != checkpointFormat {
		return nil, fmt.Errorf("the checkpoint has format %d, not %d", format, checkpointFormat)
	}
	read(new(s.listCheckpointFields(stop)))
	s.root = readNode(nil)
	if s.root.editDetails().group = (&childGroup{}); stop.reason != "" {
		s.root.group.stop = stop
	}
	return s, err
}
