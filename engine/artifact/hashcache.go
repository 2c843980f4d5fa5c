package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	// racyMargin is added to Version.StableTime, because the kernel's coarse clock can lag by several ticks.
	racyMargin = 30 * time.Millisecond
	// minAwaitedBytes is the size from which hashing a file a second time costs more than waiting for racyMargin.
	minAwaitedBytes = 64 << 20
	// maxMemoryEntries limits the entries of a HashCache that are not in its Table.
	maxMemoryEntries = 1 << 17
)

type checksum = [sha256.Size]byte

// HashCache returns the SHA-256 of files, and reads a file only if it has no hash for the file's current Version.
// The zero value stores hashes in memory. It is safe for concurrent use.
type HashCache struct {
	// Table, if set, shares hashes with other processes. If IsReadOnly is true, new hashes are not added to it.
	Table      *HashTable
	IsReadOnly bool

	mu      sync.Mutex
	entries map[Version]checksum
}

// getHash returns the hash of the file at path, for which stat returned version.
func (c *HashCache) getHash(ctx context.Context, path string, version Version) (checksum, error) {
	c.mu.Lock()
	sum, found := c.entries[version]
	c.mu.Unlock()
	if !found {
		sum, found = c.Table.load(version)
	}
	if found {
		return sum, nil
	}
	_, sum, err := c.readFile(ctx, path, false)
	return sum, err
}

func (c *HashCache) store(version Version, sum checksum) {
	if !c.IsReadOnly && c.Table.store(version, sum) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxMemoryEntries {
		c.entries = map[Version]checksum{}
	}
	c.entries[version] = sum
}

// readFile hashes the file at path, and syncs it if shouldSync is true. c may be nil. The hash is stored only if
// every later write is certain to change the file's version, and the version did not change during the read.
func (c *HashCache) readFile(ctx context.Context, path string, shouldSync bool) (version Version, sum checksum, err error) {
	file, err := os.Open(path)
	if err != nil {
		return version, sum, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if shouldSync {
		err = host.SyncFile(file)
	}
	if err == nil {
		version, err = readOpenVersion(file)
	}
	if err != nil {
		return version, sum, err
	}
	isTrusted := c != nil && waitUntilTrusted(ctx, version)
	if isTrusted {
		awaitWriters(file)
	}
	sum, size, err := hashPrefix(ctx, file, version.size)
	// A file in /sys is shorter than its reported size, and its timestamps do not change with its content.
	if err == nil && isTrusted && size == version.size {
		if after, _ := readOpenVersion(file); after == version {
			c.store(version, sum)
		}
	}
	version.size = size
	return version, sum, err
}

// waitUntilTrusted reports whether version is old enough to trust. It first waits for a large file to become so.
func waitUntilTrusted(ctx context.Context, version Version) bool {
	if version.size >= minAwaitedBytes && version.isRacy(time.Now()) {
		_ = host.Sleep(ctx, min(time.Until(version.StableTime()), TimestampResolution)+racyMargin) // hashPrefix reports a cancellation
	}
	return !version.isRacy(time.Now())
}

var readBufferPool = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// hashPrefix hashes at most maxBytes of file, so that it ends although the file grows.
func hashPrefix(ctx context.Context, file *os.File, maxBytes int64) (sum checksum, size int64, err error) {
	buffer, hash := readBufferPool.Get().(*[128 << 10]byte), sha256.New()
	defer readBufferPool.Put(buffer)
	for size < maxBytes && err == nil {
		var n int
		n, err = file.ReadAt(buffer[:min(maxBytes-size, int64(len(buffer)))], size)
		hash.Write(buffer[:n])
		size, err = size+int64(n), errors.Join(err, ctx.Err())
	}
	if errors.Is(err, io.EOF) {
		err = ctx.Err()
	}
	return checksum(hash.Sum(sum[:0])), size, err
}

// recordFile always reads the file at path, and returns its record. c may be nil.
func (c *HashCache) recordFile(ctx context.Context, path string, shouldSync bool) (engine.Artifact, error) {
	version, sum, err := c.readFile(ctx, path, shouldSync)
	return engine.Artifact{Path: path, Size: version.size, SHA256: hex.EncodeToString(sum[:]), Modified: version.modified}, err
}

// HashFile returns the record of the file at path, without using or storing a cached hash.
func HashFile(ctx context.Context, path string) (engine.Artifact, error) {
	return (*HashCache)(nil).recordFile(ctx, path, false)
}
