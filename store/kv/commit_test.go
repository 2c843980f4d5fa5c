package kv

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// syncLog syncs only the first log of a lease, which requires that Badger has not rotated it.
func TestBadgerKeepsItsLogForHalfAMemTable(t *testing.T) {
	db := New(t.TempDir(), nil)
	if err := os.Mkdir(db.Dir(), 0o700); err != nil {
		t.Fatal(err)
	}
	err := db.Update(func(tx *Txn) {
		for i := 0; tx.db.writtenBytes <= memTableBytes/2 && tx.err == nil; i++ {
			tx.Put(strconv.Itoa(i), nil)
			tx.Checkpoint()
		}
		logs, _ := filepath.Glob(filepath.Join(tx.db.dir, "*.mem"))
		if actual := strings.Join(logs, " "); actual != tx.db.log.Name() {
			t.Errorf("logs: got %s, expected %s", actual, tx.db.log.Name())
		}
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
}
