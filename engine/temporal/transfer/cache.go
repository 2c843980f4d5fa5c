package transfer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Cache stores entries with the client's paths. On a worker that lacks the flow's
// directory it also stores and restores their declared outputs.
type Cache struct {
	cluster.Cache
	Workdir *Workdir
}

func (c Cache) Put(entry engine.CacheEntry) error {
	err := c.visitOutputs(entry.Result, func(file engine.Artifact) error {
		if file.SHA256 == "" {
			return nil
		}
		return c.Blobs(entry.Step, entry.Key).Upload(c.Context, file.SHA256, file.Path)
	})
	if err != nil {
		return err
	}
	entry.Result = c.Workdir.MapResultPaths(entry.Result, c.Workdir.ToPortablePath)
	return c.Cache.Put(entry)
}

func (c Cache) Get(step string, key engine.Fingerprint) (*engine.CacheEntry, engine.Fingerprint, error) {
	entry, latest, err := c.Cache.Get(step, key)
	if entry == nil || err != nil {
		return entry, latest, err
	}
	entry.Result = c.Workdir.MapResultPaths(entry.Result, c.Workdir.localizePath)
	err = c.visitOutputs(entry.Result, func(file engine.Artifact) error {
		if file.SHA256 == "" {
			return os.MkdirAll(file.Path, 0o777)
		}
		if pathExists(file.Path) {
			return nil // the caller verifies it, as in a local run
		}
		return errors.Join(os.MkdirAll(filepath.Dir(file.Path), 0o777), c.Blobs(step, key).Download(c.Context, file.SHA256, file.Path))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, key, nil // a worker that has the flow's directory wrote the entry
	}
	return entry, latest, err
}

// visitOutputs calls visit with each declared output of result that is not in the flow's own directory.
func (c Cache) visitOutputs(result *engine.Result, visit func(engine.Artifact) error) error {
	for _, file := range result.Outputs {
		if _, managed := c.Workdir.toClient(file.Path); managed && c.Workdir.kind != sharedDirectory {
			if err := visit(file); err != nil {
				return err
			}
		}
	}
	return nil
}
