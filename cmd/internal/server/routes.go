package server

import (
	"context"
	_ "embed"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/server/ui"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

//go:embed openapi.json
var openAPI string

// route is a handler and the role that it requires, which is empty if it requires no credentials.
type route struct {
	role   access.Role
	handle handler
}

func public(h handler) route   { return route{"", h} }
func viewer(h handler) route   { return route{access.Viewer, h} }
func operator(h handler) route { return route{access.Operator, h} }
func admin(h handler) route    { return route{access.Admin, h} }

func (s *Server) endpoints() map[string]route {
	return map[string]route{
		"GET /api/session":         public(s.getSession),
		"GET /signin/oidc":         public(s.withOIDC(s.beginLogin)),
		"GET " + OIDCCallbackPath:  public(s.withOIDC(s.finishLogin)),
		"GET /api/users":           admin(s.listUsers),
		"POST /api/users":          admin(s.addUser),
		"DELETE /api/users/{name}": admin(s.removeUser),
		"GET /api/audit":           viewer(s.listAudit),

		"GET /api/flow/graph":        viewer(s.getFlowGraph),
		"GET /api/flow/steps":        viewer(s.listFlowSteps),
		"GET /api/flow/grid":         viewer(s.getFlowGrid),
		"POST /api/flow/form":        operator(s.evaluateForm),
		"GET /api/questions":         viewer(s.listQuestions),
		"GET /api/runs/{id}/graph":   viewer(s.withRun(s.getRunGraph)),
		"GET /api/runs/{id}/steps":   viewer(s.withRun(s.listRunSteps)),
		"GET /api/runs/{id}/files":   viewer(s.withRun(s.listFiles)),
		"GET /api/runs/{id}/log":     viewer(s.withRun(s.getLogPage)),
		"GET /api/runs/{id}/log.txt": viewer(s.withRun(s.downloadLog)),

		"GET /api/flows":                     viewer(s.listFlows),
		"GET /api/flow":                      viewer(s.getFlow),
		"POST /api/flow/pause":               operator(s.newPauseHandler(true)),
		"POST /api/flow/unpause":             operator(s.newPauseHandler(false)),
		"GET /api/pools":                     viewer(s.listPools),
		"GET /api/runs":                      viewer(s.listRuns),
		"POST /api/runs":                     operator(s.startRun),
		"GET /api/runs/{id}":                 viewer(s.withRun(s.getRun)),
		"POST /api/runs/{id}/cancel":         operator(s.withRun(s.cancelRun)),
		"POST /api/runs/{id}/pause":          operator(s.withRun(s.newRunPauseHandler(true))),
		"POST /api/runs/{id}/unpause":        operator(s.withRun(s.newRunPauseHandler(false))),
		"POST /api/runs/{id}/resume":         operator(s.withRun(s.resumeRun)),
		"POST /api/runs/{id}/signals/{name}": operator(s.withRun(s.signalRun)),
		"GET /api/runs/{id}/events":          viewer(s.withRun(s.watchRun)),
		"GET /api/runs/{id}/logs":            viewer(s.withRun(s.watchLog)),
		"GET /api/runs/{id}/step":            viewer(s.withRun(s.getStep)),
		"GET /api/runs/{id}/artifact":        viewer(s.withRun(s.getArtifact)),
		"GET /api/alerts":                    viewer(s.listAlerts),
		"POST /api/backfills":                operator(s.startBackfill),
		"GET /api/state":                     viewer(s.listState),
		"GET /api/state/value":               viewer(s.withStateKey(s.getState)),
		"PUT /api/state/value":               admin(s.withStateKey(s.setState)),
		"DELETE /api/state/value":            admin(s.withStateKey(s.deleteState)),
		"POST /api/session":                  public(s.signIn),
		"DELETE /api/session":                public(s.signOut),
		"GET /api/openapi.json":              viewer(newStaticHandler("application/json", openAPI)),
		"GET /metrics":                       viewer(s.getMetrics),
		"POST /hooks/{flow...}":              public(s.receiveHook),
		"GET /healthz":                       public(newStaticHandler("text/plain; charset=utf-8", "ok\n")),
	}
}

func (s *Server) buildRouter() http.Handler {
	mux := http.NewServeMux()
	for pattern, endpoint := range s.endpoints() {
		mux.Handle(pattern, s.authorize(endpoint))
	}
	mux.Handle("/", handler(func(w http.ResponseWriter, r *http.Request) error {
		return s.authorize(findPage(r))(w, r)
	}))
	return s.checkRequest(mux)
}

// findPage returns the route for a request that matches no endpoint. The UI does its own routing, and its files
// contain no data.
func findPage(r *http.Request) route {
	serveFile := func(name string) handler {
		return func(w http.ResponseWriter, r *http.Request) error {
			http.ServeFileFS(w, r, ui.Files, name)
			return nil
		}
	}
	isFile := func(name string) bool {
		info, err := fs.Stat(ui.Files, name)
		return err == nil && !info.IsDir()
	}
	switch name := strings.TrimPrefix(r.URL.Path, "/"); {
	case !isRead(r) || strings.HasPrefix(name, "api/"):
		return viewer(func(http.ResponseWriter, *http.Request) error {
			return newHTTPError(http.StatusNotFound, "there is no %s %s: /api/openapi.json lists the requests", r.Method, r.URL.Path)
		})
	case isFile(name):
		return public(serveFile(name))
	case name == "signin":
		return public(serveFile("index.html"))
	}
	return viewer(serveFile("index.html"))
}

func newStaticHandler(contentType, body string) handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
		return nil
	}
}

// handler writes a response, or returns an error before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

// errorResponse is the body of every error response.
type errorResponse struct {
	Error string `json:"error"`
	// Message is Error without a source position, excerpt or hints. Param names the parameter that caused it.
	Message string `json:"message"`
	Param   string `json:"param,omitzero"`
}

func newErrorResponse(err error) errorResponse {
	response := errorResponse{Error: err.Error(), Message: err.Error()}
	if failure, isEvaluation := errors.AsType[*lang.Error](err); isEvaluation {
		response.Param = failure.Param
		if strings.Contains(response.Error, failure.Message) { // otherwise a part of it was masked
			response.Message = failure.Message
		}
	}
	return response
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		status := getHTTPStatus(err)
		if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		_ = writeJSON(w, status, newErrorResponse(err))
	}
}

// httpError is an error with its HTTP status.
type httpError struct {
	error
	status int
}

func (r httpError) Unwrap() error { return r.error }

func newHTTPError(status int, format string, args ...any) error {
	return httpError{fmt.Errorf(format, args...), status}
}

func getHTTPStatus(err error) int {
	switch {
	case errors.Is(err, runs.ErrOverloaded):
		return http.StatusTooManyRequests
	case runs.IsOverload(err):
		return http.StatusServiceUnavailable
	case errors.Is(err, backend.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, backend.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, runs.ErrNotApprover), errors.Is(err, runs.ErrSkipsApproval):
		return http.StatusForbidden
	case errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	if refused, ok := errors.AsType[httpError](err); ok {
		return refused.status
	}
	return http.StatusInternalServerError
}

func writeJSON(w http.ResponseWriter, status int, document any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// This fails only if the client has disconnected.
	_ = view.Write(w, document)
	return nil
}

// readBody decodes the JSON body into target. An empty body leaves target unchanged.
func readBody(r *http.Request, target any) error {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return newHTTPError(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MB", maxBodyBytes>>20)
	}
	if err == nil && strings.Trim(string(body), "\ufeff \t\r\n") != "" {
		err = value.DecodeJSON(body, target, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return newHTTPError(http.StatusBadRequest, "the body is not the JSON that /api/openapi.json describes: %w", err)
	}
	return nil
}

// parseQueryInt parses the query parameter name as an integer from 1 to maxValue.
func parseQueryInt(r *http.Request, name string, absent, maxValue int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxValue {
		return 0, newHTTPError(http.StatusBadRequest, "%s must be a number from 1 to %d, not %q", name, maxValue, text)
	}
	return n, nil
}

// parsePage parses the query parameters offset and limit.
func parsePage(r *http.Request) (offset, limit int, err error) {
	const defaultLimit = 200
	if text := r.URL.Query().Get("offset"); text != "" {
		if offset, err = strconv.Atoi(text); err != nil || offset < 0 {
			return 0, 0, newHTTPError(http.StatusBadRequest, "offset must be a non-negative integer, not %q", text)
		}
	}
	limit, err = parseQueryInt(r, "limit", defaultLimit, maxPageSize)
	return offset, limit, err
}

// parseQueryBool parses the query parameter name as a Boolean. A name without a value is true.
func parseQueryBool(r *http.Request, name string, absent bool) (bool, error) {
	query := r.URL.Query()
	if query.Get(name) == "" {
		return absent || query.Has(name), nil
	}
	value, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, newHTTPError(http.StatusBadRequest, "%s must be true or false, not %q", name, query.Get(name))
	}
	return value, nil
}
