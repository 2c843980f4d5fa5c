package main

import (
	"bufio"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const serveToken = "a-token-for-the-browser"

// interceptor handles a request in place of the proxy. next forwards it to the server.
type interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// uiServer is a "ruflo serve" process behind a reverse proxy that can intercept requests.
type uiServer struct {
	project
	// url is that of the proxy, and address that of the server.
	url, address string
	// link is the URL that the server printed at its latest start.
	link        string
	token       string
	flags       []string
	process     *exec.Cmd
	interceptor atomic.Pointer[interceptor]
}

// startUIServer serves a new project with files. flags are added to "ruflo serve".
func startUIServer(t *testing.T, files map[string]string, flags ...string) *uiServer {
	t.Helper()
	s := &uiServer{project: newProject(t, files), address: "127.0.0.1:0", token: serveToken, flags: flags}
	s.startServer()
	t.Cleanup(s.stopServer)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// RUFLO_TEST_UI names a directory with a newer bundle than the binary's, to test it without linking again.
		if dir := os.Getenv("RUFLO_TEST_UI"); dir != "" && strings.HasPrefix(r.URL.Path, "/app.") {
			http.ServeFile(w, r, filepath.Join(dir, filepath.Base(r.URL.Path)))
		} else if intercept := s.interceptor.Load(); intercept != nil {
			(*intercept)(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	s.url = proxy.URL
	return s
}

// startServer starts the server process. After stopServer it uses the same address again.
func (s *uiServer) startServer() {
	s.t.Helper()
	s.process = exec.Command("ruflo", append([]string{"serve", "--listen", s.address}, s.flags...)...)
	s.process.Dir, s.process.Env = s.dir, append(os.Environ(), "RUFLO_TOKEN="+s.token)
	output, err := s.process.StdoutPipe()
	if err = errors.Join(err, s.process.Start()); err != nil {
		s.t.Fatal(err)
	}
	line, readErr := bufio.NewReader(output).ReadString('\n')
	s.link = strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:])
	link, err := url.Parse(s.link)
	if err = errors.Join(readErr, err); err != nil {
		s.t.Fatalf("ruflo serve printed %q: %v", line, err)
	}
	s.address = link.Host
}

func (s *uiServer) stopServer() {
	// Errors mean that the process has already exited.
	_, _ = s.process.Process.Signal(syscall.SIGCONT), s.process.Process.Signal(syscall.SIGTERM)
	_ = s.process.Wait()
}

// intercept passes the requests whose method and path equal route to handle, in place of any earlier interceptor.
func (s *uiServer) intercept(route string, handle interceptor) {
	s.interceptor.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method+" "+r.URL.Path == route {
			handle(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})))
}

// callAPI sends a request with the admin's token and returns the body of the successful response.
func (s *uiServer) callAPI(method, path, body string) string {
	s.t.Helper()
	request, err := http.NewRequest(method, "http://"+s.address+"/api"+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	text, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode >= 300 {
		s.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, text, err)
	}
	return string(text)
}

// startRun starts a run of flow with the given ID in the server.
func (s *uiServer) startRun(flow, id string) {
	s.t.Helper()
	s.callAPI("POST", "/runs", `{"flow": "`+flow+`", "id": "`+id+`"}`)
}

// getStepStatus returns the stored status of a step, independently of the server.
func (s *uiServer) getStepStatus(run, name string) string {
	s.t.Helper()
	for _, step := range s.showRun(run).Steps {
		if step.Name == name {
			return string(step.Status)
		}
	}
	return ""
}
