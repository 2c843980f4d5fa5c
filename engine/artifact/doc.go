// Package artifact manages the files that steps read and write.
//
//   - directory.go, alias.go: a run's artifact [Directory], and aliases for file names that contain a secret.
//   - result.go, verify.go: reading, writing and verifying the files of a result.
//   - tree.go, version.go: listing and hashing a [Tree], and detecting writes by [Version].
//   - hashcache.go, hashtable.go, writers_*.go: the [HashCache] that hashes every file, and its [HashTable] on disk.
//   - treedigests.go, watcher_*.go: the [TreeDigests] of directories that many steps reference.
//   - patchlog.go: the file in which a loop stores the changes to a large state.
//   - glob.go: pattern matching.
package artifact
