package worker

import (
	"bytes"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
)

// snapshotStore implements engine.History with the snapshots of the offers received so far.
type snapshotStore struct {
	mu    sync.RWMutex
	steps map[string]versionedSnapshot
	// producers maps each entry of the artifact directory to the step that created it.
	producers            map[string]string
	failure, failureTail string
}

// versionedSnapshot has the offer's eventCount, so that a delayed offer cannot overwrite a newer snapshot.
type versionedSnapshot struct {
	engine.StepSnapshot
	eventCount int
}

func newSnapshotStore() *snapshotStore {
	return &snapshotStore{steps: map[string]versionedSnapshot{}, producers: map[string]string{}}
}

func (f *snapshotStore) applyOffer(offer protocol.Offer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if offer.Failure != "" {
		f.failure, f.failureTail = offer.Failure, offer.FailureTail
	}
	for _, step := range offer.Snapshots {
		if f.steps[step.Step.Name].eventCount > offer.EventCount {
			continue
		}
		f.steps[step.Step.Name] = versionedSnapshot{step, offer.EventCount}
		for _, entry := range listEntries(step.Result) {
			f.producers[entry] = step.Step.Name
		}
	}
}

// listEntries returns the top-level entries of result in the artifact directory.
func listEntries(result *engine.Result) (entries []string) {
	if result == nil {
		return nil
	}
	paths := []string{result.Dir}
	for _, stream := range []*engine.Stream{result.Output, result.Stderr} {
		if stream != nil {
			paths = append(paths, stream.Path)
		}
	}
	for _, field := range result.Spilled {
		paths = append(paths, field.Path)
	}
	for _, path := range paths {
		if entry := parseEntry([]byte(path)); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// parseEntry returns the entry that a path relative to the artifact directory starts with. A sensitive step's entry has three components.
func parseEntry(path []byte) string {
	depth := 0
	if bytes.HasPrefix(path, []byte(artifact.PrivateDir+"/")) {
		depth = 2
	}
	for end, c := range path {
		if c == '/' && depth > 0 {
			depth--
		} else if !transfer.IsFileNameChar(rune(c)) {
			return string(path[:end])
		}
	}
	return string(path)
}

func (f *snapshotStore) Snapshot(step string) (engine.StepSnapshot, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	known, found := f.steps[step]
	return known.StepSnapshot, found
}

func (f *snapshotStore) Failure() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.failure
}

func (f *snapshotStore) FailureTail() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.failureTail
}

func (f *snapshotStore) findProducer(entry string) string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.producers[entry]
}
