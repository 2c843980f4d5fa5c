package cache

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// ChangeDetector compares the dependency records of one run with the current files and variables.
type ChangeDetector struct {
	activity    []engine.Interval
	hashKey     func() ([]byte, error)
	flowDir     string
	environment secret.Environment
	dotenv      map[string]string
	hashes      *artifact.HashCache
}

// NewChangeDetector returns a detector for the flow in flowDir. activity lists the intervals in which the run was active.
func NewChangeDetector(flowDir string, activity []engine.Interval, hashes *artifact.HashCache, hashKey func() ([]byte, error)) (*ChangeDetector, error) {
	environment, err := secret.ReadEnvironment(flowDir)
	return &ChangeDetector{
		activity: activity, hashes: hashes, flowDir: flowDir, hashKey: sync.OnceValues(hashKey), environment: environment, dotenv: environment.NonSecretDotenv(),
	}, err
}

// Change is a difference between a dependency record and the current state.
type Change struct {
	// Subject is "input PATH" or "variable NAME".
	Subject string
	// IsDuringRun is true if the change was made while the run was active.
	IsDuringRun bool
}

// FindChanges lists the changes to what a step read at readAt. An input that is
// missing or unreadable is not listed, because the step could not run again.
func (d *ChangeDetector) FindChanges(ctx context.Context, record *engine.Dependencies, readTime time.Time) (changes []Change, err error) {
	for _, input := range record.Inputs {
		if files, changed := hasChanged(ctx, input, d.hashes); changed {
			changes = append(changes, Change{"input " + input.Path, d.isChangeDuringRun(files.ListVersions(input.Path), readTime)})
		}
	}
	for _, variable := range record.Variables {
		digest := ""
		if value, found := d.dotenv[variable.Name]; found {
			key, err := d.hashKey()
			if err != nil {
				return nil, err
			}
			digest = engine.Digest(computeHMAC(key, []byte(value)))
		} else if _, isSet := d.environment.Lookup(variable.Name); isSet {
			continue // it is now inherited or secret
		}
		if digest != variable.Digest {
			changes = append(changes, Change{"variable " + variable.Name, d.isChangeDuringRun(d.listDotenvVersions(), readTime)})
		}
	}
	return changes, ctx.Err()
}

// hasChanged reports whether input is readable and its digest differs from the recorded one.
func hasChanged(ctx context.Context, input engine.Input, hashes *artifact.HashCache) (*artifact.Tree, bool) {
	files := &artifact.Tree{FollowLinks: true, Skip: input.Without}
	if files.Add(input.Path) != nil {
		return nil, false
	}
	content, err := files.Describe(ctx, input.Path, hashes)
	return files, err == nil && engine.Digest(content) != input.Digest
}

func (d *ChangeDetector) listDotenvVersions() (versions []artifact.Version) {
	for _, path := range secret.ListDotenvPaths(d.flowDir) {
		versions = append(versions, artifact.ReadVersion(path))
	}
	return versions
}

// isChangeDuringRun reports whether at least one of versions is newer than readAt, and all such versions
// are within d.activity. If none is newer, an older file was renamed to the path.
func (d *ChangeDetector) isChangeDuringRun(versions []artifact.Version, readTime time.Time) bool {
	written := false
	for _, version := range versions {
		changeTime := version.ChangeTime()
		isActive := func(interval engine.Interval) bool {
			return changeTime.After(interval.Start.Add(-artifact.TimestampResolution)) && !changeTime.After(interval.End)
		}
		if changeTime.After(readTime) && !slices.ContainsFunc(d.activity, isActive) {
			return false
		}
		written = written || changeTime.After(readTime.Add(-artifact.TimestampResolution))
	}
	return written
}
