package library

import (
	"encoding/json/v2"
	"maps"
	"path/filepath"
	"strings"
	"testing"
)

// A merge that keeps both entries must be an error, not a choice by position in the file.
func TestDuplicateLibraryIsRejected(t *testing.T) {
	pin := func(digit string) string {
		return `"tools": {"url": "../tools", "commit": "` + strings.Repeat(digit, 40) + `", "hash": "` + hashPrefix + strings.Repeat(digit, 64) + `"}`
	}
	_, err := ParseLock(LockName, []byte(`{"libraries": {`+pin("1")+`, `+pin("2")+`}}`))
	if err == nil || !strings.Contains(err.Error(), `"tools"`) {
		t.Errorf("got %v, expected an error that names the library", err)
	}
}

// FuzzLock checks that an accepted lock cannot inject a path or option, and survives a round trip.
func FuzzLock(f *testing.F) {
	f.Add("\ufeff" + `{"libraries": {"a": {"url": "../a", "ref": "v1", "commit": "` + strings.Repeat("a", 40) +
		`", "hash": "` + hashPrefix + strings.Repeat("0", 64) + `"}}}` + "\r\n")
	f.Add("<<<<<<< HEAD\n{}")
	f.Fuzz(func(t *testing.T, content string) {
		lock, err := ParseLock(LockName, []byte(content))
		if err != nil {
			if !strings.HasPrefix(err.Error(), LockName) {
				t.Fatalf("the error does not start with the file name: %v", err)
			}
			return
		}
		for name, pin := range lock.Libraries {
			if filepath.Base(name) != name || !filepath.IsLocal(name) || len(pin.Commit) != 40 || strings.HasPrefix(pin.Ref, "-") {
				t.Fatalf("accepted %q: %v", name, pin)
			}
		}
		encoded, _ := json.Marshal(lock)
		if reparsed, err := ParseLock(LockName, encoded); err != nil || !maps.Equal(reparsed.Libraries, lock.Libraries) {
			t.Fatalf("%s was parsed as %v, %v", encoded, reparsed, err)
		}
	})
}
