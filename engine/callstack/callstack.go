// Package callstack enlarges a goroutine's stack in one step. The runtime doubles a full stack, and reads the metadata
// of every function on it to do so; in a short process that faults in several MB of the executable.
//
// It has no imports, so that it grows the main goroutine's stack before other packages are initialized.
package callstack

// The frames result in stacks of 32 KB and 128 KB.
type (
	smallFrame [16 << 10]byte
	largeFrame [96 << 10]byte
)

func init() { reserveFrame[largeFrame](0) }

// Grow enlarges the calling goroutine's stack. Call it first in a goroutine that makes deep calls.
func Grow() { reserveFrame[smallFrame](0) }

// reserveFrame has a local variable of the type Frame, which it does not write to if index is 0.
//
//go:noinline
func reserveFrame[Frame smallFrame | largeFrame](index int) byte {
	if index == 0 {
		return 0
	}
	var frame Frame
	frame[index] = 1
	return frame[index/2]
}
