package registry

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
)

// ListScripts returns the sorted paths, below dir, of the files that a registry of dir evaluates.
func ListScripts(dir string) ([]string, error) {
	t, err := scanTree(dir)
	var paths []string
	for target, file := range t.files {
		relative, _ := strings.CutPrefix(target, file.mount.target+"/")
		paths = append(paths, filepath.Join(file.mount.path, relative))
	}
	slices.Sort(paths)
	return paths, err
}

// IsFlow reports whether an evaluated file is a flow and not a library. A flow may have no steps until it has
// parameter values or its globs match files.
func IsFlow(flow *engine.Flow, defaultName string) bool {
	declared := flow.Settings.Name != defaultName || flow.Settings.Schedule != "" || flow.Settings.Description != ""
	return declared || len(flow.Steps)+len(flow.Triggers)+len(flow.Params)+len(flow.Inputs.Globs) > 0
}
