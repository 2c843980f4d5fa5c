package store

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// project is the parent directory of the workspace. Paths below it are stored relative to it, so that the runs of
// a moved or copied project resume with that project's files.
type project string

func (s *Store) project() project { return project(filepath.Dir(s.workspace)) }

func (p project) relative(path string) string {
	if rest, isInside := strings.CutPrefix(path, string(p)+"/"); isInside {
		return "./" + rest
	}
	return path
}

func (p project) absolute(path string) string {
	if rest, isInside := strings.CutPrefix(path, "./"); isInside {
		return filepath.Join(string(p), rest)
	}
	return path
}

func convertInputPaths(inputs engine.Inputs, convert func(string) string) engine.Inputs {
	inputs.Sources, inputs.Scripts = slices.Clone(inputs.Sources), slices.Clone(inputs.Scripts)
	for i, source := range inputs.Sources {
		inputs.Sources[i].Path = convert(source.Path)
	}
	for i, script := range inputs.Scripts {
		inputs.Scripts[i] = convert(script)
	}
	inputs.ResolvedPaths = slices.Clone(inputs.ResolvedPaths)
	for i, found := range inputs.ResolvedPaths {
		path, _ := found.Value.(value.String)
		inputs.ResolvedPaths[i].Value = value.String(convert(string(path)))
	}
	inputs.Earlier = slices.Clone(inputs.Earlier)
	for i, earlier := range inputs.Earlier {
		inputs.Earlier[i] = convertInputPaths(earlier, convert)
	}
	return inputs
}
