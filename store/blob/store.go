// Package blob implements the storage that a cluster's workers and clients share: the Store interface (store.go)
// on a mounted directory (directory.go) or an S3 bucket (bucket.go), atomic updates (update.go) and file transfers (files.go).
//
// Writes are atomic. The error for a missing object is fs.ErrNotExist.
package blob

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

// Store maps keys, which are relative paths with forward slashes, to objects. Its methods are safe for concurrent
// use.
type Store interface {
	// Put returns once the object is durable.
	Put(ctx context.Context, key string, object Object) error
	// Update replaces a small object with the result of change, atomically across processes. Empty content stands
	// for a missing object, in both directions. change may be called more than once.
	Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error
	// Open returns the object's content and whether it is executable.
	Open(ctx context.Context, key string) (content io.ReadCloser, executable bool, err error)
	// List returns the sorted names directly under key.
	List(ctx context.Context, key string) ([]string, error)
	// Delete removes the object at key, if it exists.
	Delete(ctx context.Context, key string) error
	// Size returns the total size of the objects at any depth under key. DeleteAll removes them.
	Size(ctx context.Context, key string) (int64, error)
	DeleteAll(ctx context.Context, key string) error
	// LocalPath returns the file system path of key, or "" for a remote store.
	LocalPath(key string) string
	String() string
}

// Object is the content and options of a Put.
type Object struct {
	Content    io.Reader
	Size       int64
	Executable bool
	// IfNew makes Put fail with fs.ErrExist if the key exists.
	IfNew bool
}

// Open returns the store of domain in location, which is a directory or "s3://bucket/prefix".
func Open(location, domain string) (Store, error) {
	if strings.HasPrefix(location, "s3://") {
		return openBucket(location, domain)
	}
	if strings.Contains(location, "://") {
		return nil, fmt.Errorf("cannot store artifacts in %s: expected a directory or s3://bucket/prefix", location)
	}
	root, err := filepath.Abs(filepath.Join(location, domain))
	return directory(root), err
}

func NewObject(data []byte) Object {
	return Object{Content: bytes.NewReader(data), Size: int64(len(data))}
}

// Read returns the content of the object at key.
func Read(ctx context.Context, store Store, key string) ([]byte, error) {
	content, _, err := store.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}

func checkKey(key string) error {
	if !filepath.IsLocal(key) {
		return &fs.PathError{Op: "use", Path: key, Err: fs.ErrInvalid}
	}
	return nil
}
