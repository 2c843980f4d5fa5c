package trigger

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// The interval between scans grows with their duration, to limit idle CPU usage. Scanning, unlike a notification
// by the kernel, also detects the files that other machines write to a network file system.
const (
	minScanInterval, maxScanInterval = 500 * time.Millisecond, 30 * time.Second
	scanIntervalFactor               = 50
)

// fileVersion identifies one content of a path.
type fileVersion struct {
	path           string
	size, modified int64
}

// fileObservation is the state of a fileVersion that the last scan found.
type fileObservation struct {
	// firstSeen is measured here, because a copy may preserve an old modification time.
	firstSeen time.Time
	isQueued  bool
}

// watchFiles queues an event for each version of a matching file that stays unchanged for spec.StableFor.
func (w *flowWatcher) watchFiles(ctx context.Context, spec engine.TriggerSpec, reporter *errorReporter) {
	observations := map[fileVersion]fileObservation{}
	for interval := time.Duration(0); host.Sleep(ctx, interval) == nil; {
		scanStart := time.Now()
		versions, err := scanFiles(w.flow.Workdir, spec.Pattern)
		scanEnd := time.Now()
		interval = min(max(minScanInterval, scanIntervalFactor*scanEnd.Sub(scanStart)), maxScanInterval)
		current := make(map[fileVersion]fileObservation, len(versions))
		for _, version := range versions {
			observation, isKnown := observations[version]
			if !isKnown {
				observation.firstSeen = scanEnd
			} else if err == nil && !observation.isQueued && scanStart.Sub(observation.firstSeen) >= spec.StableFor {
				err = w.addFileEvent(ctx, spec, version)
				observation.isQueued = err == nil
			}
			current[version] = observation
		}
		observations = current
		reporter.report(ctx, err)
	}
}

// scanFiles returns the regular files that match pattern, oldest first.
func scanFiles(dir, pattern string) (versions []fileVersion, _ error) {
	matches, err := artifact.Glob(dir, value.String(pattern))
	if err != nil {
		return nil, err
	}
	for _, match := range matches.(value.List) {
		path := string(match.(value.String))
		info, err := os.Stat(host.Resolve(dir, path))
		if err == nil && info.Mode().IsRegular() {
			versions = append(versions, fileVersion{path, info.Size(), info.ModTime().UnixNano()})
		}
	}
	slices.SortStableFunc(versions, func(a, b fileVersion) int { return cmp.Compare(a.modified, b.modified) })
	return versions, nil
}

func (w *flowWatcher) addFileEvent(ctx context.Context, spec engine.TriggerSpec, version fileVersion) error {
	var params engine.Params
	if spec.Param != "" {
		params.Typed = value.Dict{{Key: spec.Param, Value: value.String(version.path)}}
	}
	_, _, err := w.addEvent(ctx, engine.TriggerFile, version.path, params, version.path, fmt.Sprint(version.size, version.modified))
	return err
}
