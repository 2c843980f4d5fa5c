package artifact

import (
	"context"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// A tree is watched once it has at least minWatchedFiles, and listing it repeatedly has cost about as much as a watcher.
const minWatchedFiles, minListingCount, minListedFiles = 16, 3, 2000

// TreeDigests computes the digests of artifact directories. It lists a large directory that many steps reference
// again only after a change. It is safe for concurrent use.
type TreeDigests struct {
	mu      sync.Mutex
	watcher watcher
	// digests contains the watched, unchanged trees. listingCounts counts the listings of the other large trees.
	digests       map[string]string
	listingCounts map[string]int
}

// GetDigest returns the engine.Digest of Tree.Describe for path, which must be on a local file system. hasFiles is false
// if path does not exist or contains no file.
func (t *TreeDigests) GetDigest(ctx context.Context, path string, hashes *HashCache) (digest string, hasFiles bool, err error) {
	if digest, found := t.findDigest(path); found {
		return digest, true, nil
	}
	tree := &Tree{FollowLinks: true}
	if err := host.IgnoreNotExist(tree.Add(path)); err != nil {
		return "", false, err
	}
	if digest, isWatched := t.watchIfFrequent(ctx, path, tree, hashes); isWatched {
		return digest, true, nil
	}
	description, err := tree.Describe(ctx, path, hashes)
	return engine.Digest(description), description != nil, err
}

func (t *TreeDigests) findDigest(path string) (digest string, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.digests) > 0 {
		t.discardChanged()
	}
	digest, found = t.digests[path]
	return digest, found
}

// discardChanged discards all digests if any watched path has changed. The caller must hold t.mu.
func (t *TreeDigests) discardChanged() {
	if t.watcher.consumeEvents() {
		clear(t.digests)
	}
}

// watchIfFrequent counts a listing of path. Past the thresholds, it watches the tree, and stores and returns its digest.
func (t *TreeDigests) watchIfFrequent(ctx context.Context, path string, listed *Tree, hashes *HashCache) (digest string, isWatched bool) {
	if len(listed.Files) < minWatchedFiles || listed.hasLinks {
		return "", false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.discardChanged()
	if digest, found := t.digests[path]; found {
		return digest, true
	}
	if t.digests == nil {
		t.digests, t.listingCounts = map[string]string{}, map[string]int{}
	}
	if t.listingCounts[path]++; t.listingCounts[path] < max(minListingCount, minListedFiles/len(listed.Files)) {
		return "", false
	}
	delete(t.listingCounts, path)
	// The second listing shows whether the tree changed before its watches existed.
	current := &Tree{FollowLinks: true}
	if !t.watcher.addTree(listed) || current.Add(path) != nil || current.hasLinks || !current.HasSameVersions(listed) ||
		!slices.Equal(current.Directories, listed.Directories) {
		return "", false
	}
	description, err := current.Describe(ctx, path, hashes)
	if err != nil {
		return "", false
	}
	t.digests[path] = engine.Digest(description)
	return t.digests[path], true
}

// Close removes the watches.
func (t *TreeDigests) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watcher.close()
	clear(t.digests)
}
