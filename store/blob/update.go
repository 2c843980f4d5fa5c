package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/object"
)

// lockCount is the number of lock files that the objects of one directory share.
const lockCount = 16

// Update holds a file lock while it reads and replaces the object.
func (d directory) Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error {
	if err := checkKey(key); err != nil {
		return err
	}
	dir := filepath.Dir(d.LocalPath(key))
	if err := host.MakeDir(dir, selectDirMode(dir)); err != nil {
		return err
	}
	name := fmt.Sprintf("%slock-%d", temporaryPrefix, crc32.ChecksumIEEE([]byte(key))%lockCount)
	// NFS grants an exclusive lock only on a file that is open for writing.
	lock := flock.New(filepath.Join(dir, name), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	old, err := Read(ctx, d, key)
	if host.IgnoreNotExist(err) != nil {
		return err
	}
	content, err := change(old)
	switch {
	case err != nil || bytes.Equal(old, content):
		return err
	case len(content) == 0:
		return errors.Join(d.Delete(ctx, key), host.SyncDir(dir))
	}
	return d.Put(ctx, key, NewObject(content))
}

// Update repeats a conditional write until no other writer has come between its read and its write.
func (b *bucket) Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error {
	const maxBackoff = 500 * time.Millisecond
	location := b.locateKey(key)
	for backoff := 10 * time.Millisecond; ; backoff = min(2*backoff, maxBackoff) {
		old, etag, err := b.readVersion(ctx, location)
		if err != nil {
			return err
		}
		content, err := change(old)
		if err != nil || bytes.Equal(old, content) {
			return err
		}
		upload := object.Upload{Content: bytes.NewReader(content), Size: int64(len(content)), IfNew: etag == "", IfMatch: etag}
		if etag, err = b.client.Put(ctx, location, upload); err == nil && len(content) == 0 {
			// The empty object already counts as deleted, so a failure to remove it has no effect.
			_ = b.client.DeleteIfMatch(ctx, location, etag)
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := host.Sleep(ctx, rand.N(backoff)); err != nil {
			return err
		}
	}
}

// readVersion returns an empty etag if there is no object at location.
func (b *bucket) readVersion(ctx context.Context, location object.Location) (content []byte, etag string, _ error) {
	reader, info, err := b.client.Get(ctx, location)
	if err != nil {
		return nil, "", host.IgnoreNotExist(err)
	}
	defer func() { _ = reader.Close() }()
	content, err = io.ReadAll(reader)
	return content, info.ETag, err
}
