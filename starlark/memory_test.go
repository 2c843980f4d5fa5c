package starlark

import (
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.starlark.net/starlark"
)

const testMemoryLimit = 64 << 20

func TestMemoryLimitCancelsOnlyOffendingThreads(t *testing.T) {
	if testing.Short() {
		t.Skip("allocates hundreds of megabytes")
	}
	for name, sources := range map[string][]string{
		"two with large values": {
			"x = []\nwhile True: x.append(str(len(x)) * 5000)",
			"x = {}\nwhile True: x[len(x)] = 'x' * 3000",
		},
		"one with small values": {"x = []\nwhile True: x.append({1: 2})"},
	} {
		t.Run(name, func(t *testing.T) {
			runtime.GC() // garbage from earlier tests would delay the collection that triggers profiling
			defer startSmallFlows(t)()
			var running sync.WaitGroup
			for _, source := range sources {
				p := newProject(t, source)
				p.limits.memory = testMemoryLimit
				running.Go(func() {
					if _, err := p.tryLoadFlow(); err == nil || !strings.Contains(err.Error(), "GiB of memory") {
						t.Errorf("%s\nexpected the memory limit error, got: %v", source, err)
					}
				})
			}
			running.Wait()
		})
	}
}

// startSmallFlows evaluates flows that retain little memory, until stop is called.
func startSmallFlows(t *testing.T) (stop func()) {
	var running sync.WaitGroup
	var isStopped atomic.Bool
	for _, source := range []string{
		"while not is_stopped(): pass",
		"while not is_stopped(): garbage = 'x' * 1000000",
		"kept = ['x' * 1000000 for _ in range(10)]\nwhile not is_stopped(): pass",
	} {
		e := newEvaluation(nil, newProject(t, source).LoadRequest)
		// Their step count depends on the duration of the test.
		e.limits = limits{steps: math.MaxUint64, memory: testMemoryLimit}
		declareBuiltin(e.predeclared, "is_stopped", func(Call) (starlark.Value, error) {
			time.Sleep(time.Millisecond)
			return starlark.Bool(isStopped.Load()), nil
		})
		running.Go(func() {
			if _, err := e.evaluateFile(t.Context()); err != nil {
				t.Errorf("a flow within the memory limit was cancelled: %v", err)
			}
		})
	}
	return func() {
		isStopped.Store(true)
		running.Wait()
	}
}
