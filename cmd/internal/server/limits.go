package server

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ruflo-engine/ruflo/engine/runs"
)

// resumeSlotTimeout is how long a request to resume a run waits for a slot. Unlike a start, it cannot be queued.
const resumeSlotTimeout = 5 * time.Second

// limitConnections makes server use at most limit descriptors for the connections of listener.
// Above half of them it keeps no connection alive, and the last sixteenth only receives the status 503.
func limitConnections(server *http.Server, listener net.Listener, limit int) net.Listener {
	var openCount atomic.Int64
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			openCount.Add(1)
		case http.StateClosed, http.StateHijacked:
			openCount.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = handler(func(w http.ResponseWriter, r *http.Request) error {
		count := int(openCount.Load())
		if count > limit/2 {
			w.Header().Set("Connection", "close")
		}
		if count > limit-limit/16 {
			return newHTTPError(http.StatusServiceUnavailable, "the server has too many connections; try again later")
		}
		next.ServeHTTP(w, r)
		return nil
	})
	return netutil.LimitListener(listener, limit)
}

// watchMaxRuns applies project(max_runs=) again whenever changed receives a value.
func (s *Server) watchMaxRuns(ctx context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-changed:
			s.applyMaxRuns(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// applyMaxRuns keeps the previous limit if the project file does not evaluate, which each of its flows reports.
func (s *Server) applyMaxRuns(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, runs.EvaluationTimeout)
	defer cancel()
	if project, err := s.Load.LoadProject(ctx, s.Dir); err == nil && project.MaxRuns != s.maxRuns {
		s.maxRuns = project.MaxRuns
		s.manager.SetMaxRuns(project.MaxRuns)
	}
}
