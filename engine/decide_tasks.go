package engine

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"strconv"
	"time"
)

// maxLostAttempts limits how often a step restarts because its worker was lost.
const maxLostAttempts = 5

func (s *State) startTask(n *node) {
	s.setPhase(n, running)
	s.selectQueue(n).used++
	if n.checking || n.cancellation != nil {
		return
	}
	if n.stage == 0 {
		s.startAttempt(n)
	}
	if n.kind == KindSubflow && n.openChild == "" && n.stage > 0 && n.children == nil && s.findPoolOwner(n) != nil {
		n.timeoutStart = new(s.now) // a function returned the subflow, and the wait for its permits does not count
	}
	n.stage++
	n.setReason("")
	s.setStatus(n, Running)
	if n.kind == KindSubflow {
		s.startChild(n)
	}
	if n.kind.HasSideEffects() {
		n.savedSideEffectStarted, n.sideEffectStarted = n.sideEffectStarted, true
		if n.once || n.hasPendingHook() || n.kind == KindSubflow {
			n.syncEventCount = s.eventCount // sync the start event first, so that it survives a crash
		}
		s.emitChange(n)
	}
}

// startAttempt starts an attempt of n, or continues its wait.
func (s *State) startAttempt(n *node) {
	var now *time.Time
	if n.continuesAttempt {
		now = new(s.now)
	} else {
		n.attempts = append(n.attempts, AttemptRecord{Started: s.now})
		now = &n.lastAttempt().Started // it never changes
	}
	n.firstStart, n.timeoutStart = cmp.Or(n.firstStart, now), cmp.Or(n.timeoutStart, now)
	n.continuesAttempt, n.lastAttempt().Ended, n.dependencies = false, time.Time{}, nil
	if n.setResult(nil); n.err != "" || n.tail != "" {
		n.editHistory().err, n.editHistory().tail = "", ""
	}
	s.addPendingHooks(n)
}

func (s *State) buildTask(n *node) Task {
	task := Task{
		Step: n.step.Name, Check: n.checking, Kind: KindFunction, Attempt: len(n.attempts), Timeout: n.step.Timeout,
		Queue:     n.inheritOption(func(step *Step) string { return step.Queue }),
		Sensitive: n.inheritOption(func(step *Step) bool { return step.Sensitive }),
	}
	if n.cancellation != nil {
		return Task{Step: task.Step, Kind: KindSubflow, Queue: task.Queue, After: n.syncEventCount, CancelRuns: n.cancellation.runs}
	}
	if n.verifying {
		task.Verify = n.completion
	}
	if n.renaming {
		task.Created = n.created
	}
	if n.checking {
		return task
	}
	if n.step.Cached || n.kind == KindSubflow {
		task.Upstream, task.NoCache = s.buildUpstream(n), s.noCache || n.mustRun
	}
	if n.step.HasOutputs && !n.step.Incremental {
		task.LastAttempt, task.Created, task.Renamed, task.OutputsSince = n.isLastAttempt(), n.created, n.renamed, n.outputsSince()
	}
	task.Kind, task.Action, task.Stage = n.kind, n.getAction(), n.stage-1
	if n.kind.HasSideEffects() {
		task.Key, task.After, task.Once = s.idempotencyKey(n), n.syncEventCount, n.once
	}
	if n.kind == KindWork {
		task.Heartbeat = n.findHeartbeat()
		if task.Heartbeat > 0 && n.step.DefaultTimeout {
			task.Timeout = 0
		}
	}
	if n.kind == KindSubflow {
		task.Reattach, task.Elapsed, task.Recovery = n.reattaches, max(s.now.Sub(dereferenceTime(n.timeoutStart)), 0), n.reattaches && s.continuesExecution
		task.Replaces, task.Directive = n.startedChildRuns[:len(n.startedChildRuns)-1], n.directive
		if !n.step.OwnTimeout {
			task.Timeout = 0
		}
	}
	return task
}

// findHeartbeat returns the heartbeat that n or its nearest ancestor sets, or otherwise the flow's default.
func (n *node) findHeartbeat() time.Duration {
	owner := n.inheritOption(func(step *Step) *Step {
		if step.OwnHeartbeat {
			return step
		}
		return nil
	})
	return cmp.Or(owner, n.step).Heartbeat
}

// outputsSince returns Task.OutputsSince. A loop iteration uses the start time of its loop.
func (n *node) outputsSince() time.Time {
	owner := n
	if n.round >= 0 {
		owner = n.parent
	}
	if n.reusesOutputs || owner.reusesOutputs {
		return time.Time{}
	}
	return owner.attempts[0].Started
}

// isLastAttempt reports whether a failure of the running attempt leaves no retry that the flow sets.
func (n *node) isLastAttempt() bool {
	return n.retriesUsed >= n.selectRetryPolicy(&Outcome{}).Retries || n.once && n.sideEffectStarted
}

func (s *State) idempotencyKey(n *node) string {
	return Digest([]byte(s.run.ID + "\n" + n.step.Name + "\n" + strconv.Itoa(n.generation) + "\n" +
		strconv.FormatInt(s.run.Started.UnixNano(), 10) + "\n" + string(n.step.Fingerprint)))
}

func (s *State) handleTaskEnd(n *node, outcome *Outcome) {
	s.selectQueue(n).used--
	s.releasePermits(n, outcome)
	n.stopping = false
	if n.cancellation != nil {
		s.handleCancellationEnd(n, outcome)
		return
	}
	if n.verifying {
		s.finishVerification(n, outcome)
		return
	}
	if n.kind == KindSubflow && !n.checking {
		s.recordChildOutcome(n, outcome)
	}
	n.dependencies = n.dependencies.merge(outcome.Dependencies)
	if outcome.Renamed != nil || n.renaming {
		n.editHistory().created, n.editHistory().renamed = nil, outcome.Renamed
	} else if outcome.Created != nil {
		n.editHistory().created = outcome.Created
	}
	if outcome.Unstarted && !n.checking {
		if n.kind.HasSideEffects() {
			n.sideEffectStarted = n.savedSideEffectStarted
		}
		if n.stage == 1 {
			n.editHistory().pendingHooks = n.savedHooks
		}
	}
	switch {
	case n.renaming:
		n.checking, n.renaming, n.editHistory().err = false, false, n.err+outcome.Error
		s.endStep(n, Failed)
	case outcome.Kind == OutcomeStopped || outcome.Kind == OutcomeLost:
		s.handleInterruptedTask(n, outcome)
	case n.checking:
		s.handleCheckEnd(n, outcome)
	case outcome.Kind == OutcomeSucceeded:
		n.cached, n.isLastIteration = outcome.Cached, outcome.Done
		n.setReason(outcome.Note)
		s.succeedStep(n, outcome.Result)
	case outcome.Kind == OutcomeExpanded && outcome.Next != nil:
		s.expandFunction(n, outcome)
	case outcome.Kind == OutcomeLooping:
		s.beginLoop(n, outcome.Limit)
	case outcome.Kind == OutcomeSleeping:
		s.beginSleep(n, outcome)
	case outcome.Kind == OutcomeAwaitingSignal:
		s.beginSignalWait(n, outcome)
	case outcome.Kind == OutcomeParked:
		s.awaitChild(n, outcome)
	default:
		s.failAttempt(n, outcome)
	}
}

func (s *State) handleCheckEnd(n *node, outcome *Outcome) {
	n.checking = false
	switch outcome.Kind {
	case OutcomeSucceeded:
		s.enqueue(n)
	case OutcomeConditionFalse:
		s.endWithReason(n, Skipped, reasonConditionFalse)
	default:
		n.editHistory().err = outcome.Error
		s.endStep(n, Failed)
	}
}

// handleInterruptedTask handles a task that was stopped, or whose worker was lost.
func (s *State) handleInterruptedTask(n *node, outcome *Outcome) {
	n.editDetails().lostAttempts++
	switch stop := s.findStopRequest(n); {
	case stop != nil:
		n.setResult(outcome.Result)
		s.endWithReason(n, Cancelled, stop.reason)
	case n.lostAttempts > maxLostAttempts:
		n.editHistory().err = fmt.Sprintf("its worker was lost %d times", n.lostAttempts)
		s.endStep(n, Failed)
	case n.checking:
		s.enqueue(n)
	case n.stage > 1:
		n.stage-- // earlier stages are not repeated
		s.enqueue(n)
	default:
		*n.lastAttempt() = AttemptRecord{Started: n.lastAttempt().Started, Ended: s.now, Error: "its worker was lost"}
		n.stage = 0
		s.enqueue(n)
	}
}

func (s *State) succeedStep(n *node, result *Result) {
	n.setResult(result)
	n.completeOnce()
	s.endStep(n, Success)
}

// failAttempt schedules a retry of n if its policy allows one, and otherwise fails n.
func (s *State) failAttempt(n *node, outcome *Outcome) {
	n.setResult(outcome.Result)
	history := n.editHistory()
	history.err, history.tail, history.reason, n.timeoutStart = outcome.Error, outcome.Tail, "", nil
	attempt := n.lastAttempt()
	attempt.Ended, attempt.Error = s.now, outcome.Error
	n.editDetails().errorCode = outcome.Code
	n.recordAttempt(Failed)
	policy := n.selectRetryPolicy(outcome)
	if outcome.Permanent || n.retriesUsed >= policy.Retries || n.once && n.sideEffectStarted || s.findStopRequest(n) != nil {
		s.endStep(n, Failed)
		return
	}
	delay := s.computeRetryDelay(n, policy, outcome.Delay)
	n.editHistory().retriesUsed++
	n.editHistory().reason = fmt.Sprintf("retry %d of %d in %s", n.retriesUsed, policy.Retries, delay.Round(time.Millisecond))
	n.editDetails().signal, n.editDetails().prompt = "", ""
	s.setPhase(n, awaitingRetry)
	s.setStatus(n, Waiting)
	s.setTimer(n, s.now.Add(delay))
	s.emitChange(n)
}

// selectRetryPolicy returns the policy that applies to the failed attempt of n.
func (n *node) selectRetryPolicy(outcome *Outcome) Policy {
	switch {
	case n.step.OwnRetries:
	case n.kind != KindWork:
		return Policy{}
	case outcome.DefaultRetries > n.step.Retries:
		return Policy{Retries: outcome.DefaultRetries, RetryDelay: time.Second, Backoff: 2, MaxDelay: time.Hour}
	}
	return n.step.Policy
}

// computeRetryDelay derives its jitter from a hash, so that a replay computes the same delay.
func (s *State) computeRetryDelay(n *node, policy Policy, minDelay time.Duration) time.Duration {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, len(n.attempts), n.step.Name, s.run.ID) // a hash.Hash never returns an error
	jitter := 1 + 0.2*float64(hash.Sum64()%1000)/1000
	multiplier := min(math.Pow(max(policy.Backoff, 0), float64(n.retriesUsed)), math.MaxInt64)
	delay := max(float64(policy.RetryDelay)*multiplier*jitter, float64(minDelay))
	return time.Duration(min(delay, float64(policy.MaxDelay)))
}

func (s *State) retryStep(n *node) {
	n.walkDescendants(func(child *node) {
		delete(s.nodes, child.step.Name)
		s.progress.addCount(child.status, -1)
	})
	n.archiveChildren()
	n.invalidatePrevious(n.step.Name + " is retried")
	n.setAction(n.step.Action)
	n.kind, n.stage, n.editDetails().group, n.editDetails().unreleasedChildren = n.step.Kind, 0, nil, 0
	s.enqueue(n)
}
