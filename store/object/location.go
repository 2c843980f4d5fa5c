package object

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const maxKeyBytes = 1024

// Location names an object, or the objects whose keys start with Key.
type Location struct{ Bucket, Key string }

// ParseLocation parses "s3://bucket/key". The key is literal: it is not
// percent-decoded or cleaned, and it may contain "?" and "#". It may be empty.
func ParseLocation(url string) (Location, error) {
	path, hasScheme := strings.CutPrefix(url, "s3://")
	bucket, key, _ := strings.Cut(path, "/")
	switch {
	case !hasScheme || bucket == "":
		return Location{}, fmt.Errorf("%q names no bucket: write s3://bucket/key", url)
	case len(key) > maxKeyBytes:
		return Location{}, fmt.Errorf("the key in %.60q... has %d bytes; S3 allows %d", url, len(key), maxKeyBytes)
	case !utf8.ValidString(key):
		return Location{}, fmt.Errorf("the key in %q is not valid UTF-8, which S3 requires", url)
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return Location{}, fmt.Errorf("invalid bucket in %q: %w", url, err)
	}
	return Location{Bucket: bucket, Key: key}, nil
}

// String returns the URL that ParseLocation parses.
func (l Location) String() string { return "s3://" + l.Bucket + "/" + l.Key }
