package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// describeParts responds with one line for each part of a multipart request.
func describeParts(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/redirect" {
		http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		return
	}
	reader, err := r.MultipartReader()
	if err != nil || r.ContentLength <= 0 || r.Method != http.MethodPost {
		http.Error(w, fmt.Sprint(r.Method, r.ContentLength, err), http.StatusBadRequest)
		return
	}
	var description strings.Builder
	for part, err := reader.NextPart(); err != io.EOF; part, err = reader.NextPart() {
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		content, _ := io.ReadAll(part)
		fmt.Fprintf(&description, "%s|%s|%s|%s\n", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), content)
	}
	_, _ = io.WriteString(w, description.String())
}

func TestMultipart(t *testing.T) {
	run, url := actiontest.New(t, Action), startServer(t, describeParts)
	binary := strings.Repeat("\x00\xff\r\n--", 50_000)
	run.WriteFile("in/a.json", "[1]", 0o644)
	run.WriteFile("blob", binary, 0o644)
	run.WriteFile("empty", "", 0o644)

	form := args{"tag": []string{"é&", "x\r\ny"}}
	expected := "tag|||é&\ntag|||x\r\ny\ndoc|a.json|application/json|[1]\n"
	run.ExpectOutput(args{"url": url, "files": args{"doc": "in/a.json"}, "form": form}, expected)
	run.ExpectOutput(args{"url": url + "/redirect", "files": args{"doc": "in/a.json"}, "form": form}, expected)
	run.ExpectOutput(args{"url": url, "files": args{"doc": "in/a.json"}, "form": form, "headers": args{"content-type": "multipart/form-data"}}, expected)
	run.ExpectOutput(args{"url": url, "files": args{"f": []string{"blob", "empty"}}},
		"f|blob|application/octet-stream|"+binary+"\nf|empty|application/octet-stream|\n")
	run.ExpectOutput(args{"url": url, "files": args{}, "form": args{"a": 1}}, "a|||1\n")
	run.ExpectOutput(args{"url": url, "files": args{`a"; x="`: args{"ü\"\r\nX-Admin: 1.json": "in/a.json"}}},
		"a\"; x=\"|ü\"%0D%0AX-Admin: 1.json|application/json|[1]\n")

	run.ExpectFailure(args{"url": url, "files": args{"doc": "missing"}}, `cannot read files["doc"]`)
	run.ExpectFailure(args{"url": url, "files": args{"doc": "in"}}, "is not a regular file")
	run.ExpectFailure(args{"url": url, "files": args{"doc": value.None{}}}, "must be a path")
	run.ExpectFailure(args{"url": url, "files": args{"doc": "blob"}, "headers": args{"Content-Type": "application/json"}}, "sets Content-Type")
}

func TestInterruptedPostWarnsThatItMayHaveBeenApplied(t *testing.T) {
	const warning = "may have been applied"
	run, url := actiontest.New(t, Action), startServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/truncate":
			w.Header().Set("Content-Length", "5")
		case "/reject":
			w.WriteHeader(http.StatusConflict)
		case "/stall":
			<-r.Context().Done()
		default:
			panic(http.ErrAbortHandler)
		}
	})
	run.ExpectFailure(args{"url": url, "body": "pay", "method": "PATCH"}, warning)
	run.ExpectFailure(args{"url": url + "/truncate", "body": "pay"}, warning)

	// The client does not trust this server's certificate, so it sends nothing.
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	for _, call := range []args{{"url": url}, {"url": url + "/reject", "body": "pay"}, {"url": untrusted.URL, "body": "pay"}} {
		if message := run.ExpectFailure(call, "").Error; strings.Contains(message, warning) {
			t.Errorf("%v: unexpected warning in %q", call, message)
		}
	}

	// On a loaded machine a short timeout can expire before the request is sent.
	for run.Timeout = 100 * time.Millisecond; ; run.Timeout *= 4 {
		message := run.ExpectFailure(args{"url": url + "/stall", "body": "pay"}, "timed out").Error
		if strings.Contains(message, warning) {
			break
		} else if run.Timeout > 10*time.Second {
			t.Fatalf("no warning in %q", message)
		}
	}
}
