package main

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

func startHTTPServer(ts *testscript.TestScript, _ []string) {
	server := httptest.NewServer(newTestHandler(ts.Getenv("WORK")))
	ts.Defer(func() {
		server.CloseClientConnections()
		server.Close()
	})
	ts.Setenv("URL", server.URL)
}

// newTestHandler serves these routes:
//
//	/echo, /echo/...  the request's method, path, query, headers and body, as JSON
//	/status/N         that status
//	/flaky/N          503 the first N times, then 200
//	/count/NAME       the number of requests for this path
//	/hang             blocks until the client disconnects
//	/files/PATH       a file below dir
func newTestHandler(dir string) http.Handler {
	var mutex sync.Mutex
	requestCounts := map[string]int{}
	count := func(r *http.Request) int {
		mutex.Lock()
		defer mutex.Unlock()
		requestCounts[r.URL.Path]++
		return requestCounts[r.URL.Path]
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/echo", echoRequest)
	routes.HandleFunc("/echo/", echoRequest)
	routes.HandleFunc("/status/{n}", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.PathValue("n"))
		http.Error(w, http.StatusText(status), status)
	})
	routes.HandleFunc("/flaky/{n}", func(w http.ResponseWriter, r *http.Request) {
		if failures, _ := strconv.Atoi(r.PathValue("n")); count(r) <= failures {
			http.Error(w, "not yet", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprint(w, "ok")
	})
	routes.HandleFunc("/count/", func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, count(r)) })
	routes.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	routes.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(dir))))
	return routes
}

func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, struct {
		Method  string              `json:"method"`
		Path    string              `json:"path"`
		Query   map[string][]string `json:"query"`
		Headers http.Header         `json:"headers"`
		Body    string              `json:"body"`
	}{r.Method, r.URL.EscapedPath(), r.URL.Query(), r.Header, string(body)})
}
