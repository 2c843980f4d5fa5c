package cache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// IsCacheable reports whether the task may use a cache entry.
func (r *Record) IsCacheable() bool {
	return r.Step.Work.Cache != nil && r.Tracker.Store != nil && r.findExclusion() == ""
}

// findExclusion returns the reason why the step's cache policy does not apply to the task, or "".
func (r *Record) findExclusion() string {
	switch {
	case r.Task.Once || r.Step.Once:
		return "it is a once step"
	case r.Task.Sensitive:
		return "it is sensitive"
	case r.Step.Undo != nil || r.Step.Cleanup != nil:
		return "it has an undo or a cleanup, so its effects may be reverted when the run ends"
	case r.HasChildren:
		return "it has children"
	case r.Action == nil || r.Action.Kind != engine.KindWork && r.Action.Kind != engine.KindFunction:
		return "its action has no result to reuse"
	case r.Uncached:
		return r.Action.Name + "() always runs"
	}
	return ""
}

// LookUp returns the cached outcome of the task, if there is one.
func (r *Record) LookUp(ctx context.Context) (_ engine.Outcome, isHit bool) {
	if !r.IsCacheable() {
		return engine.Outcome{}, false
	}
	var entry *engine.CacheEntry
	if entry, r.MissReason = r.findEntry(ctx); entry == nil {
		return engine.Outcome{}, false
	}
	r.addImports(entry.Imports)
	return engine.Outcome{Kind: engine.OutcomeSucceeded, Result: entry.Result, Cached: true}, true
}

func (r *Record) findEntry(ctx context.Context) (hit *engine.CacheEntry, missReason string) {
	if r.Tracker.Run.NoCache {
		return nil, "--no-cache was given"
	}
	if r.Task.NoCache {
		return nil, "the resume requires a rerun"
	}
	entry, latest, err := r.Tracker.Store.Get(r.Task.Step, r.key)
	switch maxAge := r.Step.Work.Cache.MaxAge; {
	case err != nil:
		return nil, "the cache cannot be read: " + err.Error()
	case entry == nil && latest == "":
		return nil, "no earlier result"
	case entry == nil && latest == r.key:
		return nil, "the files of the earlier result are missing"
	case entry == nil:
		return nil, r.key.DescribeChange(latest)
	case maxAge > 0 && time.Since(entry.Created) > maxAge:
		return nil, "the earlier result is older than " + action.FormatDuration(maxAge)
	}
	for _, imported := range entry.Imports {
		imported.Path = r.Tracker.Remote.LocateScript(imported.Path)
		if files, changed := hasChanged(ctx, imported, r.SelectHashCache(imported.Path)); changed || files == nil {
			return nil, "imported file " + r.formatPath(imported.Path) + " changed"
		}
	}
	if invalid := r.Tracker.Hashes.Verify(r.Tracker.Artifacts.Root, r.Task.Step, entry.Result); len(invalid) > 0 {
		return nil, invalid[0].Reason
	}
	return entry, ""
}

// StoreResult caches the result of a successful task if it is reusable, and returns the Outcome.Note.
func (r *Record) StoreResult(result *engine.Result) string {
	if r.MissReason == "" {
		if r.Step.Work.Cache == nil || r.Tracker.Artifacts == nil || r.HasChildren || r.findExclusion() == "" {
			return ""
		}
		return "not cached, because " + r.findExclusion()
	}
	err := r.checkReusable(result)
	if err == nil {
		err = r.putEntry(r.key, result)
	}
	if err != nil {
		return "cache miss: " + r.MissReason + "; not cached, because " + err.Error()
	}
	return "cache miss: " + r.MissReason
}

func (r *Record) putEntry(key engine.Fingerprint, result *engine.Result) error {
	run := &r.Tracker.Run
	return r.Tracker.Store.Put(engine.CacheEntry{
		Flow: run.Flow, Step: r.Task.Step, Key: key, Run: run.ID, Created: time.Now(), Result: result, Imports: r.imports,
	})
}

// checkReusable returns an error if result would be invalid in a later run.
func (r *Record) checkReusable(result *engine.Result) error {
	for _, before := range r.inputStates {
		if err := r.checkUnchanged(before); err != nil {
			return err
		}
	}
	if r.importChanged {
		return errors.New("a file that it imports changed while it ran")
	}
	if containsArtifactPath(r.Tracker.Artifacts, result) {
		return errors.New("its result contains a path in this run's artifact directory")
	}
	if dir := r.Tracker.Artifacts.Resolve(result.Dir); result.Dir != "" && !artifact.IsEmptyDir(dir) {
		var tree artifact.Tree
		if err := tree.Add(dir); err != nil || tree.Irregular {
			return errors.New("$RUFLO_OUT contains a link or an empty directory")
		}
	}
	return nil
}

// checkUnchanged returns an error if the input that before describes was modified during the attempt. The content
// decides if only a ctime or an inode differs, as after ln or chmod, or if the step may rewrite an implicit input.
func (r *Record) checkUnchanged(before inputState) error {
	after := inputState{path: before.path}
	hasSameTimes := r.listInput(&after) == nil && slices.Equal(before.tree.Files, after.tree.Files)
	switch {
	case hasSameTimes && !before.isRacy && before.tree.HasSameVersions(after.tree):
		return nil
	case (hasSameTimes || before.implicit) && r.readInput(context.Background(), &after) == nil && bytes.Equal(before.content, after.content):
		return nil
	case before.implicit:
		return errors.New(r.formatPath(before.path) + " changed while it ran; if the step writes that file, list it in outputs")
	}
	return errors.New("its inputs changed while it ran")
}

// AdvanceUndoEpoch invalidates, before an undo starts, the entries of every step that depends on its owner.
// The epoch is the key of the newest cache entry under the name of the undo.
func (r *Record) AdvanceUndoEpoch() error {
	if r.Tracker.Store == nil {
		return nil
	}
	err := r.putEntry(engine.FingerprintPart("undo", fmt.Append(nil, r.Tracker.Run.ID, time.Now().UnixNano())), &engine.Result{})
	if err == nil {
		err = r.Tracker.Store.Sync()
	}
	if err != nil {
		return fmt.Errorf("cannot invalidate the cache for the dependants of %s: %w", strings.TrimSuffix(r.Task.Step, "/undo"), err)
	}
	return nil
}

// containsArtifactPath reports whether a value of result contains the path of
// artifacts, which may be deleted before the cache entry.
func containsArtifactPath(artifacts *artifact.Directory, result *engine.Result) bool {
	const maxOutputBytes = 4 << 20
	streams := []*engine.Stream{{Inline: true, Head: value.AppendStored(nil, result.Fields)}}
	if result.Output != nil && result.Output.Size <= maxOutputBytes {
		streams = append(streams, result.Output)
	}
	for _, field := range result.Spilled {
		if field.Unavailable == "" {
			streams = append(streams, &engine.Stream{Artifact: field.Artifact})
		}
	}
	return slices.ContainsFunc(streams, func(stream *engine.Stream) bool {
		content, _ := artifacts.ReadStream(stream) // findEntry verifies the file again
		return bytes.Contains(content, []byte(artifacts.Root))
	})
}

// RetainedEntries is the default number of a step's newest entries that outlive their runs.
const RetainedEntries = 4

// NewEvictionPolicy evicts the entries whose runs are deleted, except the newest retainedCount of each step.
func NewEvictionPolicy(retainedCount int) func(entries []engine.CacheEntry, runExists func(id string) bool) []engine.CacheEntry {
	return func(entries []engine.CacheEntry, runExists func(id string) bool) []engine.CacheEntry {
		newestFirst := slices.SortedFunc(slices.Values(entries), func(a, b engine.CacheEntry) int {
			return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Key, b.Key))
		})
		return slices.DeleteFunc(newestFirst[min(retainedCount, len(entries)):], func(entry engine.CacheEntry) bool { return runExists(entry.Run) })
	}
}
