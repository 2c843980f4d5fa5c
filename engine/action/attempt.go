package action

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Attempt is the input of Definition.Run. Its methods are safe for concurrent use.
type Attempt struct {
	Runtime
	Args Args
	// Declared is the action with its unresolved arguments.
	Declared    *engine.Action
	RunID, Step string
	// Number starts at 1.
	Number int
	// Key is the idempotency key.
	Key string
	// Workdir is absolute.
	Workdir string
	// CheckPath, if set, rejects a path that is invalid for argument on this machine.
	CheckPath func(argument, path string) error
	// RunResources and BackendResources store the values of Shared and SharedByRuns.
	RunResources, BackendResources *Resources
}

// Runtime is the interface that the executor provides to an attempt.
type Runtime interface {
	Run() engine.RunInfo
	// Environ returns the environment for a process, without the action's env argument.
	Environ() ([]string, error)
	// Getenv looks up name in flow(env=), the process environment and .env.
	Getenv(name string) string

	// Dir returns the attempt's artifact directory, which the first call creates.
	Dir() (string, error)
	// MarkDirReusable declares that no process can still write to Dir, so another attempt may reuse it if it is empty.
	MarkDirReusable()
	// MakeTempDir creates a directory that is removed, at the latest, when the run ends.
	MakeTempDir() (string, error)
	// IsEngineArtifact reports whether ruflo created path, and chose its mode, for a non-sensitive step of this run.
	IsEngineArtifact(path string) bool
	// AddImports reports the absolute paths of files that the action read and that are not in Args.
	AddImports(paths []string)

	// Stdout and Stderr write .output and .stderr, which are recorded verbatim and logged masked.
	Stdout() io.Writer
	Stderr() io.Writer
	// Output writes .output without logging it.
	Output() io.Writer
	// SetOutputFile sets .output to a complete, synced file. file.Path is absolute or relative to the artifact directory.
	SetOutputFile(file engine.Artifact)
	// SetOutputCharset sets the encoding of .output, .lines and .json. It must precede the first write to Output.
	SetOutputCharset(charset string)
	// Field streams a result field in its stored form. Above value.MaxValueBytes, writes succeed but the field is unavailable.
	Field(name string) io.Writer
	// WarnFunc returns a function that is valid until the run's shared resources are closed.
	WarnFunc() WarnFunc

	// AddSecret adds text to the run's mask, unless it is shorter than secret.MinSecretLength.
	AddSecret(text string)
	// Mask masks the run's secrets in text. An action needs it only before it truncates or transforms text.
	Mask(text string) string
	// ContainsSecret reports whether recording name verbatim would disclose a secret.
	ContainsSecret(name string) bool

	// RecordHeartbeat resets the heartbeat timeout, for an action that writes no output.
	RecordHeartbeat()
	// Killed returns a channel that is closed when the attempt must stop without a grace period.
	Killed() <-chan struct{}
	// ProcessLock returns nil, or a file that must stay open until all step processes have exited.
	ProcessLock() *os.File
}

// WarnFunc logs a warning about step. A back end displays it even if it displays no other log entries.
type WarnFunc func(step, message string)

// Path resolves path against Workdir.
func (a *Attempt) Path(path string) string { return host.Resolve(a.Workdir, path) }

// DatabaseArgument is the argument of ResolvePath for a file that is updated in place.
const DatabaseArgument = "database"

// ResolvePath is Path for a file that the action reads, writes or deletes. It returns the error of CheckPath.
func (a *Attempt) ResolvePath(argument, path string) (string, error) {
	if a.CheckPath != nil {
		return a.Path(path), a.CheckPath(argument, path)
	}
	return a.Path(path), nil
}

// MergeEnvironment returns base, a list of NAME=value, overridden by env. It does not modify base.
func MergeEnvironment(base []string, env value.Dict) ([]string, error) {
	if len(env) == 0 {
		return base, nil
	}
	merged := make([]string, 0, len(base)+len(env))
	for _, variable := range base {
		name, _, _ := strings.Cut(variable, "=")
		if _, replaced := env.Lookup(name); !replaced {
			merged = append(merged, variable)
		}
	}
	for _, entry := range env {
		text, err := value.Text(entry.Value)
		switch {
		case entry.Key == "" || strings.ContainsAny(entry.Key, "=\x00"):
			err = errors.New(`a variable's name cannot be empty or contain "="`)
		case strings.Contains(text, "\x00"):
			err = errors.New("the value contains a NUL byte; pass binary data with stdin= or .output_file")
		}
		if err != nil {
			return nil, Permanent(fmt.Errorf("env[%q] cannot be used: %w", entry.Key, err))
		}
		merged = append(merged, entry.Key+"="+text)
	}
	return merged, nil
}

// Resources stores one shared value of each type. The zero value is empty.
type Resources struct{ entries sync.Map }

type resourceEntry struct {
	mu    sync.Mutex
	value io.Closer
}

// Shared returns the run's instance of T, calling create until it succeeds once. The instance is closed when the run ends.
func (a *Attempt) Shared[T io.Closer](create func() (T, error)) (T, error) {
	return a.RunResources.GetOrCreate(create)
}

// SharedByRuns is Shared for an instance that all runs of the back end may use.
func (a *Attempt) SharedByRuns[T io.Closer](create func() (T, error)) (T, error) {
	return a.BackendResources.GetOrCreate(create)
}

// GetOrCreate returns the instance of T, calling create until it succeeds once.
func (r *Resources) GetOrCreate[T io.Closer](create func() (T, error)) (T, error) {
	stored, found := r.entries.Load(reflect.TypeFor[T]())
	if !found {
		stored, _ = r.entries.LoadOrStore(reflect.TypeFor[T](), &resourceEntry{})
	}
	entry := stored.(*resourceEntry)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if entry.value == nil {
		value, err := create()
		if err != nil {
			return value, err
		}
		entry.value = value
	}
	return entry.value.(T), nil
}

// Close closes all stored values, which must no longer be in use.
func (r *Resources) Close() error {
	var errs []error
	for _, entry := range r.entries.Range {
		if value := entry.(*resourceEntry).value; value != nil {
			errs = append(errs, value.Close())
		}
	}
	r.entries.Clear()
	return errors.Join(errs...)
}

// LiveResource is a shared value that may have state which Close would destroy, such as a background process.
type LiveResource interface{ IsLive() bool }

// HasLive reports whether a stored value is a live LiveResource.
func (r *Resources) HasLive() (found bool) {
	for _, stored := range r.entries.Range {
		entry := stored.(*resourceEntry)
		entry.mu.Lock()
		resource, isResource := entry.value.(LiveResource)
		entry.mu.Unlock()
		found = found || isResource && resource.IsLive()
	}
	return found
}
