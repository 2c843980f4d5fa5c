package store

import (
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/kv"
)

const (
	// After each hitsPerScan individual hits, a CacheReader scans entriesPerScan entries, which takes about as long.
	hitsPerScan, entriesPerScan = 64, 2048
	maxPrefetchedBytes          = 32 << 20
	// maxPrefetchAge limits how long a CacheReader returns an entry that another run has replaced or evicted.
	maxPrefetchAge = 2 * time.Second
)

// CacheReader looks up the entries of one flow for one run. It prefetches them if the run has many hits, because a
// scan reads an entry in a tenth of the time of a lookup. It is safe for concurrent use.
type CacheReader struct {
	store *Store
	// flowKey is the common prefix of the names of the flow's entries.
	flowKey string

	mu sync.Mutex
	prefetch
}

// prefetch is the state of one pass over a flow's entries.
type prefetch struct {
	started time.Time
	// entries maps a name without flowKey to its encoded entry. byteCount is their total size.
	entries   map[string][]byte
	byteCount int
	// cursor is the name at which the next scan starts.
	cursor     string
	isComplete bool
	hitCount   int
}

// NewReader does no I/O.
func (c Cache) NewReader(flow string) *CacheReader {
	return &CacheReader{store: c.store, flowKey: hashName(flow)}
}

// Lookup returns the entry for key or, on a miss, nil and the key of the step's newest entry.
func (r *CacheReader) Lookup(step string, key engine.Fingerprint) (hit *engine.CacheEntry, latest engine.Fingerprint, err error) {
	name := buildEntrySuffix(step, key)
	data := r.takePrefetched(name)
	if data == nil {
		err = r.store.view(func(t *kv.Txn) {
			if data = t.Get(keyCache + r.flowKey + name); data == nil {
				latest = engine.Fingerprint(t.Get(keyLatest + r.flowKey + hashName(step)))
			} else {
				r.countHit(t)
			}
		})
	}
	if err != nil || data == nil {
		return nil, latest, err
	}
	hit = new(engine.CacheEntry)
	return hit, key, r.store.wrapError(decodeRecord(data, hit))
}

func (r *CacheReader) takePrefetched(name string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries != nil && time.Since(r.started) > maxPrefetchAge {
		r.prefetch = prefetch{}
	}
	data := r.entries[name]
	delete(r.entries, name)
	r.byteCount -= len(data)
	return data
}

// countHit counts an individual hit, and continues the scan if that is due.
func (r *CacheReader) countHit(t *kv.Txn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hitCount++; r.hitCount%hitsPerScan != 0 || r.isComplete {
		return
	}
	if r.entries == nil {
		r.started, r.entries = time.Now(), make(map[string][]byte, entriesPerScan)
	}
	entryCount := 0
	for name, data := range t.Scan(keyCache+r.flowKey, r.cursor) {
		if entryCount++; entryCount > entriesPerScan || r.byteCount > maxPrefetchedBytes {
			r.cursor = name
			return
		}
		r.entries[name] = data
		r.byteCount += len(data)
	}
	r.isComplete = true
}
