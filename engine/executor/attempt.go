package executor

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// attemptState implements action.Runtime for one attempt of a task.
type attemptState struct {
	api     action.Attempt
	runner  *Runner
	task    engine.Task
	flowEnv value.Dict
	cached  bool
	// writeCount counts writes and heartbeats. pendingWriteCount counts the writes in progress, which the log may block.
	writeCount, pendingWriteCount atomic.Int64

	mu                    sync.Mutex
	stem                  string
	hasDir, isDirReusable bool
	output, stderr        *stream
	outputFile            *engine.Artifact
	outputCharset         string
	fields                []*stream
	imports               []string
}

func (a *attemptState) Dir() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	dir := a.runner.files.Resolve(a.getFileName(""))
	if !a.hasDir {
		if err := a.runner.files.MakeOrReuseDir(dir); err != nil {
			return "", fmt.Errorf("cannot create the step's artifact directory: %w", err)
		}
		a.hasDir = true
	}
	return dir, nil
}

func (a *attemptState) MakeTempDir() (string, error) {
	dir := a.runner.files.Resolve(filepath.Join(a.runner.files.Private, artifact.GenerateName()))
	return dir, artifact.MakeDir(dir)
}

func (a *attemptState) AddImports(paths []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.imports = append(a.imports, paths...)
}

func (a *attemptState) MarkDirReusable() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isDirReusable = true
}

func (a *attemptState) Environ() ([]string, error) {
	dir, err := a.Dir()
	if err != nil {
		return nil, err
	}
	base := a.runner.inheritedEnv()
	const extraCapacity = 10 // the RUFLO_ variables and the action's env
	list := append(make([]string, 0, len(base)+extraCapacity), base...)
	list = append(list, "RUFLO_RUN_ID="+a.api.RunID, "RUFLO_STEP="+a.task.Step, "RUFLO_ATTEMPT="+strconv.Itoa(a.task.Attempt),
		"RUFLO_OUT="+dir, "RUFLO_IDEMPOTENCY_KEY="+a.task.Key)
	if params := a.runner.params(); params != "" && !a.cached {
		list = append(list, "RUFLO_PARAMS="+params)
	}
	if a.task.Heartbeat > 0 {
		list = append(list, "RUFLO_HEARTBEAT="+a.getHeartbeatPath())
	}
	return action.MergeEnvironment(list, a.flowEnv)
}

// isNotInherited reports whether variable (NAME=value) is a credential of the server, or was set by Environ in a parent ruflo process.
func isNotInherited(variable string) bool {
	switch name, _, _ := strings.Cut(variable, "="); name {
	case "RUFLO_TOKEN", "RUFLO_OIDC_CLIENT_SECRET",
		"RUFLO_RUN_ID", "RUFLO_STEP", "RUFLO_ATTEMPT", "RUFLO_OUT", "RUFLO_IDEMPOTENCY_KEY", "RUFLO_PARAMS", "RUFLO_HEARTBEAT":
		return true
	}
	return false
}

func (a *attemptState) Getenv(name string) string {
	if val, found := a.flowEnv.Lookup(name); found {
		text, _ := value.Text(val) // validated by resolveFlowEnv
		return text
	}
	value, _ := a.runner.environment.Lookup(name)
	return value
}

func (a *attemptState) Stdout() io.Writer { return a.openStream(&a.output, "out", "stdout") }
func (a *attemptState) Stderr() io.Writer { return a.openStream(&a.stderr, "err", "stderr") }
func (a *attemptState) Output() io.Writer { return a.openStream(&a.output, "out", "") }

func (a *attemptState) openStream(slot **stream, extension, logStream string) *stream {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *slot == nil {
		*slot = &stream{attempt: a, name: a.getFileName("." + extension), maxInlineBytes: engine.InlineBytes, logStream: logStream}
	}
	return *slot
}

func (a *attemptState) SetOutputFile(file engine.Artifact) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outputFile = &file
}

func (a *attemptState) Field(name string) io.Writer { return a.openField(name) }

func (a *attemptState) openField(name string) *stream {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, field := range a.fields {
		if field.field == name {
			return field
		}
	}
	field := &stream{attempt: a, name: a.getFileName("." + name + ".json"), maxInlineBytes: inlineFieldBytes, field: name}
	a.fields = append(a.fields, field)
	return field
}

// getFileName returns the attempt's file name with extension. The caller must hold a.mu.
func (a *attemptState) getFileName(extension string) string {
	if a.stem == "" {
		a.stem = artifact.GenerateStem(a.task.Step, a.task.Attempt)
		if a.task.Sensitive {
			a.stem = filepath.Join(a.runner.files.Private, a.stem)
		}
	}
	return a.stem + extension
}

// FormatCheckpointName returns the name of task's $RUFLO_HEARTBEAT file in the artifact directory.
func FormatCheckpointName(task engine.Task) string {
	return "heartbeat-" + engine.Digest([]byte(task.Step+"\n"+task.Key))
}

func (a *attemptState) getHeartbeatPath() string {
	name := FormatCheckpointName(a.task)
	if a.task.Sensitive {
		name = filepath.Join(a.runner.files.Private, name)
	}
	return a.runner.files.Resolve(name)
}

func (a *attemptState) AddSecret(text string) {
	a.runner.mask.AddValue(value.String(text), secret.MinSecretLength)
}

func (a *attemptState) Mask(text string) string { return a.runner.Mask(text) }
func (a *attemptState) RecordHeartbeat()        { a.writeCount.Add(1) }
func (a *attemptState) Killed() <-chan struct{} { return a.runner.killed }
func (a *attemptState) ProcessLock() *os.File   { return a.runner.config.ProcessLock }
func (a *attemptState) Run() engine.RunInfo     { return a.runner.config.Run }

func (a *attemptState) SetOutputCharset(charset string) {
	if artifact.IsUTF8(charset) {
		return
	}
	// The raw bytes are always written to a file, so that Head can contain decoded text.
	output := a.openStream(&a.output, "out", "")
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outputCharset, output.maxInlineBytes = strings.ToLower(charset), 0
}

func (a *attemptState) ContainsSecret(name string) bool { return a.runner.mask.Discloses(name) }
func (a *attemptState) WarnFunc() action.WarnFunc       { return a.runner.logWarning }

func (a *attemptState) IsEngineArtifact(path string) bool {
	return filepath.Dir(path) == filepath.Clean(a.runner.files.Root)
}
