package http

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
)

func compress(t *testing.T, content string, codings ...string) string {
	for _, coding := range codings {
		var buffer bytes.Buffer
		var writer io.WriteCloser
		switch coding {
		case "gzip":
			writer = gzip.NewWriter(&buffer)
		case "deflate":
			writer = zlib.NewWriter(&buffer)
		default:
			writer, _ = zstd.NewWriter(&buffer)
		}
		if _, err := io.WriteString(writer, content); err != nil || writer.Close() != nil {
			t.Fatal("cannot compress", coding, err)
		}
		content = buffer.String()
	}
	return content
}

// serveEncoded responds with body, and with the status in the query if there is one.
func serveEncoded(t *testing.T, contentEncoding, body string) string {
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		w.Header().Set("Content-Encoding", contentEncoding)
		if status, err := strconv.Atoi(r.FormValue("status")); err == nil {
			w.WriteHeader(status)
		}
		_, _ = io.WriteString(w, body)
	})
}

func TestContentCodingsAreDecoded(t *testing.T) {
	const content = "a,b\n1,2\n"
	run := actiontest.New(t, Action)
	for header, codings := range map[string][]string{
		"zstd": {"zstd"}, "deflate": {"deflate"}, "X-GZIP": {"gzip"}, "zstd, gzip": {"zstd", "gzip"},
		"identity": nil, "UTF-8": nil, "gzip,aws-chunked": {"gzip"},
	} {
		url := serveEncoded(t, header, compress(t, content, codings...))
		run.ExpectOutput(args{"url": url}, content)
		run.ExpectOutput(args{"url": url + "/x.csv", "save_as": "x.csv"}, content)
		run.ExpectOutput(args{"url": url, "method": "HEAD"}, "")
		run.ExpectFailure(args{"url": url + "?status=500"}, "500 Internal Server Error: a,b 1,2")
	}
}

func TestCompressedFilesAreKept(t *testing.T) {
	run, file := actiontest.New(t, Action), compress(t, "content", "zstd")
	run.ExpectOutput(args{"url": serveEncoded(t, "zstd", file) + "/x.csv.zst"}, file)
	run.ExpectOutput(args{"url": serveEncoded(t, "zstd, gzip", compress(t, file, "gzip")), "save_as": "x.zst"}, file)
	run.ExpectOutput(args{"url": serveEncoded(t, "br", "opaque"), "save_as": "x.br"}, "opaque")
}

func TestUndecodableBodyFails(t *testing.T) {
	run, valid := actiontest.New(t, Action), compress(t, strings.Repeat("content", 100), "zstd")
	for _, c := range []struct {
		coding, body, expected string
		permanent              bool
	}{
		{"br", "opaque", `cannot decode Content-Encoding "br"`, true},
		{"gzip, lz4", "opaque", `cannot decode Content-Encoding "lz4"`, true},
		{"deflate", "opaque", `cannot decode Content-Encoding "deflate"`, false},
		{"zstd", "not compressed", "magic number", false},
		{"zstd", valid[:len(valid)-6], "truncated", false},
	} {
		url := serveEncoded(t, c.coding, c.body)
		if result := run.ExpectFailure(args{"url": url, "save_as": "x.csv"}, c.expected); result.Permanent != c.permanent || run.Exists("x.csv") {
			t.Errorf("%s: permanent = %v, saved = %v", c.coding, result.Permanent, run.Exists("x.csv"))
		}
		run.ExpectFailure(args{"url": url + "?status=503"}, "503 Service Unavailable")
	}
}
