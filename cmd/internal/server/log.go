package server

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runlog"
)

const (
	defaultLogLines, maxLogLines = 500, 5000
	// logFlushDelay bounds the time from the end of a run until its last lines are stored.
	logFlushDelay = 2 * time.Second
)

func parseLogFilter(r *http.Request) (filter runlog.Filter, err error) {
	values := r.URL.Query()
	filter = runlog.Filter{Step: values.Get("step"), Stream: values.Get("stream"), Search: values.Get("search")}
	if filter.Stream != "" && filter.Stream != "stdout" && filter.Stream != "stderr" {
		return filter, newHTTPError(http.StatusBadRequest, "stream must be stdout or stderr, not %q", filter.Stream)
	}
	filter.Attempt, err = parseQueryInt(r, "attempt", 0, math.MaxInt32)
	return filter, err
}

func parseLogQuery(r *http.Request) (query runlog.Query, err error) {
	after, before := r.URL.Query().Get("after"), r.URL.Query().Get("before")
	query = runlog.Query{Cursor: runlog.End, Backward: after == ""}
	if after != "" && before != "" {
		return query, newHTTPError(http.StatusBadRequest, "give either after or before, not both")
	}
	if cursor := after + before; cursor != "" {
		if err := query.Cursor.UnmarshalText([]byte(cursor)); err != nil {
			return query, httpError{err, http.StatusBadRequest}
		}
	}
	if query.Filter, err = parseLogFilter(r); err != nil {
		return query, err
	}
	query.Limit, err = parseQueryInt(r, "limit", defaultLogLines, maxLogLines)
	return query, err
}

func (s *Server) getLogPage(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	query, err := parseLogQuery(r)
	if err != nil {
		return err
	}
	page, err := s.Service.ReadLogPage(r.Context(), run, query)
	if err != nil {
		return err
	}
	isActive := backend.IsActive(run) || s.Service.Now().Sub(run.Updated).Abs() < logFlushDelay
	return writeJSON(w, http.StatusOK, struct {
		runlog.Page
		Active bool `json:"active"`
	}{page, isActive})
}

func (s *Server) downloadLog(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	filter, err := parseLogFilter(r)
	if err != nil {
		return err
	}
	nameParts := strings.FieldsFunc(run.ID+"/"+filter.Step+"/"+filter.Stream, func(r rune) bool { return r == '/' })
	setDownloadHeaders(w, "text/plain; charset=utf-8", strings.Join(nameParts, "-")+".log")
	if err := s.Service.WriteLogText(r.Context(), run, filter, w); err != nil {
		// The status may have been sent, and a truncated download must not look complete.
		s.Log.Debug().Str("run", run.ID).Err(err).Msg("the log download failed")
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = connection.Close() // the client reports the truncation
		}
	}
	return nil
}
