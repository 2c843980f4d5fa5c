package server

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/starlark"
)

const testToken = "a-token-for-tests"

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	requireNoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

// newTestConfig opens the workspace in dir with a separate back end, as another process would.
func newTestConfig(t *testing.T, dir string) Config {
	t.Helper()
	actions := builtins.All()
	load := starlark.Loader(actions)
	runs, err := local.Open(local.Config{Dir: filepath.Join(dir, ".ruflo"), Config: runs.Config{Load: load, Actions: actions}})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, runs.Close()) })
	return Config{Dir: dir, Root: dir, Service: runs.Service(), Load: load, Schedules: runs.Store().Flows, Links: runs.Store().Links, Token: testToken, Log: zerolog.New(zerolog.NewTestWriter(t))}
}

// testServer is a server on loopback.
type testServer struct {
	t *testing.T
	Config
	url string
}

func newTestServer(t *testing.T, files map[string]string, adjust ...func(*Config)) testServer {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	for name, content := range files {
		writeFile(t, dir, name, content)
	}
	config := newTestConfig(t, dir)
	for _, change := range adjust {
		change(&config)
	}
	ctx, stop := context.WithCancel(context.Background())
	s, wait := startServer(ctx, config)
	httpServer := httptest.NewServer(s.buildRouter())
	t.Cleanup(func() {
		stop()
		httpServer.CloseClientConnections()
		httpServer.Close()
		wait()
	})
	return testServer{t, config, httpServer.URL}
}

// sendRequest sends a request such as "GET /healthz" with the token. headers alternates names and values; an empty
// value clears the header.
func (s testServer) sendRequest(line, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	requireNoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+testToken)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	client := http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	requireNoError(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// expectResponse checks the response status and returns the body.
func (s testServer) expectResponse(status int, line, body string, headers ...string) string {
	s.t.Helper()
	response := s.sendRequest(line, body, headers...)
	text, err := io.ReadAll(response.Body)
	requireNoError(s.t, err)
	if response.StatusCode != status {
		s.t.Fatalf("%s %v: status %d, expected %d: %.500s", line, headers, response.StatusCode, status, text)
	}
	return string(text)
}

func decodeJSON[T any](t *testing.T, text string) (document T) {
	t.Helper()
	requireNoError(t, json.Unmarshal([]byte(text), &document))
	return document
}

func (s testServer) getFlows() map[string]servedFlow {
	s.t.Helper()
	flows := map[string]servedFlow{}
	for _, flow := range decodeJSON[[]servedFlow](s.t, s.expectResponse(200, "GET /api/flows", "")) {
		flows[flow.Name] = flow
	}
	return flows
}

func (s testServer) waitUntil(description string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", description)
		}
	}
}

func (s testServer) awaitStatus(id string, status engine.Status) (run view.Run) {
	s.t.Helper()
	s.waitUntil(id+" is "+string(status), func() bool {
		run = decodeJSON[view.Run](s.t, s.expectResponse(200, "GET /api/runs/"+id, ""))
		return run.Status == status
	})
	return run
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("expected %s in %s", part, text)
		}
	}
}
