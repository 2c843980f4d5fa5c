package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Cache stores the results and files of cached steps.
type Cache struct{ store *Store }

func buildStepKey(flow, step string) string { return hashName(flow) + hashName(step) }

// buildEntryName returns a cache entry's database key, which is also the name of its directory.
func buildEntryName(flow, step string, key engine.Fingerprint) string {
	return hashName(flow) + buildEntrySuffix(step, key)
}

func buildEntrySuffix(step string, key engine.Fingerprint) string {
	sum := sha256.Sum256([]byte(key))
	return hashName(step) + hex.EncodeToString(sum[:16])
}

func putCacheEntry(t *kv.Txn, entry *engine.CacheEntry) {
	t.Put(keyCache+buildEntryName(entry.Flow, entry.Step, entry.Key), encodeRecord(t, entry))
	t.Put(keyLatest+buildStepKey(entry.Flow, entry.Step), []byte(entry.Key))
}

// Dir returns the directory that contains the files of entry, at the paths in entry.Result.
func (c Cache) Dir(entry *engine.CacheEntry) string {
	return c.store.path("cache", buildEntryName(entry.Flow, entry.Step, entry.Key))
}

// HashTablePath returns the path of the file that stores the hashes of inputs and outputs.
func (c Cache) HashTablePath() string { return c.store.path("hashes") }

// SaveFiles links the files of entry into the cache, so that deleting its run does not delete them. Call it before
// committing entry.
func (c Cache) SaveFiles(entry *engine.CacheEntry) error {
	return c.store.wrapError(linkResult(entry.Result, c.store.ArtifactDir(entry.Run), c.Dir(entry)))
}

// RestoreFiles links the files of entry into the artifact directory of run id.
func (c Cache) RestoreFiles(entry *engine.CacheEntry, id string) error {
	return c.store.wrapError(linkResult(entry.Result, c.Dir(entry), c.store.ArtifactDir(id)))
}

func linkResult(result *engine.Result, from, to string) error {
	dirs := map[string]bool{}
	for _, file := range result.Files() {
		// Files outside the artifact directory are not cached.
		if !filepath.IsLocal(file.Path) {
			continue
		}
		target := filepath.Join(to, file.Path)
		if err := linkFile(filepath.Join(from, file.Path), target); err != nil {
			return err
		}
		dirs[filepath.Dir(target)] = true
	}
	for dir := range dirs {
		if err := host.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// EnsureHashKey returns the domain's random key for hashing secrets, and creates it on first use.
func (c Cache) EnsureHashKey() (key []byte, err error) {
	err = c.store.update(func(t *kv.Txn) {
		if key = t.Get(keyHashKey); key == nil {
			key = []byte(rand.Text())
			t.Put(keyHashKey, key)
		}
	})
	return key, err
}

// ReadHashKey returns the key of EnsureHashKey, or nil if it does not exist.
func (c Cache) ReadHashKey() (key []byte, err error) {
	err = c.store.view(func(t *kv.Txn) { key = t.Get(keyHashKey) })
	return key, err
}

// Evict applies policy to the entries of each step of flow, or of all flows if flow is empty.
func (c Cache) Evict(flow string, policy backend.EvictionPolicy) error {
	if !c.store.db.Exists() {
		return nil
	}
	prefix := ""
	if flow != "" {
		prefix = hashName(flow)
	}
	var evictedNames []string
	retainedNames := map[string]bool{}
	err := c.store.update(func(t *kv.Txn) {
		for step, entries := range listCacheEntries(t, prefix) {
			for _, entry := range entries {
				retainedNames[buildEntryName(entry.Flow, entry.Step, entry.Key)] = true
			}
			evicted := policy(entries, func(id string) bool { return t.Has(keyRun + id) })
			for _, entry := range evicted {
				evictedNames = append(evictedNames, buildEntryName(entry.Flow, entry.Step, entry.Key))
				t.Delete(keyCache + evictedNames[len(evictedNames)-1])
				t.Checkpoint()
			}
			if len(evicted) == len(entries) {
				t.Delete(keyLatest + step)
			}
		}
	})
	if err != nil {
		return err
	}
	if flow == "" {
		evictedNames = append(evictedNames, c.findOrphanDirs(retainedNames)...)
	}
	for _, name := range evictedNames {
		if err := removeTree(c.store.path("cache", name)); err != nil {
			return c.store.wrapError(err)
		}
	}
	return nil
}

// listCacheEntries returns the entries under prefix by step, without their results.
func listCacheEntries(t *kv.Txn, prefix string) map[string][]engine.CacheEntry {
	steps := map[string][]engine.CacheEntry{}
	for _, data := range t.Scan(keyCache+prefix, "") {
		var entry engine.CacheEntry
		t.Fail(decodeRecord(data, &entry))
		step := buildStepKey(entry.Flow, entry.Step)
		entry.Result, entry.Imports = nil, nil
		steps[step] = append(steps[step], entry)
	}
	return steps
}

// findOrphanDirs returns the cache directories that are not in retainedNames, which a crash before the commit leaves. It
// skips those modified in the last hour, whose commit may be pending.
func (c Cache) findOrphanDirs(retainedNames map[string]bool) (names []string) {
	dirs, _ := os.ReadDir(c.store.path("cache"))
	for _, dir := range dirs {
		if info, err := dir.Info(); err == nil && !retainedNames[dir.Name()] && time.Since(info.ModTime()) > time.Hour {
			names = append(names, dir.Name())
		}
	}
	return names
}
