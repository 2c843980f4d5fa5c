package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// temporaryPrefix starts the name of a file that is still being written.
const temporaryPrefix = ".partial-"

// directory is a Store in a file system directory.
type directory string

func (d directory) String() string { return string(d) }

func (d directory) LocalPath(key string) string { return filepath.Join(string(d), key) }

func (d directory) Put(_ context.Context, key string, object Object) error {
	if err := checkKey(key); err != nil {
		return err
	}
	path := d.LocalPath(key)
	if err := host.MakeDir(filepath.Dir(path), selectDirMode(filepath.Dir(path))); err != nil {
		return err
	}
	file, err := writePending(path, object)
	if err != nil {
		return err
	}
	defer file.Discard()
	if !object.IfNew {
		err = file.Commit()
	} else if err = errors.Join(file.Sync(), file.Close()); err == nil {
		err = os.Link(file.Name(), path) // unlike rename, this fails if path exists
	}
	if err != nil {
		return err
	}
	return host.SyncDir(file.Dir())
}

// writePending writes object to a temporary file in the directory of path.
func writePending(path string, object Object) (*host.PendingFile, error) {
	mode := fs.FileMode(0o666)
	if object.Executable {
		mode = 0o777
	}
	file, err := host.CreatePending(filepath.Join(filepath.Dir(path), temporaryPrefix+rand.Text()), path, mode)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(file.File, object.Content); err != nil {
		file.Discard()
		return nil, err
	}
	return file, nil
}

// selectDirMode returns the mode for the new directory path: group-writable if its nearest existing ancestor has
// the setgid bit, and otherwise private.
func selectDirMode(path string) fs.FileMode {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return selectDirMode(filepath.Dir(path))
	case err == nil && info.Mode()&fs.ModeSetgid != 0:
		return 0o770
	}
	return 0o700
}

func (d directory) Open(_ context.Context, key string) (io.ReadCloser, bool, error) {
	if err := checkKey(key); err != nil {
		return nil, false, err
	}
	file, err := os.Open(d.LocalPath(key))
	if err != nil {
		return nil, false, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, false, errors.Join(err, file.Close())
	}
	return file, isExecutable(info), nil
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }

func (d directory) List(_ context.Context, key string) (names []string, err error) {
	entries, err := os.ReadDir(d.LocalPath(key))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			names = append(names, entry.Name())
		}
	}
	return names, host.IgnoreNotExist(err)
}

func (d directory) Delete(_ context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return host.IgnoreNotExist(os.Remove(d.LocalPath(key)))
}

func (d directory) Size(_ context.Context, key string) (size int64, err error) {
	err = filepath.Walk(d.LocalPath(key), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return host.IgnoreNotExist(err)
	})
	return size, err
}

func (d directory) DeleteAll(_ context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return os.RemoveAll(d.LocalPath(key))
}
