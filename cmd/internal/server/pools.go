package server

import (
	"net/http"
	"path/filepath"
)

func (s *Server) listPools(w http.ResponseWriter, r *http.Request) error {
	dir, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return err
	}
	pools, err := s.Service.ListPools(r.Context(), dir)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, pools)
}
