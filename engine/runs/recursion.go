package runs

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
)

const (
	maxSubflowDepth = 32
	// maxRecursiveRuns bounds the active runs whose flow occurs at least twice among their
	// ancestors. With only a depth limit, a flow that starts itself twice would create 2³² runs.
	maxRecursiveRuns = 100
	// recursionLimitCode is the engine.Outcome.Code of a step that one of these limits stopped.
	recursionLimitCode = "recursion_limit"
)

// recursionLimiter counts the subflows that this process is running, by root run.
type recursionLimiter struct {
	mu    sync.Mutex
	trees map[string]*runTree
}

type runTree struct {
	activeCount, recursiveCount int
	// limitErr, once set, rejects all further recursion, so that the other branches also end.
	limitErr error
}

// acquire admits a run of file below ancestors, which start with the root run. Call release when it ends.
func (l *recursionLimiter) acquire(ancestors []engine.RunInfo, file string) (release func(), err error) {
	occurrences := 0
	for _, run := range ancestors {
		if run.File == file {
			occurrences++
		}
	}
	rootID, weight := ancestors[0].ID, min(occurrences/2, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	tree := l.trees[rootID]
	if tree == nil {
		tree = &runTree{}
	}
	const format = "%s seems to start itself without end: %s, the limit; give it a condition that ends the recursion, or repeat with loop()"
	switch {
	case tree.limitErr != nil && occurrences > 0:
	case len(ancestors) > maxSubflowDepth:
		tree.limitErr = fmt.Errorf(format, filepath.Base(file), fmt.Sprintf("subflows are nested %d deep", maxSubflowDepth))
	case tree.recursiveCount+weight > maxRecursiveRuns:
		tree.limitErr = fmt.Errorf(format, filepath.Base(file), fmt.Sprintf("%d recursive runs are active", maxRecursiveRuns))
	default:
		l.trees[rootID] = tree
		tree.activeCount, tree.recursiveCount = tree.activeCount+1, tree.recursiveCount+weight
		return func() { l.release(rootID, weight) }, nil
	}
	return nil, newRecursionFailure(tree.limitErr)
}

func (l *recursionLimiter) release(rootID string, weight int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tree := l.trees[rootID]
	if tree.activeCount, tree.recursiveCount = tree.activeCount-1, tree.recursiveCount-weight; tree.activeCount == 0 {
		delete(l.trees, rootID)
	}
}

// checkReport returns an error if the tree of rootID has reached a limit. On a cluster another
// process may have detected that, in which case a step of the child's report has the code.
func (l *recursionLimiter) checkReport(rootID string, report *engine.Report) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	tree := l.trees[rootID]
	for _, step := range report.Steps {
		if tree.limitErr == nil && step.ErrorCode == recursionLimitCode {
			tree.limitErr = errors.New(step.Error)
		}
	}
	return newRecursionFailure(tree.limitErr)
}

func newRecursionFailure(err error) error {
	if err == nil {
		return nil
	}
	return &action.Failure{Err: err, Permanent: true, Code: recursionLimitCode}
}
