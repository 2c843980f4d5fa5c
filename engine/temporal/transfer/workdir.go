package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Workdir is a worker's view of the flow's directory during one execution.
type Workdir struct {
	flowDirectory
	tree    *fileTree
	scripts *scriptSet
	// pathFields names the result fields that are lists of paths.
	pathFields map[string]bool
	// FlowDir and clientWorkdir are the client's paths.
	FlowDir, clientWorkdir string
	listings               map[string][]string
	// withheld names the variables of the client's .env files that were not uploaded.
	withheld []string
	// uploadOutputs is false if no step can need the outputs that this worker writes.
	uploadOutputs bool
	// transfers maps a transferKey to the *Transfer of a running task.
	transfers sync.Map
	// declaredOutputs has the client path of every output declared in this session as a key.
	declaredOutputs sync.Map
}

type WorkdirConfig struct {
	Archive cluster.Archive
	Plan    cluster.ExecutionPlan
	Actions []*action.Definition
	// TempDir receives the scripts and the scratch directory. DotenvDir contains the worker's .env file.
	TempDir, DotenvDir string
	TrustDirectory     bool
	AddSecret, Notify  func(string)
}

// OpenWorkdir prepares the directory in which the flow's steps run, and points flow at it.
func OpenWorkdir(flow *engine.Flow, config WorkdirConfig) (_ *Workdir, err error) {
	plan := config.Plan
	kind := classifyDirectory(plan.Origin, flow.File, config.TrustDirectory)
	w := &Workdir{
		flowDirectory: flowDirectory{kind: kind, roots: listRoots(flow, plan.Origin, kind), excluded: []string{plan.ArtifactDir, config.TempDir}},
		FlowDir:       filepath.Dir(flow.File), clientWorkdir: flow.Workdir, listings: plan.Listings,
		withheld: plan.Withheld[filepath.Dir(flow.File)], pathFields: listPathFields(config.Actions),
		uploadOutputs: kind != sharedDirectory || plan.Plan.Run.ParentRun != "" || slices.ContainsFunc(flow.Steps, mayDeclareInputs),
	}
	if w.scripts, err = writeScripts(filepath.Join(config.TempDir, "scripts"), plan.Scripts, plan.Inputs.Scripts); err != nil {
		return nil, err
	}
	if w.scripts.workdir = flow.Workdir; kind == scratchDirectory {
		w.scratch = filepath.Join(config.TempDir, "scratch")
	}
	w.tree = newFileTree(config.Archive.Tree(plan.Plan.Run.ID, plan.Origin), w.flowDirectory, plan.Files)
	w.tree.addSecret, w.tree.notify = config.AddSecret, config.Notify
	if kind != scratchDirectory {
		return w, nil
	}
	// The worker's own .env provides the secrets.
	flow.File = filepath.Join(config.DotenvDir, filepath.Base(flow.File))
	if host.IsWithin(filepath.Clean(flow.Workdir), w.roots...) {
		flow.Workdir = w.toLocal(filepath.Clean(flow.Workdir))
		return w, os.MkdirAll(flow.Workdir, 0o777)
	}
	return w, nil
}

// ToPortablePath returns the client's path for a path in the scratch directory or the copy of the scripts.
func (w *Workdir) ToPortablePath(path string) string {
	if host.IsWithin(path, w.scripts.dir) {
		return path[len(w.scripts.dir):]
	}
	if w.scratch != "" && host.IsWithin(path, w.scratch) {
		path, _ = w.toClient(path)
	}
	return path
}

// localizePath is the inverse of ToPortablePath for a path in the flow's directory.
func (w *Workdir) localizePath(path string) string {
	if clientPath, managed := w.toClient(path); managed && w.scratch != "" {
		return w.toLocal(clientPath)
	}
	return path
}

// LocateScript implements executor.Remote.
func (w *Workdir) LocateScript(path string) string {
	switch clientPath := w.ToPortablePath(path); {
	case w.kind != sharedDirectory && w.tree.contains(clientPath):
		return w.toLocal(clientPath) // a step may have declared it as an output
	case host.IsWithin(clientPath, w.scripts.paths...):
		return w.scripts.dir + clientPath
	}
	return path
}

func mayDeclareInputs(step *engine.Step) bool {
	return mayStartSubflow(step) || step.Work != nil && !value.IsNone(step.Work.Inputs) ||
		step.Undo != nil && mayDeclareInputs(step.Undo) || step.Cleanup != nil && mayDeclareInputs(step.Cleanup)
}

// DownloadUploadedFiles writes flow(files=) to a scratch directory, or verifies them in a replica.
func (w *Workdir) DownloadUploadedFiles(ctx context.Context) error {
	if w.kind == sharedDirectory || len(w.tree.uploadRoots) == 0 {
		return nil
	}
	if err := w.tree.refresh(ctx); err != nil {
		return err
	}
	return w.tree.downloadEntries(ctx, w.tree.listEntries(w.tree.uploadRoots...))
}

// ReadFlowFiles returns the scratch directory's flow files that a subflow can read: those
// in the tree, and childFile itself. They have the client's paths.
func (w *Workdir) ReadFlowFiles(childFile string) (sources []engine.Source, err error) {
	if w.kind != scratchDirectory {
		return nil, nil
	}
	paths := []string{childFile}
	for _, entry := range w.tree.listEntries("/") {
		if filepath.Ext(entry.Path) == ".star" && entry.SHA256 != "" {
			paths = append(paths, entry.Path)
		}
	}
	for _, path := range paths {
		content, err := os.ReadFile(w.toLocal(path))
		if err == nil {
			sources = append(sources, engine.Source{Path: path, Content: content})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sources, nil
}

// isComplete reports whether the tree has everything that the client has at or below clientPath.
func (w *Workdir) isComplete(clientPath string) bool {
	files, isListed := w.listings[clientPath]
	return w.tree.contains(clientPath) || isListed && !slices.ContainsFunc(files, func(file string) bool { return !w.tree.contains(file) })
}

// isDeclaredOutput reports whether some step has declared clientPath, or a directory above it, as an output.
func (w *Workdir) isDeclaredOutput(clientPath string) bool {
	for ; clientPath != "/"; clientPath = filepath.Dir(clientPath) {
		if _, found := w.declaredOutputs.Load(clientPath); found {
			return true
		}
	}
	return false
}

// newPathError explains that a step cannot use clientPath on this worker, and names the fix.
func (w *Workdir) newPathError(clientPath, fix string) error {
	if relative, err := filepath.Rel(w.clientWorkdir, clientPath); err == nil {
		clientPath = relative
	}
	if w.kind == replicaDirectory {
		return fmt.Errorf("cannot use %s, because this worker's %s is a separate copy of the flow's directory; %s "+
			"(if it is a shared mount, start the worker with --trust-directory)", clientPath, w.FlowDir, fix)
	}
	return fmt.Errorf("cannot use %s, because this worker does not have the flow's directory %s; %s", clientPath, w.FlowDir, fix)
}

func (w *Workdir) IsShared() bool { return w.kind == sharedDirectory }

func listPathFields(actions []*action.Definition) map[string]bool {
	names := map[string]bool{}
	for _, definition := range actions {
		for _, field := range definition.Fields {
			names[field.Name] = names[field.Name] || field.IsPathList
		}
	}
	return names
}

// MapResultPaths returns a copy of result with mapPath applied to each path that can be in the flow's directory.
func (w *Workdir) MapResultPaths(result *engine.Result, mapPath func(string) string) *engine.Result {
	if result == nil {
		return nil
	}
	mapped := *result
	mapped.Outputs, mapped.Fields = slices.Clone(result.Outputs), slices.Clone(result.Fields)
	for i := range mapped.Outputs {
		mapped.Outputs[i].Path = mapPath(mapped.Outputs[i].Path)
	}
	if result.Output != nil && filepath.IsAbs(result.Output.Path) {
		mapped.Output = new(*result.Output)
		mapped.Output.Path = mapPath(result.Output.Path)
	}
	for i, field := range mapped.Fields {
		if paths, isList := field.Value.(value.List); isList && w.pathFields[field.Key] {
			mapped.Fields[i].Value = value.MapList(paths, func(path value.Value) value.Value {
				if text, isString := path.(value.String); isString {
					return value.String(mapPath(string(text)))
				}
				return path
			})
		}
	}
	return &mapped
}
