package runs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/spelling"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Errors of the methods that read and edit flow state. They are returned wrapped, with details.
var (
	ErrUnsetKey     = errors.New("the state has no key")
	ErrInvalidState = errors.New("cannot set the state")
)

// StateItem is a key of a flow's state that has a value.
type StateItem struct {
	Key string
	backend.StateEntry
}

// ListState returns the keys of flow that are set, in sorted order.
func (s *Service) ListState(ctx context.Context, flow string) (items []StateItem, err error) {
	state, err := s.ReadState(ctx, flow)
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if !value.IsNone(state.Get(key)) {
			items = append(items, StateItem{key, state[key]})
		}
	}
	return items, err
}

// GetState returns one key of the state of flow, or ErrUnsetKey.
func (s *Service) GetState(ctx context.Context, flow, key string) (StateItem, error) {
	items, err := s.ListState(ctx, flow)
	if err != nil {
		return StateItem{}, err
	}
	var keys []string
	for _, item := range items {
		if keys = append(keys, item.Key); item.Key == key {
			return item, nil
		}
	}
	err = fmt.Errorf("flow %s: %w %q", flow, ErrUnsetKey, key)
	if match := spelling.FindNearest(key, keys); match != "" {
		err = fmt.Errorf("%w; did you mean %q?", err, match)
	}
	return StateItem{}, err
}

// SetState stores val under key. A run that read the state earlier cannot overwrite it.
func (s *Service) SetState(ctx context.Context, flow, key string, val value.Value) (StateItem, error) {
	switch {
	case key == "":
		return StateItem{}, fmt.Errorf("%w: the key is empty", ErrInvalidState)
	case value.IsNone(val):
		return StateItem{}, fmt.Errorf("%w: the value is null; to unset the key %q, delete it", ErrInvalidState, key)
	case len(value.AppendStored(nil, val)) > value.MaxValueBytes:
		return StateItem{}, fmt.Errorf("%w: the value is larger than %d MB", ErrInvalidState, value.MaxValueBytes>>20)
	}
	return s.editState(ctx, flow, key, val)
}

// DeleteState unsets key and returns its previous value, or ErrUnsetKey.
func (s *Service) DeleteState(ctx context.Context, flow, key string) (StateItem, error) {
	previous, err := s.GetState(ctx, flow, key)
	if err == nil {
		_, err = s.editState(ctx, flow, key, value.None{})
	}
	return previous, err
}

func (s *Service) editState(ctx context.Context, flow, key string, val value.Value) (item StateItem, err error) {
	err = s.UpdateState(ctx, flow, func(state backend.FlowState) {
		state.Edit(key, val, s.Now().Round(0))
		item = StateItem{key, state[key]}
	})
	if err != nil {
		return item, err
	}
	entry := AuditEntry{Action: AuditStateSet, Flow: flow, Detail: key}
	if value.IsNone(val) {
		entry.Action = AuditStateDelete
	}
	return item, s.RecordAudit(ctx, entry)
}
