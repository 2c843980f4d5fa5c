package blob

import (
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/store/object"
)

// bucket is a Store on S3, configured by AWS's environment variables.
type bucket struct {
	client *object.Client
	root   object.Location
}

func openBucket(url, domain string) (Store, error) {
	root, err := object.ParseLocation(url)
	if err != nil {
		return nil, err
	}
	root.Key = path.Join(strings.Trim(root.Key, "/"), domain)
	client, err := object.NewClient(os.Getenv)
	return &bucket{client: client, root: root}, err
}

func (b *bucket) String() string { return b.root.String() }

func (b *bucket) LocalPath(string) string { return "" }

func (b *bucket) locateKey(key string) object.Location {
	return object.Location{Bucket: b.root.Bucket, Key: b.root.Key + "/" + key}
}

func (b *bucket) Put(ctx context.Context, key string, source Object) error {
	upload := object.Upload{Content: source.Content, Size: source.Size, Executable: source.Executable, IfNew: source.IfNew}
	_, err := b.client.Put(ctx, b.locateKey(key), upload)
	return err
}

func (b *bucket) Open(ctx context.Context, key string) (io.ReadCloser, bool, error) {
	content, info, err := b.client.Get(ctx, b.locateKey(key))
	return content, info.Executable, err
}

func (b *bucket) List(ctx context.Context, key string) (names []string, _ error) {
	for info, err := range b.client.List(ctx, b.locateKey(key+"/"), false) {
		if err != nil {
			return nil, err
		}
		names = append(names, path.Base(info.Key))
	}
	slices.Sort(names)
	return names, nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.client.Delete(ctx, b.locateKey(key))
}

func (b *bucket) Size(ctx context.Context, key string) (size int64, _ error) {
	for info, err := range b.client.List(ctx, b.locateKey(key+"/"), true) {
		if err != nil {
			return 0, err
		}
		size += info.Size
	}
	return size, nil
}

func (b *bucket) DeleteAll(ctx context.Context, key string) error {
	for info, err := range b.client.List(ctx, b.locateKey(key+"/"), true) {
		if err == nil {
			err = b.client.Delete(ctx, info.Location)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
