package object

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	executableHeader = "X-Amz-Meta-Executable"
	// writeIDHeader contains a random value that identifies one conditional Put.
	writeIDHeader = "X-Amz-Meta-Write-Id"
)

// Info describes an object. In a non-recursive listing, an entry with IsPrefix represents all keys that start with
// Key.
type Info struct {
	Location
	Size     int64
	ETag     string
	Modified time.Time
	IsPrefix bool
	// ContentType and Executable are set by Get only.
	ContentType string
	Executable  bool
}

// Upload is the content and the options of a Put.
type Upload struct {
	// Content must be an io.ReaderAt and an io.Seeker for failed requests to be
	// retried, and for the parts of a large object to be sent concurrently.
	Content     io.Reader
	Size        int64
	ContentType string
	Executable  bool
	// IfNew makes Put fail with fs.ErrExist if another Put created the key.
	IfNew bool
	// IfMatch, unless empty, makes Put fail with fs.ErrExist if the key does not have this ETag.
	IfMatch string
	// OnProgress, if set, is called concurrently whenever content is sent.
	OnProgress func()
}

// progressHook is the io.Reader through which minio-go reports progress.
type progressHook func()

func (hook progressHook) Read(data []byte) (int, error) {
	hook()
	return len(data), nil
}

// Put stores an object atomically and returns its ETag.
func (c *Client) Put(ctx context.Context, location Location, upload Upload) (etag string, err error) {
	ctx, key := padKey(ctx, location.Key)
	options := minio.PutObjectOptions{
		ContentType: upload.ContentType, UserMetadata: map[string]string{}, DisableContentSha256: c.transport.rewritesPath(ctx),
	}
	if upload.Executable {
		options.UserMetadata[executableHeader] = "true"
	}
	if upload.OnProgress != nil {
		options.Progress = progressHook(upload.OnProgress)
	}
	if upload.IfNew {
		options.SetMatchETagExcept("*")
	} else if upload.IfMatch != "" {
		options.SetMatchETag(upload.IfMatch)
	}
	isConditional := upload.IfNew || upload.IfMatch != ""
	if isConditional {
		options.UserMetadata[writeIDHeader] = rand.Text()
		options.DisableMultipart = true // minio-go completes a multipart upload without the condition
	}
	stored, err := c.core.Client.PutObject(ctx, location.Bucket, key, upload.Content, upload.Size, options)
	if err == nil || !isConditional {
		return stored.ETag, c.wrapError(location, err)
	}
	// A request may be stored although its response is an error or is lost, and
	// then its retry gets status 412. The write ID shows whose object is there.
	existing, statErr := c.core.StatObject(ctx, location.Bucket, key, minio.StatObjectOptions{})
	switch {
	case statErr == nil && existing.Metadata.Get(writeIDHeader) == options.UserMetadata[writeIDHeader]:
		return existing.ETag, nil
	case !isConditionFailure(err):
		return "", c.wrapError(location, err)
	case statErr == nil || errorResponse(statErr).Code == minio.NoSuchKey:
		return "", fmt.Errorf("%s: %w", location, fs.ErrExist)
	}
	return "", c.wrapError(location, fmt.Errorf("cannot read the object back after a conditional write: %w", statErr))
}

// Get opens an object. The error for a missing key is fs.ErrNotExist.
func (c *Client) Get(ctx context.Context, location Location) (io.ReadCloser, Info, error) {
	ctx, key := padKey(ctx, location.Key)
	content, info, header, err := c.core.GetObject(ctx, location.Bucket, key, minio.GetObjectOptions{})
	return content, Info{
		Location: location, Size: info.Size, ETag: info.ETag, Modified: info.LastModified,
		ContentType: info.ContentType, Executable: header.Get(executableHeader) != "",
	}, c.wrapError(location, err)
}

// List yields the objects whose keys start with prefix.Key, and stops after an
// error. Unless recursive, keys with a "/" after that are grouped into prefixes.
func (c *Client) List(ctx context.Context, prefix Location, recursive bool) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix.Key, Recursive: recursive}
		for entry := range c.core.ListObjectsIter(ctx, prefix.Bucket, options) {
			info := Info{
				Location: Location{Bucket: prefix.Bucket, Key: entry.Key}, Size: entry.Size, ETag: entry.ETag,
				Modified: entry.LastModified, IsPrefix: !recursive && entry.LastModified.IsZero(),
			}
			if !yield(info, c.wrapError(prefix, entry.Err)) || entry.Err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil { // minio-go ends a canceled listing without an error
			yield(Info{}, err)
		}
	}
}

// Delete removes an object. A missing key is not an error.
func (c *Client) Delete(ctx context.Context, location Location) error {
	ctx, key := padKey(ctx, location.Key)
	err := c.core.RemoveObject(ctx, location.Bucket, key, minio.RemoveObjectOptions{})
	if errorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	return c.wrapError(location, err)
}

// DeleteIfMatch removes an object only if it has etag.
func (c *Client) DeleteIfMatch(ctx context.Context, location Location, etag string) error {
	return c.Delete(context.WithValue(ctx, ifMatchKey{}, etag), location)
}

// ifMatchKey is the context key of the ETag in a DELETE's If-Match header, for which minio-go has no option.
type ifMatchKey struct{}

// isConditionFailure reports whether a conditional write was rejected because of another write or a deletion.
func isConditionFailure(err error) bool {
	response := errorResponse(err)
	return response.StatusCode == http.StatusPreconditionFailed || response.Code == minio.NoSuchKey
}

func errorResponse(err error) minio.ErrorResponse {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response
}

// wrapError adds location to err, and the identity if the access was denied.
func (c *Client) wrapError(location Location, err error) error {
	switch response := errorResponse(err); {
	case err == nil:
		return nil
	case response.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", location, fs.ErrNotExist)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (%s)", location, err, c.identity.describe())
	}
	return fmt.Errorf("%s: %w", location, err)
}
