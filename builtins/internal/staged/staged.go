// Package staged writes a file under a temporary name and renames it when it is complete and synced.
package staged

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// ResolvePath validates path, the value of argument, and makes it absolute.
func ResolvePath(attempt *action.Attempt, argument, path string) (string, error) {
	switch {
	case path == "":
		return "", action.Permanent(fmt.Errorf("%s is an empty path", argument))
	case strings.Contains(path, "\x00"):
		return "", action.Permanent(fmt.Errorf("%s contains a NUL byte, which is invalid in a path", argument))
	case path == "~" || strings.HasPrefix(path, "~/"):
		return "", action.Permanent(fmt.Errorf(`%s: only a shell expands the ~ in %s; write env("HOME") + %q`, argument, path, path[1:]))
	}
	return attempt.ResolvePath(argument, path)
}

// ResolveFilePath is ResolvePath for an argument that names an output file.
func ResolveFilePath(attempt *action.Attempt, argument string) (string, error) {
	name := attempt.Args.String(argument)
	if strings.HasSuffix(name, "/") {
		return "", action.Permanent(fmt.Errorf("%s names a directory, not a file", name))
	}
	return ResolvePath(attempt, argument, name)
}

// PrepareTemporaryPath returns an unused path in the directory of target. The path is the same for every attempt of a
// step, so a retry removes the file that a crash left.
func PrepareTemporaryPath(attempt *action.Attempt, target string) string {
	digest := engine.Digest([]byte(attempt.RunID + "\n" + attempt.Step + "\n" + target))
	name := filepath.Join(filepath.Dir(target), ".ruflo-"+digest[:16]+".part")
	_ = os.Remove(name) // creating the file reports any error other than a missing file
	return name
}

// Create creates the temporary file for target, and its parent directories. An existing target keeps its mode, and a
// symbolic link is followed. A new file has mode minus the umask.
func Create(attempt *action.Attempt, target string, mode fs.FileMode) (*host.PendingFile, error) {
	existing, err := os.Stat(target)
	switch {
	case err != nil:
		existing, err = nil, MakeDir(filepath.Dir(target))
	case existing.IsDir():
		err = action.Permanent(fmt.Errorf("%s is a directory; expected a file path", target))
	case !existing.Mode().IsRegular():
		err = action.Permanent(fmt.Errorf("%s is a device, pipe or socket, and will not be replaced by a file", target))
	default:
		mode &= existing.Mode()
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return nil, err
	}
	file, err := host.CreatePending(PrepareTemporaryPath(attempt, target), target, mode.Perm())
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", target, errors.Unwrap(err))
	}
	if existing != nil {
		if stat, ok := existing.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(stat.Uid), int(stat.Gid)) // requires privileges
		}
		_ = file.Chmod(existing.Mode().Perm()) // some file systems have no modes
	}
	return file, nil
}

func MakeDir(path string) error {
	err := host.MakeDir(path, 0o777)
	if errors.Is(err, syscall.ENOTDIR) {
		pathErr, _ := errors.AsType[*fs.PathError](err)
		return action.Permanent(fmt.Errorf("%s is a file, where a directory is expected", pathErr.Path))
	}
	return err
}
