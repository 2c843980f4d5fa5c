package trigger

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	// eventErrorKey is the key of Status.EventError among the errors of a flow's triggers.
	eventErrorKey = "events"
	// maxCountedEvents limits Status.QueuedEvents.
	maxCountedEvents = 1000
	// persistentErrorAge is how long a trigger must keep failing until ReadPersistentError reports it.
	persistentErrorAge = 5 * time.Minute
)

// Status is the state of a flow's triggers, which any process can read.
type Status struct {
	// PausedSince is zero unless the flow is paused.
	PausedSince time.Time
	// Errors contains the current error of each trigger, or "".
	Errors       []string
	QueuedEvents int
	// EventError is the reason why the run of a queued event does not start.
	EventError string
}

// storedError is the current error of a trigger. Since is the time of the first of its consecutive errors.
type storedError struct {
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

type storedErrors = map[string]storedError

// PersistentError describes a trigger that has kept failing.
type PersistentError struct{ Trigger, Message string }

func (e PersistentError) Error() string { return e.Trigger + ": " + e.Message }

// ReadPersistentError returns a PersistentError if a trigger of flow, or the start of its events, has been failing for 5 minutes.
func ReadPersistentError(ctx context.Context, service *runs.Service, flow *registry.Entry) (persistent, readErr error) {
	if len(flow.Triggers) == 0 {
		return nil, nil
	}
	stored, err := readErrors(ctx, service, flow.Name)
	keys := []string{eventErrorKey}
	for _, spec := range flow.Triggers {
		keys = append(keys, spec.Describe())
	}
	for _, key := range keys {
		if failure, isFailing := stored[key]; isFailing && service.Now().Sub(failure.Since) >= persistentErrorAge {
			return PersistentError{key, failure.Message}, nil
		}
	}
	return nil, err
}

func formatErrorsKey(flow string) string { return "trigger-errors/" + flow }

// ReadStatus returns the status of flow. isServed reports whether a name belongs to one of the flows beside it.
func ReadStatus(ctx context.Context, service *runs.Service, flow *registry.Entry, isServed func(name string) bool) (status Status, err error) {
	if status.PausedSince, err = ReadPause(ctx, service, flow.Name); err != nil || len(flow.Triggers) == 0 {
		return status, err
	}
	messages, err := readErrors(ctx, service, flow.Name)
	if err != nil {
		return status, err
	}
	for _, spec := range flow.Triggers {
		message := messages[spec.Describe()].Message
		if spec.Kind == engine.TriggerFlow {
			if message, err = service.Events().ReadCycle(ctx, flow.Name, spec); err != nil {
				return status, err
			}
			message = cmp.Or(formatError(checkUpstreamFlows(ctx, service, spec, isServed)), message)
		}
		status.Errors = append(status.Errors, message)
	}
	events, err := service.Events().List(ctx, flow.Name, "", maxCountedEvents)
	status.QueuedEvents, status.EventError = len(events), messages[eventErrorKey].Message
	return status, err
}

func readErrors(ctx context.Context, records backend.Records, flow string) (storedErrors, error) {
	messages, err := backend.ReadJSON[storedErrors](ctx, records, formatErrorsKey(flow))
	if messages == nil {
		return nil, err
	}
	return *messages, nil
}

// checkUpstreamFlows detects a misspelled name in a trigger.flow, which would never fire.
func checkUpstreamFlows(ctx context.Context, service *runs.Service, spec engine.TriggerSpec, isServed func(name string) bool) error {
	for _, name := range spec.Flows {
		if isServed(name) {
			continue
		}
		if history, err := service.List(ctx, backend.Filter{Flow: name, Limit: 1}); err != nil || len(history) == 0 {
			return cmp.Or(err, fmt.Errorf("trigger.flow waits for %q, but no served flow has that name, and none with that name has run", name))
		}
	}
	return nil
}

func formatError(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// errorReporter logs and stores the current error of one trigger, whenever it changes.
type errorReporter struct {
	watcher *flowWatcher
	key     string
	// reported is nil until the first report is stored.
	reported *string
}

func (w *flowWatcher) newErrorReporter(key string) *errorReporter {
	return &errorReporter{watcher: w, key: key}
}

// report ignores err if ctx is done, because it is then the result of a shutdown or an edit.
func (r *errorReporter) report(ctx context.Context, err error) {
	w, message := r.watcher, formatError(err)
	if ctx.Err() != nil || r.reported != nil && *r.reported == message {
		return
	}
	if err != nil {
		w.log.Error().Str("flow", w.flow.Name).Str("trigger", r.key).Msg(message)
	}
	stored, err := readErrors(ctx, w.service, w.flow.Name)
	if err == nil && stored[r.key].Message != message {
		err = backend.UpdateJSON(ctx, w.service, formatErrorsKey(w.flow.Name), func(messages *storedErrors) (*storedErrors, error) {
			messages = cmp.Or(messages, &storedErrors{})
			if (*messages)[r.key] = (storedError{message, cmp.Or((*messages)[r.key].Since, w.service.Now())}); message == "" {
				delete(*messages, r.key)
			}
			return messages, nil
		})
	}
	if err == nil {
		r.reported = &message
	}
}
