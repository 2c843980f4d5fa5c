package store

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/engine/host"
)

const DirName = host.WorkspaceName

// Locate returns the absolute path of the workspace directory, which may not exist yet. explicitDir and flowFile
// may be empty, or relative to cwd.
func Locate(explicitDir, flowFile, cwd string) (string, error) {
	if explicitDir != "" {
		dir := host.Resolve(cwd, explicitDir)
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return "", fmt.Errorf("the workspace %s is a file; expected a directory", dir)
		}
		if inner := filepath.Join(dir, DirName); host.IsOwnedDirectory(inner) && !host.Exists(filepath.Join(dir, "format")) {
			return "", fmt.Errorf("%s contains a workspace but is not one; use %s", dir, inner)
		}
		return dir, nil
	}
	start := cwd
	if flowFile != "" {
		start = filepath.Dir(host.Resolve(cwd, flowFile))
	}
	dir := filepath.Join(host.FindWorkspaceParent(start, cwd), DirName)
	if _, err := os.Lstat(dir); err == nil && !host.IsOwnedDirectory(dir) {
		return "", fmt.Errorf("%s is not a directory that you own; select another workspace with --dir or RUFLO_DIR", dir)
	}
	return dir, nil
}
