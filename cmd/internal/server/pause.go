package server

import (
	"net/http"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

func (s *Server) newPauseHandler(isPaused bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		flow, err := s.findFlow(r.Context(), r.URL.Query().Get("name"))
		if err != nil {
			return err
		}
		since, err := trigger.SetPaused(r.Context(), s.Service, flow.Name, isPaused)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, view.NewPause(flow.Name, since))
	}
}

func (s *Server) newRunPauseHandler(isPaused bool) func(http.ResponseWriter, *http.Request, engine.Summary) error {
	return func(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
		if err := s.authorizeRun(run); err != nil {
			return err
		}
		run, err := s.Service.SetRunPaused(r.Context(), run.ID, isPaused)
		if err != nil {
			return err
		}
		s.recovery.RequestDispatch()
		return writeJSON(w, http.StatusOK, view.FromSummary(run))
	}
}
