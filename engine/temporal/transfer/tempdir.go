package transfer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// tempPrefix starts the name of each temporary directory of a worker.
const tempPrefix = "ruflo-worker-files-"

// NewTempPath returns an unpredictable path in parent, which can be world-writable.
func NewTempPath(parent string) string {
	return filepath.Join(parent, tempPrefix+strings.ToLower(rand.Text()[:16]))
}

// RemoveStaleDirectories deletes the temporary directories of killed workers in dir. The archive has all their results.
func RemoveStaleDirectories(dir string) {
	entries, _ := os.ReadDir(dir) // the next run retries
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if directory, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_DIRECTORY, 0); err == nil {
			_, _ = RemoveUnlocked(directory), directory.Close()
		}
	}
}

// RemoveUnlocked deletes directory if this user owns it and no other worker has locked it.
func RemoveUnlocked(directory *os.File) error {
	var stat syscall.Stat_t
	if syscall.Flock(int(directory.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil ||
		syscall.Fstat(int(directory.Fd()), &stat) != nil || int(stat.Uid) != os.Geteuid() || stat.Nlink == 0 {
		return nil
	}
	return os.RemoveAll(directory.Name())
}

func LockDirectory(path string) (*os.File, error) {
	for {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		directory, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var stat syscall.Stat_t
		err = errors.Join(syscall.Flock(int(directory.Fd()), syscall.LOCK_SH), syscall.Fstat(int(directory.Fd()), &stat))
		if err == nil && int(stat.Uid) != os.Geteuid() {
			err = fmt.Errorf("%s belongs to another user", path)
		}
		if err == nil && stat.Nlink > 0 {
			return directory, nil
		}
		// If err is nil, another worker deleted the directory after it was opened.
		if err := errors.Join(err, directory.Close()); err != nil {
			return nil, err
		}
	}
}
