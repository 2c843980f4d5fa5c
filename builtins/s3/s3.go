// Package s3 implements the s3.* actions on the client in store/object.
//
//   - s3.go declares them and validates their arguments.
//   - transfer.go implements get and put; list.go implements list and delete.
package s3

import (
	"context"
	"errors"
	"fmt"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/object"
)

func Actions() []*action.Definition {
	url := action.Param{Name: "url", Type: action.String, Required: true, Doc: "The object, as s3://bucket/key. The key is literal."}
	size := action.Field{Name: "size", Type: action.Int, Default: value.Int(0), Doc: "The object's size in bytes."}
	etag := action.Field{Name: "etag", Default: value.String("simulated"), Doc: "The object's ETag."}
	return []*action.Definition{{
		Name: "s3.get", Doc: "Downloads an object. Its content is the step's output.",
		Params: []action.Param{url, {Name: "save_as", Type: action.String, Written: true, Doc: "A file to download to. It appears only when it is complete."}},
		Fields: []action.Field{size, etag}, Output: true, Check: checkGet, Run: withClient(runGet),
	}, {
		Name: "s3.put", Uncached: true, Doc: "Uploads a file or a value as an object, replacing any that has the key.",
		Params: []action.Param{
			url,
			{Name: "file", Type: action.String, Read: true, Doc: `A file to upload, of any size. If url ends in "/", the file's name is appended to it.`},
			{Name: "content", Type: action.String | action.Bytes, Doc: "Text or bytes to upload instead of a file."},
			{Name: "content_type", Type: action.String, Doc: "The object's media type; by default that of the key's extension."},
		},
		Fields: []action.Field{{Name: "url", Default: value.String("s3://simulated/object"), Doc: "The object's URL."}, size, etag}, Check: checkPut, Run: withClient(runPut),
	}, {
		Name: "s3.list", Uncached: true, Doc: "Lists the objects whose keys start with a prefix.",
		Params: []action.Param{
			{Name: "url", Type: action.String, Required: true, Doc: "The prefix, as s3://bucket/prefix. It is literal, not a pattern."},
			{Name: "recursive", Type: action.Bool, Default: value.Bool(true), Doc: `If False, keys with a "/" after the prefix are grouped into .prefixes.`},
		},
		Fields: []action.Field{
			{Name: "urls", Type: action.List, Default: value.List{}, Doc: "The objects' URLs, sorted."},
			{Name: "objects", Type: action.List, Default: value.List{}, Doc: "A dict for each object, with url, key, size, etag and modified."},
			{Name: "prefixes", Type: action.List, Default: value.List{}, Doc: `With recursive = False, the URL of each group of keys, ending in "/".`},
		},
		Check: checkList, Run: withClient(runList),
	}, {
		Name: "s3.delete", Uncached: true, Doc: "Deletes objects by exact key. A missing object is not an error.",
		Params: []action.Param{{Name: "url", Type: action.String | action.List, Required: true, Doc: "An object as s3://bucket/key, or a list of them."}},
		Fields: []action.Field{{Name: "urls", Type: action.List, Default: value.List{}, Doc: "The URLs, including those of objects that were already missing."}}, Check: checkDelete, Run: withClient(runDelete),
	}}
}

type runFunc func(context.Context, *action.Attempt, *object.Client) (value.Dict, error)

// withClient passes the run's client to run, and classifies run's error.
func withClient(run runFunc) func(context.Context, *action.Attempt) (value.Dict, error) {
	return func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
		client, err := attempt.Shared(func() (*object.Client, error) { return object.NewClient(attempt.Getenv) })
		if err != nil {
			return nil, action.Permanent(err)
		}
		fields, err := run(ctx, attempt, client)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case object.IsPermanent(err):
			return nil, action.Permanent(err)
		}
		return fields, err
	}
}

// parsePrefix parses a URL whose key may be empty.
func parsePrefix(url string) (object.Location, error) {
	location, err := object.ParseLocation(url)
	if err != nil {
		return location, action.Permanent(fmt.Errorf("url: %w", err))
	}
	return location, nil
}

// parseObject parses a URL that must have a key.
func parseObject(url string) (object.Location, error) {
	location, err := parsePrefix(url)
	if err == nil && location.Key == "" {
		err = action.Permanent(fmt.Errorf("url: %q names a bucket, not an object: write s3://bucket/key", url))
	}
	return location, err
}

// checkURLs parses those URLs in the url argument that are known at evaluation.
func checkURLs(args action.Args, parse func(string) (object.Location, error)) error {
	for _, url := range value.WrapInList(args.Get("url")) {
		if text, isString := url.(value.String); isString {
			if _, err := parse(string(text)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkGet(args action.Args) error {
	if (action.Args{{Value: args.Get("save_as")}}).ContainsSecret() {
		return errors.New("save_as must not contain a secret, because the path is recorded")
	}
	return checkURLs(args, parseObject)
}

func checkPut(args action.Args) error {
	if args.Has("file") == args.Has("content") {
		return errors.New("s3.put() expects exactly one of file and content")
	}
	if args.Has("file") {
		return checkURLs(args, parsePrefix)
	}
	return checkURLs(args, parseObject)
}

func checkList(args action.Args) error { return checkURLs(args, parsePrefix) }

func checkDelete(args action.Args) error { return checkURLs(args, parseObject) }
