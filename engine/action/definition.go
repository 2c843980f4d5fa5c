package action

import (
	"context"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Definition declares an action. Argument checks, error hints and the reference page are derived from Params and Fields.
type Definition struct {
	// Name is the builtin's name, such as "shell" or "file.copy".
	Name string
	Doc  string
	// Kind is engine.KindWork when empty.
	Kind   engine.Kind
	Params []Param
	// Fields are the result fields in addition to the common fields of every step.
	Fields []Field
	// Output is true if the result has .output, .lines, .json and .output_file.
	Output bool
	// ClusterOnly is true if a local run rejects the action before any step starts.
	ClusterOnly bool
	// Uncached is true if the action depends on the current state of files, so a cached result is never valid.
	Uncached bool
	// Check, if set, validates args at evaluation, after the type check. args may contain references.
	Check func(args Args) error
	// Scripts, if set, returns the paths in args of the files whose content is part of the action.
	Scripts func(args Args) []string
	// RunsProgram is true if the action may read any here() file in its arguments.
	RunsProgram bool
	// Programs, if set, returns the paths of files that the action may run for the resolved args. They count as
	// here() files do.
	Programs func(args Args) []string
	// Variables, if set, returns the names of the environment variables that the action reads for the resolved args.
	Variables func(args Args) []string
	// CheckResult, if set, returns the error that Run would return for args and the mocked result fields.
	CheckResult func(args, fields Args) error
	// DefaultRetries, if set, returns the retry count for a step that sets none.
	DefaultRetries func(args Args) int
	// Describe, if set, replaces the default text of [Describe]. args are masked, and have a string for each reference.
	Describe func(args Args) string
	// WarmUp, if set, may be called while a run starts, to create values of Attempt.SharedByRuns before Run needs them.
	WarmUp func(backendResources *Resources, processLock *os.File)
	// Run executes the action and returns the result fields, also on failure. When ctx is done, it must stop its work and then return.
	Run func(ctx context.Context, attempt *Attempt) (value.Dict, error)
}

// Param declares a parameter, which can be passed by position or keyword.
type Param struct {
	Name, Doc string
	Type      Type
	Required  bool
	// Default, if not nil, is applied before Run. A value.Secret is applied at evaluation, as if the flow had called secret().
	Default value.Value
	// Spliced is true if an interpolated string is passed as a value.Template, so that the action can separate data
	// from code. A reference that resolves to a string is passed as one part with OriginReference.
	Spliced bool
	// Path is true for paths or command words, in which an empty value cannot be a whole segment. See IsPath.
	Path bool
	// Pattern is true for a glob pattern, which is passed as for Spliced.
	Pattern bool
	// Removed is true if the action removes the paths. A computed path cannot end in a slash.
	Removed bool
	// Read and Written are true for files that resume and the cache treat as the step's inputs or outputs.
	Read, Written bool
	// Target is true for a path that the action writes, but that is not a Written output.
	Target bool
	// Exported is true if the action saves or sends the argument as a file that people may open. See ExportErrorField.
	Exported bool
}

// ExportErrorField is the result field that states why a step's output cannot be passed to an Exported parameter.
const ExportErrorField = "export_error"

// IsModified reports whether the action writes or removes the paths.
func (p Param) IsModified() bool { return p.Target || p.Written || p.Removed }

// ListPaths returns all strings in the resolved argument of a Read or Written parameter.
func (p Param) ListPaths(args Args) (paths []string) {
	if !p.Read && !p.Written {
		return nil
	}
	value.Walk(args.Get(p.Name), func(v value.Value) {
		switch v.(type) {
		case value.String, value.Template:
			if path, _ := value.Text(v); path != "" {
				paths = append(paths, path)
			}
		}
	})
	return paths
}

// IsPath reports whether the rules for paths apply to the parameter.
func (p Param) IsPath() bool { return p.Path || p.Pattern || p.Removed || p.Read || p.Written }

// Field declares a result field.
type Field struct {
	Name, Doc string
	// Type, if set, restricts the values that a mock may set.
	Type Type
	// Default, if not nil, is the field's value in a simulation whose mock omits it.
	// FailureDefault replaces it if the mock sets "error".
	Default, FailureDefault value.Value
	// LengthOf, if set, names a list field. If a mock sets that list, its length replaces both defaults.
	LengthOf string
	// IsPathList is true if the field is a list of local paths, which a cluster translates between machines.
	IsPathList bool
}

// Type is a bit set of value types. An optional parameter also accepts a literal None, which means omitted.
type Type uint

const (
	String Type = 1 << iota
	Int
	Float
	Bool
	List
	Dict
	Bytes
	Time
	// Nullable allows a reference to resolve to None.
	Nullable

	// Duration is the input of ParseDuration.
	Duration = String | Int | Float
	Any      = String | Int | Float | Bool | List | Dict | Bytes | Time | Nullable
)
