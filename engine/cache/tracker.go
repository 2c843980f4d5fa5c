package cache

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Store persists one flow's cache entries between runs.
type Store interface {
	// Get returns the entry for key, with its files copied to this run's artifact
	// directory. On a miss, latest is the key of the step's newest entry.
	Get(step string, key engine.Fingerprint) (hit *engine.CacheEntry, latest engine.Fingerprint, err error)
	Put(entry engine.CacheEntry) error
	// Sync returns when all entries passed to Put are durable.
	Sync() error
	// HashKey returns the private, persistent HMAC key for secrets.
	HashKey() ([]byte, error)
}

// RemoteFiles provides access to the files of a run that spans several machines.
type RemoteFiles interface {
	// Fetch downloads the files for field of result into the artifact directory.
	Fetch(result *engine.Result, field string) error
	// LocateScript returns the path of this machine's copy of an uploaded file, or else path.
	LocateScript(path string) string
	// ToPortablePath converts a local path to the form that is equal on all machines.
	ToPortablePath(path string) string
}

// Options are the inputs of a Tracker. Store may be nil.
type Options struct {
	Store       Store
	Run         engine.RunInfo
	Remote      RemoteFiles
	Environment secret.Environment
	Mask        *secret.Mask
	Artifacts   *artifact.Directory
	// Hashes may outlive the run. If it is nil, the Tracker creates one.
	Hashes *artifact.HashCache
}

// Tracker is the state that the Records of one run share. The zero value,
// which a simulation uses, records and caches nothing.
type Tracker struct {
	Options
	// privateHashes contains the hashes that must not be written to disk, or that no later run can use.
	privateHashes artifact.HashCache
	treeDigests   artifact.TreeDigests
	scriptSet
	// derivesKeys is true if a cache key may depend on the result of an uncached step.
	derivesKeys bool

	hashKey   func() ([]byte, error)
	dotenv    func() map[string]string
	dotenvKey func() (engine.Fingerprint, error)
}

func NewTracker(flow *engine.Flow, options Options) *Tracker {
	t := &Tracker{Options: options, derivesKeys: options.Store != nil && (options.Run.ParentRun != "" || mayUseCache(flow))}
	t.Hashes = cmp.Or(t.Hashes, &t.privateHashes)
	t.hashKey = sync.OnceValues(func() ([]byte, error) { return t.Store.HashKey() })
	t.dotenv = sync.OnceValue(t.Environment.NonSecretDotenv)
	t.dotenvKey = sync.OnceValues(func() (engine.Fingerprint, error) { return t.deriveDotenvKey(flow.Secrets) })
	t.AddScripts(flow.Inputs.Scripts)
	return t
}

// Close stops watching the run's artifact directories.
func (t *Tracker) Close() { t.treeDigests.Close() }

// mayUseCache searches the sources, because a function can declare a cached step at any
// time. A false negative only causes misses: a step with no digest has a unique key.
func mayUseCache(flow *engine.Flow) bool {
	return slices.ContainsFunc(flow.Inputs.Sources, func(source engine.Source) bool {
		return bytes.Contains(source.Content, []byte("cache")) || bytes.Contains(source.Content, []byte(action.Subflow.Name))
	})
}

// deriveDotenvKey returns the key part for the non-secret variables of .env.
func (t *Tracker) deriveDotenvKey(secretNames []string) (engine.Fingerprint, error) {
	var content []byte
	for _, name := range slices.Sorted(maps.Keys(t.dotenv())) {
		if !slices.Contains(secretNames, name) {
			content = strconv.AppendQuote(append(content, name...), t.dotenv()[name])
		}
	}
	if content == nil {
		return "", nil
	}
	key, err := t.hashKey()
	return engine.FingerprintPart(".env", computeHMAC(key, content)), err
}

// Resolver reads the values that a step references, without creating files.
type Resolver interface {
	// FindResult returns the unredacted result of step, which may be nil.
	FindResult(step string) (result *engine.Result, sensitive bool, err error)
	ListFields(result *engine.Result) []string
	// ReadReference returns the value of a Ref, Secret or RunError.
	ReadReference(reference value.Value) (value.Value, error)
}

// Record is the dependency record and cache key of one task.
type Record struct {
	Tracker  *Tracker
	Resolver Resolver
	Flow     *engine.Flow
	Task     engine.Task
	Step     *engine.Step
	// Action is the action of the task's stage, or nil if the stage resolves a returned value.
	Action *engine.Action
	// HasChildren is true if an earlier stage declared children. Uncached is Definition.Uncached.
	HasChildren, Uncached bool
	// Inputs and Outputs are the declared paths, absolute. FlowEnv is flow(env=), resolved.
	Inputs, Outputs []string
	FlowEnv         value.Dict
	// Dependencies is set by RecordDependencies, and is nil if the task has none.
	Dependencies *engine.Dependencies
	// MissReason is set by LookUp if the cache has no usable entry.
	MissReason string

	key         engine.Fingerprint
	inputStates []inputState
	// writtenPaths are the Written arguments of an uncached action.
	writtenPaths []string
	// imports are the files that the action reported reading. importChanged is true if one was modified during the attempt.
	imports       []engine.Input
	importChanged bool
}

// SelectHashCache returns the cache for the files at or below path. It keeps the hashes in memory if the task is
// sensitive, or if path is an artifact or contains a secret, because the run records no digest of such a path.
func (r *Record) SelectHashCache(path string) *artifact.HashCache {
	if r.Task.Sensitive || strings.HasPrefix(path, r.Tracker.Artifacts.Root) || r.Tracker.Mask.Contains(path) {
		return &r.Tracker.privateHashes
	}
	return r.Tracker.Hashes
}

// IsTracked is false for a hook and in a simulation.
func (r *Record) IsTracked() bool { return r.Tracker.Artifacts != nil && r.Step.Role == "" }
