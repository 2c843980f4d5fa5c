package s3

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/object"
)

const (
	// maxListEntries bounds the memory of a listing.
	maxListEntries = 100_000
	// maxConcurrentDeletes is the number of idle connections that the client keeps for a host.
	maxConcurrentDeletes = 16
)

func runList(ctx context.Context, attempt *action.Attempt, client *object.Client) (value.Dict, error) {
	prefix, err := parsePrefix(attempt.Args.String("url"))
	if err != nil {
		return nil, err
	}
	var entries []object.Info
	for info, err := range client.List(ctx, prefix, attempt.Args.Bool("recursive")) {
		if err != nil {
			return nil, err
		}
		if entries = append(entries, info); len(entries) > maxListEntries {
			return nil, action.Permanent(fmt.Errorf("%s has more than %d objects; list a longer prefix, or set recursive = False", prefix, maxListEntries))
		}
		attempt.RecordHeartbeat()
	}
	slices.SortFunc(entries, func(a, b object.Info) int { return strings.Compare(a.Key, b.Key) })
	urls, objects, prefixes := value.List{}, value.List{}, value.List{}
	for _, info := range entries {
		url := value.String(info.String())
		if info.IsPrefix {
			prefixes = append(prefixes, url)
			continue
		}
		urls, objects = append(urls, url), append(objects, value.Dict{
			{Key: "url", Value: url}, {Key: "key", Value: value.String(info.Key)}, {Key: "size", Value: value.Int(info.Size)},
			{Key: "etag", Value: value.String(info.ETag)}, {Key: "modified", Value: value.Time{Time: info.Modified.UTC()}},
		})
	}
	return value.Dict{{Key: "urls", Value: urls}, {Key: "objects", Value: objects}, {Key: "prefixes", Value: prefixes}}, nil
}

// runDelete validates every URL before it deletes any object.
func runDelete(ctx context.Context, attempt *action.Attempt, client *object.Client) (value.Dict, error) {
	urls, err := attempt.Args.Texts("url")
	if err != nil {
		return nil, err
	}
	locations := make([]object.Location, len(urls))
	for i, url := range urls {
		if locations[i], err = parseObject(url); err != nil {
			return nil, err
		}
	}
	if err := rejectPrefixes(ctx, client, locations); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentDeletes)
	for _, location := range locations {
		group.Go(func() error {
			attempt.RecordHeartbeat()
			return client.Delete(ctx, location)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return value.Dict{{Key: "urls", Value: value.Strings(urls)}}, nil
}

// rejectPrefixes fails if a key ends in "/" and objects below it would remain:
// S3 would report success for it and delete none of them.
func rejectPrefixes(ctx context.Context, client *object.Client, locations []object.Location) error {
	isListed := make(map[object.Location]bool, len(locations))
	for _, location := range locations {
		isListed[location] = true
	}
	for _, location := range locations {
		if !strings.HasSuffix(location.Key, "/") {
			continue
		}
		for info, err := range client.List(ctx, location, true) {
			if err != nil {
				return err
			}
			if !isListed[info.Location] {
				return action.Permanent(fmt.Errorf("url: %s is a prefix of other objects, such as %s; to delete them all, pass the .urls of s3.list()", location, info.Location))
			}
		}
	}
	return nil
}
