// Package gctuning sets GOGC when it is imported. It imports only the standard library, so that it is initialized
// before the large dependencies, whose allocations would otherwise trigger two collections.
package gctuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by the live bytes above smallHeap, within these bounds. The default GOGC=100
// collects a small run repeatedly, and allocates far more memory than a large run needs.
const (
	smallHeap                = 16 << 20
	minHeadroom, maxHeadroom = 8 << 20, 60 << 20
	minPercent, maxPercent   = 20, 400
	// initialPercent delays the first collection until 22 MB, so that a short run has none.
	initialPercent = 550
)

func init() {
	if os.Getenv("GOGC") == "" {
		setPercent(initialPercent)
	}
}

// setPercent sets GOGC until the next collection, after which it is recomputed from the live heap.
func setPercent(percent uint64) {
	debug.SetGCPercent(int(percent))
	runtime.AddCleanup(new(*byte), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		liveBytes := sample[0].Value.Uint64()
		headroom := min(max(liveBytes, smallHeap+minHeadroom)-smallHeap, maxHeadroom)
		setPercent(min(max(100*headroom/(liveBytes+1), minPercent), maxPercent))
	}, struct{}{})
}
