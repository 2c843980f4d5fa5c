package engine

import (
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func (s *State) Events() int { return s.eventCount }

func (s *State) SignalCount() int { return s.signalCount }

// Idle reports whether every unfinished step depends on a timer, a signal or the end of a pause. A retry delay does not
// count as a timer.
func (s *State) Idle() bool {
	return s.finalStatus == "" && s.activeCount == s.countHeld() && s.activeCount+s.waitingCount > 0
}

// CountAwaitedSubflows returns the number of running subflow tasks, and whether the run is Idle apart from them.
func (s *State) CountAwaitedSubflows() (count int, onlyWaits bool) {
	return s.unbounded.used, s.finalStatus == "" && s.activeCount == s.countHeld()+s.unbounded.used && s.activeCount+s.waitingCount > 0
}

// NextWake returns the expiry time of the earliest timer, or zero.
func (s *State) NextWake() time.Time {
	wake := s.deadline
	for n := range s.timerNodes {
		if wake.IsZero() || n.wakeTime.Before(wake) {
			wake = n.wakeTime
		}
	}
	return wake
}

// HasRedactedResult reports whether a step has a sensitive result, which only this execution's process has.
func (s *State) HasRedactedResult() (found bool) {
	s.root.walkAll(func(n *node) { found = found || n.result != nil && n.result.Redacted })
	return found
}

func (s *State) Progress() Progress { return s.progress }

// Failure returns the message of the first failure, or "".
func (s *State) Failure() string { return s.failure }

// FailureTail returns the masked last output of the step that caused the first failure, or "".
func (s *State) FailureTail() string { return s.failureTail }

// Snapshot returns the state of step, and false if the run has no such step.
func (s *State) Snapshot(step string) (StepSnapshot, bool) {
	n := s.nodes[step]
	if n == nil {
		return StepSnapshot{}, false
	}
	return n.snapshot(), true
}

func (n *node) snapshot() StepSnapshot { return n.buildSnapshot(nil) }

// buildSnapshot passes resultBuffer to getResult.
func (n *node) buildSnapshot(resultBuffer *Result) StepSnapshot {
	snapshot := StepSnapshot{
		Step: n.step, Parent: n.parent.step.Name, Round: n.round,
		Status: n.status, Error: n.err, Attempts: len(n.attempts), Result: n.getResult(resultBuffer),
	}
	if n.hookTargets != nil {
		snapshot.HookTargets = *n.hookTargets
	}
	return snapshot
}

// Summary returns the run's index entry. Only a back end can determine the statuses Queued, Skipped and Interrupted.
func (s *State) Summary() Summary {
	summary := Summary{RunInfo: s.run, Status: s.finalStatus, Updated: s.now, Error: s.failure, Parked: s.parked, ChildRuns: s.childRuns}
	summary.Paused, summary.Partial = s.isPaused() && s.finalStatus == "", s.partial
	if s.Idle() {
		summary.Status, summary.Wake, summary.Approvers = Waiting, s.NextWake(), s.listApprovers()
	} else if s.finalStatus == "" {
		summary.Status = Running
	}
	return summary
}

// Report returns the state of the run, without ArtifactDir.
func (s *State) Report() *Report {
	report := s.LazyReport()
	report.Steps, report.source = make([]StepReport, 0, len(s.nodes)), nil
	s.root.walkReported(func(n *node) bool {
		report.Steps = append(report.Steps, n.buildReport(nil))
		return true
	})
	return report
}

// walkReported visits the reported descendants of n until visit returns false, and returns false in that case.
func (n *node) walkReported(visit func(*node) bool) bool {
	for _, child := range n.children {
		if !visit(child) || !child.walkReported(visit) {
			return false
		}
	}
	for _, earlier := range n.previous.list() {
		if earlier.step.Role != "" && n.kept && !visit(earlier) {
			return false
		}
	}
	for _, hook := range [...]*node{n.undo, n.cleanup} {
		if hook != nil && (!visit(hook) || !hook.walkReported(visit)) {
			return false
		}
	}
	return true
}

// LazyReport is like Report, but its steps are available only through AllSteps, which reads them from s. It needs no
// memory for them, and is valid until the next event.
func (s *State) LazyReport() *Report {
	report := &Report{Summary: s.Summary(), FailedStep: s.failedStep, source: s}
	if report.Unconfirmed = s.findUnconfirmed(); s.run.ParentRun != "" && s.finalStatus != "" {
		report.HasPendingHook = s.HasPendingHook()
		report.Dependencies = s.summarizeDependencies()
	}
	return report
}

func (n *node) buildReport(resultBuffer *Result) StepReport {
	report := StepReport{
		StepSnapshot: n.buildSnapshot(resultBuffer), Action: n.getAction(), AttemptRecords: n.attempts, Reason: n.reason, Tail: n.tail,
		Cached: n.cached, Kept: n.kept, Signal: n.signal, Prompt: n.prompt, Wake: n.wakeTime, ChildRun: n.childRun,
		SignalRun: n.signalRun, ErrorCode: n.errorCode,
	}
	if n.signal != "" {
		report.Approvers = n.approvers
	}
	if n.phase != ended {
		report.AttemptRecords = slices.Clone(n.attempts) // the last record is still mutable
	}
	if report.Started = dereferenceTime(n.firstStart); n.status.Ended() && n.firstStart != nil {
		report.Ended = n.lastAttempt().Ended
	}
	return report
}

// StepRecord is the state of a step that a run retains across executions.
type StepRecord struct {
	StepSnapshot
	// Dependencies is nil if nothing was recorded, and for a hook or a handler.
	Dependencies *Dependencies
	// Completed is true for a once step that has succeeded.
	Completed bool
	// Started is the start of the latest attempt.
	Started time.Time
	// ChildRun is the latest run that a subflow step started.
	ChildRun string
}

// StepRecords returns every step of the run, including those of earlier executions that have not been declared again. A
// resume may keep any of them.
func (s *State) StepRecords() (records []StepRecord) {
	s.root.walkAll(func(n *node) {
		record := StepRecord{StepSnapshot: n.snapshot(), Started: n.lastAttempt().Started, Completed: n.completion != nil && !n.undone}
		if !n.isFinalizer && !n.removed {
			record.Dependencies = n.dependencies
		}
		if n.dependencies == nil && n.result != nil && n.result.Inputs != nil {
			record.Dependencies = &Dependencies{Inputs: n.result.Inputs}
		}
		if count := len(n.startedChildRuns); count > 0 && !n.removed {
			record.ChildRun = n.startedChildRuns[count-1]
		}
		records = append(records, record)
	})
	return records
}

// HasApplied reports whether directive is the latest that the run has applied.
func (s *State) HasApplied(directive *ChildDirective) bool { return s.directiveID == directive.ID }

// StateChanges returns the state.set() updates of a run that has succeeded. If two steps set the same key, the one that
// ended later takes precedence.
func (s *State) StateChanges() value.Dict {
	if s.finalStatus != Success || s.partial {
		return nil
	}
	var changes value.Dict
	type setting struct {
		index int
		at    time.Time
	}
	latest := map[string]setting{}
	var collect func(*node)
	collect = func(parent *node) {
		for _, n := range parent.children {
			if n.status != Success {
				continue
			}
			collect(n)
			if n.result == nil {
				continue
			}
			for _, entry := range n.result.StateChanges {
				if earlier, found := latest[entry.Key]; !found {
					latest[entry.Key] = setting{len(changes), n.lastAttempt().Ended}
					changes = append(changes, entry)
				} else if !n.lastAttempt().Ended.Before(earlier.at) {
					latest[entry.Key] = setting{earlier.index, n.lastAttempt().Ended}
					changes[earlier.index] = entry
				}
			}
		}
	}
	collect(s.root)
	return changes
}

// Running returns the tasks that have started and not ended, for a back end that restores an active run from its
// history.
func (s *State) Running() []Task {
	var tasks []Task
	s.root.walkDescendants(func(n *node) {
		if n.phase == running {
			tasks = append(tasks, s.buildTask(n))
		}
	})
	return tasks
}

// Timers returns the timers that have not fired.
func (s *State) Timers() []Timer {
	var timers []Timer
	if !s.deadline.IsZero() {
		timers = append(timers, Timer{At: s.deadline})
	}
	s.root.walkDescendants(func(n *node) {
		if !n.wakeTime.IsZero() {
			timers = append(timers, Timer{Step: n.step.Name, At: n.wakeTime})
		}
	})
	return timers
}

// Sources returns one snapshot of every step that the tasks of steps may read, for a back end that runs them without
// access to the State.
func (s *State) Sources(steps []string) (snapshots []StepSnapshot) {
	added, visitedAncestors := map[*node]bool{}, map[*node]bool{s.root: true}
	var add func(*node)
	add = func(n *node) {
		if n == nil || added[n] {
			return
		}
		added[n], snapshots = true, append(snapshots, n.snapshot())
		if n.result != nil {
			for _, link := range n.result.Links {
				add(s.nodes[link])
			}
		}
	}
	for _, step := range steps {
		// A replayed function reads the same steps as its first call.
		for n := s.nodes[step]; n != nil && !visitedAncestors[n]; n = n.parent {
			visitedAncestors[n] = true
			add(n)
			for _, need := range n.step.Needs {
				add(s.nodes[need])
			}
			ended := n.children
			if n.phase == awaitingChildren {
				ended = ended[:n.group.startIndex]
			}
			for _, child := range ended {
				add(child)
			}
		}
	}
	return snapshots
}

// SelectEarlier returns the earlier of two wake times, where the zero time means never.
func SelectEarlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
