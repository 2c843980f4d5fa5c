package server

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

const (
	// keepAliveInterval is the interval between comments that keep an idle stream open through proxies.
	keepAliveInterval = 20 * time.Second
	// flushInterval is the maximum time that an event is buffered.
	flushInterval = 10 * time.Millisecond
	// minPollInterval and maxPollInterval limit the interval between two reads of a run.
	minPollInterval = 200 * time.Millisecond
	maxPollInterval = 10 * time.Second
)

// sender writes one server-sent event.
type sender func(event string, data any) error

// streamEvents writes the events that produce sends, followed by "end" or "failure".
func streamEvents(w http.ResponseWriter, r *http.Request, produce func(context.Context, sender) error) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	events := &eventWriter{response: w, unflushed: make(chan struct{}, 1)}
	ctx, stop := context.WithCancel(r.Context())
	var flushing sync.WaitGroup
	defer flushing.Wait()
	defer stop()
	flushing.Go(func() { events.flushUntil(ctx) })
	// An error from send means that the client has disconnected.
	switch err := produce(ctx, events.send); {
	case ctx.Err() != nil:
	case err != nil:
		_ = events.send("failure", newErrorResponse(err))
	default:
		_ = events.send("end", struct{}{})
	}
	return nil
}

// eventWriter batches bursts of events into few packets.
type eventWriter struct {
	mu        sync.Mutex
	response  http.ResponseWriter
	unflushed chan struct{}
}

func (e *eventWriter) send(event string, data any) error {
	text := bytes.NewBufferString("event: " + event + "\ndata: ")
	if err := view.Write(text, data); err != nil {
		return err
	}
	return e.write(append(text.Bytes(), '\n'))
}

func (e *eventWriter) write(text []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case e.unflushed <- struct{}{}:
	default:
	}
	_, err := e.response.Write(text)
	return err
}

// flushUntil flushes the headers, then each batch. Write errors are ignored, because a disconnect cancels ctx.
func (e *eventWriter) flushUntil(ctx context.Context) {
	for {
		e.mu.Lock()
		_ = http.NewResponseController(e.response).Flush()
		e.mu.Unlock()
		_ = host.Sleep(ctx, flushInterval) // the select handles cancellation
		select {
		case <-e.unflushed:
		case <-time.After(keepAliveInterval):
			_ = e.write([]byte(":\n\n"))
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) watchLog(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	attempt, err := parseQueryInt(r, "attempt", 0, math.MaxInt32)
	if err != nil {
		return err
	}
	follow, err := parseQueryBool(r, "follow", true)
	if err != nil {
		return err
	}
	step := r.URL.Query().Get("step")
	return streamEvents(w, r, func(ctx context.Context, send sender) error {
		return s.Service.Logs(ctx, run.ID, follow, func(entry engine.LogEntry) error {
			if step != "" && entry.Step != step || attempt != 0 && entry.Attempt != attempt {
				return nil
			}
			return send("log", entry)
		})
	})
}

type stepBrief struct {
	overview.Step
	Needs []string `json:"needs"`
}

type runUpdate struct {
	Run   view.Run    `json:"run"`
	Steps []stepBrief `json:"steps"`
}

func buildBriefs(report *engine.Report) []stepBrief {
	briefs := make([]stepBrief, len(report.Steps))
	for i := range report.Steps {
		briefs[i] = stepBrief{overview.NewStep(&report.Steps[i]), report.Steps[i].Step.Needs}
	}
	return briefs
}

// sendChanges sends the difference between previous and now, or a snapshot if previous is nil or has other steps.
func sendChanges(send sender, previous *runUpdate, now runUpdate) error {
	if previous == nil || len(previous.Steps) != len(now.Steps) {
		return send("snapshot", now)
	}
	update := runUpdate{Run: now.Run}
	for i := range now.Steps {
		if now.Steps[i].Name != previous.Steps[i].Name {
			return send("snapshot", now)
		}
		if !reflect.DeepEqual(&now.Steps[i], &previous.Steps[i]) {
			update.Steps = append(update.Steps, now.Steps[i])
		}
	}
	if update.Steps == nil && now.Run.Status == previous.Run.Status && now.Run.Parked == previous.Run.Parked && now.Run.Ended.Equal(previous.Run.Ended) {
		return nil
	}
	return send("update", update)
}

// watchRun polls the store, so it also works for runs of other processes. The interval grows with the read time,
// to limit CPU usage.
func (s *Server) watchRun(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	follow, err := parseQueryBool(r, "follow", false)
	if err != nil {
		return err
	}
	return streamEvents(w, r, func(ctx context.Context, send sender) error {
		reader, release := s.inspector.Reports.Open(run.ID)
		defer release()
		var seen *overview.Index
		var lastSent *runUpdate
		for minReadTime := time.Now(); ; {
			startTime := time.Now()
			now, err := reader.ReadSince(ctx, minReadTime)
			if err != nil {
				return err
			}
			minReadTime = time.Now()
			if now != seen {
				update := runUpdate{Run: view.FromSummary(now.Summary), Steps: buildBriefs(now.Report)}
				if err := sendChanges(send, lastSent, update); err != nil || now.Status.Ended() && !follow {
					return err
				}
				seen, lastSent = now, &update
			}
			interval := min(max(minPollInterval, 3*time.Since(startTime)), maxPollInterval)
			if now.Status.Ended() || now.Status == engine.Interrupted {
				interval += minPollInterval
			}
			if host.Sleep(ctx, interval) != nil {
				return ctx.Err()
			}
		}
	})
}
