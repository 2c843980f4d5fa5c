package modeltest

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/starlark"
)

var (
	firstSeed   = flag.Uint64("first-seed", 1, "seed of the first case")
	caseCount   = flag.Uint64("cases", 300, "number of cases, with consecutive seeds")
	keepGoing   = flag.Bool("keep-going", false, "count the failed cases by property and print the shortest of each")
	workerCount = flag.Int("workers", 4, "number of concurrent cases, which overlaps their timers and disk syncs")
)

// casesPerWorkspace bounds the disk space of a long test.
const casesPerWorkspace = 500

func TestRandomOperationsPreserveProperties(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	results := &results{counts: map[string]int{}, shortest: map[string]*scenario{}}
	startTime, dir := time.Now(), t.TempDir()
	var workers sync.WaitGroup
	for index := range *workerCount {
		workers.Go(func() {
			for results.hasPendingCases() {
				if err := runBatch(filepath.Join(dir, fmt.Sprint(index)), results); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d cases with %d executions, %s per case", results.caseCount, results.executionCount,
		time.Since(startTime)/time.Duration(max(results.caseCount, 1)))
	properties := slices.Sorted(maps.Keys(results.counts))
	for _, property := range properties {
		s := results.shortest[property]
		t.Errorf("%s, with -first-seed %d -cases 1:\n%s\nVIOLATION: %s\n", property, s.seed, s.formatTrace(), s.violation.detail)
	}
	for _, property := range properties {
		t.Logf("%6d %s", results.counts[property], property)
	}
}

// workspace is an open driver that runs one case at a time.
type workspace struct {
	dir       string
	driver    *runs.Service
	execution atomic.Pointer[execution]
}

// runBatch runs up to casesPerWorkspace cases in a new workspace in dir, and removes dir.
func runBatch(dir string, results *results) (err error) {
	w := &workspace{dir: dir}
	actions := defineActions(w.execution.Load)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	opened, err := local.Open(local.Config{Dir: filepath.Join(dir, ".ruflo"), Load: starlark.Loader(actions), Actions: actions})
	if err != nil {
		return err
	}
	w.driver = opened.Service()
	for range casesPerWorkspace {
		seed, found := results.claimSeed()
		if !found {
			break
		}
		results.addCase(runScenario(w, seed))
	}
	return errors.Join(w.driver.Close(), os.RemoveAll(dir))
}

// results distributes the seeds and collects the violations by property.
type results struct {
	claimedCount atomic.Uint64
	stopped      atomic.Bool

	mutex                     sync.Mutex
	caseCount, executionCount int
	counts                    map[string]int
	shortest                  map[string]*scenario
}

func (r *results) hasPendingCases() bool {
	return !r.stopped.Load() && r.claimedCount.Load() < *caseCount
}

func (r *results) claimSeed() (seed uint64, found bool) {
	index := r.claimedCount.Add(1) - 1
	return *firstSeed + index, index < *caseCount && !r.stopped.Load()
}

func (r *results) addCase(s *scenario) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.caseCount++
	r.executionCount += s.executionCount
	if s.violation == nil {
		return
	}
	r.stopped.Store(!*keepGoing)
	property := s.violation.property
	r.counts[property]++
	if shortest := r.shortest[property]; shortest == nil || len(s.trace) < len(shortest.trace) {
		r.shortest[property] = s
	}
}
