package transfer

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// The fixes that errors about a path suggest.
const (
	inputFix  = "add it to flow(files=), or declare it in the outputs= of the step that writes it"
	outputFix = "declare it in the step's outputs="
	accessFix = "to read it, add it to flow(files=); to write it, declare it in the step's outputs=; " +
		"or use an absolute path that all workers share"
	databaseFix = "use a database server or an absolute path that all workers share, " +
		"or add the file to flow(files=) and to the outputs= of each step that modifies it"
)

// Transfer downloads the files of the flow's directory that one task declares, rejects the
// undeclared ones, and uploads its outputs. All its paths are the client's.
type Transfer struct {
	*Workdir
	ctx  context.Context
	task engine.Task

	mu              sync.Mutex
	inputs, outputs []string
	// isRefreshed is true once the tree has the changes of all steps that ended before this task.
	isRefreshed bool
	// readOnly contains the versions of the files that the task must not modify, and accessed the paths below which it must not create any.
	readOnly map[string]fileVersion
	accessed []string
}

// transferKey identifies a task. It is also the context key of the task's *Transfer.
type transferKey struct {
	step, key      string
	attempt, stage int
}

func newTransferKey(task engine.Task) transferKey {
	return transferKey{task.Step, task.Key, task.Attempt, task.Stage}
}

// BeginTransfer registers the task's transfer until unregister is called.
func (w *Workdir) BeginTransfer(ctx context.Context, task engine.Task) (_ context.Context, t *Transfer, unregister func()) {
	t = &Transfer{Workdir: w, ctx: ctx, task: task, readOnly: map[string]fileVersion{}}
	w.transfers.Store(newTransferKey(task), t)
	return context.WithValue(ctx, transferKey{}, t), t, func() { w.transfers.CompareAndDelete(newTransferKey(task), t) }
}

func getTransfer(ctx context.Context) *Transfer { return ctx.Value(transferKey{}).(*Transfer) }

// FetchDeclared implements executor.Remote.
func (w *Workdir) FetchDeclared(task engine.Task, inputs, outputs []string) error {
	registered, found := w.transfers.Load(newTransferKey(task))
	if !found {
		return context.Canceled // the task was dropped and its replacement has ended
	}
	t := registered.(*Transfer)
	t.inputs = t.localizePaths(inputs)
	if err := t.declareOutputs(t.localizePaths(outputs)); err != nil {
		return err
	}
	return t.fetchInputs()
}

// localizePaths replaces each managed element of paths with its local path, and returns their client paths.
func (t *Transfer) localizePaths(paths []string) (clientPaths []string) {
	for i, path := range paths {
		if clientPath, managed := t.toClient(path); managed {
			if clientPaths = append(clientPaths, clientPath); t.toLocal(clientPath) != filepath.Clean(path) {
				paths[i] = t.toLocal(clientPath)
			}
		}
	}
	return clientPaths
}

// declareOutputs downloads what earlier steps wrote at paths, since the task may update it.
func (t *Transfer) declareOutputs(paths []string) error {
	if t.task.Sensitive && t.kind != sharedDirectory && len(paths) > 0 {
		return t.newPathError(paths[0], "a sensitive step's outputs are never uploaded, so write the file to $RUFLO_OUT")
	}
	for _, path := range paths {
		t.declaredOutputs.Store(path, true)
	}
	t.outputs = append(t.outputs, paths...)
	return t.fetchPaths(paths...)
}

func (t *Transfer) fetchPaths(paths ...string) error {
	if len(paths) == 0 {
		return nil
	}
	if !t.isRefreshed {
		if err := t.tree.refresh(t.ctx); err != nil {
			return err
		}
		t.isRefreshed = true
	}
	return t.tree.downloadEntries(t.ctx, t.tree.listEntries(paths...))
}

// FetchChildOutputs downloads the declared outputs of the subflow task of ctx, which its child's steps wrote.
func FetchChildOutputs(ctx context.Context) error {
	t := getTransfer(ctx)
	t.isRefreshed = false
	return t.fetchPaths(t.outputs...)
}

func (t *Transfer) fetchInputs() error {
	if err := t.fetchPaths(t.inputs...); err != nil || t.kind == sharedDirectory {
		return err
	}
	for _, path := range t.inputs {
		// A later stage of a function runs after its children, which may have deleted the input.
		if t.task.Stage == 0 && (!t.isComplete(path) || !pathExists(t.toLocal(path))) {
			return t.newPathError(path, inputFix)
		}
		if err := t.protectPath(path); err != nil {
			return err
		}
	}
	return nil
}

// listReadOnly returns the versions of the paths at or below root that the task has not declared as outputs.
func (t *Transfer) listReadOnly(root string) (map[string]fileVersion, error) {
	versions := map[string]fileVersion{}
	return versions, walkVersions(t.toLocal(root), func(path string, version fileVersion) error {
		path = path[len(t.scratch):]
		if host.IsWithin(path, t.outputs...) || filepath.Base(path) == "__pycache__" {
			return fs.SkipDir
		}
		// A parallel step may be writing its own outputs in the same directory.
		if !version.mode.IsDir() && !isDotenvFile(path, version) && (path == root || !t.isDeclaredOutput(path) || t.tree.contains(path)) {
			versions[path] = version
		}
		return nil
	})
}

// protectPath makes checkReadOnly fail if the task modifies a file at or below root.
func (t *Transfer) protectPath(root string) error {
	versions, err := t.listReadOnly(root)
	for _, path := range slices.Sorted(maps.Keys(versions)) {
		if t.kind == replicaDirectory && !t.tree.contains(path) {
			return newReplicaError(path)
		}
	}
	maps.Copy(t.readOnly, versions)
	return err
}

// checkReadOnly fails if the task changed a file that it did not declare as an output, since that change would be lost.
func (t *Transfer) checkReadOnly() error {
	var changed []string
	for path, expected := range t.readOnly {
		if actual, _ := statVersion(t.toLocal(path), false); actual != expected { // an error counts as a change
			t.tree.invalidate(path)
			changed = append(changed, path)
		}
	}
	for _, root := range t.accessed {
		versions, err := t.listReadOnly(root)
		if err != nil {
			return err
		}
		for path := range versions {
			if _, existed := t.readOnly[path]; !existed && !t.isDeclaredOutput(path) {
				changed = append(changed, path)
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return t.newPathError(slices.Min(changed), "the step modified it, so "+outputFix)
}

// WrapAction returns definition.Run, adapted to this machine's scripts and files.
func (w *Workdir) WrapAction(definition *action.Definition) func(context.Context, *action.Attempt) (value.Dict, error) {
	run := w.scripts.wrapAction(definition)
	return func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
		if err := getTransfer(ctx).prepareAttempt(definition, attempt); err != nil {
			return nil, err
		}
		return run(ctx, attempt)
	}
}

// prepareAttempt rewrites the attempt's arguments to this machine's paths, and sets attempt.CheckPath.
func (t *Transfer) prepareAttempt(definition *action.Definition, attempt *action.Attempt) error {
	if err := checkWithheldVariables(t.withheld, definition, attempt); err != nil {
		return err
	}
	for _, param := range definition.Params {
		for _, name := range param.ListPaths(attempt.Args) {
			if path, managed := t.toClient(attempt.Path(name)); param.Written && managed && !host.IsWithin(path, t.outputs...) {
				if err := t.declareOutputs([]string{path}); err != nil {
					return action.Permanent(err)
				}
			}
		}
	}
	if t.kind == scratchDirectory {
		declaredPaths := slices.Concat(t.inputs, t.outputs, t.tree.uploadRoots)
		rewriter := pathRewriter{scriptSet: &scriptSet{dir: t.scratch, paths: declaredPaths}, used: map[string]bool{}}
		for i, arg := range attempt.Args {
			attempt.Args[i].Value = rewriter.rewriteValue(arg.Value)
		}
	}
	attempt.CheckPath = func(argument, path string) error {
		removes := slices.ContainsFunc(definition.Params, func(param action.Param) bool { return param.Name == argument && param.Removed })
		if argument == "pattern" {
			path, _ = doublestar.SplitPattern(path)
		}
		return t.checkPath(argument, attempt.Path(path), !filepath.IsAbs(path), removes)
	}
	return nil
}

// checkPath downloads the file at localPath if the tree has it, and otherwise
// rejects it unless it is a declared output or this is the flow's own directory.
func (t *Transfer) checkPath(argument, localPath string, isRelative, removes bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	path, managed := t.toClient(localPath)
	if !managed && (!isRelative || t.kind != replicaDirectory || !host.IsWithin(t.clientWorkdir, t.roots...)) {
		return nil
	}
	path = filepath.Clean(path)
	if err := t.fetchPaths(path); err != nil || t.kind == sharedDirectory {
		return err
	}
	var fix string
	switch isOutput := host.IsWithin(path, t.outputs...); {
	case argument == action.DatabaseArgument && !t.isComplete(path):
		fix = databaseFix // an empty database would silently replace the client's
	case t.toLocal(path) != filepath.Clean(localPath):
		fix = accessFix
	case isOutput:
		return nil
	case removes:
		fix = "use an absolute path that all workers share"
	case !t.isComplete(path) || !pathExists(localPath):
		if fix = accessFix; argument == action.DatabaseArgument {
			fix = databaseFix
		}
	default:
		t.accessed = append(t.accessed, path)
		return t.protectPath(path)
	}
	return action.Permanent(t.newPathError(path, fix))
}

// Finish uploads the outputs of a task that succeeded, and adds a hint to the outcome of one that failed.
func (t *Transfer) Finish(outcome engine.Outcome, mask *secret.Mask) engine.Outcome {
	err := t.checkReadOnly()
	switch {
	case outcome.Kind == engine.OutcomeFailed && t.kind == scratchDirectory && !outcome.Unstarted && t.task.Kind.HasSideEffects():
		outcome.Tail += fmt.Sprintf("\n(this worker does not have %s, so the step ran in a scratch directory that has only flow(files=) and its declared inputs)", t.FlowDir)
		return outcome
	case outcome.Kind != engine.OutcomeSucceeded:
		return outcome
	case err != nil:
		return engine.Outcome{Kind: engine.OutcomeFailed, Permanent: true, Error: mask.Text(err.Error())}
	}
	if err := t.commitOutputs(outcome, mask); err != nil {
		return engine.Outcome{Kind: engine.OutcomeFailed, Error: mask.Text("cannot upload the step's outputs: " + err.Error())}
	}
	return outcome
}

func (t *Transfer) commitOutputs(outcome engine.Outcome, mask *secret.Mask) error {
	if outcome.Cached { // prepareAttempt was not called
		for _, file := range outcome.Result.Outputs {
			if path, managed := t.toClient(file.Path); managed && !host.IsWithin(path, t.outputs...) {
				t.outputs = append(t.outputs, path)
			}
		}
	}
	if len(t.outputs) == 0 || !t.uploadOutputs || t.task.Sensitive {
		return nil
	}
	findSecrets := func(path string, size int64) (secrets []string) {
		VisitChunks(path, size, func(chunk []byte) bool {
			secrets = append(secrets, mask.FindSecrets(string(chunk))...)
			return true
		})
		return slices.Compact(slices.Sorted(slices.Values(secrets)))
	}
	return t.tree.commit(context.WithoutCancel(t.ctx), commitRequest{roots: t.outputs, findSecrets: findSecrets})
}
