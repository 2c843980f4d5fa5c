package engine

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Project contains the options of project(). It is the zero value where there is no project file.
type Project struct {
	// File is the absolute path of project.star, and Root its directory.
	File, Root string
	Pools      map[string]Pool
	// MaxRuns is 0 if the server uses its default.
	MaxRuns int
	// KeepRuns and KeepFor are the default of flow(keep=).
	KeepRuns int
	KeepFor  time.Duration
	// URL is the address of the web UI, without a trailing slash.
	URL string
	// OnAlert is a function of one argument, or nil.
	OnAlert Function
	// Flow is the evaluation of File. It has no steps, and has the Workdir, Secrets and Inputs of OnAlert.
	Flow *Flow
	// Recorded is the part of a flow's Inputs from which a pinned evaluation restores the project.
	Recorded Inputs
}

// FormatRunURL returns the address of the page of the run id, or "" if the project has no URL.
func (p Project) FormatRunURL(id string) string {
	if p.URL == "" {
		return ""
	}
	return p.URL + "/runs/" + id // CheckName allows only characters that a path may contain
}

// ProjectKeyPrefix marks the entries of a flow's Inputs that its project file read.
// The two files may see different values, because their directories differ.
const ProjectKeyPrefix = "project "

// ListVariables returns the variables that the flow or its project file read. The flow's value has precedence.
func (in *Inputs) ListVariables() (variables value.Dict) {
	for _, entry := range in.Env {
		entry.Key = strings.TrimPrefix(entry.Key, ProjectKeyPrefix)
		if _, isListed := variables.Lookup(entry.Key); !isListed {
			variables = append(variables, entry)
		}
	}
	return variables
}

// LoadProject evaluates the nearest project file at or above the absolute path dir.
func (load Loader) LoadProject(ctx context.Context, dir string) (Project, error) {
	flow, err := load(ctx, LoadRequest{File: filepath.Join(dir, "flow.star"), RunID: "preview", ProjectOnly: true})
	if err != nil {
		return Project{}, err
	}
	return flow.Project, nil
}
