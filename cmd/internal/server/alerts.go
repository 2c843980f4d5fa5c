package server

import (
	"net/http"

	"github.com/ruflo-engine/ruflo/engine/alert"
)

func (s *Server) listAlerts(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseQueryInt(r, "limit", defaultPageSize, maxPageSize)
	if err != nil {
		return err
	}
	alerts, err := (&alert.Service{Runs: s.Service}).List(r.Context(), r.URL.Query().Get("flow"), limit)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, alerts)
}
