package host

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
)

// The names that mark a project's root directory.
const (
	LockFileName  = "ruflo.lock"
	WorkspaceName = ".ruflo"
)

// FindProjectRoot returns the root of the project that contains the absolute
// path dir: the directory of the nearest project file, or else of the nearest lock
// file, or else of the default workspace. The result is dir or one of its ancestors.
func FindProjectRoot(dir string) string {
	if projectFile := FindProjectFile(dir); projectFile != "" {
		return filepath.Dir(projectFile)
	}
	if lockFile := FindLockFile(dir); lockFile != "" {
		return filepath.Dir(lockFile)
	}
	cwd, _ := syscall.Getwd() // has no symbolic links, like a flow's path; "" matches no directory
	parent, _ := findExistingOrDefaultParent(dir, cwd)
	return parent
}

// FindLockFile returns the path of the nearest lock file at or above dir, or "".
func FindLockFile(dir string) string {
	for ancestor := range Ancestors(dir) {
		path := filepath.Join(ancestor, LockFileName)
		if info, err := os.Stat(path); err == nil && IsTrustedFile(ancestor, info) {
			return path
		}
	}
	return ""
}

// FindWorkspaceParent returns the nearest directory at or above dir that has a
// workspace. If none has, it returns where the first run creates one: beside the project
// file, or else in cwd if that is an ancestor of dir other than "/", or else in dir.
func FindWorkspaceParent(dir, cwd string) string {
	parent, hasWorkspace := findExistingOrDefaultParent(dir, cwd)
	if hasWorkspace {
		return parent
	}
	if projectFile := FindProjectFile(dir); projectFile != "" {
		return filepath.Dir(projectFile)
	}
	return parent
}

// findExistingOrDefaultParent is FindWorkspaceParent for a directory that has no project file.
func findExistingOrDefaultParent(dir, cwd string) (parent string, hasWorkspace bool) {
	parent = dir
	for ancestor := range Ancestors(dir) {
		if IsOwnedDirectory(filepath.Join(ancestor, WorkspaceName)) {
			return ancestor, true
		}
		if ancestor == cwd && cwd != "/" {
			parent = cwd
		}
	}
	return parent, false
}

// Ancestors yields dir and then each directory above it.
func Ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for current := dir; yield(current) && filepath.Dir(current) != current; {
			current = filepath.Dir(current)
		}
	}
}

// IsTrustedFile is false for another user's file in a sticky directory such as
// /tmp, which must not control what this user runs.
func IsTrustedFile(dir string, file fs.FileInfo) bool {
	if isOwned(file) {
		return true
	}
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&fs.ModeSticky == 0
}

// IsOwnedDirectory reports whether path is a directory of the effective user. A
// workspace must be one, so that no user runs what another stored, and sudo
// leaves no files that lock the owner out.
func IsOwnedDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && isOwned(info)
}

func isOwned(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
