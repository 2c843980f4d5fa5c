package store

import "github.com/ruflo-engine/ruflo/store/kv"

// queueEntry is a key of an index that is consumed from its start. The index records its first
// key under keyQueueHead, because a scan would otherwise skip every deleted key until a compaction.
type queueEntry struct{ index, key string }

// readQueueHead returns the first key of index, or "" if it is empty.
func readQueueHead(t *kv.Txn, index string) string { return string(t.Get(keyQueueHead + index)) }

func (e queueEntry) add(t *kv.Txn, id string) {
	t.Put(e.index+e.key, []byte(id))
	if head := readQueueHead(t, e.index); head == "" || e.key < head {
		t.Put(keyQueueHead+e.index, []byte(e.key))
	}
}

func (e queueEntry) remove(t *kv.Txn) {
	if t.Delete(e.index + e.key); readQueueHead(t, e.index) != e.key {
		return
	}
	for next := range t.Scan(e.index, e.key) {
		t.Put(keyQueueHead+e.index, []byte(next))
		return
	}
	t.Delete(keyQueueHead + e.index)
}
