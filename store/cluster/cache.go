package cluster

import (
	"context"
	"path"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// Cache is the step cache of Flow, for a run whose artifact directory is Dir.
type Cache struct {
	Archive   Archive
	Context   context.Context
	Flow, Dir string
}

func (c Cache) stepKey(step string) string {
	return flowKey(c.Flow, "cache", engine.Digest([]byte(step)))
}

func (c Cache) entryKey(step string, key engine.Fingerprint) string {
	return path.Join(c.stepKey(step), hashBytes([]byte(key)))
}

// Get returns the entry for key and downloads its files. On a miss, it returns the key of the step's newest entry.
func (c Cache) Get(step string, key engine.Fingerprint) (*engine.CacheEntry, engine.Fingerprint, error) {
	entry, err := c.Archive.read[engine.CacheEntry](c.Context, c.entryKey(step, key)+"/entry")
	if isNotExist(err) {
		latest, _ := blob.Read(c.Context, c.Archive, c.stepKey(step)+"/latest") // used only to report the reason for the miss
		return nil, engine.Fingerprint(latest), nil
	}
	if err == nil {
		err = Files{c.Archive, c.entryKey(step, key)}.Download(c.Context, c.Dir, entry.Result.Files())
	}
	if isNotExist(err) {
		return nil, key, nil
	}
	return &entry, key, err
}

// Put stores entry with copies of its files, so that deleting the run does not delete them.
func (c Cache) Put(entry engine.CacheEntry) error {
	key := c.entryKey(entry.Step, entry.Key)
	if err := (Files{c.Archive, key}).Upload(c.Context, c.Dir, entry.Result.Files()); err != nil {
		return err
	}
	if err := c.Archive.write(c.Context, key+"/entry", entry, false); err != nil {
		return err
	}
	return c.Archive.Put(c.Context, c.stepKey(entry.Step)+"/latest", blob.NewObject([]byte(entry.Key)))
}

// Blobs returns the store of an entry's declared outputs.
func (c Cache) Blobs(step string, key engine.Fingerprint) Blobs {
	return Blobs{c.Archive, c.entryKey(step, key) + "/.outputs"}
}

// Sync does nothing, because Put is durable when it returns.
func (c Cache) Sync() error { return nil }

// HashKey returns the domain's key for hashing secrets.
func (c Cache) HashKey() ([]byte, error) { return c.Archive.ensureRandom(c.Context, "hash-key") }

// EvictCache applies policy to the entries of each step of flow, or of all flows if flow is empty.
func (a Archive) EvictCache(ctx context.Context, flow string, policy backend.EvictionPolicy) error {
	flows := []string{path.Base(flowKey(flow))}
	if flow == "" {
		var err error
		if flows, err = a.List(ctx, "flows"); err != nil {
			return err
		}
	}
	for _, flow := range flows {
		steps, err := a.List(ctx, path.Join("flows", flow, "cache"))
		for i := 0; i < len(steps) && err == nil; i++ {
			err = a.evictStep(ctx, path.Join("flows", flow, "cache", steps[i]), policy)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Archive) evictStep(ctx context.Context, key string, policy backend.EvictionPolicy) error {
	names, err := a.List(ctx, key)
	if err != nil {
		return err
	}
	var entries []engine.CacheEntry
	for _, name := range names {
		// A name without an entry is "latest", or an entry whose upload is in progress.
		if entry, err := a.read[engine.CacheEntry](ctx, path.Join(key, name, "entry")); err == nil {
			entries = append(entries, entry)
		}
	}
	evicted := policy(entries, func(id string) bool {
		_, err := a.Runs().Head(ctx, id)
		return !isNotExist(err)
	})
	for _, entry := range evicted {
		if err := a.DeleteAll(ctx, path.Join(key, hashBytes([]byte(entry.Key)))); err != nil {
			return err
		}
	}
	if len(evicted) == len(entries) {
		return a.Delete(ctx, key+"/latest")
	}
	return nil
}
