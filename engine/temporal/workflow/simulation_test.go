package workflow

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

const (
	tickInterval    = 100 * time.Millisecond
	maxMessageDelay = time.Second
	slotsPerWorker  = 3
)

// simulation runs the real dispatcher and decider in virtual time. It implements
// transport with a model of the Temporal server and of the workers.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	// callbacks maps a tick number to the functions that are due then.
	callbacks map[int][]func()
	tick      int

	state      *engine.State
	timers     runs.Timers
	dispatcher *dispatcher
	finished   bool
	workers    []*fakeWorker

	startedTokens                map[protocol.Token]bool
	startCounts, successCounts   map[string]int
	needs                        map[string][]string
	lostCount, reclaimCount      int
	dropCount, continuationCount int
}

type fakeWorker struct {
	name    string
	crashed bool
	// partitionEnd is the time until which the worker cannot reach the server.
	partitionEnd, nextReclaim time.Time
	jobs                      map[protocol.Token]*fakeJob
	watchCount                int
}

type fakeJob struct {
	outcome   engine.OutcomeKind
	reporting bool
}

// fakeActivity is the server's state of an activity.
type fakeActivity struct {
	owner             *dispatcher
	handle            reportHandler
	closed, cancelled bool
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), callbacks: map[int][]func(){}, state: engine.NewState(),
		startedTokens: map[protocol.Token]bool{}, startCounts: map[string]int{}, successCounts: map[string]int{}, needs: map[string][]string{},
	}
	s.dispatcher = newDispatcher(s, &cluster.Head{Queue: protocol.DefaultQueue}, s.state, s.applyEvent)
	for range 3 {
		s.addWorker()
	}
	return s
}

func (s *simulation) addWorker() {
	s.workers = append(s.workers, &fakeWorker{name: fmt.Sprint("worker", len(s.workers)), jobs: map[protocol.Token]*fakeJob{}})
}

func (s *simulation) Now() time.Time         { return s.now }
func (s *simulation) getWorkflowTaskID() int { return s.tick }

func (s *simulation) pickDuration(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func (s *simulation) scheduleCall(delay time.Duration, callback func()) {
	tick := s.tick + 1 + int(delay/tickInterval)
	s.callbacks[tick] = append(s.callbacks[tick], callback)
}

// sendMessage calls deliver after a random delay, so messages are reordered.
func (s *simulation) sendMessage(deliver func()) {
	s.scheduleCall(s.pickDuration(maxMessageDelay), deliver)
}

func (s *simulation) isReachable(w *fakeWorker) bool {
	return !w.crashed && s.now.After(w.partitionEnd)
}

func (s *simulation) findWorker(name string) *fakeWorker {
	return s.workers[slices.IndexFunc(s.workers, func(w *fakeWorker) bool { return w.name == name })]
}

func (s *simulation) applyEvent(event engine.Event) {
	if event.Time = s.now; event.Outcome != nil && event.Outcome.Kind == engine.OutcomeLost {
		s.lostCount++
	}
	decision := s.state.Apply(event)
	s.timers.Add(decision.Timers)
	s.finished = s.finished || decision.Finished
	s.dispatcher.applyDecision(decision)
}

func (s *simulation) runToEnd() {
	for ; !s.finished; s.tick, s.now = s.tick+1, s.now.Add(tickInterval) {
		if s.tick > int(time.Hour/tickInterval) {
			s.t.Fatalf("the run has not ended after an hour; running tasks: %v", s.state.Running())
		}
		for _, callback := range s.callbacks[s.tick] {
			callback()
		}
		delete(s.callbacks, s.tick)
		for _, w := range s.workers {
			s.reclaimTasks(w)
		}
		for event := range s.timers.Due(s.now) {
			s.applyEvent(event)
		}
		s.dispatcher.leases.expireSuspects()
		if s.dispatcher.draining && len(s.dispatcher.offers) == 0 {
			s.continueAsNew()
		}
		s.dispatcher.sendMessages()
	}
}

// continueAsNew replaces the dispatcher, which closes all of its activities.
func (s *simulation) continueAsNew() {
	saved, err := protocol.CloneMessage(s.dispatcher.saveState())
	if err != nil {
		s.t.Fatal(err)
	}
	s.dispatcher = newDispatcher(s, s.dispatcher.head, s.state, s.applyEvent)
	s.dispatcher.restoreState(saved)
	s.continuationCount++
}

func (s *simulation) isOpen(a *fakeActivity) bool { return !a.closed && a.owner == s.dispatcher }

// closeActivity reports whether the server accepted the result.
func (s *simulation) closeActivity(a *fakeActivity, report protocol.Report, err error) bool {
	if !s.isOpen(a) {
		return false
	}
	a.closed = true
	a.handle(report, err)
	return true
}

func (s *simulation) sendOffer(_ string, offer protocol.Offer, _ bool, handle reportHandler) func() {
	a := &fakeActivity{owner: s.dispatcher, handle: handle}
	var poll func()
	poll = func() {
		switch w := s.workers[s.random.IntN(len(s.workers))]; {
		case a.cancelled:
			s.closeActivity(a, protocol.Report{}, temporal.NewCanceledError())
		case !s.isReachable(w) || countRunning(w) == slotsPerWorker:
			s.scheduleCall(0, poll)
		default:
			s.scheduleCall(protocol.WorkerTimeout, func() { s.closeActivity(a, protocol.Report{}, context.DeadlineExceeded) })
			s.startBatch(w, a, offer, s.now)
		}
	}
	s.sendMessage(poll)
	return func() { a.cancelled = true }
}

func countRunning(w *fakeWorker) (count int) {
	for _, job := range w.jobs {
		if job.outcome == "" {
			count++
		}
	}
	return count
}

func (s *simulation) startBatch(w *fakeWorker, a *fakeActivity, offer protocol.Offer, offerStart time.Time) {
	var tokens []protocol.Token
	for _, offered := range offer.Tasks[:min(len(offer.Tasks), slotsPerWorker-countRunning(w))] {
		tokens = append(tokens, offered.Token)
		s.startJob(w, offered)
	}
	s.scheduleCall(tickInterval, func() {
		report := buildReport(w, tokens)
		if len(report.Ended) == 0 || len(report.Running) > 0 || s.now.Sub(offerStart) > 3*time.Second {
			s.sendReport(w, a, report)
			return
		}
		s.sendMessage(func() {
			if !s.isReachable(w) {
				s.sendReport(w, a, report)
				return
			}
			next := s.dispatcher.handleCompletion(protocol.Completion{Report: report, OfferID: offer.ID})
			s.acknowledgeReport(w, report)
			s.startBatch(w, a, next, offerStart)
		})
	})
}

func (s *simulation) startJob(w *fakeWorker, offered protocol.OfferedTask) {
	step := offered.Task.Step
	if s.startedTokens[offered.Token] {
		s.t.Errorf("task %s of step %s started twice", offered.Token, step)
	}
	for _, need := range s.needs[step] {
		if s.successCounts[need] == 0 {
			s.t.Errorf("step %s started before its dependency %s succeeded", step, need)
		}
	}
	job := &fakeJob{reporting: true}
	w.jobs[offered.Token], s.startedTokens[offered.Token] = job, true
	s.startCounts[step]++
	maxDurations := []time.Duration{tickInterval, tickInterval, 2 * time.Second, 40 * time.Second}
	s.scheduleCall(s.pickDuration(maxDurations[s.random.IntN(len(maxDurations))]), func() {
		if !w.crashed && job.outcome == "" {
			job.outcome = engine.OutcomeSucceeded
			s.successCounts[step]++
		}
	})
}

func buildReport(w *fakeWorker, tokens []protocol.Token) protocol.Report {
	report := protocol.Report{Worker: w.name}
	for _, token := range tokens {
		if job := w.jobs[token]; job != nil && job.outcome == "" {
			report.Running = append(report.Running, token)
		} else if job != nil {
			report.Ended = append(report.Ended, protocol.EndedTask{Token: token, Outcome: engine.Outcome{Kind: job.outcome, Result: &engine.Result{}}})
		}
	}
	return report
}

// sendReport completes a. The report is lost if w is unreachable.
func (s *simulation) sendReport(w *fakeWorker, a *fakeActivity, report protocol.Report) {
	s.sendMessage(func() {
		if s.isReachable(w) && s.closeActivity(a, report, nil) {
			s.acknowledgeReport(w, report)
		}
		tokens := slices.Clone(report.Running)
		for _, ended := range report.Ended {
			tokens = append(tokens, ended.Token)
		}
		for _, token := range tokens {
			if job := w.jobs[token]; job != nil {
				job.reporting = false
			}
		}
	})
}

func (s *simulation) acknowledgeReport(w *fakeWorker, report protocol.Report) {
	w.nextReclaim = s.now.Add(3 * time.Second)
	for _, ended := range report.Ended {
		delete(w.jobs, ended.Token)
	}
}

func (s *simulation) sendWatch(worker string, heartbeatTimeout time.Duration, handle reportHandler) func() {
	a, w, lastHeartbeat, started := &fakeActivity{owner: s.dispatcher, handle: handle}, s.findWorker(worker), s.now, false
	var poll func()
	poll = func() {
		if started {
			w.watchCount--
		}
		switch {
		case !s.isOpen(a):
			return
		case a.cancelled:
			s.closeActivity(a, protocol.Report{}, temporal.NewCanceledError())
			return
		case s.now.Sub(lastHeartbeat) > heartbeatTimeout:
			s.closeActivity(a, protocol.Report{}, context.DeadlineExceeded)
			return
		case s.isReachable(w):
			if tokens := collectEnded(w); len(tokens) > 0 || len(w.jobs) == 0 {
				s.scheduleCall(heartbeatTimeout, func() { s.closeActivity(a, protocol.Report{}, context.DeadlineExceeded) })
				s.sendReport(w, a, buildReport(w, tokens))
				return
			}
			lastHeartbeat, started, w.nextReclaim = s.now, true, s.now.Add(3*time.Second)
		}
		if started {
			w.watchCount++
		}
		s.scheduleCall(tickInterval, poll)
	}
	s.sendMessage(poll)
	return func() { a.cancelled = true }
}

func collectEnded(w *fakeWorker) (tokens []protocol.Token) {
	for _, token := range sortKeys(w.jobs) {
		if job := w.jobs[token]; !job.reporting && job.outcome != "" {
			job.reporting, tokens = true, append(tokens, token)
		}
	}
	return tokens
}

func (s *simulation) sendStop(worker string, command protocol.StopCommand) {
	w, deadline := s.findWorker(worker), s.now.Add(time.Minute)
	var deliver func()
	deliver = func() {
		if !s.isReachable(w) {
			if s.now.Before(deadline) {
				s.sendMessage(deliver)
			}
			return
		}
		for _, token := range slices.Concat(command.Stop, command.Drop) {
			if job := w.jobs[token]; job != nil && job.outcome == "" {
				job.outcome = engine.OutcomeStopped
			}
		}
		for _, token := range command.Drop {
			delete(w.jobs, token)
			s.dropCount++
		}
	}
	s.sendMessage(deliver)
}

func (s *simulation) reclaimTasks(w *fakeWorker) {
	if !s.isReachable(w) || w.watchCount > 0 || s.now.Before(w.nextReclaim) {
		return
	}
	w.nextReclaim = s.now.Add(3 * time.Second)
	tokens := slices.DeleteFunc(sortKeys(w.jobs), func(token protocol.Token) bool { return w.jobs[token].reporting })
	if len(tokens) > 0 {
		s.reclaimCount++
		s.sendMessage(func() { s.dispatcher.leases.handleReclaim(protocol.Report{Worker: w.name, Running: tokens}) })
	}
}
