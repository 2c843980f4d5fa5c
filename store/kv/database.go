package kv

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	// memTableBytes is part of the format: a crashed log replays only into a
	// table as large as the one that wrote it.
	memTableBytes = 2 << 20
	// maxValueBytes keeps every value out of Badger's value log, which does not report a failed read or sync.
	maxValueBytes = 28 << 10
	// Each lease that writes adds a table. Compaction starts at maxLevel0Tables tables.
	maxLevel0Tables = 12
	levelCount      = 7
)

// database is an open Badger instance.
type database struct {
	*badger.DB
	dir      string
	writable bool
	// writtenBytes counts the bytes committed since the database was opened.
	writtenBytes int64
	// commits is the version of the newest commit, which is also written to counter.
	commits uint64
	// log is Badger's write-ahead log. The first commit opens both files.
	log, counter *os.File
}

// unflushedBytes returns an upper bound on the data that is only in the write-ahead log.
func (db *database) unflushedBytes() int64 { return min(db.writtenBytes, 2*memTableBytes) }

func badgerOptions(dir string) badger.Options {
	// Leases are too short for background compaction, so only compactTables compacts. database.commit syncs.
	opts := badger.DefaultOptions(dir)
	opts.TableSizeMultiplier = 1 // compaction keeps several tables in memory
	return opts.WithLogger(nil).WithMetricsEnabled(false).
		WithBypassLockGuard(true).WithDetectConflicts(false).
		WithMemTableSize(memTableBytes).WithValueThreshold(maxValueBytes + 4<<10).WithValueLogFileSize(1 << 20).
		WithBlockCacheSize(0).WithCompression(options.None).WithChecksumVerificationMode(options.OnBlockRead).
		WithNumCompactors(0).WithNumLevelZeroTablesStall(1 << 20).
		WithMaxLevels(levelCount).WithBaseLevelSize(256 << 10)
}

// openDatabase requires the lease. Without write, it opens read-only, which is faster and works on a read-only or
// full disk, unless crash recovery is needed.
func openDatabase(dir string, write bool) (*database, error) {
	scan, err := checkDir(dir)
	if err != nil {
		return nil, err
	}
	if !write && !scan.crashed {
		if db, err := openBadger(badgerOptions(dir).WithReadOnly(true)); err == nil {
			return db, nil
		}
	}
	if scan.crashed {
		err = checkSpaceToFlush(dir, scan.logBytes)
	} else {
		err = checkSpace(dir, 0)
	}
	if err != nil {
		return nil, err
	}
	createReserve(dir)
	for _, name := range scan.emptyValueLogs {
		removeValueLog(filepath.Join(dir, name)) // Badger would map, truncate and sync each, only to delete it later
	}
	return openBadger(badgerOptions(dir))
}

// removeValueLog closes the last descriptor of path in the background, because freeing its block may wait for the disk.
func removeValueLog(path string) {
	file, err := os.Open(path)
	_ = os.Remove(path) // Badger also accepts the file
	if err == nil {
		go func() { _ = file.Close() }()
	}
}

func openBadger(opts badger.Options) (*database, error) {
	db := &database{dir: opts.Dir, writable: !opts.ReadOnly}
	err := recoverPanic(func() (err error) {
		db.DB, err = badger.Open(opts)
		return classifyError(err)
	})
	if err != nil {
		return nil, err
	}
	if err := db.checkCommits(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// recoverPanic calls work and converts a panic, which Badger raises for a corrupt file, to a CorruptionError.
func recoverPanic(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Corruptf("%v", cause)
		}
	}()
	return work()
}

// close flushes the database. It compacts the tables if there are maxLevel0Tables of them or isFull requests a
// full compaction.
func (db *database) close(isFull bool) error {
	if !db.writable {
		return classifyError(db.Close())
	}
	db.closeCommitFiles()
	if checkSpaceToFlush(db.dir, db.unflushedBytes()) != nil {
		// Flushing would crash or hang. All commits are in the synced log, and without compactors the unclosed
		// instance writes nothing.
		return nil
	}
	tables, upper, bottom := db.measureLevels()
	if err := db.Close(); err != nil {
		return classifyError(err)
	}
	// Compaction may drop the newest commit if it has only deletions, so remove the count first.
	if err := host.IgnoreNotExist(os.Remove(filepath.Join(db.dir, commitsName))); err != nil {
		return err
	}
	saveFileList(db.dir)
	if tables < maxLevel0Tables && !isFull {
		return nil
	}
	// New tables are compacted into a small upper level, and that into the bottom level only once it has an eighth
	// of its size. This amortizes the cost of a full compaction.
	isFull = isFull || upper > bottom/8
	rewritten := upper + db.writtenBytes
	if isFull {
		rewritten += bottom
	}
	if checkSpace(db.dir, 2*rewritten) != nil {
		return nil
	}
	return compactTables(db.dir, isFull)
}

// measureLevels returns the number of level-0 tables and the sizes in bytes of the upper levels and the bottom
// level.
func (db *database) measureLevels() (tables int, upper, bottom int64) {
	all := db.Levels()
	for _, level := range all[:levelCount-1] {
		upper += level.Size
	}
	return all[0].NumTables, upper, all[levelCount-1].Size
}

func compactTables(dir string, isFull bool) error {
	// Verify checksums first: compaction silently drops the rest of a table after a corrupt block.
	db, err := openBadger(badgerOptions(dir).WithCompactL0OnClose(true).WithChecksumVerificationMode(options.OnTableAndBlockRead))
	if err != nil {
		return err
	}
	if isFull {
		err = db.Flatten(1)
	}
	if err = classifyError(errors.Join(err, db.Close())); err == nil {
		err = rewriteManifest(dir)
	}
	if err == nil {
		saveFileList(dir)
	}
	return err
}

// commitsName is the file that counts synced commits. Until a lease ends, its commits are only in Badger's
// write-ahead log, and after a crash Badger silently truncates that log at the first corrupt entry. The count
// detects this. The file is never synced, so the count is a lower bound.
const commitsName = "COMMITS"

// checkCommits compares the version of a newly opened database with the count in commitsName.
func (db *database) checkCommits() error {
	db.commits = db.MaxVersion()
	path := filepath.Join(db.dir, commitsName)
	text, _ := os.ReadFile(path) // it exists only after a crash
	if acknowledged, err := strconv.ParseUint(string(text), 10, 64); err == nil && acknowledged > db.commits {
		return &LostCommitsError{Count: acknowledged - db.commits, CounterPath: path}
	}
	return nil
}

// commit returns once txn, of about size bytes, is synced.
func (db *database) commit(txn *badger.Txn, size int64) error {
	if err := checkSpace(db.dir, db.unflushedBytes()+2*size); err != nil {
		return err
	}
	if db.counter == nil {
		if err := db.openCommitFiles(); err != nil {
			return err
		}
	}
	db.writtenBytes += size
	if err := txn.Commit(); err != nil {
		return classifyError(err)
	}
	if err := db.sync(); err != nil {
		return err
	}
	db.commits++
	_, _ = db.counter.WriteAt(strconv.AppendUint(nil, db.commits, 10), 0) // the count is only a lower bound
	return nil
}

// sync replaces Badger's SyncWrites, which also flushes the value log although that is always empty here.
func (db *database) sync() error {
	if db.writtenBytes > memTableBytes/2 {
		return syncAllLogs(db) // Badger may have rotated its log
	}
	return syncLog(db)
}

func (db *database) openCommitFiles() error {
	entries, err := os.ReadDir(db.dir)
	if err != nil {
		return err
	}
	// The last log is the active one. Earlier logs remain from a crash.
	var last string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".mem" {
			last = entry.Name()
		}
	}
	log, err := os.OpenFile(filepath.Join(db.dir, last), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	counter, err := os.OpenFile(filepath.Join(db.dir, commitsName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	db.log, db.counter = log, counter
	return nil
}

func (db *database) closeCommitFiles() {
	if db.counter != nil {
		_, _ = db.log.Close(), db.counter.Close() // the log is already synced
	}
}
