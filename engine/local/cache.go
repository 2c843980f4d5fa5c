package local

import (
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/store"
)

// cache is the cache of one run. New entries are written with the run's next commit.
type cache struct {
	run    *run
	flow   string
	reader *store.CacheReader
	hashes *artifact.HashCache
}

func (c *cache) Get(step string, key engine.Fingerprint) (*engine.CacheEntry, engine.Fingerprint, error) {
	store := c.run.store
	hit, latest, err := c.reader.Lookup(step, key)
	if hit == nil || err != nil || len(hit.Result.Files()) == 0 {
		return hit, latest, err
	}
	// The files may have been altered through another link, or pruned concurrently. Both are misses. The
	// executor verifies declared outputs.
	kept := *hit.Result
	kept.Outputs = nil
	if len(c.hashes.Verify(store.Cache.Dir(hit), step, &kept)) > 0 {
		return nil, latest, nil
	}
	if c.run.session.DryRun {
		hit.Result = artifact.RelocateResult(store.Cache.Dir(hit), hit.Result)
	} else if store.Cache.RestoreFiles(hit, c.run.id) != nil {
		return nil, latest, nil
	}
	return hit, latest, nil
}

func (c *cache) Put(entry engine.CacheEntry) error {
	entry.Flow, entry.Run = c.flow, c.run.id
	if err := c.run.store.Cache.SaveFiles(&entry); err != nil {
		return err
	}
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	c.run.cached = append(c.run.cached, entry)
	return nil
}

func (c *cache) Sync() error {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.committing {
		r.committed.Wait()
	}
	if len(r.cached) > 0 && r.fatalErr == nil {
		r.commit(store.Commit{Summary: r.buildInterimSummary()})
	}
	return r.fatalErr
}

func (c *cache) HashKey() ([]byte, error) {
	if c.run.session.DryRun {
		return c.run.store.Cache.ReadHashKey()
	}
	return c.run.store.Cache.EnsureHashKey()
}
