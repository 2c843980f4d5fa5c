package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/object"
)

const copyBufferBytes = 256 << 10

func runGet(ctx context.Context, attempt *action.Attempt, client *object.Client) (value.Dict, error) {
	location, err := parseObject(attempt.Args.String("url"))
	var target string
	if err == nil && attempt.Args.Has("save_as") {
		target, err = staged.ResolveFilePath(attempt, "save_as")
	}
	if err != nil {
		return nil, err
	}
	content, info, err := client.Get(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", location)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	if target == "" {
		info.Size, err = copyContent(attempt.Output(), content)
	} else {
		info.Size, err = staged.SaveOutput(attempt, target, func(out io.Writer) (int64, error) { return copyContent(out, content) })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return value.Dict{{Key: "size", Value: value.Int(info.Size)}, {Key: "etag", Value: value.String(info.ETag)}}, nil
}

func copyContent(destination io.Writer, content io.Reader) (int64, error) {
	size, err := io.CopyBuffer(destination, content, make([]byte, copyBufferBytes))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the connection closed after %d bytes of the object", size)
	}
	return size, err
}

func runPut(ctx context.Context, attempt *action.Attempt, client *object.Client) (value.Dict, error) {
	if attempt.Args.Has("file") {
		return putFile(ctx, attempt, client)
	}
	content := attempt.Args.String("content")
	return putContent(ctx, attempt, client, attempt.Args.String("url"), strings.NewReader(content), int64(len(content)))
}

func putFile(ctx context.Context, attempt *action.Attempt, client *object.Client) (value.Dict, error) {
	source, err := staged.ResolvePath(attempt, "file", attempt.Args.String("file"))
	if err != nil {
		return nil, err
	}
	prefix, err := parsePrefix(attempt.Args.String("url"))
	if err != nil {
		return nil, err
	}
	url := prefix.String()
	if strings.HasSuffix(url, "/") {
		url += filepath.Base(source)
	}
	before, err := os.Stat(source) // opening a named pipe would block
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("file: %s does not exist", source)
	} else if err != nil {
		return nil, err
	} else if !before.Mode().IsRegular() {
		return nil, action.Permanent(fmt.Errorf("file: %s is not a regular file; to upload a directory, add a step for each result of file.glob()", source))
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	fields, err := putContent(ctx, attempt, client, url, file, before.Size())
	if after, statErr := file.Stat(); statErr == nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		return nil, fmt.Errorf("file: %s changed during the upload, so %s may not match it", source, url)
	}
	return fields, err
}

func putContent(ctx context.Context, attempt *action.Attempt, client *object.Client, url string, content io.Reader, size int64) (value.Dict, error) {
	location, err := parseObject(url)
	if err != nil {
		return nil, err
	}
	contentType := cmp.Or(attempt.Args.String("content_type"), mime.TypeByExtension(path.Ext(location.Key)))
	if _, _, err := mime.ParseMediaType(contentType); err != nil && contentType != "" {
		return nil, action.Permanent(fmt.Errorf("content_type: %q is not a media type such as \"text/csv\"", contentType))
	}
	etag, err := client.Put(ctx, location, object.Upload{Content: content, Size: size, ContentType: contentType, OnProgress: attempt.RecordHeartbeat})
	if err != nil {
		return nil, err
	}
	return value.Dict{
		{Key: "url", Value: value.String(url)}, {Key: "size", Value: value.Int(size)}, {Key: "etag", Value: value.String(etag)},
	}, nil
}
