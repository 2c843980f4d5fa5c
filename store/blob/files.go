package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
)

// ErrAltered is the error for an object whose hash differs from the recorded one.
var ErrAltered = errors.New("its content does not match the recorded hash")

func Upload(ctx context.Context, store Store, key, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return store.Put(ctx, key, Object{Content: file, Size: info.Size(), Executable: isExecutable(info)})
}

// Download copies the object at key to path atomically, and only if its SHA-256 is digest.
func Download(ctx context.Context, store Store, key, digest, path string) error {
	content, executable, err := store.Open(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	hasher := sha256.New()
	file, err := writePending(path, Object{Content: io.TeeReader(content, hasher), Executable: executable})
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := checkDigest(store, key, hasher, digest); err != nil {
		return err
	}
	return file.Rename()
}

// Verify returns ErrAltered unless the SHA-256 of the object at key is digest.
func Verify(ctx context.Context, store Store, key, digest string) error {
	content, _, err := store.Open(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	hasher := sha256.New()
	if _, err := io.Copy(hasher, content); err != nil {
		return err
	}
	return checkDigest(store, key, hasher, digest)
}

func checkDigest(store Store, key string, hasher hash.Hash, digest string) error {
	if hex.EncodeToString(hasher.Sum(nil)) != digest {
		return fmt.Errorf("%s/%s: %w", store, key, ErrAltered)
	}
	return nil
}
