package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// MaxParallelTransfers limits concurrent uploads and downloads.
const MaxParallelTransfers = 8

// Files is the archive's copy of an artifact directory.
type Files struct {
	archive Archive
	key     string
}

func (a Archive) Artifacts(id string) Files { return Files{a, runKey(id, "artifacts")} }

// LocalPath returns the file system path of the files, or "" for a remote store.
func (f Files) LocalPath() string { return f.archive.LocalPath(f.key) }

// forEachFile calls transfer concurrently for the files that are inside the artifact directory.
func (f Files) forEachFile(files []engine.Artifact, transfer func(file engine.Artifact, key string) error) error {
	var group errgroup.Group
	group.SetLimit(MaxParallelTransfers)
	for _, file := range files {
		if filepath.IsLocal(file.Path) {
			group.Go(func() error { return transfer(file, path.Join(f.key, file.Path)) })
		}
	}
	return group.Wait()
}

// Upload stores files from the artifact directory dir.
func (f Files) Upload(ctx context.Context, dir string, files []engine.Artifact) error {
	return f.forEachFile(files, func(file engine.Artifact, key string) error {
		return blob.Upload(ctx, f.archive, key, filepath.Join(dir, file.Path))
	})
}

// Download downloads the files that are missing from dir, and verifies their hashes.
func (f Files) Download(ctx context.Context, dir string, files []engine.Artifact) error {
	return f.forEachFile(files, func(file engine.Artifact, key string) error {
		target := filepath.Join(dir, file.Path)
		if _, err := os.Lstat(target); err == nil {
			return nil
		}
		if err := blob.Download(ctx, f.archive, key, file.SHA256, target); err != nil {
			return err
		}
		// Restoring the recorded modification time avoids rehashing the file on each use.
		return os.Chtimes(target, time.Time{}, time.Unix(0, file.Modified))
	})
}

// FindInvalid returns an InvalidArtifact for step if a file of result is missing or modified.
func (f Files) FindInvalid(ctx context.Context, step string, result *engine.Result) ([]engine.InvalidArtifact, error) {
	err := f.forEachFile(result.Files(), func(file engine.Artifact, key string) error {
		err := blob.Verify(ctx, f.archive, key, file.SHA256)
		if isNotExist(err) {
			return fmt.Errorf("%s/%s is %w", f.archive, key, errMissing)
		}
		return err
	})
	if errors.Is(err, errMissing) || errors.Is(err, blob.ErrAltered) {
		return []engine.InvalidArtifact{{Step: step, Reason: err.Error()}}, nil
	}
	return nil, err
}

var errMissing = errors.New("missing")

// SetCheckpoint stores the content of a step's heartbeat file.
func (a Archive) SetCheckpoint(ctx context.Context, id, name string, content []byte) error {
	return a.Put(ctx, runKey(id, "checkpoints", name), blob.NewObject(content))
}

// Checkpoint returns the content that SetCheckpoint stored, or nil.
func (a Archive) Checkpoint(ctx context.Context, id, name string) ([]byte, error) {
	content, err := blob.Read(ctx, a, runKey(id, "checkpoints", name))
	return content, host.IgnoreNotExist(err)
}
