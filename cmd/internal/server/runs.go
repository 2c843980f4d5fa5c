package server

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const (
	defaultPageSize = 20
	maxPageSize     = 1000
)

// withRun looks up the run ID in the path. It rejects an ID prefix, so that cancelling order-10 never affects
// order-104.
func (s *Server) withRun(next func(http.ResponseWriter, *http.Request, engine.Summary) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("id")
		run, err := s.Service.Find(r.Context(), id)
		if err == nil && run.ID != id || errors.Is(err, backend.ErrConflict) {
			return backend.NewNotFoundError(id)
		}
		if err != nil {
			return err
		}
		return next(w, r, run)
	}
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseQueryInt(r, "limit", defaultPageSize, maxPageSize)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	filter := backend.Filter{Flow: query.Get("flow"), Status: engine.Status(query.Get("status")), Before: query.Get("before"), Limit: limit}
	if filter.Status != "" && !slices.Contains(engine.RunStatuses, filter.Status) {
		return newHTTPError(http.StatusBadRequest, "status must be one of %v, not %q", engine.RunStatuses, filter.Status)
	}
	runs, err := s.inspector.ListRuns(r.Context(), filter)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, view.FromSummaries(runs))
}

func (s *Server) getRun(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	return s.writeRun(w, r, http.StatusOK, run.ID)
}

func (s *Server) writeRun(w http.ResponseWriter, r *http.Request, status int, id string) error {
	if !includesSteps(r) {
		return s.writeSummary(w, r, status, id)
	}
	index, err := s.inspector.ReadIndex(r.Context(), id)
	if err != nil {
		return err
	}
	return s.writeReport(w, r, status, index.Report)
}

// includesSteps is false for ?steps=false. A run may already have started, so any other value is not an error.
func includesSteps(r *http.Request) bool { return r.URL.Query().Get("steps") != "false" }

func (s *Server) writeReport(w http.ResponseWriter, r *http.Request, status int, report *engine.Report) error {
	if !includesSteps(r) {
		return writeJSON(w, status, view.FromSummary(report.Summary))
	}
	if err := s.Service.Materialize(r.Context(), report); err != nil {
		return err
	}
	run := view.FromReport(report)
	if r.Method == http.MethodGet {
		var err error
		if run.Activity, err = s.Service.ListAudit(r.Context(), runs.AuditFilter{Run: run.ID}); err != nil {
			return err
		}
	}
	return writeJSON(w, status, run)
}

// writeStartedRun writes the current report of run, or its final report if wait is true.
func (s *Server) writeStartedRun(w http.ResponseWriter, r *http.Request, status int, run *runs.ManagedRun, wait bool) error {
	w.Header().Set("Location", "/api/runs/"+run.ID)
	if !wait {
		return s.writeRun(w, r, status, run.ID)
	}
	report, err := run.Wait(r.Context())
	if err != nil {
		return err
	}
	return s.writeReport(w, r, status, report)
}

func (s *Server) writeSummary(w http.ResponseWriter, r *http.Request, status int, id string) error {
	run, err := s.Service.Find(r.Context(), id)
	if err != nil {
		return err
	}
	return writeJSON(w, status, view.FromSummary(run))
}

type startBody struct {
	Flow string `json:"flow"`
	ID   string `json:"id"`
	Time string `json:"time"`
	paramsBody
}

type paramsBody struct {
	Params     view.Value        `json:"params"`
	TextParams map[string]string `json:"text_params"`
}

func (b paramsBody) parseParams() (engine.Params, error) {
	typed, isDict := b.Params.Value.(value.Dict)
	if !isDict && !value.IsNone(b.Params.Value) {
		return engine.Params{}, newHTTPError(http.StatusBadRequest, `params must be an object, such as {"region": "eu"}`)
	}
	return engine.Params{Typed: typed, Text: convertTextParams(b.TextParams)}, nil
}

func convertTextParams(texts map[string]string) (params value.Dict) {
	for name, text := range texts {
		params = append(params, value.Entry{Key: name, Value: value.String(text)})
	}
	return params
}

func (s *Server) startRun(w http.ResponseWriter, r *http.Request) error {
	var body startBody
	wait, err := parseRunRequest(r, &body)
	if err != nil {
		return err
	}
	params, err := body.parseParams()
	if err != nil {
		return err
	}
	flow, err := s.findFlow(r.Context(), body.Flow)
	if err != nil {
		return err
	}
	if flow.Ambiguous {
		return httpError{flow.Err, http.StatusBadRequest}
	}
	request := backend.StartRequest{File: flow.File, ID: body.ID, Params: params, Trigger: engine.TriggerAPI}
	if body.Time != "" {
		if request.Time, err = schedule.ParseRunTime("time", body.Time, flow.Settings.Timezone); err != nil {
			return httpError{err, http.StatusBadRequest}
		}
	}
	run, err := s.manager.Start(r.Context(), flow.Name, request)
	if err != nil {
		return httpError{err, http.StatusBadRequest}
	}
	if run.Existing {
		return s.writeStartedRun(w, r, http.StatusOK, run, wait)
	}
	return s.writeStartedRun(w, r, http.StatusCreated, run, wait)
}

func parseRunRequest(r *http.Request, body any) (wait bool, err error) {
	if err := readBody(r, body); err != nil {
		return false, err
	}
	return parseQueryBool(r, "wait", false)
}

func (s *Server) resumeRun(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	var body struct {
		Pinned      bool     `json:"pinned"`
		Refresh     bool     `json:"refresh"`
		NoCache     bool     `json:"no_cache"`
		Rerun       []string `json:"rerun"`
		RerunFailed bool     `json:"rerun_failed"`
		MarkDone    []string `json:"mark_done"`
	}
	wait, err := parseRunRequest(r, &body)
	if err != nil {
		return err
	}
	if err := s.authorizeRun(run); err != nil {
		return err
	}
	resumed, err := s.manager.ResumeWithin(r.Context(), run, backend.ResumeRequest{
		Pinned: body.Pinned, Refresh: body.Refresh, NoCache: body.NoCache, Rerun: body.Rerun, RerunFailed: body.RerunFailed, MarkDone: body.MarkDone,
		KeepsApprovals: !getCaller(r).Role.Includes(access.Admin),
	}, resumeSlotTimeout)
	if err != nil {
		return httpError{err, http.StatusBadRequest}
	}
	return s.writeStartedRun(w, r, http.StatusAccepted, resumed, wait)
}

// authorizeRun returns an error if the flow of run is not served, so that requests cannot execute its code.
func (s *Server) authorizeRun(run engine.Summary) error {
	if !s.registry.Contains(run.File) {
		return newHTTPError(http.StatusForbidden, "the flow of run %s is outside the served directory: use the command line for it", run.ID)
	}
	return nil
}

func (s *Server) cancelRun(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	if err := s.authorizeRun(run); err != nil {
		return err
	}
	if err := s.manager.Cancel(r.Context(), run.ID); err != nil {
		return err
	}
	return s.writeSummary(w, r, http.StatusAccepted, run.ID)
}

func (s *Server) signalRun(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	var value view.Value
	if err := readBody(r, &value); err != nil {
		return err
	}
	step := r.URL.Query().Get("step")
	attempt, err := parseQueryInt(r, "attempt", 0, math.MaxInt32)
	if err != nil {
		return err
	} else if attempt != 0 && step == "" {
		return newHTTPError(http.StatusBadRequest, "attempt requires step")
	}
	// A served flow's subflow may be outside the served directory.
	root, err := s.Service.FindRootRun(r.Context(), run)
	if err != nil {
		return err
	}
	if err := s.authorizeRun(run); err != nil && s.authorizeRun(root) != nil {
		return err
	}
	target, signal, err := s.Service.AddressSignal(r.Context(), run.ID, r.PathValue("name"), step, value.Value)
	if err == nil {
		err = runs.CheckAttempt(target, signal, attempt)
	}
	if err != nil {
		return err
	}
	signal.Reason = strings.TrimSpace(r.URL.Query().Get("reason"))
	if err := s.Service.Signal(r.Context(), target, signal); err != nil {
		return err
	}
	s.recovery.RequestDispatch()
	return s.writeSummary(w, r, http.StatusAccepted, run.ID)
}
