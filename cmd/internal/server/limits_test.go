package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
)

func TestConnectionLimit(t *testing.T) {
	const limit = 16
	arrived, release := make(chan struct{}), make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-release
	}))
	server.Listener = limitConnections(server.Config, server.Listener, limit)
	server.Start()
	defer server.Close()
	expectStatus := func(expected int, retryAfter string) {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Error(err)
			return
		}
		if _ = response.Body.Close(); response.StatusCode != expected || response.Header.Get("Retry-After") != retryAfter {
			t.Errorf("status %d with the headers %v, expected %d", response.StatusCode, response.Header, expected)
		}
	}
	var requests sync.WaitGroup
	for range limit - 1 {
		requests.Go(func() { expectStatus(http.StatusOK, "") })
		<-arrived
	}
	for range 3 {
		expectStatus(http.StatusServiceUnavailable, "1")
	}
	close(release)
	requests.Wait()
}

func TestExhaustedDescriptorsAreNotABadRequest(t *testing.T) {
	err := newHTTPError(http.StatusBadRequest, "flow.star: %s", fmt.Sprint(syscall.EMFILE))
	if status := getHTTPStatus(err); status != http.StatusServiceUnavailable {
		t.Errorf("status %d, expected 503", status)
	}
}
