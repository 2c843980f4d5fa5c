package library

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrMismatch is wrapped by the error for content whose hash differs from the pin's.
var ErrMismatch = errors.New("does not match the hash in " + LockName)

// Dir returns the cache directory of the pin's files.
func (p Pin) Dir() (string, error) {
	cache, err := getCacheDir()
	return filepath.Join(cache, strings.TrimPrefix(p.Hash, hashPrefix)), err
}

func getCacheDir() (string, error) {
	dir := os.Getenv("RUFLO_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no cache directory for libraries (%w); set RUFLO_CACHE", err)
		}
		dir = filepath.Join(base, "ruflo")
	}
	return filepath.Abs(filepath.Join(dir, "libraries"))
}

// Check compares the cached copy with the pin. It returns fs.ErrNotExist if there is no copy.
func (p Pin) Check() error {
	dir, err := p.Dir()
	if err != nil {
		return err
	}
	hash, err := hashDirectory(dir)
	if err == nil && hash != p.Hash {
		return fmt.Errorf("the cached copy was changed and %w; delete %s to fetch it again", ErrMismatch, dir)
	}
	return err
}

type noDownloadsKey struct{}

// ForbidDownloads returns a context in which [Lock.Fetch] fails for a library that is not in the cache.
func ForbidDownloads(ctx context.Context) context.Context {
	return context.WithValue(ctx, noDownloadsKey{}, true)
}

// Fetch ensures that pin.Dir contains exactly the pinned files. It calls onDownload before a download.
func (l *Lock) Fetch(ctx context.Context, pin Pin, onDownload func()) error {
	err := pin.Check()
	if errors.Is(err, fs.ErrNotExist) {
		if ctx.Value(noDownloadsKey{}) != nil {
			return errors.New(`the library is not downloaded yet; "ruflo validate FILE" downloads it`)
		}
		onDownload()
		_, err = l.installRevision(ctx, pin, pin.Commit)
	}
	return err
}

// Resolve fetches the commit that pin.URL and pin.Ref currently name, and returns the complete pin.
func (l *Lock) Resolve(ctx context.Context, pin Pin) (Pin, error) {
	if err := checkRef(pin.Ref); err != nil {
		return pin, err
	}
	return l.installRevision(ctx, Pin{URL: pin.URL, Ref: pin.Ref}, cmp.Or(pin.Ref, "HEAD"))
}

// installRevision adds revision to the cache if its hash is pin.Hash or pin.Hash is empty.
// The final rename is atomic, so processes need no lock.
func (l *Lock) installRevision(ctx context.Context, pin Pin, revision string) (Pin, error) {
	tempDir, err := createTempDir()
	if err != nil {
		return pin, err
	}
	defer func() { _ = os.RemoveAll(tempDir) }() // leftover files are never read
	files, origin := filepath.Join(tempDir, "files"), repository{filepath.Join(tempDir, "git")}
	if pin.Commit, err = origin.fetchRevision(ctx, l.getRemoteURL(pin), revision); err != nil {
		return pin, err
	}
	if err := origin.extractCommit(ctx, pin.Commit, files); err != nil {
		return pin, err
	}
	hash, err := hashDirectory(files)
	if err != nil {
		return pin, err
	}
	if pin.Hash = cmp.Or(pin.Hash, hash); hash != pin.Hash {
		return pin, fmt.Errorf("commit %s of %s %w: it has %s, and the lock has %s", pin.Commit, pin.URL, ErrMismatch, hash, pin.Hash)
	}
	dir, err := pin.Dir()
	if err != nil {
		return pin, err
	}
	if err = os.Rename(files, dir); errors.Is(err, fs.ErrExist) {
		err = pin.Check()
	}
	return pin, err
}

func createTempDir() (tempDir string, err error) {
	cache, err := getCacheDir()
	if err != nil {
		return "", err
	}
	if err = os.MkdirAll(cache, 0o700); err == nil {
		tempDir, err = os.MkdirTemp(cache, ".fetch-")
	}
	if err != nil {
		return "", fmt.Errorf("cannot write to the library cache (%w); set RUFLO_CACHE to another directory", err)
	}
	return tempDir, nil
}

const hashPrefix = "sha256:"

// bytecodeDir is Python's bytecode cache. It is excluded from the hash, because running a script creates it.
const bytecodeDir = "__pycache__"

// hashDirectory hashes the path, type and content of every file under dir.
func hashDirectory(dir string) (string, error) {
	files, sum := os.DirFS(dir), sha256.New()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == bytecodeDir && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		description, err := describeFile(files, path)
		_, _ = fmt.Fprintf(sum, "%s\x00%s\x00", path, description) // writing to a hash cannot fail
		return err
	})
	return fmt.Sprintf("%s%x", hashPrefix, sum.Sum(nil)), err
}

func describeFile(files fs.FS, path string) (string, error) {
	info, err := fs.Lstat(files, path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		target, err := fs.ReadLink(files, path)
		return "link " + target, err
	}
	file, err := files.Open(path)
	if err != nil {
		return "", err
	}
	kind, sum := "file", sha256.New()
	if info.Mode()&0o100 != 0 {
		kind = "program"
	}
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%s %x", kind, sum.Sum(nil)), errors.Join(err, file.Close())
}
