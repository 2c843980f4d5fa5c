package taint

import (
	"slices"
	"sync"
	"unsafe"
	"weak"
)

// A Starlark string has no field for its origin, so tainted text is identified by its address. Slices, split() and
// strip() share the memory of their string and so keep its origin. Operations that copy use a Builder.

// region is an allocation that contains tainted text.
type region struct {
	start, end uintptr
	// memory is weak, so that tracking keeps no string alive.
	memory weak.Pointer[byte]
	// hasMarks is true if the text is followed by one mark per byte. Otherwise the whole region is unmodified input.
	hasMarks bool
	// isSQLFile is true if that input is the content of a .sql file.
	isSQLFile bool
}

// A mark is a set of these flags. The mark of literal text is 0.
const (
	markTainted byte = 1 << iota
	// markTrusted is value.Part.Trusted.
	markTrusted
	// markPartStart separates adjacent tainted values.
	markPartStart
	// markEmptyBefore and markEmptyAfter are set on the bytes around empty tainted text.
	markEmptyBefore
	markEmptyAfter
	// markEmptyLiteralAfter is set on a slash to which an empty literal was appended.
	markEmptyLiteralAfter
	// markURLEncoded is value.Part.URLEncoded.
	markURLEncoded
	// markSQLFile is value.Part.FromSQLFile.
	markSQLFile

	originMask = markTainted | markTrusted
)

const (
	pageBits = 11
	// Marked strings of up to maxSharedBytes share regions of sharedRegionBytes.
	maxSharedBytes    = 256
	sharedRegionBytes = 1024
)

// regions indexes each region by every memory page that it overlaps. It is global because addresses are.
var regions struct {
	sync.RWMutex
	byPage map[uintptr][]*region
}

var sharedRegion struct {
	sync.Mutex
	content, marks []byte
}

// newRegion returns memory for size bytes of text and for their marks, and tracks it as added.
func newRegion(size int, added *region) (content, marks []byte) {
	total := size
	if added.hasMarks {
		total *= 2
	}
	memory := make([]byte, total)
	start := uintptr(unsafe.Pointer(&memory[0]))
	added.start, added.end, added.memory = start, start+uintptr(size), weak.Make(&memory[0])
	// The allocator reuses an address only after its previous owner was collected.
	isCollected := func(old *region) bool { return old.start < added.end && added.start < old.end }

	regions.Lock()
	defer regions.Unlock()
	if regions.byPage == nil {
		regions.byPage = map[uintptr][]*region{}
	}
	for page := added.start >> pageBits; page <= (added.end-1)>>pageBits; page++ {
		regions.byPage[page] = append(slices.DeleteFunc(regions.byPage[page], isCollected), added)
	}
	return memory[:size], memory[size:]
}

func allocateMarked(size int) (content, marks []byte) {
	if size > maxSharedBytes {
		return newRegion(size, &region{hasMarks: true})
	}
	shared := &sharedRegion
	shared.Lock()
	defer shared.Unlock()
	if len(shared.content) < size {
		shared.content, shared.marks = newRegion(sharedRegionBytes, &region{hasMarks: true})
	}
	content, marks = shared.content[:size], shared.marks[:size]
	shared.content, shared.marks = shared.content[size:], shared.marks[size:]
	return content, marks
}

// newMarkedString returns a tracked copy of s, which must not be empty, with one mark per byte.
func newMarkedString(s string, marks []byte) string {
	content, stored := allocateMarked(len(s))
	copy(content, s)
	copy(stored, marks)
	return unsafe.String(&content[0], len(s))
}

// findRegion returns the region that contains s and its memory, or nil if s is not tracked.
func findRegion(s string) (*region, *byte) {
	if s == "" {
		return nil, nil
	}
	address := uintptr(unsafe.Pointer(unsafe.StringData(s)))
	regions.RLock()
	defer regions.RUnlock()
	for _, r := range regions.byPage[address>>pageBits] {
		if address >= r.start && address < r.end {
			return r, r.memory.Value()
		}
	}
	return nil, nil
}

// lookUpMarks reports whether s is tracked. marks is nil for unmodified input.
func lookUpMarks(s string) (marks []byte, tracked bool) {
	r, memory := findRegion(s)
	if memory == nil || !r.hasMarks {
		return nil, memory != nil
	}
	size, offset := r.end-r.start, uintptr(unsafe.Pointer(unsafe.StringData(s)))-r.start
	return unsafe.Slice(memory, 2*size)[size+offset:][:len(s)], true
}
