package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// A protectedDirectory cannot be removed, and neither can its ancestors.
type protectedDirectory struct{ path, description string }

func listProtectedDirectories(attempt *action.Attempt) []protectedDirectory {
	return []protectedDirectory{
		{"/", "the root directory"},
		{attempt.Getenv("HOME"), "the home directory"},
		{os.Getenv("HOME"), "the home directory"},
		{filepath.Dir(attempt.Run().File), "the flow's directory"},
		{attempt.Workdir, "the flow's working directory"},
	}
}

// checkUnprotected compares inodes, because symbolic links and case folding make several paths equivalent.
func checkUnprotected(path string, protected []protectedDirectory) error {
	entry, err := os.Lstat(path)
	if err != nil || entry.Mode().IsRegular() {
		return nil
	}
	for _, directory := range protected {
		if directory.path != "" && isAncestor(entry, directory.path) {
			return action.Permanent(fmt.Errorf("cannot remove %s: it is, or contains, %s", path, directory.description))
		}
	}
	return nil
}

// checkLikeRm rejects a name that rm rejects, or for which rm would not remove
// path. path is the cleaned, absolute form of name, which is relative to workdir.
func checkLikeRm(workdir, name, path string) error {
	if base := filepath.Base(name); base == "." || base == ".." {
		return action.Permanent(fmt.Errorf("cannot remove %s: its last segment is %q", name, base))
	}
	uncleaned := name
	if !filepath.IsAbs(name) {
		uncleaned = workdir + "/" + name
	}
	if uncleaned == path {
		return nil
	}
	actual, actualErr := os.Lstat(strings.TrimRight(uncleaned, "/"))
	cleaned, cleanedErr := os.Lstat(path)
	switch {
	case actualErr != nil && cleanedErr != nil:
		return nil
	case actualErr != nil || cleanedErr != nil || !os.SameFile(actual, cleaned):
		return action.Permanent(fmt.Errorf(`cannot remove %s: ".." follows a symbolic link or a directory that does not exist`, name))
	case strings.HasSuffix(name, "/") && !isDir(path):
		return action.Permanent(fmt.Errorf("cannot remove %s: it ends in a slash but is not a directory", name))
	}
	return nil
}

// resolveRemovablePaths returns the absolute paths in argument, or an error if one must not be removed.
func resolveRemovablePaths(attempt *action.Attempt, argument string) ([]string, error) {
	paths, err := resolvePaths(attempt, argument)
	names, _ := attempt.Args.Texts(argument) // resolvePaths reports the error
	protected := listProtectedDirectories(attempt)
	for i := 0; err == nil && i < len(paths); i++ {
		err = cmp.Or(checkUnprotected(paths[i], protected), checkLikeRm(attempt.Workdir, names[i], paths[i]))
	}
	return paths, err
}

func runDelete(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	paths, err := resolveRemovablePaths(attempt, "path")
	if err != nil {
		return nil, err
	}
	isPattern := newPatternDetector(attempt)
	var present []string
	for _, path := range paths {
		switch _, err := os.Lstat(path); {
		case err == nil:
			present = append(present, path)
		case !errors.Is(err, fs.ErrNotExist) || isPattern(path):
			return nil, wrapStatError(attempt, path, err)
		}
	}
	t := &transfer{ctx, attempt, map[string]bool{}}
	for i, path := range present {
		if err := t.remove(path); err != nil {
			return newPathsField(present[:i]...), err
		}
		t.dirtyDirs[filepath.Dir(path)] = true
	}
	return newPathsField(present...), t.sync()
}

// newPatternDetector returns a function that reports whether a missing path is probably a glob pattern. In a path from
// data, only a "*" that matches a file counts.
func newPatternDetector(attempt *action.Attempt) func(path string) bool {
	_, isList := attempt.Args.Get("path").(value.List)
	isLiteral := attempt.HasLiteralWildcard("path")
	return func(path string) bool {
		if !isLiteral {
			return strings.Contains(path, "*") && hasMatches(attempt.Workdir, path)
		}
		return hasWildcard(attempt, path) && (!isList || hasMatches(attempt.Workdir, path))
	}
}

// hasMatches reports whether path, read as a pattern below workdir, matches any file.
func hasMatches(workdir, path string) bool {
	matches, _ := artifact.Glob(workdir, value.String(strings.TrimPrefix(path, workdir+"/")))
	list, _ := matches.(value.List)
	return len(list) > 0
}

func (t *transfer) remove(path string) error {
	if err := context.Cause(t.ctx); err != nil {
		return err
	}
	t.attempt.RecordHeartbeat()
	return os.RemoveAll(path)
}
