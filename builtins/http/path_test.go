package http

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestDataCannotChangeThePathStructure(t *testing.T) {
	const referenced, tainted = value.OriginReference, value.OriginTainted
	var requestCount atomic.Int64
	run := actiontest.New(t, Action)
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		_, _ = io.WriteString(w, r.RequestURI)
	})
	for _, c := range []struct {
		origin                          value.Origin
		method, pattern, text, expected string
	}{
		{tainted, "DELETE", "/users/§", "", "error: is empty"},
		{referenced, "DELETE", "/users/§", "", "error: is empty"},
		{referenced, "GET", "/users/§§?a=1", "", "error: is empty"},
		{tainted, "GET", "/users/§/sessions", "", "error: is empty"},
		{tainted, "DELETE", "/users/§", "/", "error: is empty"},
		{tainted, "DELETE", "/users/§", "?x", "error: is empty"},
		{tainted, "GET", "/users/§", "../admin", `error: ".."`},
		{tainted, "GET", "/users/§", "7/%2e%2E/admin", `error: ".."`},
		{tainted, "GET", "/users/§", "..?x", `error: ".."`},
		{referenced, "GET", "/a/§/b", "..", `error: ".."`},
		{referenced, "GET", "/a/§§", ".", `error: ".."`},
		{referenced, "GET", "/a/§?x", ".", `error: ".."`},
		{referenced, "GET", "§", "/a/../b", `error: ".."`},
		{tainted, "DELETE", "/users/§/sessions", "7?x=", `error: contains "?"`},
		{tainted, "POST", "/jobs/§:cancel", "7?", `error: contains "?"`},
		{tainted, "DELETE", "/users/§?dry_run=1", "7?x=", `error: contains "?"`},
		{referenced, "DELETE", "/users/§/sessions", "7?x=", "/users/7%3Fx%3D/sessions"},
		{tainted, "DELETE", "/users/§/sessions", "7#", "/users/7%23/sessions"},
		{tainted, "GET", "/repos/§/issues", "owner/repo", "/repos/owner/repo/issues"},
		{tainted, "GET", "§", "/items?page=2&up=../", "/items?page=2&up=../"},
		{referenced, "GET", "§", "/items?page=2", "/items?page=2"},
		{tainted, "POST", "/api/§", "items?page=2", "/api/items?page=2"},
		{tainted, "GET", "/items/§", "?page=2", "/items/?page=2"},
		{tainted, "GET", "§&limit=5", "/items?page=2", "/items?page=2&limit=5"},
		{tainted, "GET", "§2024", "/items?year=", "/items?year=2024"},
		{tainted, "GET", "§/users", "", "/users"},
		{tainted, "GET", "§", "/", "/"},
		{tainted, "GET", "/users§/§.json?q=/§", "", "/users/.json?q=/"},
		{tainted, "GET", "/files/§", "a..b/.hidden/", "/files/a..b/.hidden/"},
		{value.OriginLiteral, "GET", "/files/§", "../x", "/files/../x"},
	} {
		address := append(value.Template{{Origin: tainted, Text: base}}, actiontest.Splice(c.pattern, c.origin, c.text)...)
		request, initialCount := args{"url": address, "method": c.method}, requestCount.Load()
		if err := checkArguments(action.Args(request.Dict())); err != nil {
			t.Errorf("%q in %s is rejected before its step runs: %v", c.text, c.pattern, err)
		}
		if message, isRejected := strings.CutPrefix(c.expected, "error: "); !isRejected {
			run.ExpectOutput(request, c.expected)
		} else if run.ExpectFailure(request, message); requestCount.Load() != initialCount {
			t.Errorf("%q in %s was sent", c.text, c.pattern)
		}
	}
}
