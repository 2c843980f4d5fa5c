package store

import (
	"bytes"
	"encoding/json/v2"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Runs reads the records, events and inputs of runs. A Claim writes them.
type Runs struct{ store *Store }

// record is the stored form of a run's summary.
type record struct {
	// serial orders runs by creation, independently of the clock.
	serial uint64
	// Summary has File relative to the project.
	engine.Summary
}

// key returns the key prefix of the run's entries of the kind prefix.
func (r *record) key(prefix string) string { return prefix + kv.FormatOrdinal(r.serial) }

// Each run is indexed under several scopes, so that the cost of a page does not depend on the number of runs.
const scopeAll = "all"

func flowScope(flow string) string { return "flow" + hashName(flow) }
func fileScope(file string) string { return "file" + hashName(file) }

// unfinishedScope indexes the unfinished runs of flow, except deferred ones, for admission.
func unfinishedScope(flow string) string { return "open" + hashName(flow) }

// statusScope returns one scope for all unfinished statuses, because only its lock shows whether a run is
// interrupted.
func statusScope(status engine.Status) string {
	if !status.Ended() {
		return "unfinished"
	}
	return string(status)
}

func indexPrefix(scope string) string { return keyIndex + scope + "/" }

func (r *record) indexKeys() []string {
	if r == nil {
		return nil
	}
	keys := []string{scopeAll, flowScope(r.Flow), fileScope(r.File), statusScope(r.Status)}
	if !r.Status.Ended() && !r.isDeferred() {
		keys = append(keys, unfinishedScope(r.Flow))
	}
	for i, scope := range keys {
		keys[i] = indexPrefix(scope) + kv.FormatOrdinal(^r.serial)
	}
	return keys
}

// getRun returns the record of run id, or nil if it does not exist.
func getRun(t *kv.Txn, id string) *record {
	value := t.Get(keyRun + id)
	if value == nil {
		return nil
	}
	var r record
	serial, summary, _ := bytes.Cut(value, []byte("\n"))
	var err error
	if r.serial, err = strconv.ParseUint(string(serial), 16, 64); err != nil {
		t.Fail(kv.Corruptf("the record of run %s has an invalid serial number", id))
	}
	t.Fail(decodeRecord(summary, &r.Summary))
	return &r
}

// put stores a run's summary. old is nil for a new run.
func (rs Runs) put(t *kv.Txn, old *record, summary engine.Summary) *record {
	summary.File = rs.store.project().relative(summary.File)
	r := &record{Summary: summary}
	if old != nil {
		r.serial = old.serial
	} else {
		r.serial = t.GetUint(keySerial) + 1
		t.PutUint(keySerial, r.serial)
	}
	t.Put(keyRun+r.ID, append([]byte(kv.FormatOrdinal(r.serial)+"\n"), encodeRecord(t, &r.Summary)...))
	if r.Status.Ended() {
		appendToFeed(t, r)
	}
	before, after := old.indexKeys(), r.indexKeys()
	for _, key := range before {
		if !slices.Contains(after, key) {
			t.Delete(key)
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			t.Put(key, []byte(r.ID))
		}
	}
	if updateQueues(t, old, r); r.Status.Ended() {
		rs.wakeDependants(t, r)
	}
	return r
}

// scanRuns yields the runs of scope, newest first, starting at the index position from.
func scanRuns(t *kv.Txn, scope, from string) iter.Seq[*record] {
	return readIndexedRuns(t, t.Scan(indexPrefix(scope), from))
}

func readIndexedRuns(t *kv.Txn, entries iter.Seq2[string, []byte]) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for _, id := range entries {
			r := getRun(t, string(id))
			if r == nil {
				t.Fail(kv.Corruptf("run %s is in the index but has no record", id))
			}
			if t.Err() != nil || !yield(r) {
				return
			}
		}
	}
}

// buildSummary returns the summary of r, with the status Interrupted if an active run is not locked. It requires
// the lease, so that the run cannot end between reading r and checking the lock.
func (rs Runs) buildSummary(r *record) engine.Summary {
	summary := r.Summary
	summary.File = rs.store.project().absolute(summary.File)
	if !summary.Status.Ended() && !summary.Parked && !rs.store.Locks.IsAlive(r.ID) {
		summary.Status = engine.Interrupted
	}
	return summary
}

func selectScope(q backend.Filter, p project) string {
	switch {
	case q.Status != "" && !q.Status.Ended():
		return statusScope(q.Status)
	case q.File != "":
		return fileScope(p.relative(q.File))
	case q.Flow != "":
		return flowScope(q.Flow)
	case q.Status != "":
		return statusScope(q.Status)
	}
	return scopeAll
}

func matchesFilter(q backend.Filter, run engine.Summary) bool {
	return (q.Flow == "" || q.Flow == run.Flow) && (q.File == "" || q.File == run.File) &&
		(q.Status == "" || q.Status == run.Status)
}

// List returns runs, newest first unless query.OldestFirst is set.
func (rs Runs) List(query backend.Filter) (list []engine.Summary, err error) {
	found := query.Before == ""
	err = rs.store.view(func(t *kv.Txn) {
		from, scan, increment := "", t.Scan, int64(1)
		if query.OldestFirst {
			scan, increment = t.ScanBackward, -1
		}
		if !found {
			previous := getRun(t, query.Before)
			if found = previous != nil; !found {
				return
			}
			from = kv.FormatOrdinal(^previous.serial + uint64(increment))
		}
		for r := range readIndexedRuns(t, scan(indexPrefix(selectScope(query, rs.store.project())), from)) {
			if summary := rs.buildSummary(r); matchesFilter(query, summary) {
				if list = append(list, summary); len(list) == query.Limit {
					return
				}
			}
		}
	})
	if err == nil && !found {
		err = backend.NewNotFoundError(query.Before)
	}
	return list, err
}

// Match returns the run whose id is prefix, or else up to limit runs whose ids start with prefix.
func (rs Runs) Match(prefix string, limit int) (list []engine.Summary, err error) {
	if engine.CheckName("run id", prefix) != nil {
		return nil, nil
	}
	err = rs.store.view(func(t *kv.Txn) {
		for rest := range t.Scan(keyRun+prefix, "") {
			if r := getRun(t, prefix+rest); r != nil {
				list = append(list, rs.buildSummary(r))
			}
			if rest == "" || len(list) == limit {
				return
			}
		}
	})
	return list, err
}

// view calls read with the record of run id, or returns backend.ErrNotFound.
func (rs Runs) view(id string, read func(*kv.Txn, *record)) error {
	if engine.CheckName("run id", id) != nil {
		return backend.NewNotFoundError(id)
	}
	return withRun(rs.store.view, id, read)
}

func withRun(transact func(func(*kv.Txn)) error, id string, work func(*kv.Txn, *record)) error {
	found := false
	err := transact(func(t *kv.Txn) {
		if r := getRun(t, id); r != nil && t.Err() == nil {
			found = true
			work(t, r)
		}
	})
	if err == nil && !found {
		return backend.NewNotFoundError(id)
	}
	return err
}

func (rs Runs) Summary(id string) (summary engine.Summary, err error) {
	err = rs.view(id, func(_ *kv.Txn, r *record) { summary = rs.buildSummary(r) })
	return summary, err
}

// appendToFeed adds a run that has just ended to the feed of finished runs.
func appendToFeed(t *kv.Txn, r *record) {
	position := t.GetUint(keyFeedLength) + 1
	entry, err := json.Marshal(backend.NewFinishedRun(r.Summary), engine.RecordOptions())
	t.Fail(err)
	t.PutUint(keyFeedLength, position)
	t.Put(keyFeed+kv.FormatOrdinal(position), entry)
	t.Put(r.key(keyRunFeed)+kv.FormatOrdinal(position), nil)
}

func deleteFromFeed(t *kv.Txn, r *record) {
	for position := range maps.Collect(t.Scan(r.key(keyRunFeed), "")) {
		t.Delete(keyFeed + position)
		t.Delete(r.key(keyRunFeed) + position)
	}
}

// ListFinished returns up to limit entries of the feed whose positions are above after.
func (rs Runs) ListFinished(after int64, limit int) (entries []backend.FinishedRun, err error) {
	err = rs.store.view(func(t *kv.Txn) {
		for position, data := range t.Scan(keyFeed, kv.FormatOrdinal(uint64(after+1))) {
			var entry backend.FinishedRun
			t.Fail(json.Unmarshal(data, &entry, engine.RecordOptions()))
			entry.Position, _ = strconv.ParseInt(position, 16, 64) // kv.FormatOrdinal wrote position
			if entries = append(entries, entry); len(entries) == limit {
				return
			}
		}
	})
	return entries, err
}
