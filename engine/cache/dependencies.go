package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// inputState is the state of a file or directory when the task started.
type inputState struct {
	// path is the path on this machine.
	path    string
	tree    *artifact.Tree
	content []byte
	// isRacy is true if a write might not have changed the versions in tree.
	isRacy bool
	// implicit is true for a here() file or a script, which the step may also write.
	implicit bool
}

// RecordDependencies sets Dependencies, and the key of a cacheable task. definition and args are nil for a function.
func (r *Record) RecordDependencies(ctx context.Context, definition *action.Definition, args action.Args) error {
	if !r.IsTracked() {
		return nil
	}
	var record engine.Dependencies
	var variables []string
	if definition != nil && definition.Variables != nil {
		variables = r.selectVariables(definition.Variables(args), args)
	}
	err := errors.Join(r.readInputs(ctx, definition, args, &record), r.recordVariables(variables, &record))
	// The stage that resolves a returned value reads nothing new.
	if err == nil && r.Action != nil && (r.IsCacheable() || r.Tracker.derivesKeys) {
		err = r.deriveKey(ctx, variables, &record)
	}
	if record.Inputs != nil || record.Variables != nil || record.Digest != "" {
		r.Dependencies = new(record)
	}
	if err != nil && r.IsCacheable() {
		return fmt.Errorf("cannot compute the cache key: %w", err)
	}
	return nil // an uncached step may not read the unreadable part of its inputs
}

// readInputs hashes the declared inputs and the files that args name.
func (r *Record) readInputs(ctx context.Context, definition *action.Definition, args action.Args, record *engine.Dependencies) (err error) {
	var paths, implicit []string
	if r.Task.Stage == 0 || r.IsCacheable() {
		paths = slices.Clone(r.Inputs)
	}
	if definition != nil {
		paths = append(paths, r.listReadFiles(definition, args)...)
		if definition.RunsProgram {
			implicit = r.Tracker.findIn(value.Dict(args))
		}
		if definition.Programs != nil {
			for _, path := range definition.Programs(args) {
				implicit = append(implicit, host.Resolve(r.Flow.Workdir, path))
			}
		}
	}
	if len(paths)+len(implicit) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for i, path := range slices.Concat(paths, implicit) {
		input := inputState{path: r.Tracker.Remote.LocateScript(path), implicit: i >= len(paths)}
		if seen[input.path] || input.implicit && (!isRegularFile(input.path) || host.IsWithin(path, r.Outputs...)) || !r.needsHash(path) {
			continue
		}
		seen[input.path] = true
		if readErr := r.readInput(ctx, &input); readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		r.inputStates = append(r.inputStates, input)
		record.Inputs = r.appendInput(record.Inputs, path, input)
	}
	return err
}

// ListUnreadInputs returns Inputs, without the leading ones that RecordDependencies has read.
func (r *Record) ListUnreadInputs() []string {
	count := 0
	for count < min(len(r.Inputs), len(r.inputStates)) && r.Inputs[count] == r.inputStates[count].path {
		count++
	}
	return r.Inputs[count:]
}

func (r *Record) listInput(input *inputState) error {
	input.tree = &artifact.Tree{FollowLinks: true, Skip: r.Outputs}
	return input.tree.Add(input.path)
}

func (r *Record) readInput(ctx context.Context, input *inputState) (err error) {
	listTime := time.Now()
	if err = r.listInput(input); err == nil {
		input.isRacy = input.tree.HasRacyFile(listTime)
		input.content, err = input.tree.Describe(ctx, input.path, r.SelectHashCache(input.path))
	}
	return err
}

// needsHash is false for another step's artifact, unless a cache key covers it.
func (r *Record) needsHash(path string) bool {
	return r.IsCacheable() || r.Tracker.derivesKeys || !strings.HasPrefix(path, r.Tracker.Artifacts.Root)
}

// appendInput appends path to inputs, unless it is an artifact or contains a secret.
func (r *Record) appendInput(inputs []engine.Input, path string, state inputState) []engine.Input {
	if strings.HasPrefix(path, r.Tracker.Artifacts.Root) || r.Tracker.Mask.Contains(path) {
		return inputs
	}
	input := engine.Input{Path: r.Tracker.Remote.ToPortablePath(path), Digest: engine.Digest(state.content)}
	if len(state.tree.Directories) > 0 {
		for _, output := range r.Outputs {
			input.Without = append(input.Without, r.Tracker.Remote.ToPortablePath(output))
		}
	}
	return append(inputs, input)
}

// listReadFiles returns the existing input files in args, and adds the output files of a cached action to r.Outputs.
func (r *Record) listReadFiles(definition *action.Definition, args action.Args) (paths []string) {
	var names []string
	workdir := r.Flow.Workdir
	for _, param := range definition.Params {
		for _, name := range param.ListPaths(args) {
			if path := host.Resolve(workdir, name); param.Read {
				names = append(names, name)
			} else if !r.IsCacheable() {
				r.writtenPaths = append(r.writtenPaths, path)
			} else if !slices.Contains(r.Outputs, path) {
				r.Outputs = append(r.Outputs, path)
			}
		}
	}
	if definition.Scripts != nil {
		names = append(names, definition.Scripts(args)...)
	}
	for _, name := range names {
		path := host.Resolve(workdir, name)
		if _, err := os.Stat(r.Tracker.Remote.LocateScript(path)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// selectVariables drops the names whose values ruflo or the flow sets.
func (r *Record) selectVariables(names []string, args action.Args) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, setByFlow := r.Flow.Env.Lookup(name)
		_, setByStep := args.Dict("env").Lookup(name)
		return setByFlow || setByStep || strings.HasPrefix(name, "RUFLO_")
	})
}

// recordVariables records the variables that a resume compares: those that are unset, or non-secret and from .env.
func (r *Record) recordVariables(names []string, record *engine.Dependencies) error {
	for _, name := range names {
		value, isSet := r.Tracker.Environment.Lookup(name)
		if !isSet {
			record.Variables = append(record.Variables, engine.Variable{Name: name})
		} else if _, found := r.Tracker.dotenv()[name]; found && !r.Tracker.Mask.Contains(value) {
			key, err := r.Tracker.hashKey()
			if err != nil {
				return err
			}
			record.Variables = append(record.Variables, engine.Variable{Name: name, Digest: engine.Digest(computeHMAC(key, []byte(value)))})
		}
	}
	return nil
}

// RecordImports adds paths, which the action reported reading, to Dependencies.
func (r *Record) RecordImports(ctx context.Context, paths []string, started time.Time) {
	var imports []engine.Input
	for _, path := range paths {
		input := inputState{path: path}
		if host.IsWithin(path, r.Outputs...) || r.readInput(ctx, &input) != nil {
			continue
		}
		r.importChanged = r.importChanged || artifact.ReadVersion(path).ChangeTime().After(started)
		imports = r.appendInput(imports, path, input)
	}
	r.addImports(imports)
}

func (r *Record) addImports(imports []engine.Input) {
	if r.imports = imports; len(imports) == 0 {
		return
	}
	if r.Dependencies == nil {
		r.Dependencies = &engine.Dependencies{}
	}
	r.Dependencies.Inputs = append(r.Dependencies.Inputs, imports...)
	for _, input := range imports {
		r.ExtendDigest([]byte(input.Digest))
	}
}

// RecordWrittenFiles makes the keys of dependants cover the files that an uncached action wrote, such as a download.
func (r *Record) RecordWrittenFiles(ctx context.Context) {
	for _, path := range r.writtenPaths {
		if input := (inputState{path: path}); r.Tracker.derivesKeys && r.readInput(ctx, &input) == nil {
			r.ExtendDigest(input.content)
		}
	}
}

// ExtendDigest adds content to the digest of Dependencies, if it has one.
func (r *Record) ExtendDigest(content []byte) {
	if r.Dependencies != nil && r.Dependencies.Digest != "" {
		r.Dependencies.Digest = engine.Digest(append([]byte(r.Dependencies.Digest), content...))
	}
}
