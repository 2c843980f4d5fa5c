package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// Journal stores the events and signals of runs.
type Journal struct{ archive Archive }

// Segment is a batch of consecutive events. Its key is the index of its first event, so a reader finds the next
// segment without listing keys.
type Segment struct {
	Events  []engine.Event `json:"events"`
	Changes []Change       `json:"changes,omitzero"`
}

// Change is a step's status change and its time.
type Change struct {
	engine.Change `json:"change"`
	At            time.Time `json:"at"`
}

func segmentKey(id string, from int) string { return runKey(id, "events", formatOrdinal(int64(from))) }

// Append stores segment, whose first event has the index from.
func (j Journal) Append(ctx context.Context, id string, from int, segment Segment) error {
	return j.archive.write(ctx, segmentKey(id, from), segment, false)
}

// VisitSegments calls visit for each segment of run id, starting at the event index from.
func (j Journal) VisitSegments(ctx context.Context, id string, from int, visit func(Segment)) error {
	for {
		segment, err := j.archive.read[Segment](ctx, segmentKey(id, from))
		if err != nil || len(segment.Events) == 0 {
			return host.IgnoreNotExist(err)
		}
		visit(segment)
		from += len(segment.Events)
	}
}

// Merge replaces the segment at from with the concatenation of it and all later ones, if there are more than four.
// The later ones remain for concurrent readers.
func (j Journal) Merge(ctx context.Context, id string, from int) error {
	var merged Segment
	count := 0
	err := j.VisitSegments(ctx, id, from, func(segment Segment) {
		merged.Events, merged.Changes = append(merged.Events, segment.Events...), append(merged.Changes, segment.Changes...)
		count++
	})
	if err != nil || count <= 4 {
		return err
	}
	return j.Append(ctx, id, from, merged)
}

// VisitEvents calls visit for the first count events of run id, or for all if count is negative.
func (j Journal) VisitEvents(ctx context.Context, id string, count int, visit func(engine.Event)) error {
	if count == 0 {
		return nil
	}
	visitedCount := 0
	err := j.VisitSegments(ctx, id, 0, func(segment Segment) {
		for _, event := range segment.Events {
			if visitedCount != count {
				visit(event)
				visitedCount++
			}
		}
	})
	if err == nil && visitedCount < count {
		return fmt.Errorf("%s has only %d of the %d events of run %s", j.archive, visitedCount, count, id)
	}
	return err
}

// Send stores signal for run id, even if no execution is active. It returns fs.ErrExist for a second signal to the
// same wait.
func (j Journal) Send(ctx context.Context, id string, signal engine.Signal) error {
	if signal.Step != "" {
		return j.archive.write(ctx, runKey(id, "signals", "wait-"+engine.Digest(fmt.Appendf(nil, "%d %s", signal.Attempt, signal.Step))), signal, true)
	}
	return j.archive.write(ctx, runKey(id, "signals", formatTimestamp(signal.Sent)+"-"+rand.Text()[:6]), signal, false)
}

// PendingSignals returns the signals of run id that are not in delivered, oldest first.
func (j Journal) PendingSignals(ctx context.Context, id string, delivered DeliveredSignals) (signals []engine.Signal, err error) {
	names, err := j.archive.List(ctx, runKey(id, "signals"))
	for _, name := range names {
		signal, err := j.archive.read[engine.Signal](ctx, runKey(id, "signals", name))
		if err != nil {
			return nil, err
		}
		if !delivered.Has(signal) {
			signals = append(signals, signal)
		}
	}
	return signals, err
}

// DeliveredSignals is the set of signals in a run's history. It removes duplicates, because a resumed run may
// receive a signal from both the archive and the sender.
type DeliveredSignals map[string]bool

func signalKey(signal engine.Signal) string { return formatTimestamp(signal.Sent) + signal.Name }

func (h DeliveredSignals) Has(signal engine.Signal) bool { return h[signalKey(signal)] }

func (h DeliveredSignals) AddEvent(event engine.Event) {
	if event.Signal != nil {
		h[signalKey(*event.Signal)] = true
	}
	if event.Plan != nil {
		for _, signal := range event.Plan.Signals {
			h[signalKey(signal)] = true
		}
	}
}
