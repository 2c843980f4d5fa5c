package server

import (
	"errors"
	"net/http"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

func (s *Server) listUsers(w http.ResponseWriter, r *http.Request) error {
	users, err := s.access.ListUsers(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, users)
}

func (s *Server) addUser(w http.ResponseWriter, r *http.Request) error {
	var body access.Identity
	if err := readBody(r, &body); err != nil {
		return err
	}
	user, token, err := s.access.AddUser(r.Context(), body.Name, body.Role)
	if errors.Is(err, access.ErrInvalidUser) {
		return httpError{err, http.StatusBadRequest}
	} else if err != nil {
		return err
	}
	return writeJSON(w, http.StatusCreated, view.NewUser{User: user, Token: token})
}

func (s *Server) removeUser(w http.ResponseWriter, r *http.Request) error {
	if err := s.access.RemoveUser(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) listAudit(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseQueryInt(r, "limit", defaultPageSize, maxPageSize)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	entries, err := s.Service.ListAudit(r.Context(), runs.AuditFilter{
		Run: query.Get("run"), Flow: query.Get("flow"), Actor: query.Get("actor"), Before: query.Get("before"), Limit: limit,
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, entries)
}
