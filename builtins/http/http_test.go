package http

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type args = actiontest.Args

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// newEchoHandler responds with the request's method, URI, the named headers and the body.
func newEchoHandler(headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		parts := []string{r.Method, r.RequestURI}
		for _, name := range headers {
			parts = append(parts, r.Header.Get(name))
		}
		_, _ = io.WriteString(w, strings.Join(append(parts, string(body)), "|"))
	}
}

func TestRequests(t *testing.T) {
	run, url := actiontest.New(t, Action), startServer(t, newEchoHandler("Content-Type", "Idempotency-Key"))
	run.WriteFile("data.json", "[1]", 0o644)
	query := value.Dict{{Key: "z", Value: value.Strings([]string{"a b", "&"})}, {Key: "on", Value: value.Bool(true)}}
	run.ExpectOutput(args{"url": url + "/?a=1", "query": query}, "GET|/?a=1&z=a%20b&z=%26&on=true|||")
	run.ExpectOutput(args{"url": url, "json": args{"n": 9007199254740993}}, `POST|/|application/json|key-1|{"n":9007199254740993}`)
	run.ExpectOutput(args{"url": url, "form": args{"a": "1+1"}, "method": "patch"}, "PATCH|/|application/x-www-form-urlencoded|key-1|a=1%2B1")
	run.ExpectOutput(args{"url": url, "body_file": "data.json", "method": "PUT"}, "PUT|/|application/json||[1]")
	run.ExpectOutput(args{"url": url, "body": "a,b", "headers": args{"content-type": "text/csv", "idempotency-key": "mine"}}, "POST|/|text/csv|mine|a,b")
	run.ExpectOutput(args{"url": url, "query": value.Struct(query[1:])}, "GET|/?on=true|||")
	run.ExpectFailure(args{"url": url, "query": args{"page": value.None{}}}, `query["page"]`)
	run.ExpectFailure(args{"url": url, "body_file": "missing"}, "cannot read body_file")
	run.ExpectFailure(args{"url": url, "method": "GET /x"}, "not an HTTP method")
	run.ExpectFailure(args{"url": url, "headers": args{"X-Name": "a\r\nX-Admin: 1"}}, "contains a line break")
	run.ExpectFailure(args{"url": url, "headers": args{"X: y": "a"}}, "name of a header")
}

func TestStatusesAndRetryAfter(t *testing.T) {
	run := actiontest.New(t, Action)
	url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.FormValue("status"))
		w.Header().Set("Date", "Mon, 01 Jan 2024 00:00:00 GMT")
		w.Header().Set("Retry-After", r.FormValue("after"))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "no\n\x1b[31m such thing"+strings.Repeat(".", 100_000))
	})
	for _, c := range []struct {
		status    int
		after     string
		permanent bool
		delay     time.Duration
	}{
		{403, "", true, 0}, {403, "60", false, time.Minute}, {401, "60", true, time.Minute},
		{404, "", true, 0}, {408, "", false, 0}, {500, "soon", false, 0}, {503, "-5", false, 0},
		{429, "7", false, 7 * time.Second}, {503, "Mon, 01 Jan 2024 00:01:00 GMT", false, time.Minute},
		{503, "Sun, 31 Dec 2023 00:00:00 GMT", false, 0}, {503, "99999999999999999999", false, 0},
	} {
		result := run.ExpectFailure(args{"url": url, "query": args{"status": c.status, "after": c.after}}, ": no [31m such thing...")
		if result.Permanent != c.permanent || result.Delay != c.delay || len(result.Error) > 500 ||
			result.Fields.Get("status_code") != value.Int(c.status) || len(result.Output) < 100_000 {
			t.Errorf("%+v: permanent %v, delay %s, fields %v", c, result.Permanent, result.Delay, result.Fields)
		}
	}
	headers := run.ExpectSuccess(args{"url": url + "?status=404&after=3", "ok_status": 404}).Fields.Get("headers")
	if headers.(value.Dict).Get("retry-after") != value.String("3") {
		t.Errorf("headers are %v", headers)
	}
	run.ExpectFailure(args{"url": url + "?status=200", "ok_status": 201}, "200 OK")
}

func TestAPostIsSentOncePerAttempt(t *testing.T) {
	var posts atomic.Int32
	run, url := actiontest.New(t, Action), startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	run.ExpectSuccess(args{"url": url}) // leaves a connection to reuse
	if result := run.ExpectFailure(args{"url": url, "body": "pay"}, "the POST was sent, so it may have been applied"); result.Permanent || posts.Load() != 1 {
		t.Errorf("sent %d times; permanent: %v", posts.Load(), result.Permanent)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	run, url := actiontest.New(t, Action), startServer(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) })
	// On a busy machine net/http occasionally discards a connection.
	const requests = 20
	connections := map[string]bool{}
	for range requests {
		connections[run.ExpectSuccess(args{"url": url}).Output] = true
	}
	if len(connections) == requests {
		t.Error("each request had a connection of its own")
	}
}

func TestRedirects(t *testing.T) {
	echoHandler := newEchoHandler("X-Api-Key", "Authorization", "Referer")
	run, other := actiontest.New(t, Action), startServer(t, echoHandler)
	url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(status)
		} else if r.URL.Path == "/loop" {
			http.Redirect(w, r, "/loop", http.StatusFound)
		} else {
			echoHandler(w, r)
		}
	})
	key := args{"X-Api-Key": "k"}
	run.ExpectOutput(args{"url": url + "/302?to=/end", "headers": key, "auth": "token"}, "GET|/end|k|Bearer token||")
	run.ExpectOutput(args{"url": url + "/302?to=" + other, "headers": key, "auth": "token"}, "GET|/||||")
	run.ExpectOutput(args{"url": url + "/307?to=/end", "body": "again"}, "POST|/end||||again")
	run.ExpectOutput(args{"url": url + "/303?to=/end", "body": "taken"}, "GET|/end||||")
	run.ExpectOutput(args{"url": url + "/302?to=/end", "ok_status": 302}, "")
	run.ExpectFailure(args{"url": url + "/301?to=/end", "body": "lost"}, "into a GET")
	for _, location := range []string{"/login?next=/302", "/Account/Sign-In?ReturnUrl=" + url + "/302"} {
		run.ExpectFailure(args{"url": url + "/302", "query": args{"to": location}, "body": "lost"}, "redirects to a login page")
		run.ExpectSuccess(args{"url": url + "/302", "query": args{"to": location}})
	}
	for _, location := range []string{"/login", "/login?next=/home", "/thanks?from=/302"} {
		run.ExpectSuccess(args{"url": url + "/302", "query": args{"to": location}, "body": "processed"})
	}
	run.ExpectFailure(args{"url": url + "/loop"}, "more than 10")
}

func TestGzip(t *testing.T) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(writer, "plain")
	run := actiontest.New(t, Action)
	run.RequireNoError(writer.Close())
	url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "gzip")
		truncatedBytes, _ := strconv.Atoi(r.FormValue("cut"))
		_, _ = w.Write(compressed.Bytes()[:compressed.Len()-truncatedBytes])
	})
	run.ExpectOutput(args{"url": url}, "plain")
	run.ExpectOutput(args{"url": url, "headers": args{"Accept-Encoding": "gzip, br"}}, "plain")
	run.ExpectOutput(args{"url": url, "method": "HEAD"}, "")
	run.ExpectOutput(args{"url": url + "/a.tar.gz"}, compressed.String())
	run.ExpectOutput(args{"url": url + "/download", "save_as": "a.gz"}, compressed.String())
	run.ExpectFailure(args{"url": url + "?cut=4"}, "truncated")
}

func TestDownloadAppearsOnlyWhenComplete(t *testing.T) {
	run, url := actiontest.New(t, Action), startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "5")
		switch r.URL.Path {
		case "/whole":
			_, _ = io.WriteString(w, "whole")
		case "/gone":
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, "sorry")
		default:
			_, _ = io.WriteString(w, "wh")
			if w.(http.Flusher).Flush(); r.URL.Path == "/stall" {
				<-r.Context().Done()
			}
		}
	})
	saved := run.ExpectSuccess(args{"url": url + "/whole", "save_as": "new/file"}).Result.Output
	if saved.Path != run.Path("new/file") || saved.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte("whole"))) {
		t.Errorf("recorded %+v", saved)
	}
	if run.ExpectFailure(args{"url": url + "/cut", "save_as": "new/file"}, "truncated after 2 bytes").Permanent {
		t.Error("a truncated download is not retried")
	}
	run.ExpectFailure(args{"url": url + "/cut"}, "truncated")
	run.ExpectFailure(args{"url": url + "/gone", "save_as": "new/file"}, "404 Not Found: sorry")
	run.ExpectOutput(args{"url": url + "/gone", "save_as": "new/file", "ok_status": 404}, "sorry")
	run.ExpectFailure(args{"url": url + "/whole", "save_as": "new"}, "is a directory")
	run.ExpectFailure(args{"url": url + "/whole", "save_as": "newer/"}, "names a directory")
	run.Timeout = 100 * time.Millisecond
	run.ExpectFailure(args{"url": url + "/stall", "save_as": "new/other"}, "timed out")
	if entries, _ := os.ReadDir(run.Path("new")); len(entries) != 1 || run.ReadFile("new/file") != "whole" {
		t.Errorf("the directory contains %v", entries)
	}
}

func TestCredentialsAreMasked(t *testing.T) {
	url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		// The padding makes the error's excerpt end inside the secret.
		http.Error(w, strings.Repeat(".", maxExcerptLength-20)+password+r.Header.Get("Authorization")+r.Header.Get("Cookie"), http.StatusForbidden)
	})
	const secret = "hunter2-and-a-good-deal-more"
	for _, call := range []args{
		{"url": url, "auth": secret},
		{"url": url, "auth": []string{"me", secret}},
		{"url": strings.Replace(url, "//", "//me:"+secret+"@", 1)},
		{"url": url, "headers": args{"authorization": "Token " + secret}},
		{"url": url, "headers": args{"Cookie": "id=" + secret}},
	} {
		if result := actiontest.New(t, Action).ExpectFailure(call, "403"); strings.Contains(result.Error, "hunter2") || !strings.Contains(result.Output, secret) {
			t.Errorf("%v: the error is %q", call, result.Error)
		}
	}
}

func TestProxyVariables(t *testing.T) {
	t.Setenv("HTTP_PROXY", "")
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	t.Setenv("http_proxy", startServer(t, newEchoHandler()))
	actiontest.New(t, Action).ExpectOutput(args{"url": "http://behind.invalid/x"}, "GET|http://behind.invalid/x|")
}
