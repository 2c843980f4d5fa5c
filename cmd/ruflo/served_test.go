package main

import (
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

const servedToken = "test-token"

var serverURLPattern = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// servedProject is a "ruflo serve" process for a project.
type servedProject struct {
	poolTest
	process      *process
	url, logFile string
}

// startServer starts a server with a limit of 1,024 open files, and with SERVER_VARIABLE=server.
func (p poolTest) startServer() servedProject {
	p.t.Helper()
	s := servedProject{poolTest: p, logFile: ".server-" + rand.Text()}
	command := exec.Command("sh", append([]string{"-c", `ulimit -n 1024; exec ruflo serve --listen 127.0.0.1:0 "$@" >"$0" 2>&1`, s.logFile}, p.flags...)...)
	command.Env = append(os.Environ(), "RUFLO_TOKEN="+servedToken, "SERVER_VARIABLE=server", "RUFLO_SCRATCH="+p.scratch)
	s.process = p.startCommand(command)
	p.requireCondition("the server listens", func() bool {
		s.url = serverURLPattern.FindString(p.readFile(s.logFile))
		return s.url != ""
	})
	return s
}

// sendRequest sends a request on a connection of its own, as a POST if body is not empty. headers alternates names and values.
func (s servedProject) sendRequest(path, body string, headers ...string) (status int, response string, err error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+servedToken)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Close = true
	reply, err := (&http.Client{Timeout: testTimeout}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = reply.Body.Close() }()
	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

func (s servedProject) expectStatus(expected int, path, body string) string {
	s.t.Helper()
	status, response, err := s.sendRequest(path, body)
	if status != expected || err != nil {
		s.t.Fatalf("%s: status %d (%v), expected %d\n%s\n%s", path, status, err, expected, response, s.readFile(s.logFile))
	}
	return response
}

func (s servedProject) startRun(flow, id string) {
	s.t.Helper()
	s.expectStatus(http.StatusCreated, "/api/runs?steps=false", fmt.Sprintf(`{"flow": %q, "id": %q}`, flow, id))
}

func (s servedProject) readJSON[T any](path string) (document T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.expectStatus(http.StatusOK, path, "")), &document); err != nil {
		s.t.Fatal(err)
	}
	return document
}

// waitForRun waits until the run id satisfies isExpected, and fails if it ends first.
func (s servedProject) waitForRun(id, description string, isExpected func(view.Run) bool) (run view.Run) {
	s.t.Helper()
	if !waitUntil(func() bool {
		run = s.readJSON[view.Run]("/api/runs/" + id)
		return isExpected(run) || run.Status.Ended()
	}) || !isExpected(run) {
		s.t.Fatalf("run %s is %s %s, expected %s\n%s", id, run.Status, run.Error, description, s.readFile(s.logFile))
	}
	return run
}

func (s servedProject) waitForRunStatus(id, status string) view.Run {
	s.t.Helper()
	return s.waitForRun(id, status, func(run view.Run) bool { return string(run.Status) == status })
}

// waitForIdle waits until the server executes no run.
func (s servedProject) waitForIdle() {
	s.t.Helper()
	s.requireCondition("the server executes no run", func() bool {
		return strings.Contains(s.expectStatus(http.StatusOK, "/metrics", ""), "\nruflo_runs_active 0\n")
	})
}
