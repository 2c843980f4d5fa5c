package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// Records implements [backend.Records]. A record is the object records/KIND/KEY, which contains the escaped key, a
// newline and the value.
type Records struct{ archive Archive }

func (a Archive) Records() Records { return Records{a} }

const (
	recordsDir = "records"
	// maxEscapedLength keeps an object's name within the limit of file systems. A longer name is truncated, and
	// ends with hashSeparator and a hash.
	maxEscapedLength = 160
	hashSeparator    = "~"
)

// escapeKey percent-encodes key, including its capital letters, because a file system may ignore case.
func escapeKey(key string) string {
	var name []byte
	for _, c := range []byte(key) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			name = append(name, c)
		} else {
			name = fmt.Appendf(name, "%%%02x", c)
		}
	}
	return string(name)
}

func formatRecordDir(key string) string {
	kind, _, _ := strings.Cut(key, "/")
	return recordsDir + "/" + escapeKey(kind)
}

func formatRecordPath(key string) string {
	name := escapeKey(key)
	if len(name) > maxEscapedLength {
		name = fmt.Sprintf("%s%s%x", name[:maxEscapedLength], hashSeparator, sha256.Sum256([]byte(key)))
	}
	return formatRecordDir(key) + "/" + name
}

// splitRecord returns a nil value for the content of a deleted record.
func splitRecord(content []byte) (escapedKey string, value []byte) {
	key, value, _ := bytes.Cut(content, []byte("\n"))
	return string(key), value
}

func (r Records) ReadRecord(ctx context.Context, key string) ([]byte, error) {
	content, err := blob.Read(ctx, r.archive, formatRecordPath(key))
	_, value := splitRecord(content)
	return value, host.IgnoreNotExist(err)
}

func (r Records) UpdateRecord(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error {
	return r.archive.Update(ctx, formatRecordPath(key), func(content []byte) ([]byte, error) {
		_, old := splitRecord(content)
		value, err := change(old)
		if value == nil || err != nil {
			return nil, err
		}
		return append([]byte(escapeKey(key)+"\n"), value...), nil
	})
}

func (r Records) ListRecords(ctx context.Context, prefix, after string, limit int) (records []backend.Record[[]byte], _ error) {
	keys, err := r.listKeys(ctx, prefix)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key <= after || !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	for _, key := range keys {
		value, err := r.ReadRecord(ctx, key)
		if err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		if records = append(records, backend.Record[[]byte]{Key: key, Value: value}); len(records) == limit {
			break
		}
	}
	return records, nil
}

// listKeys returns a superset of the keys that start with prefix.
func (r Records) listKeys(ctx context.Context, prefix string) (keys []string, err error) {
	if strings.Contains(prefix, "/") {
		return r.listDir(ctx, formatRecordDir(prefix))
	}
	kinds, err := r.archive.List(ctx, recordsDir)
	for i := 0; i < len(kinds) && err == nil; i++ {
		var more []string
		more, err = r.listDir(ctx, recordsDir+"/"+kinds[i])
		keys = append(keys, more...)
	}
	return keys, err
}

func (r Records) listDir(ctx context.Context, dir string) (keys []string, _ error) {
	names, err := r.archive.List(ctx, dir)
	for _, name := range names {
		if strings.Contains(name, hashSeparator) {
			content, err := blob.Read(ctx, r.archive, dir+"/"+name)
			if host.IgnoreNotExist(err) != nil {
				return nil, err
			}
			name, _ = splitRecord(content)
		}
		if key, err := url.PathUnescape(name); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, err
}
