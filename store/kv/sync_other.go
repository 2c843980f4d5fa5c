//go:build !linux

package kv

// syncLog calls Badger, because on these systems only msync is guaranteed to write mapped pages.
func syncLog(db *database) error { return syncAllLogs(db) }

// syncAllLogs follows Badger's msync, which on macOS leaves the data in the
// drive's cache, with File.Sync, which there is F_FULLFSYNC and flushes that cache.
func syncAllLogs(db *database) error {
	if err := db.Sync(); err != nil {
		return classifyError(err)
	}
	return db.log.Sync()
}
