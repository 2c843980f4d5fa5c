package library

import (
	"os"
	"path/filepath"
	"testing"
)

func TestParseAddress(t *testing.T) {
	dir := t.TempDir()
	lock, cwd := &Lock{Path: filepath.Join(dir, LockName)}, filepath.Join(dir, "flows")
	if err := os.MkdirAll(filepath.Join(cwd, "odd@name"), 0o700); err != nil {
		t.Fatal(err)
	}
	for address, expected := range map[string]Pin{
		"https://example.com/a/b":               {URL: "https://example.com/a/b"},
		"https://example.com/a/b.git@release/1": {URL: "https://example.com/a/b.git", Ref: "release/1"},
		"git@example.com:a/b.git":               {URL: "git@example.com:a/b.git"},
		"git@example.com:b@v1":                  {URL: "git@example.com:b", Ref: "v1"},
		"ssh://git@example.com:22/b":            {URL: "ssh://git@example.com:22/b"},
		"/srv/b@v1":                             {URL: "/srv/b", Ref: "v1"},
		"../../b@v1":                            {URL: "../b", Ref: "v1"},
		"../a:b":                                {URL: "./a:b"},
		"odd@name":                              {URL: "flows/odd@name"},
		"odd@name@v1":                           {URL: "flows/odd@name", Ref: "v1"},
	} {
		if got, err := lock.ParseAddress(address, cwd); got != expected || err != nil {
			t.Errorf("%s returned %+v, %v; expected %+v", address, got, err, expected)
		}
	}
	for _, address := range []string{"https://token@example.com/b", "ssh://me:word@example.com/b@v1"} {
		if _, err := lock.ParseAddress(address, cwd); err == nil {
			t.Errorf("%s contains a credential, expected an error", address)
		}
	}
}
