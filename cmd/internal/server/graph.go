package server

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

const maxGridRuns = 50

func (s *Server) getRunGraph(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	graph, run, err := s.inspector.ReadGraph(r.Context(), run, r.URL.Query().Get("parent"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		Run view.Run `json:"run"`
		overview.Graph
	}{view.FromSummary(run), graph})
}

func (s *Server) listRunSteps(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	index, err := s.inspector.ReadIndex(r.Context(), run.ID)
	if err != nil {
		return err
	}
	return writeStepPage(w, r, index)
}

func (s *Server) getFlowGraph(w http.ResponseWriter, r *http.Request) error {
	flow, err := s.findFlow(r.Context(), r.URL.Query().Get("name"))
	if err != nil {
		return err
	}
	graph, _ := overview.NewFlowIndex(flow.Steps).BuildGraph("")
	return writeJSON(w, http.StatusOK, graph)
}

func (s *Server) listFlowSteps(w http.ResponseWriter, r *http.Request) error {
	flow, err := s.findFlow(r.Context(), r.URL.Query().Get("name"))
	if err != nil {
		return err
	}
	return writeStepPage(w, r, overview.NewFlowIndex(flow.Steps))
}

func writeStepPage(w http.ResponseWriter, r *http.Request, index *overview.Index) (err error) {
	values := r.URL.Query()
	query := overview.Query{
		Scope: values.Get("parent"), Group: values.Get("group"), Status: engine.Status(values.Get("status")), Search: values.Get("search"),
		Order: cmp.Or(overview.Order(values.Get("order")), overview.OrderDeclared),
	}
	if !slices.Contains(overview.Orders, query.Order) {
		return newHTTPError(http.StatusBadRequest, "order must be one of %v, not %q", overview.Orders, query.Order)
	}
	if query.Status != "" && !slices.Contains(overview.Statuses, query.Status) {
		return newHTTPError(http.StatusBadRequest, "status must be one of %v, not %q", overview.Statuses, query.Status)
	}
	if query.AllScopes, err = parseQueryBool(r, "all", false); err != nil {
		return err
	}
	if query.Offset, query.Limit, err = parsePage(r); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, index.ListSteps(query))
}

func (s *Server) getFlowGrid(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseQueryInt(r, "limit", recentRuns, maxGridRuns)
	if err != nil {
		return err
	}
	flow, err := s.findFlow(r.Context(), r.URL.Query().Get("name"))
	if err != nil {
		return err
	}
	name, err := s.findHistoryName(r.Context(), flow)
	if err != nil {
		return err
	}
	runs, err := s.inspector.ListRuns(r.Context(), backend.Filter{Flow: name, Limit: limit})
	if err != nil {
		return err
	}
	rows, err := s.inspector.ReadGrid(r.Context(), runs)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		Runs []view.Run     `json:"runs"`
		Rows []overview.Row `json:"rows"`
	}{view.FromSummaries(runs), rows})
}
