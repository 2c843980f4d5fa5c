package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Exists is false only if path is known not to exist. It does not follow a symbolic link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// IsDirectory follows a symbolic link.
func IsDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func IgnoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// WriteFile replaces path atomically and durably. A new file gets mode, less the umask.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, content, mode, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return SyncDir(dir)
}

// IsLocked reports whether the file path exists and has an exclusive lock. It briefly acquires a
// shared lock, so concurrent calls do not affect each other.
func IsLocked(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	acquired, err := probe.TryRLock()
	_ = probe.Unlock()
	return !acquired && err == nil
}

// PendingFile is a temporary file that is renamed to its target once it is complete. Use it instead
// of WriteFile if the caller decides whether to sync, or if the target's name may be so long that a
// temporary name cannot be derived from it.
type PendingFile struct {
	*os.File
	target    string
	isRenamed bool
}

// CreatePending creates the file temporary, which must be in the file system of target and must not exist.
func CreatePending(temporary, target string, mode fs.FileMode) (*PendingFile, error) {
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	return &PendingFile{File: file, target: target}, nil
}

// Rename closes the file and renames it to its target, without syncing.
func (f *PendingFile) Rename() error {
	if err := f.Close(); err != nil {
		return err
	}
	err := os.Rename(f.Name(), f.target)
	f.isRenamed = err == nil
	return err
}

// Commit syncs the file and renames it. The new name is durable once the caller has synced Dir.
func (f *PendingFile) Commit() error {
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Rename()
}

func (f *PendingFile) Dir() string { return filepath.Dir(f.target) }

// Discard closes and removes the temporary file, if it has not been renamed.
func (f *PendingFile) Discard() {
	if !f.isRenamed {
		_, _ = f.Close(), os.Remove(f.Name())
	}
}
