// Package cache records what a task depends on, and reuses results between runs.
//
//   - tracker.go: the [Tracker] of a run, the [Record] of a task, and the [Store] of a back end.
//   - dependencies.go, scriptset.go: the files and variables that a task reads.
//   - key.go, entry.go: cache keys, and looking up, storing and evicting entries.
//   - changes.go: the [ChangeDetector] that a resume uses.
package cache
