package artifact

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// TimestampResolution is the maximum lag of a file's timestamp behind the clock.
const TimestampResolution = 10 * time.Millisecond

// Version is the stat data that changes with every write to a file.
type Version struct {
	device, inode     uint64
	size              int64
	modified, changed int64
}

// ReadVersion returns the version of the target of path, or the zero version on an error.
func ReadVersion(path string) Version { return statVersion(path, unix.Stat) }

// statVersion calls stat, which is unix.Stat or unix.Lstat. It returns the zero version on an error.
func statVersion(path string, stat func(string, *unix.Stat_t) error) Version {
	var info unix.Stat_t
	if stat(path, &info) != nil {
		return Version{}
	}
	return newVersion(&info)
}

func newVersion(info *unix.Stat_t) Version {
	return Version{uint64(info.Dev), info.Ino, info.Size, info.Mtim.Nano(), info.Ctim.Nano()}
}

// statPath is os.Stat without its allocations.
func statPath(path string) (info unix.Stat_t, err error) {
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Stat(path, &info)
	}
	if err != nil {
		err = &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return info, err
}

func readOpenVersion(file *os.File) (Version, error) {
	var info unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &info); err != nil {
		return Version{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return newVersion(&info), nil
}

// ChangeTime is the ctime, which programs cannot set.
func (v Version) ChangeTime() time.Time { return time.Unix(0, v.changed) }

// StableTime returns the time after which another write is certain to change v.
func (v Version) StableTime() time.Time { return computeStableTime(v.changed) }

// computeStableTime returns the time after which a write stores a later timestamp than the one in unixNanoseconds.
func computeStableTime(unixNanoseconds int64) time.Time {
	timestamp := time.Unix(0, unixNanoseconds)
	if timestamp.Nanosecond() == 0 {
		return timestamp.Add(2 * time.Second) // the file system stores whole seconds
	}
	return timestamp.Add(TimestampResolution)
}

// isRacy reports whether a write after now might leave v unchanged. It also checks the mtime, because some file
// systems have no ctime. An mtime in the future was set explicitly, and any write changes it.
func (v Version) isRacy(now time.Time) bool {
	cutoff := now.Add(-racyMargin)
	return !v.StableTime().Before(cutoff) || v.modified <= now.UnixNano() && !computeStableTime(v.modified).Before(cutoff)
}

// ListVersions returns the versions of root itself and of the files and directories of t.
func (t *Tree) ListVersions(root string) []Version {
	versions := []Version{statVersion(root, unix.Lstat)}
	for _, path := range t.Directories {
		versions = append(versions, ReadVersion(path))
	}
	return append(versions, t.versions...)
}

func FindNewestVersion(versions []Version) Version {
	return slices.MaxFunc(versions, func(a, b Version) int { return a.ChangeTime().Compare(b.ChangeTime()) })
}

// ListVersions returns nil if path does not exist.
func ListVersions(path string) []Version {
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	var files Tree
	_ = files.Add(path) // recordOutputs reports an unreadable output
	return files.ListVersions(path)
}
