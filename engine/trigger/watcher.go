package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/eventqueue"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	// startRetryInterval is the delay before an event whose run did not start is tried again.
	startRetryInterval = 15 * time.Second
	eventPageSize      = 50
)

// flowWatcher watches the triggers of one revision of a flow, and starts the runs of its events.
type flowWatcher struct {
	*Dispatcher
	flow *registry.Entry
	stop context.CancelFunc
	// wakeCh receives when this process has queued an event.
	wakeCh chan struct{}
	// failures contains the last failed start of each queued event, by its key. Only dispatchEvents uses it.
	failures map[string]startFailure
}

type startFailure struct {
	err  error
	time time.Time
}

func (d *Dispatcher) startWatcher(flow *registry.Entry) *flowWatcher {
	ctx, stop := context.WithCancel(d.ctx)
	w := &flowWatcher{Dispatcher: d, flow: flow, stop: stop, wakeCh: make(chan struct{}, 1), failures: map[string]startFailure{}}
	for _, spec := range flow.Triggers {
		reporter := w.newErrorReporter(spec.Describe())
		switch spec.Kind {
		case engine.TriggerFile:
			d.goroutines.Go(func() { w.watchFiles(ctx, spec, reporter) })
		case engine.TriggerPoll:
			d.goroutines.Go(func() { w.repeatPoll(ctx, spec, reporter) })
		case engine.TriggerWebhook:
			d.goroutines.Go(func() { w.watchWebhookSecret(ctx, spec, reporter) })
		case engine.TriggerFlow:
			d.goroutines.Go(func() {
				if err := checkUpstreamFlows(ctx, d.service, spec, d.IsServed); err != nil && ctx.Err() == nil {
					d.log.Warn().Str("flow", flow.Name).Msg(err.Error())
				}
			})
		}
	}
	if flow.Err == nil {
		d.goroutines.Go(func() { w.dispatchEvents(ctx) })
	}
	return w
}

// addEvent queues an event that occurs now. identity distinguishes it from the flow's other events of that trigger.
func (w *flowWatcher) addEvent(ctx context.Context, trigger engine.Trigger, key string, params engine.Params, identity ...string) (runID string, isNew bool, err error) {
	runID = eventqueue.DeriveRunID(w.flow.Name, trigger, identity...)
	isNew, err = w.queue.Add(ctx, eventqueue.Event{
		Flow: w.flow.Name, RunID: runID, Trigger: trigger, Details: engine.TriggerEvent{Key: key}, Time: w.service.Now(), Params: params,
	})
	if isNew {
		host.Notify(w.wakeCh)
	}
	return runID, isNew, err
}

func (w *flowWatcher) dispatchEvents(ctx context.Context) {
	reporter, writes := w.newErrorReporter(eventErrorKey), newWriteWatcher(w.service)
	for {
		if err := w.drainQueue(ctx); !errors.Is(err, errSuspended) {
			reporter.report(ctx, err)
		}
		if writes.wait(ctx, w.wakeCh, maxWriteWait) != nil {
			return
		}
	}
}

// errSuspended ends drainQueue if the flow is paused, or its directory is no longer the served revision.
var errSuspended = errors.New("the flow starts no runs")

// drainQueue starts the run of each queued event, oldest first. An event whose run does not start
// stays queued and delays no other; the error of the first such event is returned.
func (w *flowWatcher) drainQueue(ctx context.Context) (firstErr error) {
	previous := maps.Clone(w.failures)
	clear(w.failures)
	for after := ""; ; {
		if err := w.checkActive(ctx); err != nil {
			return err
		}
		events, err := w.queue.List(ctx, w.flow.Name, after, eventPageSize)
		if err != nil {
			return err
		}
		for _, event := range events {
			after = event.Key()
			failure, hasFailed := previous[after]
			if !hasFailed || w.service.Now().Sub(failure.time).Abs() >= startRetryInterval {
				if err := w.checkActive(ctx); err != nil {
					return err
				}
				failure = startFailure{w.startRun(event), w.service.Now()}
			}
			if failure.err != nil {
				w.failures[after], firstErr = failure, cmp.Or(firstErr, failure.err)
			}
		}
		if len(events) < eventPageSize {
			return firstErr
		}
	}
}

func (w *flowWatcher) checkActive(ctx context.Context) error {
	since, err := ReadPause(ctx, w.service, w.flow.Name)
	if err == nil && (!since.IsZero() || !w.flow.IsMounted() || ctx.Err() != nil) {
		return errSuspended
	}
	return err
}

// startRun uses the server's context, so that an edit of the flow does not interrupt a start.
func (w *flowWatcher) startRun(event eventqueue.Event) error {
	err := w.queue.Dispatch(w.ctx, event, func(ctx context.Context) error {
		_, err := w.manager.Start(ctx, w.flow.Name, backend.StartRequest{
			File: w.flow.File, ID: event.RunID, Params: event.Params, Time: event.Time, Trigger: event.Trigger, Event: event.Details, Queue: true,
		})
		if _, isInvalid := errors.AsType[runs.EvaluationError](err); isInvalid && ctx.Err() == nil {
			return w.recordRejection(ctx, event, err)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the run for the %s event %s did not start, and stays queued: %w", event.Trigger, event.Details.Key, err)
	}
	return nil
}

// recordRejection stores a failed run for an event with which the flow does not evaluate. If the flow
// does not evaluate with any event, it returns cause, so that the event waits for the flow to be fixed.
func (w *flowWatcher) recordRejection(ctx context.Context, event eventqueue.Event, cause error) error {
	run := engine.RunInfo{
		ID: event.RunID, Flow: w.flow.Name, File: w.flow.File, Started: w.service.Now(), Time: event.Time, Trigger: event.Trigger, Event: event.Details,
	}
	if flow, err := w.service.Describe(ctx, run); err != nil && (flow == nil || len(flow.Placeholders) == 0) {
		return errors.New(runs.MaskError(run.File, cause))
	}
	w.log.Error().Str("flow", run.Flow).Str("run", run.ID).Str("reason", runs.MaskError(run.File, cause)).Msg(string(engine.Failed))
	return w.service.RecordUnevaluated(ctx, run, event.Params, w.flow.Settings, cause)
}
