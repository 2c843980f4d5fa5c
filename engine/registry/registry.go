// Package registry tracks the flows under a directory, and evaluates a file again when it or an input changes.
//
//   - registry.go has [Registry], which evaluates the scripts and resolves their flow names.
//   - script.go has [Entry] and the evaluation state of one file.
//   - tree.go scans the directory, and links.go records the symbolic links in it.
//   - cycles.go rejects flows that trigger each other, and snapshot.go lists the flows without a server.
package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// publishTimeout limits how long the slow evaluations of a scan delay the publication of the others.
const publishTimeout = time.Second

// Config is the configuration of a Registry.
type Config struct {
	// Dir contains the flows and Root the workspace. Both are absolute; only Dir may contain symbolic links.
	Dir, Root string
	Service   *runs.Service
	Load      engine.Loader
	Links     LinkStore
	Log       zerolog.Logger
	// OnChange is called with the served flows, by name, whenever they change.
	OnChange func(map[string]*Entry)
}

// Registry tracks the flows under a directory. Each file is evaluated on its own
// goroutine, so one that fails or hangs blocks no other.
type Registry struct {
	*linkRegistry
	config Config
	ctx    context.Context

	scanMu sync.Mutex
	files  map[string]treeFile
	// scanError is the text of the last scan's error, which is logged once.
	scanError string

	mu      sync.Mutex
	scripts map[string]*script
	served  map[string]*Entry
	// scanCount counts all scans, and pendingScans those with unpublished evaluations.
	scanCount, pendingScans int
	// published is closed and replaced whenever served is replaced.
	published chan struct{}
}

// New returns a registry that is empty until its first Scan. Evaluations stop when ctx is cancelled.
func New(ctx context.Context, config Config) *Registry {
	links := &linkRegistry{dir: config.Dir, root: config.Root, store: config.Links, service: config.Service}
	if err := links.load(); err != nil {
		config.Log.Error().Msg(err.Error())
	}
	return &Registry{linkRegistry: links, config: config, ctx: ctx, scripts: map[string]*script{}, published: make(chan struct{})}
}

// Watch calls Scan until the registry's context is cancelled. The interval grows with the scan time, to limit idle
// CPU usage.
func (r *Registry) Watch() {
	for interval := time.Second; host.Sleep(r.ctx, interval) == nil; {
		interval = min(max(time.Second, 300*r.Scan()), 30*time.Second)
	}
}

// Scan evaluates new and modified files, and returns the duration of the directory scan.
func (r *Registry) Scan() time.Duration {
	r.scanMu.Lock()
	startTime := time.Now()
	files := r.findScripts()
	evaluated := r.startEvaluations(files, !maps.Equal(files, r.files))
	r.files = files
	elapsed := time.Since(startTime)
	r.scanMu.Unlock()

	if evaluated != nil && !r.publishOnce(evaluated) {
		go func() {
			for !r.publishOnce(evaluated) {
			}
		}()
	}
	return elapsed
}

// findScripts scans the served directory and records its links. If either fails,
// it returns no scripts, because their flows might get the wrong names.
func (r *Registry) findScripts() map[string]treeFile {
	scanned, err := scanTree(r.dir)
	if err == nil {
		err = r.recordLinks(r.ctx, scanned)
	}
	if err == nil {
		r.scanError = ""
		return scanned.files
	}
	if err.Error() != r.scanError && r.ctx.Err() == nil {
		r.config.Log.Error().Msgf("cannot serve the flows under %s: %v", r.dir, err)
	}
	if r.scanError = err.Error(); runs.IsOverload(err) {
		return r.files // a lack of descriptors does not mean that they were deleted
	}
	return nil
}

// publishOnce publishes a scan's results when evaluated closes or publishTimeout expires. It returns false on
// timeout.
func (r *Registry) publishOnce(evaluated <-chan struct{}) (finished bool) {
	select {
	case <-evaluated:
		finished = true
	case <-r.ctx.Done():
		return true
	case <-time.After(publishTimeout):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if finished {
		r.pendingScans--
	}
	r.publish()
	return finished
}

// startEvaluations evaluates the new and stale scripts. The returned channel closes when all have finished, and is
// nil if nothing changed.
func (r *Registry) startEvaluations(files map[string]treeFile, edited bool) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scanCount++
	changed := edited
	for path, source := range r.scripts {
		if files[path].mount != source.mount { // it is deleted, or now served through another link
			source.stop()
			delete(r.scripts, path)
		}
	}
	var evaluations sync.WaitGroup
	for path, file := range files {
		source, seen := r.scripts[path]
		if !seen {
			source = newScript(path, file.mount)
			r.scripts[path] = source
		}
		// The inputs of a script that failed are unknown, so any edit may fix it.
		if !seen || source.isStale(r.service.Now()) || edited && !source.retryTime.IsZero() {
			evaluations.Go(r.prepareEvaluation(path, source))
			changed = true
		}
	}
	if !changed {
		return nil
	}
	r.pendingScans++
	evaluated := make(chan struct{})
	go func() {
		evaluations.Wait()
		close(evaluated)
	}()
	return evaluated
}

// prepareEvaluation cancels the running evaluation of source, and returns a function that evaluates it again.
func (r *Registry) prepareEvaluation(path string, source *script) (evaluate func()) {
	source.stop()
	evaluationCtx, cancel := context.WithCancel(r.ctx)
	source.cancel, source.retryTime = cancel, time.Time{}
	for input := range source.inputs {
		source.inputs[input] = readFileVersion(input)
	}
	scan, startTime := r.scanCount, r.service.Now()
	return func() {
		defer cancel()
		ctx, stop := context.WithTimeoutCause(evaluationCtx, runs.EvaluationTimeout, fmt.Errorf("%s: it was still evaluating after %s", path, runs.EvaluationTimeout))
		defer stop()
		flow, err := r.config.Load(ctx, engine.LoadRequest{File: path, Root: r.root, RunID: "preview", Time: startTime, Started: startTime, Describe: true, Form: true})
		r.mu.Lock()
		defer r.mu.Unlock()
		if evaluationCtx.Err() != nil {
			return
		}
		source.cancel = nil
		previous := source.entry
		if isIncomplete := err != nil && ctx.Err() == nil && mayNeedParams(flow); err == nil || isIncomplete {
			if source.recordSuccess(flow, r.newDefaultEntry(path), scan); isIncomplete {
				source.entry.Incomplete = true
			}
		} else {
			source.recordFailure(r.newDefaultEntry(path), runs.NewMaskedError(path, cmp.Or(context.Cause(ctx), err)), startTime, r.service.Now())
		}
		if current := source.entry; current != nil && current.Err != nil && (previous == nil || fmt.Sprint(previous.Err) != current.Err.Error()) {
			r.config.Log.Error().Msg(current.Err.Error())
		}
	}
}

func (r *Registry) newDefaultEntry(path string) Entry {
	return Entry{Name: r.getDefaultName(path), File: path}
}

// publish rebuilds served. In a name conflict, the script that had the name first keeps it; the shorter path
// breaks a tie.
func (r *Registry) publish() {
	loaded := map[string]bool{}
	var flows []*script
	for path, source := range r.scripts {
		for input := range source.inputs {
			loaded[input] = loaded[input] || input != path
		}
		if source.entry != nil {
			flows = append(flows, source)
		}
	}
	slices.SortFunc(flows, func(a, b *script) int {
		one, other := a.entry.File, b.entry.File
		return cmp.Or(cmp.Compare(a.namedInScan, b.namedInScan), len(one)-len(other), strings.Compare(one, other))
	})
	served := map[string]*Entry{}
	for _, source := range flows {
		flow := source.entry
		if loaded[flow.File] && flow.Settings.Schedule == "" && len(flow.Steps)+len(flow.Triggers) == 0 {
			continue
		}
		if owner := served[flow.Name]; owner != nil {
			err := fmt.Errorf("%s: the name %q belongs to %s: set a different name with flow(name=)", flow.File, flow.Name, owner.File)
			flow = &Entry{Name: r.getDefaultName(flow.File) + ".star", File: flow.File, Err: cmp.Or(flow.Err, err), Ambiguous: true}
		}
		served[flow.Name] = flow
	}
	rejectTriggerCycles(served)
	r.logRemovedSchedules(served)
	r.served = served
	r.config.OnChange(served)
	close(r.published)
	r.published = make(chan struct{})
}

// logRemovedSchedules logs a warning for each scheduled flow that is missing from served.
func (r *Registry) logRemovedSchedules(served map[string]*Entry) {
	for name, flow := range r.served {
		if served[name] == nil && flow.Settings.Schedule != "" {
			r.config.Log.Warn().Str("flow", name).Msg("no longer served, so its schedule has stopped")
		}
	}
}

// ListFlows returns the served flows, sorted by name.
func (r *Registry) ListFlows() []*Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.served), func(a, b *Entry) int { return strings.Compare(a.Name, b.Name) })
}

// FindFlow returns the current entry for name, or nil. If its files changed, it scans the directory and waits for
// the evaluations that may affect the result.
func (r *Registry) FindFlow(ctx context.Context, name string) (*Entry, error) {
	r.mu.Lock()
	flow := r.served[name]
	current := r.isLatest(flow) && flow.Err == nil && flow.IsMounted() && !r.scripts[flow.File].isStale(r.service.Now())
	r.mu.Unlock()
	if current {
		return flow, nil
	}
	r.Scan()
	for {
		r.mu.Lock()
		flow, published := r.served[name], r.published
		isFinal := r.pendingScans == 0 || r.isLatest(flow)
		r.mu.Unlock()
		if isFinal {
			return flow, nil
		}
		select {
		case <-published:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// isLatest reports whether no later evaluation of the flow's file has begun.
func (r *Registry) isLatest(flow *Entry) bool {
	if flow == nil {
		return false
	}
	source := r.scripts[flow.File]
	return source != nil && source.entry == flow && source.cancel == nil
}
