package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// BuildBundle reads or uploads what workers need for a run of flow: its scripts, files and
// variables, and those of the subflows that are known in advance, at any depth.
func (u Parent) BuildBundle(ctx context.Context, archive cluster.Archive, load engine.Loader, runID string, flow *engine.Flow, origin cluster.Origin) (bundle cluster.Bundle, err error) {
	bundle.Packed = time.Now()
	if bundle.Scripts, err = u.readFlowScripts(flow); err != nil {
		return bundle, err
	}
	flows := []*engine.Flow{flow}
	for _, child := range discoverSubflows(ctx, ApplyOrigin(origin, u.WrapLoader(load)), flow, u.Files, bundle.Packed) {
		scripts, err := u.readFlowScripts(child)
		if err != nil {
			return bundle, err
		}
		read := engine.Inputs{Env: child.Inputs.Env, Globs: child.Inputs.Globs, Sources: child.Inputs.Sources, ResolvedPaths: child.Inputs.ResolvedPaths}
		if uploaded := u.findSubflow(child.File); uploaded != nil {
			mergeInputs(&read, engine.Inputs{Env: uploaded.Inputs.Env})
		}
		flows, bundle.Subflows = append(flows, child), append(bundle.Subflows, cluster.Subflow{File: child.File, Inputs: read, Scripts: scripts})
	}
	if u.Origin == nil {
		readVariables(flows, &bundle)
		bundle.Listings = map[string][]string{}
		for _, flow := range flows {
			listDeclaredPaths(flow, bundle.Listings)
		}
	} else {
		u.copyTo(&bundle)
	}
	return bundle, errors.Join(u.uploadFiles(ctx, archive.Tree(runID, origin), flows, &bundle), ctx.Err())
}

func (u Parent) readFlowScripts(flow *engine.Flow) ([]cluster.Script, error) {
	if uploaded := u.findSubflow(flow.File); uploaded != nil {
		return readScripts(flow.Inputs, uploaded.Scripts)
	}
	return readScripts(flow.Inputs, nil)
}

// Parent replaces the client's file system and environment on a worker that starts a subflow. It is zero on the client.
type Parent struct {
	cluster.Bundle
	// Origin is nil if the run has no parent.
	Origin *cluster.Origin
	// SharedDirectory is true if this worker has the flow's directory itself.
	SharedDirectory bool
	// Sources are the flow files in this worker's scratch directory, with the client's paths.
	Sources []engine.Source
	// Project is the parent's engine.Project.Recorded, for a subflow that was not uploaded with its own.
	Project engine.Inputs
}

// copyTo sets the fields of bundle that only the client can compute.
func (u Parent) copyTo(bundle *cluster.Bundle) {
	bundle.Listings, bundle.Dotenv, bundle.Withheld = u.Listings, u.Dotenv, u.Withheld
	bundle.Exported, bundle.Checksums = u.Exported, u.Checksums
}

func (u Parent) HasSubflow(file string) bool {
	return slices.ContainsFunc(u.Subflows, func(flow cluster.Subflow) bool { return flow.File == file })
}

// findSubflow returns what was uploaded of a subflow, or nil. It omits what is more
// recent on this machine: a file written since the upload, as by an earlier step,
// and the matches of a pattern in the flow's own directory.
func (u Parent) findSubflow(file string) *cluster.Subflow {
	index := slices.IndexFunc(u.Subflows, func(flow cluster.Subflow) bool { return flow.File == file })
	if index < 0 {
		return nil
	}
	isOutdated := func(source engine.Source) bool {
		info, err := os.Stat(source.Path)
		return err == nil && info.ModTime().After(u.Packed)
	}
	flow := u.Subflows[index]
	flow.Inputs.Sources = slices.DeleteFunc(slices.Clone(flow.Inputs.Sources), isOutdated)
	flow.Scripts = slices.DeleteFunc(slices.Clone(flow.Scripts), func(script cluster.Script) bool { return isOutdated(script.Source) })
	if u.SharedDirectory && pathExists(filepath.Dir(file)) {
		flow.Inputs.Globs = nil
	}
	return &flow
}

// WrapLoader makes an evaluation read the uploaded files and variables instead of this machine's.
func (u Parent) WrapLoader(load engine.Loader) engine.Loader {
	if u.Packed.IsZero() {
		return load
	}
	return func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
		uploaded := cmp.Or(u.findSubflow(request.File), &cluster.Subflow{})
		inputs := uploaded.Inputs
		inputs.Sources = slices.Concat(u.Project.Sources, inputs.Sources, u.Sources) // the last one with a path is used
		inputs.Env = slices.Concat(inputs.Env, u.Project.Env, u.listVariables(filepath.Dir(request.File)))
		inputs.ResolvedPaths = slices.Concat(inputs.ResolvedPaths, u.Project.ResolvedPaths)
		inputs.ExactNumbers = request.Recorded == nil || request.Recorded.ExactNumbers
		if inputs.Execution = 1; request.Recorded != nil {
			recorded := request.Recorded
			inputs.Execution, inputs.Earlier = recorded.Execution, recorded.Earlier
			if inputs.Params = recorded.Params; !request.Refresh {
				inputs.Env, inputs.Globs, inputs.State = slices.Concat(recorded.Env, inputs.Env), slices.Concat(recorded.Globs, inputs.Globs), recorded.State
				inputs.NonSecretEnv = recorded.NonSecretEnv
			}
		}
		request.Recorded, request.Pinned, request.Refresh = &inputs, true, false
		flow, err := PinScripts(uploaded.Scripts, load)(ctx, request)
		if flow == nil {
			return nil, err
		}
		if inputErr := u.checkInputs(flow, inputs); inputErr != nil && !request.Describe {
			return nil, inputErr
		}
		return flow, err
	}
}

// maxScriptBytes limits the total size of the scripts that are uploaded with a run.
const maxScriptBytes = 64 << 20

// readScripts reads the files that a flow passes to python() or here(), except those in uploaded. It
// skips a missing file, since a step may create it or a worker may have it.
func readScripts(inputs engine.Inputs, uploaded []cluster.Script) ([]cluster.Script, error) {
	reader := scriptReader{seen: map[string]bool{}, scripts: slices.Clone(uploaded)}
	for _, script := range uploaded {
		reader.seen[script.Path] = true
	}
	for _, path := range inputs.Scripts {
		for _, file := range append(listImportable(path), path) {
			if err := reader.addPath(file, file == path); err != nil {
				return nil, fmt.Errorf("cannot upload %s with the run: %w", path, err)
			}
		}
	}
	return reader.scripts, nil
}

// listImportable lists the modules and packages beside a Python script.
func listImportable(script string) (paths []string) {
	if filepath.Ext(script) != ".py" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(script)) // the script itself is then missing too
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(script), entry.Name())
		if _, err := os.Stat(filepath.Join(path, "__init__.py")); err == nil || filepath.Ext(path) == ".py" {
			paths = append(paths, path)
		}
	}
	return paths
}

type scriptReader struct {
	scripts []cluster.Script
	seen    map[string]bool
	size    int64
}

func (r *scriptReader) addPath(path string, declaredPaths bool) error {
	info, err := os.Stat(path)
	if name := filepath.Base(path); r.seen[path] || errors.Is(err, fs.ErrNotExist) || !declaredPaths && (name[0] == '.' || name == "__pycache__") {
		return nil
	} else if err != nil {
		return err
	}
	r.seen[path] = true
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = r.addPath(filepath.Join(path, entries[i].Name()), false)
		}
		return err
	}
	if r.size += info.Size(); r.size > maxScriptBytes {
		return fmt.Errorf("scripts are limited to %d MB together; list data in flow(files=), or name it by an absolute path that all workers share", maxScriptBytes>>20)
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	script, err := ReadScript(path)
	r.scripts = append(r.scripts, script)
	return err
}

func ReadScript(path string) (cluster.Script, error) {
	info, err := os.Stat(path)
	if err != nil {
		return cluster.Script{}, err
	}
	content, err := os.ReadFile(path)
	return cluster.Script{Path: path, Content: content, Executable: info.Mode()&0o100 != 0}, err
}

// PinScripts makes an evaluation read the scripts from pinned instead of the file system.
func PinScripts(pinned []cluster.Script, load engine.Loader) engine.Loader {
	contents := make(map[string][]byte, len(pinned))
	for _, script := range pinned {
		contents[script.Path] = script.Content
	}
	return func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
		request.Scripts = contents
		return load(ctx, request)
	}
}

// NewOrigin returns the origin of a run that this process starts. A zero runTime means the current time.
func NewOrigin(root, flowFile string, runTime time.Time) (cluster.Origin, error) {
	if runTime.IsZero() {
		runTime = time.Now()
	}
	dir := NewTempPath(cmp.Or(os.Getenv("RUFLO_SCRATCH"), "/var/tmp"))
	if !filepath.IsAbs(dir) {
		return cluster.Origin{}, errors.New("RUFLO_SCRATCH must be an absolute path, since every worker uses it")
	}
	current, err := os.Getwd()
	return cluster.Origin{Root: root, ShownFrom: current, ArtifactDir: dir, Zone: getZoneName(runTime), Directory: IdentifyDirectory(flowFile)}, err
}

// ApplyOrigin makes load use the file names and time zone of origin on any machine.
func ApplyOrigin(origin cluster.Origin, load engine.Loader) engine.Loader {
	return func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
		request.Root, request.DisplayDir = origin.Root, origin.ShownFrom
		// A stored time has only an offset, not its zone's name and rules.
		if zone, err := time.LoadLocation(origin.Zone); err == nil && origin.Zone != "" {
			request.Time, request.Started = request.Time.In(zone), request.Started.In(zone)
		}
		return load(ctx, request)
	}
}

// getZoneName returns the IANA name of the time zone of t, or "".
func getZoneName(t time.Time) string {
	name := t.Location().String()
	if name == "Local" {
		name, _ = os.Readlink("/etc/localtime") // if it is not a link, workers use only the offset
	}
	if _, rest, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		return rest
	}
	return name
}
