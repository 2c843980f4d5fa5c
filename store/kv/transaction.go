package kv

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/klauspost/compress/s2"
)

const (
	keyLowest, keyHighest = "\x00", "\xff"
	keyChunk              = "p/" // token, position: a chunk of a large value
)

// chunkedValue marks an entry whose value is the token in the keys of its chunks.
const chunkedValue byte = 1

// maxTxnBytes is the size above which Checkpoint commits. It is well below Badger's limit of 15% of a memtable.
const maxTxnBytes = memTableBytes / 20

// FormatOrdinal formats n so that keys sort in numeric order.
func FormatOrdinal(n uint64) string { return fmt.Sprintf("%016x", n) }

// Txn reads and writes values of any size. After its first error all calls are no-ops, and DB.View or DB.Update
// returns that error.
type Txn struct {
	db  *database
	txn *badger.Txn
	err error
	// size estimates the uncommitted writes as Badger counts them.
	size int64
	// staleTokens contains the tokens of the chunked values that were replaced or deleted.
	staleTokens []string
}

func (t *Txn) Err() error { return t.err }

// Fail records err, which may be nil, unless an error is already recorded.
func (t *Txn) Fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *Txn) getItem(key string) *badger.Item {
	if t.err != nil {
		return nil
	}
	item, err := t.txn.Get([]byte(key))
	if !errors.Is(err, badger.ErrKeyNotFound) {
		t.Fail(classifyError(err))
	}
	return item
}

func (t *Txn) Has(key string) bool { return t.getItem(key) != nil }

// Get returns the value of key, or nil if it does not exist.
func (t *Txn) Get(key string) []byte {
	if item := t.getItem(key); item != nil {
		return t.readValue(item)
	}
	return nil
}

func (t *Txn) readValue(item *badger.Item) (value []byte) {
	t.Fail(classifyError(item.Value(func(compressed []byte) (err error) {
		if item.UserMeta() == chunkedValue {
			compressed, err = t.readChunks(string(compressed))
		}
		if err == nil {
			value, err = s2.Decode([]byte{}, compressed)
		}
		return err
	})))
	return value
}

// readChunks uses a new transaction, because the chunks may be newer than the snapshot of t.
func (t *Txn) readChunks(token string) (compressed []byte, err error) {
	err = t.db.View(func(txn *badger.Txn) (err error) {
		for chunk := range scanItems(txn, keyChunk+token, "") {
			err = errors.Join(err, chunk.Value(func(v []byte) error { compressed = append(compressed, v...); return nil }))
		}
		return err
	})
	return compressed, err
}

// scanItems yields the entries under prefix in order, starting at prefix+from.
func scanItems(txn *badger.Txn, prefix, from string) iter.Seq[*badger.Item] {
	return iterateItems(txn, badger.IteratorOptions{Prefix: []byte(prefix)}, prefix+from)
}

func iterateItems(txn *badger.Txn, options badger.IteratorOptions, start string) iter.Seq[*badger.Item] {
	return func(yield func(*badger.Item) bool) {
		cursor := txn.NewIterator(options)
		defer cursor.Close()
		for cursor.Seek([]byte(start)); cursor.Valid() && yield(cursor.Item()); cursor.Next() {
		}
	}
}

// Scan yields each key under prefix, without prefix, and its value, starting at prefix+from.
func (t *Txn) Scan(prefix, from string) iter.Seq2[string, []byte] {
	return t.readItems(prefix, scanItems(t.txn, prefix, from))
}

// ScanBackward is like Scan in descending order. If from is empty, it starts at the last key.
func (t *Txn) ScanBackward(prefix, from string) iter.Seq2[string, []byte] {
	return t.readItems(prefix, iterateItems(t.txn, badger.IteratorOptions{Prefix: []byte(prefix), Reverse: true}, prefix+cmp.Or(from, keyHighest)))
}

func (t *Txn) readItems(prefix string, items iter.Seq[*badger.Item]) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for item := range items {
			if value := t.readValue(item); t.err != nil || !yield(string(item.Key()[len(prefix):]), value) {
				return
			}
		}
	}
}

func (t *Txn) Put(key string, value []byte) {
	t.PutCompressed(key, s2.EncodeSnappy(nil, value))
}

// PutCompressed stores a Snappy-compressed value. The chunks of a large value are committed first, under keys that
// nothing refers to yet, so the write is still atomic.
func (t *Txn) PutCompressed(key string, compressed []byte) {
	t.markChunksStale(key)
	entry := badger.NewEntry([]byte(key), compressed)
	if len(entry.Value) > maxValueBytes && t.err == nil {
		token := rand.Text()
		chunks := t.db.begin(true)
		position := uint64(0)
		for chunk := range slices.Chunk(entry.Value, maxValueBytes) {
			chunks.set(badger.NewEntry([]byte(keyChunk+token+FormatOrdinal(position)), chunk))
			chunks.Checkpoint()
			position++
		}
		t.Fail(chunks.commit())
		entry.Value, entry.UserMeta = []byte(token), chunkedValue
	}
	t.set(entry)
}

func (t *Txn) set(entry *badger.Entry) {
	if t.err == nil {
		t.size += int64(len(entry.Key)+len(entry.Value)) + entryOverhead
		t.Fail(classifyError(t.txn.SetEntry(entry)))
	}
}

const entryOverhead = 100

func (t *Txn) Delete(key string) {
	t.markChunksStale(key)
	if t.err == nil {
		t.size += int64(len(key)) + entryOverhead
		t.Fail(classifyError(t.txn.Delete([]byte(key))))
	}
}

// DeleteAll deletes all keys under prefix, possibly in several commits.
func (t *Txn) DeleteAll(prefix string) {
	var keys []string
	for item := range scanItems(t.txn, prefix, "") {
		keys = append(keys, string(item.Key()))
	}
	for _, key := range keys {
		t.Delete(key)
		t.Checkpoint()
	}
}

func (t *Txn) markChunksStale(key string) {
	if item := t.getItem(key); item != nil && item.UserMeta() == chunkedValue {
		token, err := item.ValueCopy(nil)
		t.Fail(classifyError(err))
		t.staleTokens = append(t.staleTokens, string(token))
	}
}

func (t *Txn) GetUint(key string) uint64 {
	n, _ := binary.Uvarint(t.Get(key))
	return n
}

func (t *Txn) PutUint(key string, n uint64) { t.Put(key, binary.AppendUvarint(nil, n)) }

func (db *database) begin(write bool) *Txn {
	return &Txn{db: db, txn: db.NewTransaction(write)}
}

// Checkpoint commits the pending writes if they exceed maxTxnBytes. The writes between two checkpoints are atomic.
func (t *Txn) Checkpoint() {
	if t.size > maxTxnBytes {
		t.Fail(t.commit())
		t.txn, t.size = t.db.NewTransaction(true), 0
	}
}

// commit commits and syncs the pending writes.
func (t *Txn) commit() error {
	defer t.txn.Discard()
	if t.size == 0 || t.err != nil {
		return t.err
	}
	if t.db.writtenBytes == 0 {
		// Badger compacts only tables whose key ranges overlap. These two keys make all tables overlap.
		t.Put(keyLowest, nil)
		t.Put(keyHighest, nil)
	}
	if t.err == nil {
		t.err = t.db.commit(t.txn, t.size)
	}
	if len(t.staleTokens) > 0 && t.err == nil {
		cleanup := t.db.begin(true)
		for _, token := range t.staleTokens {
			cleanup.DeleteAll(keyChunk + token)
		}
		t.staleTokens = nil
		t.Fail(cleanup.commit())
	}
	return t.err
}
