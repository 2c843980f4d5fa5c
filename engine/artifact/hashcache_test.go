package artifact

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeWithOldTime writes content in place, and sets the same mtime on each call.
func writeWithOldTime(t *testing.T, path, content string) {
	t.Helper()
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	requireNoError(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 1)))
}

func waitUntilNotRacy(path string) {
	for ReadVersion(path).isRacy(time.Now()) {
		time.Sleep(TimestampResolution)
	}
}

func newTestTable(t *testing.T) *HashTable {
	table := NewHashTable(filepath.Join(t.TempDir(), "hashes"))
	t.Cleanup(table.Close)
	return table
}

func expectHash(t *testing.T, hashes *HashCache, path, content string) {
	t.Helper()
	sum, err := hashes.getHash(t.Context(), path, ReadVersion(path))
	if err != nil || sum != sha256.Sum256([]byte(content)) {
		t.Fatalf("getHash returned %x, %v; expected the hash of %q", sum, err, content)
	}
}

func TestHashCacheDetectsEdits(t *testing.T) {
	edits := map[string]func(t *testing.T, path string){
		"same size and mtime": func(t *testing.T, path string) { writeWithOldTime(t, path, "new") },
		"rename": func(t *testing.T, path string) {
			writeWithOldTime(t, path+".tmp", "new")
			requireNoError(t, os.Rename(path+".tmp", path))
		},
		"reused inode": func(t *testing.T, path string) {
			requireNoError(t, os.Remove(path))
			writeWithOldTime(t, path, "new")
		},
		"symbolic link": func(t *testing.T, path string) {
			writeWithOldTime(t, path+".target", "new")
			requireNoError(t, os.Remove(path))
			requireNoError(t, os.Symlink(path+".target", path))
		},
		"other hard link": func(t *testing.T, path string) {
			requireNoError(t, os.Link(path, path+".link"))
			writeWithOldTime(t, path+".link", "new")
		},
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, stored, inMemory := filepath.Join(t.TempDir(), "input"), &HashCache{Table: newTestTable(t)}, &HashCache{}
			writeWithOldTime(t, path, "old")
			waitUntilNotRacy(path)
			for _, hashes := range []*HashCache{stored, inMemory} {
				expectHash(t, hashes, path, "old")
				if _, err := hashes.getHash(t.Context(), path+".absent", ReadVersion(path)); err != nil {
					t.Fatalf("an unchanged file was read again: %v", err)
				}
			}
			edit(t, path)
			expectHash(t, stored, path, "new")
			expectHash(t, inMemory, path, "new")
		})
	}
}

func TestHashCacheDetectsImmediateEdits(t *testing.T) {
	path, hashes := filepath.Join(t.TempDir(), "input"), &HashCache{Table: newTestTable(t)}
	for i := 100; i < 300; i++ {
		requireNoError(t, os.WriteFile(path, []byte(strconv.Itoa(i)), 0o600))
		expectHash(t, hashes, path, strconv.Itoa(i))
	}
}

func TestRacyVersions(t *testing.T) {
	now := time.Unix(1e9, 5e8)
	for _, c := range []struct {
		name                 string
		modifyAge, changeAge time.Duration
		expected             bool
	}{
		{"old", time.Second, time.Second, false},
		{"same tick", time.Millisecond, time.Millisecond, true},
		{"restored mtime", time.Hour, time.Millisecond, true},
		{"no ctime", time.Millisecond, time.Hour, true},
		{"whole seconds, recent", 1500 * time.Millisecond, 1500 * time.Millisecond, true},
		{"whole seconds, old", 2500 * time.Millisecond, 2500 * time.Millisecond, false},
		{"future mtime", -time.Hour, time.Second, false},
		{"future ctime", time.Hour, -time.Hour, true},
	} {
		version := Version{modified: now.Add(-c.modifyAge).UnixNano(), changed: now.Add(-c.changeAge).UnixNano()}
		if version.isRacy(now) != c.expected {
			t.Errorf("%s: isRacy returned %t", c.name, !c.expected)
		}
	}
}

// hookedContext calls hook whenever hashPrefix checks for cancellation, which it does after each read.
type hookedContext struct {
	context.Context
	hook func()
}

func (c hookedContext) Err() error {
	c.hook()
	return nil
}

func TestHashCacheDiscardsFileEditedDuringRead(t *testing.T) {
	path, hashes := filepath.Join(t.TempDir(), "input"), &HashCache{}
	writeWithOldTime(t, path, "old")
	waitUntilNotRacy(path)
	_, err := hashes.getHash(hookedContext{t.Context(), func() { writeWithOldTime(t, path, "new") }}, path, ReadVersion(path))
	if err != nil || len(hashes.entries) != 0 {
		t.Fatalf("getHash stored %d entries and returned %v", len(hashes.entries), err)
	}
	expectHash(t, hashes, path, "new")
}

func TestReadOnlyHashCacheCreatesNoTable(t *testing.T) {
	path, table := filepath.Join(t.TempDir(), "input"), newTestTable(t)
	writeWithOldTime(t, path, "old")
	waitUntilNotRacy(path)
	expectHash(t, &HashCache{Table: table, IsReadOnly: true}, path, "old")
	if _, err := os.Stat(table.path); !os.IsNotExist(err) {
		t.Fatalf("stat of the table returned %v", err)
	}
}

func TestHashTableHidesAndVerifiesHashes(t *testing.T) {
	table, version, sum := newTestTable(t), Version{1, 2, 3, 4, 5}, sha256.Sum256([]byte("hunter2"))
	table.store(version, sum)
	content, err := os.ReadFile(table.path)
	requireNoError(t, err)
	if bytes.Contains(content, sum[:8]) || bytes.Contains(content, []byte(hex.EncodeToString(sum[:8]))) {
		t.Error("the table contains the hash in clear")
	}
	table.Close()
	if loaded, found := table.load(version); !found || loaded != sum {
		t.Fatalf("load returned %x, %t after reopening", loaded, found)
	}
	offset, _ := locateBucket(version)
	for position := offset; position < offset+slotBytes; position++ {
		_, err := table.file.WriteAt([]byte{^content[position]}, position)
		requireNoError(t, err)
		if _, found := table.load(version); found {
			t.Errorf("load accepted a slot whose byte %d is corrupt", position-offset)
		}
		_, err = table.file.WriteAt(content[position:position+1], position)
		requireNoError(t, err)
	}
	requireNoError(t, table.Clear())
	if _, found := table.load(version); found {
		t.Error("load found an entry after Clear")
	}
}

func TestHashTableEvictsFromFullBucket(t *testing.T) {
	table, storedCount := newTestTable(t), 0
	firstOffset, _ := locateBucket(Version{})
	for inode := uint64(0); storedCount < 3*slotsPerBucket; inode++ {
		version := Version{inode: inode}
		if offset, _ := locateBucket(version); offset != firstOffset {
			continue
		}
		table.store(version, checksum{byte(storedCount)})
		if sum, found := table.load(version); !found || sum[0] != byte(storedCount) {
			t.Fatalf("load returned %x, %t for entry %d", sum, found, storedCount)
		}
		storedCount++
	}
	info, err := os.Stat(table.path)
	requireNoError(t, err)
	if info.Size() != firstOffset+bucketBytes {
		t.Errorf("the table has %d bytes, and its only bucket ends at %d", info.Size(), firstOffset+bucketBytes)
	}
}
