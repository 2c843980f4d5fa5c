package object

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// mockServer is S3, STS and the metadata services on one loopback port. It
// checks signatures with its own implementation of Signature Version 4.
type mockServer struct {
	*httptest.Server
	// pathPrefix precedes the bucket's name in S3 requests.
	pathPrefix string

	mu      sync.Mutex
	objects map[string]mockObject
	// accessKeys has the access key of each S3 request, or "" for an anonymous one.
	accessKeys []string
	// faults are applied to the next PUT requests, one each.
	faults           []fault
	metadataRequests int
	hasInstanceRole  bool
}

type mockObject struct {
	content []byte
	writeID string
}

// fault is an error response to a PUT. If isStored is true, the object is stored despite the error.
type fault struct {
	status   int
	code     string
	isStored bool
}

// newMockServer starts a server, and sets the environment so that no request can go elsewhere.
func newMockServer(t *testing.T, pathPrefix string) *mockServer {
	t.Helper()
	s := &mockServer{pathPrefix: pathPrefix, objects: map[string]mockObject{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ENDPOINT_URL", s.URL+pathPrefix)
	t.Setenv("AWS_ENDPOINT_URL_STS", s.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", s.URL)
	t.Setenv("AWS_REGION", "eu-test-1")
	return s
}

func writeHomeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("HOME"), name)
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *mockServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, isS3 := strings.CutPrefix(r.URL.Path, s.pathPrefix+"/bucket/")
	accessKey, isValid := verifySignature(r)
	switch {
	case strings.HasPrefix(r.URL.Path, "/latest/") || r.URL.Path == "/container":
		s.serveMetadata(w, r)
	case r.URL.Path == "/" && r.Method == http.MethodPost:
		serveSTS(w, r, accessKey)
	case !isS3:
		writeError(w, http.StatusNotFound, "NoSuchBucket")
	case !isValid:
		writeError(w, http.StatusForbidden, "SignatureDoesNotMatch")
	case r.Method == http.MethodPut && accessKey == "":
		writeError(w, http.StatusForbidden, "AccessDenied")
	default:
		s.accessKeys = append(s.accessKeys, accessKey)
		s.serveObject(w, r, key)
	}
}

func writeError(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func (s *mockServer) serveObject(w http.ResponseWriter, r *http.Request, key string) {
	stored, exists := s.objects[key]
	w.Header().Set("ETag", `"etag"`)
	switch {
	case r.Method == http.MethodPut:
		s.servePut(w, r, key)
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case key == "":
		s.serveList(w, r)
	case !exists:
		writeError(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set(writeIDHeader, stored.writeID)
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(stored.content))
	}
}

var chunkHeader = regexp.MustCompile(`(\r\n)?[0-9a-f]+;chunk-signature=\w+\r\n(\r\n$)?`)

func (s *mockServer) servePut(w http.ResponseWriter, r *http.Request, key string) {
	content, _ := io.ReadAll(r.Body)
	if _, exists := s.objects[key]; exists && r.Header.Get("If-None-Match") == "*" {
		writeError(w, http.StatusPreconditionFailed, "PreconditionFailed")
		return
	}
	next := fault{isStored: true}
	if len(s.faults) > 0 {
		next, s.faults = s.faults[0], s.faults[1:]
	}
	if next.isStored {
		s.objects[key] = mockObject{chunkHeader.ReplaceAll(content, nil), r.Header.Get(writeIDHeader)}
	}
	if next.status != 0 {
		writeError(w, next.status, next.code)
	}
}

// serveList returns two keys on each page.
func (s *mockServer) serveList(w http.ResponseWriter, r *http.Request) {
	type content struct{ Key, LastModified string }
	page := struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		EncodingType          string
		IsTruncated           bool
		NextContinuationToken string
		Contents              []content
	}{EncodingType: "url"}
	after, _ := url.QueryUnescape(r.FormValue("continuation-token"))
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if key <= after || !strings.HasPrefix(key, r.FormValue("prefix")) {
			continue
		}
		if page.IsTruncated = len(page.Contents) == 2; page.IsTruncated {
			break
		}
		page.NextContinuationToken = url.QueryEscape(key)
		page.Contents = append(page.Contents, content{url.QueryEscape(key), "2020-01-01T00:00:00Z"})
	}
	_ = xml.NewEncoder(w).Encode(page) // the client reports a truncated response
}

func (s *mockServer) serveMetadata(w http.ResponseWriter, r *http.Request) {
	s.metadataRequests++
	accessKey := "INSTANCE"
	switch {
	case r.URL.Path == "/container":
		accessKey = "CONTAINER"
	case !s.hasInstanceRole:
		http.NotFound(w, r)
		return
	case !strings.HasSuffix(r.URL.Path, "/role"):
		_, _ = fmt.Fprint(w, "role") // serves as the token too
		return
	}
	_, _ = fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "secret-%[1]s", "Token": "token", "Expiration": "2999-01-01T00:00:00Z"}`, accessKey)
}

// serveSTS issues the access key ROLE-by-CALLER, except for the role "denied".
func serveSTS(w http.ResponseWriter, r *http.Request, caller string) {
	if r.FormValue("RoleArn") == "denied" {
		writeError(w, http.StatusForbidden, "AccessDenied")
		return
	}
	_, _ = fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
		<AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>secret-%[2]s</SecretAccessKey><SessionToken>token</SessionToken>
		<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), r.FormValue("RoleArn")+"-by-"+caller+r.FormValue("WebIdentityToken"))
}
