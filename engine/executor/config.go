package executor

import (
	"context"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/cache"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type Config struct {
	Flow    *engine.Flow
	Run     engine.RunInfo
	Actions []*action.Definition
	// History must be safe for concurrent reads.
	History engine.History
	// ArtifactDir is absolute, and is created on first use.
	ArtifactDir string
	// Log, if set, is called concurrently with masked output.
	Log func(engine.LogEntry)
	// Cache may be nil.
	Cache cache.Store
	// Hashes, if set, contains the hashes of files from earlier runs.
	Hashes *artifact.HashCache
	// ProcessLock, if set, guarantees that no other Runner executes this run.
	ProcessLock *os.File
	// Resources, if set, outlive the run. All Runners that share them must have the same ProcessLock.
	Resources *action.Resources
	// Remote is set if the run spans several machines.
	Remote Remote
	// Dotenv contains the .env variables that were uploaded with a cluster run. They override this machine's variables.
	Dotenv   map[string]string
	Subflows Subflows
	// Simulator, if set, replaces all side effects, including file access.
	Simulator Simulator
}

// Simulator replaces secrets and every action that has side effects.
type Simulator interface {
	// Perform returns the mocked outcome for the resolved args. All streams of its Result must be Inline.
	Perform(ctx context.Context, task engine.Task, definition *action.Definition, args action.Args) engine.Outcome
	Secret(name string) string
}

// Remote transfers files and results from other machines.
type Remote interface {
	cache.RemoteFiles
	// FetchPaths downloads the files of subflows whose paths occur in v.
	FetchPaths(v value.Value) error
	// FetchSensitive returns the unredacted result for recorded from the worker that ran the step.
	FetchSensitive(recorded *engine.Result) (*engine.Result, error)
	// FetchDeclared downloads the task's inputs and current outputs, and replaces each element with its local path.
	FetchDeclared(task engine.Task, inputs, outputs []string) error
}

// noopRemote is the Remote of a single-machine run.
type noopRemote struct{}

func (noopRemote) Fetch(*engine.Result, string) error { return nil }
func (noopRemote) FetchPaths(value.Value) error       { return nil }
func (noopRemote) FetchSensitive(recorded *engine.Result) (*engine.Result, error) {
	return recorded, nil
}
func (noopRemote) FetchDeclared(engine.Task, []string, []string) error { return nil }
func (noopRemote) LocateScript(path string) string                     { return path }
func (noopRemote) ToPortablePath(path string) string                   { return path }
