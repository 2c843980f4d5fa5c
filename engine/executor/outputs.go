package executor

import (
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
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// failedSuffix is appended to the name of an output that a failed step created.
const failedSuffix = ".failed"

// prepareOutputs records the versions of the declared outputs and creates their parent directories.
func (j *job) prepareOutputs(ctx context.Context) error {
	if !j.step.Incremental && !j.step.isRound && !j.stage.hasChildren {
		for _, path := range j.Outputs {
			versions := artifact.ListVersions(path)
			if j.outputVersions = append(j.outputVersions, versions); versions == nil {
				continue
			}
			// A timestamp far in the future indicates clock skew on a file server, not a recent write.
			if delay := time.Until(artifact.FindNewestVersion(versions).StableTime()); delay > 0 && delay <= 2*time.Second {
				_ = host.Sleep(ctx, delay) // the action handles a cancellation
			}
		}
	}
	for _, path := range j.Outputs {
		if err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o777); err != nil {
			return fmt.Errorf("cannot create the directory of a declared output: %w", err)
		}
	}
	return j.claimOutputs()
}

// claimOutputs sets j.created. An action also writes a marker file for each absent output, because a kill would lose its
// outcome. A subflow or a parent restores the outputs in Task.Renamed, which its finished descendants wrote.
func (j *job) claimOutputs() (err error) {
	if j.step.Incremental || j.step.isRound {
		return nil
	}
	for _, path := range j.Outputs {
		path, digest, marker := j.locateOutput(path)
		if _, statErr := os.Lstat(path); errors.Is(statErr, fs.ErrNotExist) {
			if j.Task.Kind.HasSideEffects() {
				err = errors.Join(err, artifact.MakeDir(j.runner.files.Root), os.WriteFile(marker, nil, 0o600), j.runner.files.Sync())
			}
			if j.Task.Kind != engine.KindWork && slices.Contains(j.Task.Renamed, digestVersion(path+failedSuffix)) {
				err = errors.Join(err, os.Rename(path+failedSuffix, path))
			}
		} else if _, statErr := os.Lstat(marker); statErr != nil && !slices.Contains(j.Task.Created, digest) {
			continue
		}
		j.created = append(j.created, digest)
	}
	return err
}

// locateOutput returns the clean path of output, its digest, because the path may contain a secret, and its marker file.
func (j *job) locateOutput(output string) (path, digest, marker string) {
	path = filepath.Clean(output)
	digest = engine.Digest([]byte(path))
	return path, digest, j.runner.files.Resolve("created-" + engine.Digest([]byte(j.Task.Step+digest)))
}

// digestVersion returns an element of Outcome.Renamed, or "" if path does not exist.
func digestVersion(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	return engine.Digest(fmt.Append(nil, path, info.Size(), info.ModTime().UnixNano()))
}

// maxClockSkew is the tolerated difference between the clocks of the Temporal server and a worker.
const maxClockSkew = time.Minute

// wasWritten reports whether this attempt, or the step's children, wrote the output at index.
func (j *job) wasWritten(index int) bool {
	since := j.Task.OutputsSince
	if _, isLocal := j.runner.config.Remote.(noopRemote); !isLocal {
		since = since.Add(-maxClockSkew)
	}
	switch {
	case j.outputVersions != nil:
		return !slices.Equal(j.outputVersions[index], artifact.ListVersions(j.Outputs[index]))
	case j.Task.OutputsSince.IsZero():
		return true
	}
	versions := artifact.ListVersions(j.Outputs[index])
	return versions != nil && artifact.FindNewestVersion(versions).StableTime().After(since)
}

func (j *job) recordOutputs(result *engine.Result) error {
	if j.step.isRound && !j.stage.done {
		return nil // the outputs belong to the loop, and are checked after its last round
	}
	if err := requirePaths("declared output", j.Outputs); err != nil {
		return err
	}
	for index, path := range j.Outputs {
		if !j.wasWritten(index) {
			return fmt.Errorf("the declared output %s exists, but this attempt did not write it; "+
				"if the step updates its outputs only when needed, as make and rsync do, set incremental = True", path)
		}
		output := artifact.Tree{Directories: []string{filepath.Dir(path)}}
		if err := output.Add(path); err != nil {
			return fmt.Errorf("cannot read a declared output: %w", err)
		}
		if err := output.HashAndSync(j.SelectHashCache(path)); err != nil {
			return fmt.Errorf("cannot record a declared output: %w", err)
		}
		if len(output.Files) == 0 {
			output.Files = []engine.Artifact{{Path: path}}
		}
		result.Outputs = append(result.Outputs, output.Files...)
	}
	if err := j.runner.files.AliasOutputs(result.Outputs, j.runner.mask, j.Flow.Workdir, j.Task.Step, j.Task.Attempt); err != nil {
		return fmt.Errorf("cannot record a declared output: %w", err)
	}
	return nil
}

// finishOutputs renames the outputs that a finally failed step created or, if the step continues, lists them in outcome.
func (j *job) finishOutputs(ctx context.Context, outcome *engine.Outcome) {
	isFinal := j.Task.LastAttempt || outcome.Permanent
	if ctx.Err() != nil {
		isFinal = j.Task.Kind == engine.KindWork // a detached child run continues
	}
	if outcome.Kind == engine.OutcomeFailed && isFinal && !outcome.Unstarted && j.created != nil {
		j.renameCreatedOutputs(outcome)
	} else if outcome.Kind != engine.OutcomeSucceeded {
		outcome.Created = j.created
	} else if !outcome.Cached {
		for _, path := range j.Outputs {
			_, _, marker := j.locateOutput(path)
			_ = os.Remove(marker) // an output that existed has none
		}
	}
}

func (j *job) renameCreatedOutputs(outcome *engine.Outcome) {
	for _, path := range j.Outputs {
		path, digest, marker := j.locateOutput(path)
		_ = os.Remove(marker) // an output that existed has none
		if !slices.Contains(j.created, digest) || digestVersion(path) == "" {
			continue
		}
		if err := errors.Join(os.RemoveAll(path+failedSuffix), os.Rename(path, path+failedSuffix)); err != nil {
			outcome.Error += "; cannot rename the incomplete output: " + err.Error()
		} else {
			outcome.Renamed = append(outcome.Renamed, digestVersion(path+failedSuffix))
			outcome.Error += fmt.Sprintf("; the output %s was renamed to %[1]s%s (incremental = True keeps it)", filepath.Base(path), failedSuffix)
		}
	}
}

func requirePaths(kind string, paths []string) error {
	for _, path := range paths {
		_, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(filepath.Base(path), "*?["):
			return fmt.Errorf("the %s %s does not exist; paths are literal, and glob() expands a pattern", kind, path)
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the %s %s does not exist", kind, path)
		case err != nil:
			return fmt.Errorf("the %s cannot be read: %w", kind, err)
		}
	}
	return nil
}
