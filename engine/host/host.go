// Package host provides operating system helpers: paths, syncs, channels and a sleep (host.go), atomic writes
// and lock checks (files.go), and the search for a project's root (project.go).
package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Resolve returns path, cleaned. A relative path is joined to dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// IsWithin reports whether path is one of roots or is below one. All are clean and absolute.
func IsWithin(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		rest, found := strings.CutPrefix(path, root)
		return found && (rest == "" || rest[0] == '/' || root == "/")
	})
}

// MakeDir is like os.MkdirAll, but syncs the parent of each new directory.
func MakeDir(path string, mode fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(path, mode) // returns nil for a directory, and otherwise the appropriate error
	}
	parent := filepath.Dir(path)
	if err := MakeDir(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil { // another process may create it concurrently
		return err
	}
	return SyncDir(parent)
}

// SyncDir syncs the directory path. It ignores a permission error, which a write-only directory causes.
func SyncDir(path string) error {
	if err := Sync(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func Sync(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(SyncFile(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// SyncFile syncs file. It ignores the error of a file system that does not support syncing.
func SyncFile(file *os.File) error {
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Sleep waits for duration or until ctx is done, and returns ctx.Err().
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}

// Notify sends to channel unless that would block.
func Notify(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// IsClosed reports whether channel, to which nothing is sent, is closed.
func IsClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
