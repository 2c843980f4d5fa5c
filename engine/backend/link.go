package backend

import (
	"path/filepath"
	"strings"
)

// Link is a directory of flows that a server reached through a symbolic link.
// It keeps the flows' default names the same when the link is repointed.
type Link struct {
	// Path is the directory as the server reaches it, with its links unresolved.
	Path string `json:"path"`
	// NamePrefix replaces a target at the start of a flow's default name.
	NamePrefix string `json:"name_prefix"`
	// Targets are the real directories that Path has resolved to.
	Targets []string `json:"targets"`
}

// FindLinkedName returns the default name of the flow in file, or "" if file is
// in no target of links. The innermost target decides. If a Path already resolves
// to a directory that no server has recorded, that directory is a target too.
func FindLinkedName(links []Link, file string) (name string) {
	maxLength := 0
	for _, link := range links {
		current, _ := filepath.EvalSymlinks(link.Path) // "" if the link dangles
		for _, target := range append([]string{current}, link.Targets...) {
			if rest, isInside := strings.CutPrefix(file, target+"/"); isInside && len(target) > maxLength {
				maxLength, name = len(target), strings.TrimSuffix(filepath.Join(link.NamePrefix, rest), ".star")
			}
		}
	}
	return name
}
