package eventqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	subscriptionPrefix = "trigger-subscription/"
	// maxRecentEnds is the number of ends among which a repeated entry of the feed is recognized.
	maxRecentEnds = 32
	// renewalInterval is the minimum interval between two writes of subscription.Renewed.
	renewalInterval = 24 * time.Hour
)

// subscription is a trigger.flow and its progress through the feed. It contains all that its events depend on, so
// that every process derives the same events, even one that has not evaluated the flow.
type subscription struct {
	Flow     string          `json:"flow"`
	Upstream []string        `json:"upstream"`
	Statuses []engine.Status `json:"statuses"`
	Param    string          `json:"param,omitzero"`
	// Renewed is when a server last found the trigger in its flow.
	Renewed  time.Time `json:"renewed"`
	Position int64     `json:"position"`
	// Ends contains the latest matching end of each upstream flow since the last event.
	Ends       map[string]upstreamEnd `json:"ends,omitempty"`
	RecentEnds []string               `json:"recent_ends,omitzero"`
	// Cycle describes the last end that was ignored because Flow had caused it. The next event clears it.
	Cycle string `json:"cycle,omitzero"`
}

type upstreamEnd struct {
	RunID   string   `json:"run_id"`
	Origins []string `json:"origins"`
}

func formatSubscriptionKey(flow string, spec engine.TriggerSpec) string {
	return subscriptionPrefix + engine.Digest(fmt.Appendf(nil, "%q %q %q", flow, spec.Flows, spec.Statuses))
}

// SetSubscriptions makes the subscriptions of each flow in triggers match its specs. A new one receives the runs
// that end after since. Those of other flows expire after retentionPeriod, unless isServed is true for the flow.
func (q Queue) SetSubscriptions(ctx context.Context, triggers map[string][]engine.TriggerSpec, isServed func(flow string) bool, since time.Time) error {
	records, err := backend.ListJSON[subscription](ctx, q.Backend, subscriptionPrefix, "", 0)
	if err != nil {
		return err
	}
	undeclared := map[string]subscription{}
	for _, record := range records {
		undeclared[record.Key] = record.Value
	}
	for flow, specs := range triggers {
		for _, spec := range specs {
			key := formatSubscriptionKey(flow, spec)
			stored := undeclared[key]
			if delete(undeclared, key); spec.Kind == engine.TriggerFlow && (stored.Param != spec.Param || q.Now().Sub(stored.Renewed) > renewalInterval) {
				err = errors.Join(err, q.subscribe(ctx, flow, spec, since))
			}
		}
	}
	for key, s := range undeclared {
		if _, isEvaluated := triggers[s.Flow]; isEvaluated || !isServed(s.Flow) && q.Now().Sub(s.Renewed) > retentionPeriod {
			err = errors.Join(err, backend.DeleteRecord(ctx, q.Backend, key))
		}
	}
	return err
}

func (q Queue) subscribe(ctx context.Context, flow string, spec engine.TriggerSpec, since time.Time) error {
	position, err := q.findPosition(ctx, since)
	if err != nil {
		return err
	}
	return backend.UpdateJSON(ctx, q.Backend, formatSubscriptionKey(flow, spec), func(s *subscription) (*subscription, error) {
		if s == nil {
			s = &subscription{Flow: flow, Upstream: spec.Flows, Statuses: spec.Statuses, Position: position}
		}
		s.Param, s.Renewed = spec.Param, q.Now()
		return s, nil
	})
}

// findPosition returns the position of the feed's last entry that ended before since, by an exponential search.
func (q Queue) findPosition(ctx context.Context, since time.Time) (position int64, _ error) {
	for stride := int64(1); stride > 0; {
		next, err := q.Backend.ListFinished(ctx, position+stride-1, 1)
		switch {
		case err != nil:
			return 0, err
		case len(next) > 0 && next[0].Ended.Before(since):
			position, stride = next[0].Position, 2*stride
		default:
			stride /= 2
		}
	}
	return position, nil
}

// ReadCycle returns a description of the last end that spec ignored because flow had caused it, or "".
func (q Queue) ReadCycle(ctx context.Context, flow string, spec engine.TriggerSpec) (string, error) {
	s, err := backend.ReadJSON[subscription](ctx, q.Backend, formatSubscriptionKey(flow, spec))
	if s == nil {
		return "", err
	}
	return s.Cycle, nil
}

// ConsumeFeed queues the events of all subscriptions up to the end of the feed, and returns the flows that got one.
// Pruning calls it first, because a deleted run has no entry in the feed.
func (q Queue) ConsumeFeed(ctx context.Context) (flows []string, _ error) {
	records, err := backend.ListJSON[subscription](ctx, q.Backend, subscriptionPrefix, "", 0)
	pages := map[int64][]backend.FinishedRun{} // subscriptions usually have the same position
	for i := 0; i < len(records) && err == nil; {
		s := &records[i].Value
		page, isRead := pages[s.Position]
		if !isRead {
			page, err = q.Backend.ListFinished(ctx, s.Position, pageSize)
			pages[s.Position] = page
		}
		if len(page) > 0 && err == nil {
			var hasEvent bool
			if hasEvent, err = q.consumePage(ctx, records[i].Key, s, page); hasEvent {
				flows = append(flows, s.Flow)
			}
		}
		if len(page) < pageSize {
			i++
		}
	}
	return flows, err
}

// consumePage applies page to s. It stores s after the events, whose receipts make a repetition harmless.
func (q Queue) consumePage(ctx context.Context, key string, s *subscription, page []backend.FinishedRun) (hasEvent bool, _ error) {
	for _, run := range page {
		event, err := q.applyEnd(ctx, s, run)
		if event != nil {
			hasEvent = true
			_, err = q.Add(ctx, *event)
		}
		if err != nil {
			return hasEvent, err
		}
		s.Position = run.Position
	}
	return hasEvent, backend.UpdateJSON(ctx, q.Backend, key, func(stored *subscription) (*subscription, error) {
		if stored == nil || stored.Position >= s.Position {
			return stored, nil
		}
		s.Param, s.Renewed = stored.Param, stored.Renewed
		return s, nil
	})
}

// applyEnd records the end of run in s, and returns an event if every upstream flow has now ended.
func (q Queue) applyEnd(ctx context.Context, s *subscription, run backend.FinishedRun) (*Event, error) {
	if run.Status == engine.Success && run.Partial {
		return nil, nil
	}
	identity := fmt.Sprint(run.ID, " ", run.Ended.UnixNano())
	if !slices.Contains(s.Upstream, run.Flow) || !slices.Contains(s.Statuses, run.Status) || slices.Contains(s.RecentEnds, identity) {
		return nil, nil
	}
	origins, err := q.listOrigins(ctx, run)
	if err != nil {
		return nil, err
	}
	if slices.Contains(origins, s.Flow) {
		s.Cycle = fmt.Sprintf("run %s of %s is ignored, because %s caused it, which forms a cycle", run.ID, run.Flow, s.Flow)
		return nil, nil
	}
	s.RecentEnds = append(s.RecentEnds[max(0, len(s.RecentEnds)+1-maxRecentEnds):], identity)
	if s.Ends == nil {
		s.Ends = map[string]upstreamEnd{}
	}
	if s.Ends[run.Flow] = (upstreamEnd{run.ID, origins}); len(s.Ends) < len(s.Upstream) {
		return nil, nil
	}
	event := s.newEvent(identity, run.Ended)
	s.Ends, s.Cycle = nil, ""
	return &event, nil
}

// listOrigins returns the flow of run, and those that led to it through subflows and triggers.
func (q Queue) listOrigins(ctx context.Context, run backend.FinishedRun) ([]string, error) {
	origins := []string{run.Flow}
	for id := run.ID; id != ""; {
		summary, err := q.Backend.ReadSummary(ctx, id)
		if errors.Is(err, backend.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		id, origins = summary.ParentRun, append(append(origins, summary.Flow), summary.Event.Origins...)
	}
	return slices.Compact(slices.Sorted(slices.Values(origins))), nil
}

// newEvent returns the event that the end with this identity completes.
func (s *subscription) newEvent(identity string, ended time.Time) Event {
	var details engine.TriggerEvent
	var runIDs value.Dict
	for _, flow := range s.Upstream {
		end := s.Ends[flow]
		details.Runs, details.Origins = append(details.Runs, end.RunID), append(details.Origins, end.Origins...)
		runIDs = append(runIDs, value.Entry{Key: flow, Value: value.String(end.RunID)})
	}
	details.Key, details.Origins = strings.Join(details.Runs, ", "), slices.Compact(slices.Sorted(slices.Values(details.Origins)))
	event := Event{Flow: s.Flow, RunID: DeriveRunID(s.Flow, engine.TriggerFlow, identity, details.Key), Trigger: engine.TriggerFlow, Details: details, Time: ended}
	if s.Param != "" {
		event.Params.Typed = value.Dict{{Key: s.Param, Value: runIDs}}
	}
	return event
}
