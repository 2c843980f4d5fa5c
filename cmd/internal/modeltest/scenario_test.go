package modeltest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

// maxFinalResumes limits the resumes without faults that a run gets to succeed.
// Each wait and each blocked once step can take two.
const maxFinalResumes = 40

// scenario is one case: a project, its world, and the operations applied so far.
type scenario struct {
	seed      uint64
	workspace *workspace
	random    *generator
	world     *world

	root          *flowSpec
	secretVersion int
	// nodes, nodesByKey and files are derived from root.
	nodes      []*node
	nodesByKey map[string]*node
	files      map[string]string

	// skippedOutputs is true for the steps whose last effect did not write their output.
	skippedOutputs map[string]bool
	// stopTime is when the last execution ended.
	stopTime                 time.Time
	runCount, executionCount int
	trace                    []string
	violation                *violation
	runState
}

// runState is what the model tracks about the current root run.
type runState struct {
	runID    string
	snapshot snapshot
	edited   bool
	// mayRerun has the keys of the steps that have a reason to run.
	mayRerun          map[string]bool
	succeededSubflows map[string]bool
	// shiftedSteps names the steps that shiftMessage added.
	shiftedSteps []string
	// hooksMayBeDue is true after a hook failed or a child run was resumed directly.
	hooksMayBeDue bool
	// resumeErrors has, by run id, the errors with which resumes asked for --mark-done or --rerun.
	resumeErrors map[string]string
}

// runScenario runs the case with this seed until its first violation.
func runScenario(workspace *workspace, seed uint64) *scenario {
	s := &scenario{seed: seed, workspace: workspace, random: newGenerator(seed), skippedOutputs: map[string]bool{}}
	s.world = &world{dir: filepath.Join(workspace.dir, fmt.Sprintf("case%d", seed)), rows: map[string]row{}}
	done := make(chan struct{})
	go func() { // stopIfViolated ends this goroutine
		defer close(done)
		s.applyOperations()
	}()
	<-done
	_ = os.RemoveAll(s.world.dir) // the workspace's directory is removed later in any case
	return s
}

func (s *scenario) stopIfViolated() {
	if s.violation != nil {
		runtime.Goexit()
	}
}

func (s *scenario) requireNoError(err error) {
	if err != nil {
		s.reportViolation("unexpected-error", "%v", err)
		s.stopIfViolated()
	}
}

func (s *scenario) applyOperations() {
	s.requireNoError(os.Mkdir(s.world.dir, 0o755))
	s.requireNoError(os.WriteFile(filepath.Join(s.world.dir, logFile), nil, 0o644))
	s.root = s.random.generateFlow(2+s.random.drawSize(4), scope{})
	s.writeProject()
	s.startRun(true)
	for remaining := s.random.drawSize(5); remaining >= 0; remaining-- {
		s.stopIfViolated()
		s.applyRandomOperation(remaining > 0)
	}
	for resumeCount := 0; s.snapshot.root.Status != engine.Success; resumeCount++ {
		if resumeCount == maxFinalResumes {
			s.reportViolation("run-never-succeeds", "the run is %s after %d resumes without faults", s.snapshot.root.Status, resumeCount)
		}
		s.stopIfViolated()
		s.answerWaits()
		s.resumeRun(backend.ResumeRequest{}, false)
	}
}

func (s *scenario) applyRandomOperation(withFaults bool) {
	status := s.snapshot.root.Status
	if !status.Ended() && s.random.drawPercent(10) {
		s.cancelRun()
		s.stopIfViolated()
		status = s.snapshot.root.Status
	}
	if status == engine.Success && s.random.drawPercent(75) || status.Ended() && s.random.drawPercent(15) {
		s.runState = runState{mayRerun: map[string]bool{}}
		s.applyRandomEdits()
		s.deleteOutput()
		s.startRun(withFaults)
		return
	}
	if s.random.drawPercent(85) {
		s.answerWaits()
	}
	s.sendLateDuplicate()
	s.applyRandomEdits()
	var request backend.ResumeRequest
	switch {
	case status == engine.Success || s.random.drawPercent(10):
		if request.Rerun = s.pickStepToRerun(); request.Rerun == nil && status == engine.Success {
			s.startRun(withFaults)
			return
		}
	case !status.Ended() && !s.edited:
		request.Recovery = s.random.drawPercent(30)
	}
	if !request.Recovery && s.random.drawPercent(5) {
		disableCache(&request)
	}
	s.resumeRun(request, withFaults)
}

func (s *scenario) applyRandomEdits() {
	for range s.random.pickItem([]int{0, 0, 1, 1, 1, 2}) {
		s.applyRandomEdit()
	}
}

// pickStepToRerun returns the name of a finished top-level step, or nil. It
// omits those for which --rerun would ask to repeat a message.
func (s *scenario) pickStepToRerun() []string {
	step := s.random.pickItem(s.root.steps)
	if s.snapshot.getStatus(step.name) != engine.Success || step.kind != kindSubflow && step.containsKind(kindMessage) {
		return nil
	}
	return []string{step.name}
}

func (s *scenario) startRun(withFaults bool) {
	s.runCount++
	s.runState = runState{
		runID:    fmt.Sprintf("case%d-run%d", s.seed, s.runCount),
		mayRerun: map[string]bool{}, succeededSubflows: map[string]bool{}, resumeErrors: map[string]string{},
	}
	s.world.messages = map[string]bool{}
	for _, resource := range s.world.resources {
		resource.exempt = true // it belongs to an earlier run
	}
	s.logf("run")
	e := s.prepareExecution(withFaults)
	run, err := s.workspace.driver.Start(context.Background(), backend.StartRequest{
		File: filepath.Join(s.world.dir, rootFile), ID: s.runID, NoWait: true,
	})
	s.requireNoError(err)
	e.waitForRun(run)
}

func (s *scenario) prepareExecution(withFaults bool) *execution {
	if s.extendRerunSet(); withFaults {
		return s.newExecution(s.generateFaults())
	}
	return s.newExecution(nil)
}

// resumeRun resumes the root run, or first the child run in which a once step is blocked.
func (s *scenario) resumeRun(request backend.ResumeRequest, withFaults bool) {
	requestedReruns := request.Rerun
	run := s.snapshot.runs[0]
	if !request.Recovery {
		run = s.answerBlockedSteps(&request)
	}
	request.ID, request.NoWait = run.ID, true
	s.logf("resume%s", formatResumeRequest(run, request))
	s.allowRerunOfNamedSteps(run, request)
	e := s.prepareExecution(withFaults)
	resumed, err := s.workspace.driver.Resume(context.Background(), request)
	if err != nil && asksForConfirmation(err.Error()) {
		s.logf("    rejected: %v", err)
		s.resumeErrors[run.ID] += "\n" + err.Error()
		if run.Status == engine.Success { // the final loop does not resume such a run
			s.resumeAfterRejection(request, requestedReruns)
		}
		return
	}
	s.requireNoError(err)
	delete(s.resumeErrors, run.ID)
	e.mutex.Lock() // the actions of the resumed run are already running
	s.hooksMayBeDue = s.hooksMayBeDue || run.parentStep != nil
	e.mutex.Unlock()
	e.waitForRun(resumed)
	if run.parentStep == nil {
		e.checkCacheBypass(requestedReruns, isCacheDisabled(request))
	}
}

// resumeAfterRejection repeats a --rerun of a successful run with the answers that it required.
func (s *scenario) resumeAfterRejection(request backend.ResumeRequest, requestedReruns []string) {
	if s.executionCount > maxFinalResumes {
		s.reportViolation("run-never-succeeds", "every resume with --rerun %v is rejected", requestedReruns)
	}
	s.stopIfViolated()
	request.Rerun, request.MarkDone = requestedReruns, nil
	s.resumeRun(request, false)
}

func formatResumeRequest(run *runSnapshot, request backend.ResumeRequest) string {
	text := ""
	if run.parentStep != nil {
		text = " the child run of " + strings.TrimSuffix(run.prefix, ".")
	}
	for _, name := range request.Rerun {
		text += " --rerun " + name
	}
	for _, name := range request.MarkDone {
		text += " --mark-done " + name
	}
	if isCacheDisabled(request) {
		text += " --no-cache"
	}
	if request.Recovery {
		text += " (recovery)"
	}
	return text
}

func (s *scenario) cancelRun() {
	s.logf("cancel")
	e := s.prepareExecution(false)
	s.requireNoError(s.workspace.driver.Cancel(context.Background(), s.runID))
	e.refreshSnapshot(nil)
	e.checkExecution()
}
