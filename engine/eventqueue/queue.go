// Package eventqueue stores the events of triggers until each has started exactly one run. Any number of processes
// may use one queue, and any of them may crash between two writes.
//
//   - queue.go has [Queue], with the entries that wait and the receipts that reject a repeated event.
//   - subscriptions.go converts the feed of finished runs to the events of trigger.flow.
//   - retention.go deletes expired records, and tells pruning which runs it must keep.
package eventqueue

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// Queue is the event queue of a workspace or cluster.
type Queue struct {
	Backend backend.Backend
	Now     func() time.Time
}

// Event is a request for one run.
type Event struct {
	Flow    string              `json:"flow"`
	RunID   string              `json:"run_id"`
	Trigger engine.Trigger      `json:"trigger"`
	Details engine.TriggerEvent `json:"details"`
	// Time orders the queue, and becomes run.time.
	Time   time.Time     `json:"time"`
	Params engine.Params `json:"params"`
}

// DeriveRunID returns the ID of the run for the event of flow that identity distinguishes from its other events.
func DeriveRunID(flow string, trigger engine.Trigger, identity ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", flow, identity))
	return fmt.Sprintf("%s-%x", trigger, sum[:10])
}

// receipt records that an event was queued. Unlike the event's run, it is not pruned.
type receipt struct {
	// Entry is the key of the entry that first queued the event.
	Entry     string    `json:"entry,omitzero"`
	Created   time.Time `json:"created"`
	IsStarted bool      `json:"started,omitzero"`
	// Starts contains the time of each call of Dispatch that may still submit the run, by a random token.
	Starts map[string]time.Time `json:"starts,omitempty"`
}

// A file or a poll can yield the same event at any later time, so their receipts never expire.
const permanentReceiptPrefix, expiringReceiptPrefix = "trigger-receipt/", "trigger-expiring-receipt/"

func formatReceiptKey(trigger engine.Trigger, runID string) string {
	if trigger == engine.TriggerFile || trigger == engine.TriggerPoll {
		return permanentReceiptPrefix + runID
	}
	return expiringReceiptPrefix + runID
}

func formatEntryPrefix(flow string) string {
	return "trigger-queue-" + engine.Digest([]byte(flow)) + "/"
}

// Key returns the key of the event's entry. Keys sort by Time.
func (e Event) Key() string {
	return fmt.Sprintf("%s%020d-%s", formatEntryPrefix(e.Flow), e.Time.UnixNano(), e.RunID)
}

// Add queues event durably, unless an event with its RunID was added before.
func (q Queue) Add(ctx context.Context, event Event) (isNew bool, _ error) {
	known, err := q.Backend.ReadRecord(ctx, formatReceiptKey(event.Trigger, event.RunID))
	if known != nil || err != nil {
		return false, err
	}
	// The entry precedes the receipt, so that a crash between them cannot lose the event.
	if err := backend.UpdateJSON(ctx, q.Backend, event.Key(), func(*Event) (*Event, error) { return &event, nil }); err != nil {
		return false, err
	}
	if err := q.updateReceipt(ctx, event, func(r *receipt) { isNew = r.Entry == event.Key() }); isNew || err != nil {
		return isNew, err
	}
	return false, backend.DeleteRecord(ctx, q.Backend, event.Key())
}

func (q Queue) updateReceipt(ctx context.Context, event Event, change func(*receipt)) error {
	return backend.UpdateJSON(ctx, q.Backend, formatReceiptKey(event.Trigger, event.RunID), func(r *receipt) (*receipt, error) {
		if r == nil {
			r = &receipt{Entry: event.Key(), Created: q.Now()}
		}
		if r.Starts == nil {
			r.Starts = map[string]time.Time{}
		}
		change(r)
		return r, nil
	})
}

// List returns up to limit queued events of flow whose keys are above after, oldest first.
func (q Queue) List(ctx context.Context, flow, after string, limit int) (events []Event, _ error) {
	entries, err := backend.ListJSON[Event](ctx, q.Backend, formatEntryPrefix(flow), after, limit)
	for _, entry := range entries {
		events = append(events, entry.Value)
	}
	return events, err
}

// cleanupTimeout limits the writes that follow a start, which continue during shutdown.
const cleanupTimeout = 10 * time.Second

// Dispatch calls start, unless the event's run has already started, and removes the event if the run then exists.
// start must submit a run with the event's RunID, and do nothing if that run exists.
func (q Queue) Dispatch(ctx context.Context, event Event, start func(context.Context) error) error {
	token, isStarted := rand.Text(), false
	err := q.updateReceipt(ctx, event, func(r *receipt) {
		if isStarted = r.IsStarted; !isStarted {
			r.Starts[token] = q.Now()
		}
	})
	if err != nil {
		return err
	}
	if isStarted {
		return backend.DeleteRecord(ctx, q.Backend, event.Key())
	}
	startCtx, cancelStart := context.WithTimeout(ctx, startTimeout)
	defer cancelStart()
	startErr := start(startCtx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	err = q.updateReceipt(ctx, event, func(r *receipt) {
		delete(r.Starts, token)
		r.IsStarted = r.IsStarted || startErr == nil
	})
	if err = errors.Join(startErr, err); err != nil {
		return err
	}
	return backend.DeleteRecord(ctx, q.Backend, event.Key())
}
