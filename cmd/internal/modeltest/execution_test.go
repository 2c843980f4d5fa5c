package modeltest

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

const executionTimeout = time.Minute

// execution is one start, resume or cancel of a run.
type execution struct {
	*scenario
	startTime time.Time
	// started is closed when run is set.
	started chan struct{}
	run     backend.Run

	// mutex guards the fields below and the scenario while actions run.
	mutex  sync.Mutex
	faults []*fault
	killed bool
	calls  []string
	// previousOutputs has, for each action that started, its output file's content before its first attempt.
	previousOutputs map[string]string
	// firstResourceIndex is the length of world.resources at the start.
	firstResourceIndex int
}

func (s *scenario) newExecution(faults []*fault) *execution {
	e := &execution{
		scenario: s, startTime: time.Now(), started: make(chan struct{}), faults: faults,
		previousOutputs: map[string]string{}, firstResourceIndex: len(s.world.resources),
	}
	s.workspace.execution.Store(e)
	s.executionCount++
	return e
}

// generateFaults returns up to two faults in actions that are likely to run.
func (s *scenario) generateFaults() (faults []*fault) {
	var actions, hooks []*node
	for _, n := range s.nodes {
		if n.isAction() && s.mayRerun[n.key] {
			actions = append(actions, n)
		}
		if n.hook != "" {
			hooks = append(hooks, n)
		}
	}
	kinds := []faultKind{failBeforeEffect, failAfterEffect, failAfterEffect, killBeforeEffect, killAfterEffect}
	if len(actions) > 0 && s.random.drawPercent(80) {
		// The later of two actions leaves more finished work to resume over.
		n := actions[max(s.random.IntN(len(actions)), s.random.IntN(len(actions)))]
		kind := s.random.pickItem(kinds)
		if n.kind == kindFile && s.random.drawPercent(25) {
			kind = skipOutput
		}
		faults = append(faults, &fault{key: n.key, kind: kind, count: s.random.pickItem([]int{1, 2, 9})})
	}
	if len(hooks) > 0 && s.random.drawPercent(20) {
		faults = append(faults, &fault{key: s.random.pickItem(hooks).key, inHook: true, kind: s.random.pickItem(kinds), count: 1})
	}
	return faults
}

// waitForRun waits until run ends, parks or is killed, and checks the properties.
func (e *execution) waitForRun(run backend.Run) {
	e.run = run
	close(e.started)
	watchdog := time.AfterFunc(executionTimeout, run.Kill)
	report, err := run.Wait()
	if !watchdog.Stop() {
		e.reportViolation("execution-timeout", "run %s was still active after %s", run.ID(), executionTimeout)
	}
	e.requireNoError(err)
	if run.ID() != e.runID {
		e.refreshSnapshot(nil)
		return
	}
	e.refreshSnapshot(report)
	e.checkExecution()
}

// refreshSnapshot reads the reports after an execution. If root is nil, it reads that too.
func (e *execution) refreshSnapshot(root *engine.Report) {
	var err error
	if e.stopTime = time.Now(); root == nil {
		root, err = e.workspace.driver.Report(context.Background(), e.runID)
		e.requireNoError(err)
	}
	e.snapshot, err = takeSnapshot(e.workspace.driver, root)
	e.requireNoError(err)
	for _, run := range e.snapshot.runs[1:] {
		e.succeededSubflows[strings.TrimSuffix(run.prefix, ".")] = run.Status == engine.Success
	}
	e.logResult()
	e.updateRerunSet()
	if e.killed {
		e.exemptUnrecordedResources()
	}
}

// exemptUnrecordedResources exempts the resources whose ids a kill kept from a function-form hook.
func (e *execution) exemptUnrecordedResources() {
	for _, resource := range e.world.resources[e.firstResourceIndex:] {
		if !resource.functionHook {
			continue
		}
		report, err := e.workspace.driver.Report(context.Background(), resource.runID)
		e.requireNoError(err)
		resource.exempt = true
		for _, step := range report.Steps {
			if step.Step.Name == resource.stepName && len(step.AttemptRecords) >= resource.attemptNumber {
				resource.exempt = step.AttemptRecords[resource.attemptNumber-1].Ended.IsZero()
			}
		}
	}
}
