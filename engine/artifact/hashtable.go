package artifact

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// A HashTable is a sparse file of pageCount pages. A page contains bucketsPerPage buckets of slotsPerBucket slots:
//
//	bytes 0 to 8    an identifier of the device and inode, so that a file's new version replaces its old one
//	bytes 8 to 40   the file's SHA-256, XORed with a hash of its Version
//	bytes 40 to 64  a hash of the Version and the SHA-256, which detects another version and a torn write
//
// The table therefore contains no name, and a file's hash cannot be read without that file's exact stat data.
const (
	slotBytes, slotsPerBucket = 64, 8
	bucketBytes               = slotBytes * slotsPerBucket
	bucketsPerPage, pageCount = 8, 4096
	// inodesPerPage consecutive inodes share a page, so that the files of one directory allocate few disk blocks.
	inodesPerPage = 16

	hashOffset, checkOffset = 8, 40
)

// HashTable maps the Version of a file to its hash, in a file of at most 16 MiB that any number of processes share.
// It is neither locked nor synced, because a lost or corrupt slot only causes a file to be hashed again; for the same
// reason it ignores I/O errors. A full bucket evicts a random slot. A nil table stores nothing.
type HashTable struct {
	path string

	mu   sync.Mutex
	file *os.File
}

// NewHashTable does no I/O. The first store creates the file at path, if its directory exists.
func NewHashTable(path string) *HashTable { return &HashTable{path: path} }

// openFile returns nil if the file cannot be opened with flags.
func (t *HashTable) openFile(flags int) *os.File {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == nil {
		t.file, _ = os.OpenFile(t.path, os.O_RDWR|flags, 0o600)
	}
	return t.file
}

// Close closes the file. A later operation reopens it.
func (t *HashTable) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file != nil {
		_ = t.file.Close() // a lost write only causes a file to be hashed again
		t.file = nil
	}
}

// Clear deletes all entries. It truncates the file, because other processes may have it open.
func (t *HashTable) Clear() error {
	if t == nil {
		return nil
	}
	return host.IgnoreNotExist(os.Truncate(t.path, 0))
}

// mixBits is the finalizer of SplitMix64.
func mixBits(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// locateBucket returns the offset of the bucket for version, and the nonzero identifier of its file.
func locateBucket(version Version) (offset int64, fileID uint64) {
	seed := mixBits(version.device)
	page := mixBits(seed+version.inode/inodesPerPage) % pageCount
	return int64(page*bucketsPerPage+version.inode%bucketsPerPage) * bucketBytes, mixBits(seed+version.inode) | 1
}

// findSlot returns the index of the slot with fileID, where 0 identifies an empty slot, or -1.
func findSlot(bucket *[bucketBytes]byte, fileID uint64) int {
	for index := range slotsPerBucket {
		if binary.LittleEndian.Uint64(bucket[index*slotBytes:]) == fileID {
			return index
		}
	}
	return -1
}

// hashVersion returns the SHA-256 of version followed by suffix.
func hashVersion(version Version, suffix []byte) checksum {
	content := make([]byte, 0, 5*8+sha256.Size)
	for _, field := range [...]uint64{version.device, version.inode, uint64(version.size), uint64(version.modified), uint64(version.changed)} {
		content = binary.LittleEndian.AppendUint64(content, field)
	}
	return sha256.Sum256(append(content, suffix...))
}

func (t *HashTable) load(version Version) (sum checksum, found bool) {
	file := t.openFile(0)
	if file == nil {
		return sum, false
	}
	var bucket [bucketBytes]byte
	offset, fileID := locateBucket(version)
	_, _ = file.ReadAt(bucket[:], offset) // the unread slots are empty
	index := findSlot(&bucket, fileID)
	if index < 0 {
		return sum, false
	}
	slot, pad := bucket[index*slotBytes:][:slotBytes], hashVersion(version, nil)
	subtle.XORBytes(sum[:], slot[hashOffset:checkOffset], pad[:])
	check := hashVersion(version, sum[:])
	return sum, string(slot[checkOffset:]) == string(check[:slotBytes-checkOffset])
}

func (t *HashTable) store(version Version, sum checksum) (isStored bool) {
	file := t.openFile(os.O_CREATE)
	if file == nil {
		return false
	}
	offset, fileID := locateBucket(version)
	var slot [slotBytes]byte
	pad, check := hashVersion(version, nil), hashVersion(version, sum[:])
	binary.LittleEndian.PutUint64(slot[:], fileID)
	subtle.XORBytes(slot[hashOffset:checkOffset], sum[:], pad[:])
	copy(slot[checkOffset:], check[:])

	t.mu.Lock() // prevents two goroutines from selecting the same empty slot
	defer t.mu.Unlock()
	var bucket [bucketBytes]byte
	_, _ = file.ReadAt(bucket[:], offset) // the unread slots are empty
	index := findSlot(&bucket, fileID)
	if index < 0 {
		index = findSlot(&bucket, 0)
	}
	if index < 0 {
		index = rand.IntN(slotsPerBucket)
	}
	_, err := file.WriteAt(slot[:], offset+int64(index)*slotBytes)
	return err == nil
}
