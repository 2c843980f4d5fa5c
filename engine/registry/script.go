package registry

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// minRetryInterval is the minimum delay before an unchanged file that failed is evaluated again. The cause may be
// an unreadable input.
const minRetryInterval = time.Minute

// Entry is a served flow. It is immutable: an edit creates a new Entry.
type Entry struct {
	Name, File string
	// Settings to Workdir are from the last successful evaluation, if there was one.
	Settings engine.Settings
	Params   []engine.Param
	Secrets  []string
	Steps    []*engine.Step
	Triggers []engine.TriggerSpec
	Workdir  string
	// UnreachedParams are declared in branches that the evaluation did not execute.
	UnreachedParams []engine.Param
	// Incomplete is true if the flow evaluates only with values for its required parameters. It then has no Steps.
	Incomplete bool
	// Err is the reason why the flow cannot run.
	Err error
	// Ambiguous is true if another file declares the same flow name.
	Ambiguous bool
	mount     mount
}

// NewEntry returns the entry for an evaluated flow.
func NewEntry(flow *engine.Flow) *Entry {
	e := &Entry{
		Name: flow.Settings.Name, File: flow.File, Settings: flow.Settings,
		Params: slices.Clone(flow.Params), Secrets: flow.Secrets, Steps: flow.Steps, UnreachedParams: flow.UnreachedParams,
		Triggers: flow.Triggers, Workdir: flow.Workdir,
	}
	masked := secret.MaskParams(flow)
	for i, param := range flow.Params {
		if param.Default == nil {
			if flow.Settings.Schedule != "" {
				e.Err = fmt.Errorf("%s: the schedule cannot fire, since the parameter %s has no default", flow.File, param.Name)
			}
		} else if !reflect.DeepEqual(masked.Get(param.Name), flow.Inputs.Params.Get(param.Name)) {
			// A default that contains a secret is omitted, because a form would submit the masked text.
			e.Params[i].Default = value.None{}
		}
	}
	return e
}

// MountPath returns the path of the served or linked directory that contains e.File.
func (e *Entry) MountPath() string { return e.mount.path }

// IsMounted reports whether MountPath still resolves to the directory that contains e.File.
func (e *Entry) IsMounted() bool { return e.mount.isCurrent() }

// fileVersion changes when a file is modified. It is zero for a missing file.
type fileVersion struct{ modified, size int64 }

func readFileVersion(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.ModTime().UnixNano(), info.Size()}
}

// script is a .star file and the result of its last evaluation.
type script struct {
	mount mount
	// entry is nil for a library, and until the first evaluation ends.
	entry *Entry
	// namedInScan is the number of the scan in which the flow got its current name.
	namedInScan int
	// inputs are the files that the script read, with their versions before the evaluation.
	inputs    map[string]fileVersion
	retryTime time.Time
	// cancel stops the running evaluation, and is nil if there is none.
	cancel context.CancelFunc
}

func newScript(path string, m mount) *script {
	inputs := map[string]fileVersion{path: {}}
	for _, input := range listOptionalInputs(filepath.Dir(path)) {
		inputs[input] = fileVersion{}
	}
	return &script{mount: m, namedInScan: math.MaxInt, inputs: inputs}
}

// listOptionalInputs returns the files that affect a flow in dir if they exist.
func listOptionalInputs(dir string) []string {
	paths := secret.ListDotenvPaths(dir)
	for ancestor := range host.Ancestors(dir) {
		paths = append(paths, filepath.Join(ancestor, host.ProjectFileName))
	}
	return paths
}

func (s *script) stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

func (s *script) isStale(now time.Time) bool {
	for path, version := range s.inputs {
		if readFileVersion(path) != version {
			return true
		}
	}
	return !s.retryTime.IsZero() && now.After(s.retryTime)
}

// mayNeedParams reports whether a placeholder may have caused the error with which flow was returned, so that only a
// start can show that it is broken. It is false if the error precedes a flow() call with a schedule or triggers, which
// would otherwise silently never fire.
func mayNeedParams(flow *engine.Flow) bool {
	return flow != nil && len(flow.Placeholders) > 0 && (!flow.DeclaresAutomaticStart || flow.Settings.Schedule != "" || len(flow.Triggers) > 0)
}

func (s *script) recordSuccess(flow *engine.Flow, defaultEntry Entry, scan int) {
	if s.entry == nil || s.entry.Settings.Name != flow.Settings.Name {
		s.namedInScan = scan
	}
	s.entry = nil
	if IsFlow(flow, defaultEntry.Name) {
		s.entry = NewEntry(flow)
		s.entry.mount = s.mount
	}
	inputs := map[string]fileVersion{flow.File: s.inputs[flow.File]}
	for _, input := range listOptionalInputs(filepath.Dir(flow.File)) {
		inputs[input] = s.inputs[input]
	}
	for _, source := range flow.Inputs.Sources {
		// A new input has the zero version, so the next scan evaluates the script again and detects a concurrent edit.
		if filepath.IsAbs(source.Path) {
			inputs[source.Path] = s.inputs[source.Path]
		}
	}
	s.inputs = inputs
}

// recordFailure sets the entry's error. It keeps the last flow name, under which the run history is stored.
func (s *script) recordFailure(defaultEntry Entry, err error, startTime, endTime time.Time) {
	failed := defaultEntry
	if s.entry != nil {
		failed = *s.entry
	}
	failed.Err = err
	s.entry = &failed
	s.retryTime = endTime.Add(max(minRetryInterval, 100*endTime.Sub(startTime)))
}
