// Package library pins git repositories of Starlark files and caches their content.
//
//   - lock.go reads and edits ruflo.lock, which contains a [Pin] for each library.
//   - address.go parses URL[@REF].
//   - cache.go manages the content-addressed cache directory that all projects share.
//   - git.go fetches the files of a commit with the git program.
package library

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

const LockName = host.LockFileName

// Standard is the name of the library that is built in.
const Standard = "std"

// Pin records the source, commit and content hash of a library.
type Pin struct {
	// URL is a git remote. A relative path starts at the lock file's directory.
	URL string `json:"url"`
	// Ref is the requested tag, branch or commit. Empty means the default branch.
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit"`
	Hash   string `json:"hash"`
}

// Lock is the content of a ruflo.lock.
type Lock struct {
	Path      string         `json:"-"`
	Libraries map[string]Pin `json:"libraries"`
}

// ReadLock reads the lock file at path. A missing file is an empty lock.
func ReadLock(path string) (*Lock, error) {
	content, err := os.ReadFile(path)
	if host.IgnoreNotExist(err) != nil {
		return nil, err
	}
	return ParseLock(path, content)
}

// ParseLock parses and validates content, the text of the lock file at path.
func ParseLock(path string, content []byte) (*Lock, error) {
	lock := &Lock{Path: path}
	if len(bytes.Trim(content, "\ufeff \t\r\n")) > 0 {
		if err := value.DecodeJSON(content, lock); err != nil {
			return nil, fmt.Errorf("%s: %w; look for an unfinished merge, or restore it from version control", path, err)
		}
	}
	if lock.Libraries == nil {
		lock.Libraries = map[string]Pin{}
	}
	for name, pin := range lock.Libraries {
		if err := errors.Join(CheckName(name), pin.validateFields()); err != nil {
			return nil, fmt.Errorf("%s, library %q: %w", path, name, err)
		}
	}
	return lock, nil
}

// CheckName rejects a name that is not valid in load("@name/...").
func CheckName(name string) error {
	if name == Standard {
		return errors.New("std is the built-in library; choose another name")
	}
	if !matchesPattern(`[A-Za-z0-9_][A-Za-z0-9_.-]*`, name) {
		return fmt.Errorf("%q is not a valid library name; use letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func (p Pin) validateFields() error {
	switch {
	case p.URL == "":
		return errors.New("url is missing")
	case !matchesPattern(`([0-9a-f]{40}|[0-9a-f]{64})`, p.Commit):
		return errors.New("commit must be 40 or 64 hexadecimal digits")
	case !matchesPattern(hashPrefix+`[0-9a-f]{64}`, p.Hash):
		return errors.New("hash must be " + hashPrefix + " and 64 hexadecimal digits")
	}
	return checkRef(p.Ref)
}

func checkRef(ref string) error {
	if strings.ContainsAny(ref, ":*^~? \t\n") || strings.IndexAny(ref, "-+") == 0 {
		return fmt.Errorf("%q is not a tag, a branch or a commit", ref)
	}
	return nil
}

// matchesPattern compiles pattern on each call, which avoids a start-up cost.
func matchesPattern(pattern, text string) bool {
	return regexp.MustCompile(`^` + pattern + `$`).MatchString(text)
}

// EditLock applies change to the lock file at path under an exclusive lock, and saves it if change succeeds.
func EditLock(path string, change func(*Lock) error) error {
	dirLock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	if err := dirLock.Lock(); err != nil {
		return fmt.Errorf("cannot lock %s: %w", dirLock.Path(), err)
	}
	defer dirLock.Close()
	lock, err := ReadLock(path)
	if err != nil {
		return err
	}
	if err := change(lock); err != nil {
		return err
	}
	return lock.writeFile()
}

func (l *Lock) writeFile() error {
	content, err := json.Marshal(l, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return host.WriteFile(l.Path, append(content, '\n'), 0o666)
}
