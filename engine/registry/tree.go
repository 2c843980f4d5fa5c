package registry

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// mount is a real directory that is served at path. The two differ if path contains a symbolic link.
type mount struct{ path, target string }

// isCurrent reports whether path still resolves to target.
func (m mount) isCurrent() bool {
	if m.path == m.target {
		return true
	}
	target, _ := filepath.EvalSymlinks(m.path)
	return target == m.target
}

// tree is the result of one scan of the served directory.
type tree struct {
	// mounts are the served directory, then the linked directories below it.
	mounts []mount
	// files are the scripts, by their path in a mount's target.
	files map[string]treeFile
}

type treeFile struct {
	mount   mount
	version fileVersion
}

// scanTree finds the scripts under dir. It follows symbolic links to directories,
// and visits each real directory once. It skips what it cannot read below dir.
func scanTree(dir string) (tree, error) {
	t := tree{files: map[string]treeFile{}}
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return t, err
	}
	t.mounts = []mount{{dir, target}}
	for i := 0; i < len(t.mounts); i++ { // walkMount appends
		if err := t.walkMount(t.mounts[i]); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *tree) walkMount(m mount) error {
	return filepath.WalkDir(m.target, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case runs.IsOverload(err):
			return err
		case err != nil || path == m.target:
		case entry.Name()[0] == '.' || entry.Name() == "node_modules":
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.IsDir():
			if slices.ContainsFunc(t.mounts, func(other mount) bool { return other.target == path }) {
				return filepath.SkipDir
			}
		case entry.Type() == fs.ModeSymlink && host.IsDirectory(path):
			t.addMount(filepath.Join(m.path, strings.TrimPrefix(path, m.target)))
		case strings.HasSuffix(path, ".star") && !host.IsTestFile(path) && !host.IsProjectFile(path):
			t.files[path] = treeFile{m, readFileVersion(path)}
		}
		return nil
	})
}

// addMount follows the link at path, unless its target is scanned anyway or contains the served directory.
func (t *tree) addMount(path string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || host.IsWithin(t.mounts[0].target, target) || slices.ContainsFunc(t.mounts, func(m mount) bool { return m.containsScanned(target) }) {
		return
	}
	t.mounts = append(t.mounts, mount{path, target})
}

// containsScanned reports whether walking m reaches the real directory dir.
func (m mount) containsScanned(dir string) bool {
	rest := strings.TrimPrefix(dir, m.target) + "/"
	return host.IsWithin(dir, m.target) && !strings.Contains(rest, "/.") && !strings.Contains(rest, "/node_modules/")
}
