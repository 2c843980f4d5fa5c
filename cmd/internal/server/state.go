package server

import (
	"errors"
	"net/http"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

func (s *Server) listState(w http.ResponseWriter, r *http.Request) error {
	flow, err := s.findFlow(r.Context(), r.URL.Query().Get("flow"))
	if err != nil {
		return err
	}
	items, err := s.Service.ListState(r.Context(), flow.Name)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, view.FromStateItems(items))
}

// withStateKey calls access with the flow and the key of the query, and writes the entry that it returns.
func (s *Server) withStateKey(access func(r *http.Request, flow, key string) (runs.StateItem, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		flow, err := s.findFlow(r.Context(), r.URL.Query().Get("flow"))
		if err != nil {
			return err
		}
		switch item, err := access(r, flow.Name, r.URL.Query().Get("key")); {
		case errors.Is(err, runs.ErrUnsetKey):
			return httpError{err, http.StatusNotFound}
		case errors.Is(err, runs.ErrInvalidState):
			return httpError{err, http.StatusBadRequest}
		case err != nil:
			return err
		default:
			return writeJSON(w, http.StatusOK, view.FromStateItem(item))
		}
	}
}

func (s *Server) getState(r *http.Request, flow, key string) (runs.StateItem, error) {
	return s.Service.GetState(r.Context(), flow, key)
}

func (s *Server) setState(r *http.Request, flow, key string) (runs.StateItem, error) {
	var body view.Value
	if err := readBody(r, &body); err != nil {
		return runs.StateItem{}, err
	}
	return s.Service.SetState(r.Context(), flow, key, body.Value)
}

func (s *Server) deleteState(r *http.Request, flow, key string) (runs.StateItem, error) {
	return s.Service.DeleteState(r.Context(), flow, key)
}
