package engine

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

type Params struct {
	// Typed contains values from JSON. Text contains String values from the command line, which are parsed according to
	// each parameter's type and override Typed.
	Typed value.Dict `json:"Typed"`
	Text  value.Dict `json:"Text"`
}

// Loader evaluates a flow file.
type Loader func(ctx context.Context, request LoadRequest) (*Flow, error)

// LoadRequest contains every input of an evaluation except files.
type LoadRequest struct {
	// File is absolute. Root is the directory that contains the workspace; a flow's default name is its path relative
	// to Root.
	File, Root string
	// DefaultName, if set, is the flow's default name instead of that path.
	DefaultName   string
	RunID         string
	Time, Started time.Time
	Params        Params
	// Recorded, on resume, supplies the parameters that the flow still declares and, unless Refresh is true, the
	// results of env(), glob() and state.get(). Missing values are read during the evaluation.
	Recorded *Inputs
	Refresh  bool
	// Pinned is true if sources are read from Recorded instead of from disk.
	Pinned bool
	// Scripts maps absolute paths to script contents that override the files on disk.
	Scripts map[string][]byte
	// UnsavedFiles maps absolute paths to the texts in an editor, which override the source files on disk.
	UnsavedFiles map[string]string
	// DisplayDir is the directory to which paths in messages are relative. It defaults to the working directory.
	DisplayDir string
	// Describe is true if only the graph is needed, for validate, graph and help: a missing required parameter gets a
	// placeholder of its type. If the evaluation fails, the flow is returned with the error and contains the Params
	// declared before it.
	Describe bool
	// Form, with Describe, is true for the values in a start form: an invalid one sets Param.Error and is otherwise
	// ignored, as is one for an undeclared parameter. It also sets the fields of Flow that come from syntax alone.
	Form bool
	// ProjectOnly is true if only Flow.Project is needed. File is then not read, and need not exist.
	ProjectOnly bool
	// State reads a flow's stored state. It is nil if there is no stored state.
	State func(flow, key string) (value value.Value, found bool, err error)
	// Print, if not nil, receives the script's print() output, and notices such as a changed variable.
	Print func(line string)
}

// FormatPlaceholder returns the value that Describe gives to the required string parameter name.
func FormatPlaceholder(name string) string { return strings.ToUpper(name) }

// GetDefaultName returns the name of the flow if it declares none.
func (r LoadRequest) GetDefaultName() string {
	if r.DefaultName != "" {
		return r.DefaultName
	}
	name, err := filepath.Rel(r.Root, r.File)
	if r.Root == "" {
		name = filepath.Base(r.File)
	} else if err != nil {
		name = r.File
	}
	return strings.TrimSuffix(filepath.ToSlash(name), ".star")
}
