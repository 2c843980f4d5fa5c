package starlark

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const (
	// memoryCheckInterval is also the delay before a thread is monitored, so short function steps have no overhead.
	memoryCheckInterval = 10 * time.Millisecond
	minTimeSlice        = 50 * time.Millisecond
	// pauseTimeout limits the wait for a thread to pause. A slower thread is assumed to be blocked on I/O.
	pauseTimeout = time.Second
	// quantaPerLimit sets the quantum, the smallest heap growth that is significant, to 64 MB by default.
	quantaPerLimit = 32
)

// heapMonitor attributes heap usage to threads, which the interpreter does not track. While the heap is stable it only
// polls. When the heap grows, it runs the threads one at a time and charges each with the growth of the live heap during
// its time slice. Garbage and other threads' allocations are not charged.
type heapMonitor struct {
	mu sync.Mutex
	// threads is in scheduling order.
	threads     []*limitedThread
	isPolling   bool
	isProfiling bool
}

// processHeapMonitor is global because all evaluations share one heap.
var processHeapMonitor heapMonitor

type threadUsage struct {
	// pauseRequested is set by the monitor, and paused is the thread's acknowledgement.
	pauseRequested, paused, exited atomic.Bool
	chargedBytes                   int64
}

func (g *limitedThread) quantumBytes() int64   { return int64(g.limits.memory) / quantaPerLimit }
func (g *limitedThread) remainingBytes() int64 { return int64(g.limits.memory) - g.chargedBytes }

func (m *heapMonitor) addThread(g *limitedThread) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threads = append(m.threads, g)
	g.pauseRequested.Store(m.isProfiling)
	if !m.isPolling {
		m.isPolling = true
		go m.pollHeap()
	}
}

func (m *heapMonitor) listRunningThreads() []*limitedThread {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threads = slices.DeleteFunc(m.threads, func(g *limitedThread) bool { return g.exited.Load() })
	return slices.Clone(m.threads)
}

// stopPollingIfIdle clears isPolling and returns true if no thread is registered.
func (m *heapMonitor) stopPollingIfIdle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isPolling = len(m.threads) > 0
	return !m.isPolling
}

func (m *heapMonitor) setProfiling(on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isProfiling = on
	for _, g := range m.threads {
		g.pauseRequested.Store(on)
		g.paused.Store(false)
	}
}

func (m *heapMonitor) pollHeap() {
	for baselineBytes := readLiveBytes(); ; time.Sleep(memoryCheckInterval) {
		threads := m.listRunningThreads()
		if len(threads) == 0 && m.stopPollingIfIdle() {
			return
		}
		baselineBytes = min(baselineBytes, readLiveBytes())
		if len(threads) > 0 && readLiveBytes()-baselineBytes > 2*threads[0].quantumBytes() {
			m.profileThreads(baselineBytes)
			baselineBytes = readLiveBytes()
		}
	}
}

// profileThreads runs time slices until every thread has had one and no thread is large.
func (m *heapMonitor) profileThreads(liveSize int64) {
	m.setProfiling(true)
	defer m.setProfiling(false)
	threads, sliceDuration := m.listRunningThreads(), minTimeSlice
	if len(threads) > 1 {
		liveSize = measureLiveHeap(threads...)
	} else if len(threads) == 1 {
		threads[0].paused.Store(true) // a single thread can be measured without pausing
	}
	for pendingCount := len(threads); len(threads) > 0 && (pendingCount > 0 || findLargestThread(threads).isLarge()); threads = m.listRunningThreads() {
		g := m.scheduleNextThread(threads)
		if g == nil {
			time.Sleep(memoryCheckInterval)
			continue
		}
		pendingCount--
		m.runTimeSlice(g, liveSize, sliceDuration)
		if g.exited.Load() && len(m.listRunningThreads()) == 0 {
			return
		}
		before, startTime := liveSize, time.Now()
		liveSize = measureLiveHeap(g)
		sliceDuration = max(minTimeSlice, time.Since(startTime)) // limits the measurement overhead to half
		if g.chargedBytes = max(g.chargedBytes+liveSize-before, 0); g.remainingBytes() < 0 {
			g.cancelThread(lang.NewError(fmt.Sprintf("the evaluation exceeded the limit of %.3g GiB of memory", float64(g.limits.memory)/(1<<30)),
				"process large data in a step, and pass its .output_file"))
			g.paused.Store(false)
			liveSize = measureLiveHeap(g)
		}
	}
}

func (g *limitedThread) isLarge() bool { return g.chargedBytes > g.quantumBytes() }

func findLargestThread(threads []*limitedThread) *limitedThread {
	return slices.MaxFunc(threads, func(a, b *limitedThread) int { return cmp.Compare(a.chargedBytes, b.chargedBytes) })
}

// scheduleNextThread selects a paused thread and moves it to the end of the queue. Once total usage reaches half
// of the limit, the only large thread that may run is the largest, which bounds the total.
func (m *heapMonitor) scheduleNextThread(threads []*limitedThread) *limitedThread {
	var total int64
	for _, g := range threads {
		total += g.chargedBytes
	}
	ready := slices.DeleteFunc(threads, func(g *limitedThread) bool { return !g.paused.Load() })
	for _, g := range ready {
		if !g.isLarge() || total < int64(g.limits.memory)/2 || g == findLargestThread(ready) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.threads = append(slices.DeleteFunc(m.threads, func(other *limitedThread) bool { return other == g }), g)
			return g
		}
	}
	return nil
}

// runTimeSlice resumes g until it exits or may have exceeded its limit. If other threads are
// waiting, duration and heap growth also end the slice.
func (m *heapMonitor) runTimeSlice(g *limitedThread, liveSize int64, sliceDuration time.Duration) {
	if !g.isLarge() {
		sliceDuration *= 4
	}
	g.pauseRequested.Store(false)
	for startTime := time.Now(); !g.exited.Load(); {
		time.Sleep(memoryCheckInterval)
		growth := readHeapMetric("/memory/classes/heap/objects:bytes") - liveSize
		if growth > g.remainingBytes()+g.quantumBytes() || (growth > 4*g.quantumBytes() || time.Since(startTime) > sliceDuration) && len(m.listRunningThreads()) > 1 {
			break
		}
	}
	g.paused.Store(false)
	g.pauseRequested.Store(true)
}

// measureLiveHeap waits for threads to pause or exit, collects garbage, and returns the live heap size.
func measureLiveHeap(threads ...*limitedThread) int64 {
	isBusy := func(g *limitedThread) bool { return !g.paused.Load() && !g.exited.Load() }
	for startTime := time.Now(); slices.ContainsFunc(threads, isBusy) && time.Since(startTime) < pauseTimeout; {
		time.Sleep(time.Millisecond)
	}
	runtime.GC()
	return readLiveBytes()
}

// readLiveBytes returns the live heap size at the last garbage collection.
func readLiveBytes() int64 { return readHeapMetric("/gc/heap/live:bytes") }

func readHeapMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
