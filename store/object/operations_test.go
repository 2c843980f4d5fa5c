package object

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

func newSignedClient(t *testing.T) *Client {
	t.Helper()
	t.Setenv("AWS_ACCESS_KEY_ID", "ENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret-ENV")
	client, err := NewClient(os.Getenv)
	requireNoError(t, err)
	return client
}

func putText(t *testing.T, client *Client, key, text string, ifNew bool) error {
	_, err := client.Put(t.Context(), Location{"bucket", key}, Upload{Content: strings.NewReader(text), Size: int64(len(text)), IfNew: ifNew})
	return err
}

func assertText(t *testing.T, client *Client, key, expected string) {
	t.Helper()
	content, _, err := client.Get(t.Context(), Location{"bucket", key})
	requireNoError(t, err)
	actual, err := io.ReadAll(content)
	requireNoError(t, errors.Join(err, content.Close()))
	if string(actual) != expected {
		t.Errorf("key %q has %q, expected %q", key, actual, expected)
	}
}

func TestConditionalPutRetriesAfterErrors(t *testing.T) {
	for name, faults := range map[string][]fault{
		"500 after storing":  {{http.StatusInternalServerError, "InternalError", true}},
		"400 after storing":  {{http.StatusBadRequest, "BadGateway", true}},
		"500 before storing": {{http.StatusInternalServerError, "InternalError", false}},
		"409 twice":          {{http.StatusConflict, "ConditionalRequestConflict", false}, {http.StatusConflict, "OperationAborted", false}},
	} {
		t.Run(name, func(t *testing.T) {
			newMockServer(t, "").faults = faults
			client := newSignedClient(t)
			requireNoError(t, putText(t, client, "launch", "first", true))
			for _, text := range []string{"second", "first"} {
				if err := putText(t, client, "launch", text, true); !errors.Is(err, fs.ErrExist) {
					t.Errorf("another conditional Put of %q returned %v, expected fs.ErrExist", text, err)
				}
			}
			assertText(t, client, "launch", "first")
		})
	}
}

func TestKeysAreLiteral(t *testing.T) {
	keys := []string{
		" ", "\t\n", "/leading", "a//b", "a/../b", "./c", "..", "trailing/", "a b+c%20d", "q?x=1#y", "line\r\nbreak", "\x01",
		"日本語/🙂", `back\slash`, "x" + keyPadding, strings.Repeat("k", maxKeyBytes),
	}
	for _, pathPrefix := range []string{"", "/storage/v1/s3"} {
		t.Run("endpoint path "+pathPrefix, func(t *testing.T) {
			server := newMockServer(t, pathPrefix)
			client := newSignedClient(t)
			for _, key := range keys {
				requireNoError(t, putText(t, client, key, "of "+key, false))
				assertText(t, client, key, "of "+key)
			}
			var listed []string
			for info, err := range client.List(t.Context(), Location{Bucket: "bucket"}, true) {
				requireNoError(t, err)
				location, err := ParseLocation(info.String())
				requireNoError(t, errors.Join(err, client.Delete(t.Context(), location)))
				listed = append(listed, info.Key)
			}
			if expected := slices.Sorted(slices.Values(keys)); !slices.Equal(listed, expected) || len(server.objects) > 0 {
				t.Errorf("listed %q, expected %q; %d objects remain", listed, expected, len(server.objects))
			}
		})
	}
}
