package starlark

import (
	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const (
	maxSourceBytes     = 16 << 20
	maxNameBytes       = 1000
	defaultStepLimit   = 500_000_000
	defaultMemoryLimit = 2 << 30
	maxCallDepth       = 5000
	maxIntBits         = 1 << 22
	// maxItems limits the items that one operation may create or traverse.
	maxItems = 16 << 20
	// bytesPerItem converts a string length to an item count.
	bytesPerItem = value.MaxValueBytes / maxItems
)

// limits apply to one evaluation or to one call of a function step.
type limits struct{ steps, memory uint64 }

var (
	errTooLarge = lang.NewError("this value would exceed the limit of 64 MB, or of 16 million items",
		"write large data to a file in a step, and pass its .output_file")
	errTooDeep = lang.NewError("this value is nested deeper than the limit of 1,000 levels", "check that it does not contain itself")
)

// The interpreter has only a process-wide setting for the depth of comparisons.
func init() { starlark.CompareLimit = value.MaxValueDepth + 1 }

// sizeCounter accumulates the depth and size of a value during a traversal.
type sizeCounter struct{ depth, weight int }

func (b *sizeCounter) enterValue(v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		b.weight += max(len(v)/bytesPerItem, 1)
	case starlark.Bytes:
		b.weight += max(len(v)/bytesPerItem, 1)
	case *reference:
		b.weight += v.weight
	default:
		b.weight++
	}
	if b.weight > maxItems {
		return errTooLarge
	}
	if b.depth > value.MaxValueDepth {
		return errTooDeep
	}
	b.depth++
	return nil
}

func (b *sizeCounter) leaveValue() { b.depth-- }

// checkLength rejects sequences, such as a huge range, whose total length exceeds maxItems.
// Expanding them cannot be interrupted.
func checkLength(values ...starlark.Value) error {
	total := 0
	for _, v := range values {
		if items, ok := v.(starlark.Sequence); ok {
			if items.Len() > maxItems-total || items.Len() < 0 {
				return errTooLarge
			}
			total += items.Len()
		}
	}
	return nil
}

// checkKey rejects a key that is too large or too deep to hash.
func checkKey(key starlark.Value) error {
	switch key.(type) {
	case starlark.String, starlark.Int:
		return nil
	}
	_, err := ContainsReference(key)
	return err
}
