package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/callstack"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/store"
)

// run is a run that this process has claimed. One goroutine executes runLoop, and each task has a goroutine
// in runTasks.
type run struct {
	owner       *Backend
	store       *store.Store
	session     backend.Session
	id          string
	claim       *store.Claim
	processLock *os.File
	log         *store.Log
	wakeCh      <-chan struct{}
	// pinned and refresh are the options of the resume, which child runs inherit.
	pinned, refresh bool
	// canDefer is true if the run leaves this process when it is queued.
	canDefer bool

	// mu guards the fields from state to journal. It is not held while a task runs or during disk writes.
	mu     sync.Mutex
	state  *engine.State
	broker *admission.Broker
	// permits is nil until a step needs a pool of the project.
	permits     *store.PoolSession
	prepared    *backend.PreparedRun
	runner      *executor.Runner
	cancelFuncs map[string]context.CancelCauseFunc
	timers      runs.Timers
	// cancelled can be set before started. closed is true once state accepts no more events.
	started, cancelled, closed bool
	isQueued, wasQueued        bool
	fatalErr                   error
	journal
	suspension

	workers sync.WaitGroup
	// timerCh wakes watchTimers when the timers change or the run becomes idle.
	timerCh chan struct{}
	// closedCh is closed when closed is set. evaluationCtx ends then, or when the run is cancelled.
	closedCh         chan struct{}
	evaluationCtx    context.Context
	cancelEvaluation context.CancelFunc

	// done closes once report and err are set.
	done   chan struct{}
	report *engine.Report
	err    error
}

func (d *Backend) newRun(state *engine.State, session backend.Session) *run {
	r := &run{
		owner: d, store: d.store, session: session, state: state, broker: admission.NewBroker(state),
		cancelFuncs: map[string]context.CancelCauseFunc{},
		timerCh:     make(chan struct{}, 1), closedCh: make(chan struct{}), done: make(chan struct{}),
	}
	r.evaluationCtx, r.cancelEvaluation = context.WithCancel(context.Background())
	r.committed.L, r.commitRequests = &r.mu, make(chan struct{}, 1)
	return r
}

func (r *run) ID() string     { return r.id }
func (r *run) Existing() bool { return false }

func (r *run) Wait() (*engine.Report, error) {
	<-r.done
	return r.report, r.err
}

func (r *run) Progress() engine.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Progress()
}

func (r *run) Cancel() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.cancelled {
		r.cancelled = true
		r.cancelEvaluation()
		r.handleEvent(engine.Event{Kind: engine.RunCancelled})
	}
}

func (r *run) isCancelled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cancelled
}

func (r *run) Kill() {
	r.mu.Lock()
	r.cancelled = true
	if !r.started {
		r.close()
	}
	r.handleEvent(engine.Event{Kind: engine.RunKilled})
	runner := r.runner
	r.mu.Unlock()
	runner.Kill()
}

func (r *run) Detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Idle() {
		r.handleEvent(engine.Event{Kind: engine.RunParked})
	}
	r.close()
}

// close stops accepting events, so the results of the tasks that it cancels are not recorded.
func (r *run) close() {
	if r.closed {
		return
	}
	r.closed = true
	for _, stop := range r.cancelFuncs {
		stop(runs.ErrDetached)
	}
	r.cancelEvaluation()
	close(r.closedCh)
}

// abort detaches a run that can no longer be recorded.
func (r *run) abort(err error) {
	r.fatalErr = cmp.Or(r.fatalErr, err)
	r.close()
}

// runLoop executes the run from admission to its end.
func (r *run) runLoop(overlap engine.Overlap, blockingRun engine.Summary) {
	callstack.Grow()
	var err error
	if r.log, err = r.claim.OpenLog(); err == nil {
		err = r.waitForAdmission(overlap, blockingRun)
	}
	if err == nil && r.recorded.Status == engine.Running {
		err = r.begin()
	}
	r.mu.Lock()
	if err != nil {
		r.abort(err)
	} else if !r.started {
		r.close()
	}
	r.mu.Unlock()
	r.watchTimers()
	r.workers.Wait()
	r.finish()
}

// begin applies the launch of an admitted run.
func (r *run) begin() error {
	err := r.reevaluate()
	if err == nil && r.wasQueued {
		err = r.readPause()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return nil
	case r.cancelled && r.state.Events() == 0:
		return nil // it has no hooks to run, and may not have been admitted
	case r.cancelled:
		r.prepared.Plan.Cancel = true
	case err != nil:
		r.prepared.Plan.Rejection = err.Error()
	}
	r.started = true
	if r.state.Summary().Status == engine.Success && !r.prepared.Plan.RequiresExecution() {
		r.close() // its process died before it stored the final status
		return nil
	}
	r.workers.Go(r.runner.WarmUp) // overlaps the plan's commit
	r.prepareCheckpoint()
	event := r.prepared.Event(r.state, time.Now())
	r.log.Write(runs.LogPlan(event))
	r.planEventCount = r.state.Events() + 1
	r.handleEvent(event)
	r.workers.Go(r.commitWhenDue)
	return nil
}

// job is a task with the context that stops it.
type job struct {
	engine.Task
	ctx  context.Context
	stop context.CancelCauseFunc
}

// handleEvent applies an event and starts its tasks.
func (r *run) handleEvent(event engine.Event) {
	r.spawnTasks(r.applyEvent(event, nil, nil))
	host.Notify(r.commitRequests)
}

func (r *run) spawnTasks(jobs []job) {
	for _, job := range jobs {
		r.workers.Go(func() { r.runTasks(job) })
	}
}

// applyEvent passes event to the decider and executes the decision, except that it returns the tasks to
// start. The first of them reuses the context of ended if possible, and they reuse buffer.
func (r *run) applyEvent(event engine.Event, ended *job, buffer []job) []job {
	if r.closed || !r.started {
		return nil
	}
	if event.Time.IsZero() {
		event.Time = time.Now()
	}
	var decision engine.Decision
	if err := action.RecoverPanic(func() error { decision = r.broker.Apply(event); return nil }); err != nil {
		r.abort(err)
		return nil
	}
	if r.sendPermitChanges(); r.closed {
		return nil
	}
	r.queueDecision(decision)
	for _, step := range decision.Stop {
		if stop := r.cancelFuncs[step]; stop != nil {
			stop(nil)
		}
	}
	r.timers.Add(decision.Timers)
	if len(decision.Timers) > 0 || r.session.NoWait && r.state.Idle() {
		host.Notify(r.timerCh)
	}
	if r.session.Supervision != nil {
		r.notifyIfWaiting()
	}
	jobs := slices.Grow(buffer[:0], len(decision.Start))[:len(decision.Start)]
	for i, task := range decision.Start {
		if i == 0 && ended != nil && ended.ctx.Err() == nil {
			jobs[i] = *ended
		} else {
			jobs[i].ctx, jobs[i].stop = context.WithCancelCause(context.Background())
		}
		jobs[i].Task, r.cancelFuncs[task.Step] = task, jobs[i].stop
	}
	if decision.Finished || event.Kind == engine.RunParked && len(decision.Events) > 0 {
		r.close()
	}
	return jobs
}

// runTasks executes current, then the first task that its result starts, and so on. A chain of steps
// therefore stays on one goroutine.
func (r *run) runTasks(current job) {
	if current.Kind.HasSideEffects() {
		callstack.Grow()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var buffer [1]job
	for {
		if current.Kind.HasSideEffects() {
			r.syncTo(max(current.After, r.planEventCount))
		}
		if len(r.events) > maxPendingEvents {
			r.syncTo(r.state.Events())
		}
		releaseSlot := r.acquireStepSlot(current.ctx, current.Kind)
		if r.broker.MarkStarted(current.Step, time.Now()) {
			r.wakeBroker()
		}
		r.mu.Unlock()
		outcome := r.executeTask(current)
		releaseSlot()
		r.mu.Lock()
		delete(r.cancelFuncs, current.Step)
		next := r.applyEvent(engine.Event{Kind: engine.TaskEnded, Step: current.Step, Outcome: &outcome}, &current, buffer[:0])
		// A task that waits for this result commits it itself; so does the run's end.
		if current.Kind.HasSideEffects() && !outcome.Cached && !r.closed && (len(next) == 0 || next[0].After <= r.syncedCount) {
			host.Notify(r.commitRequests)
		}
		if len(next) == 0 {
			current.stop(nil)
			return
		}
		current = next[0]
		r.spawnTasks(next[1:])
	}
}

func (r *run) executeTask(current job) engine.Outcome {
	if current.ctx.Err() != nil {
		return engine.Outcome{Kind: engine.OutcomeStopped, Unstarted: true}
	}
	if current.Kind.HasSideEffects() && current.CancelRuns == nil {
		// Logged here and not with the other changes, to come before its output.
		r.log.Write(runs.LogChange(engine.Change{Step: current.Step, Status: engine.Running, Attempt: current.Attempt}, time.Now()))
	}
	return r.runner.Run(current.ctx, current.Task)
}

func (r *run) writeOutput(entry engine.LogEntry) {
	r.log.Write(entry)
	if executor.IsWarning(entry) {
		r.session.Notify(entry.Step + ": " + entry.Message)
	} else if r.session.Observer != nil {
		r.session.Observer.Output(entry)
	}
}

// finish stores the run's status and releases its claim. That admits the next run of the flow, so
// background processes are stopped first.
func (r *run) finish() {
	defer close(r.done)
	defer r.owner.active.Delete(r)
	defer r.claim.Release()
	defer r.leaveTree()
	r.warn(r.runner.Close())
	r.releasePermits()
	r.mu.Lock()
	summary := r.commitLast()
	buildReport := r.owner.service.BuildReport
	if r.session.LazyReport && summary.ParentRun == "" { // a child run inherits the session
		buildReport = r.owner.service.BuildLazyReport
	}
	r.report = buildReport(context.Background(), r.state, summary)
	fatalErr := r.fatalErr
	r.mu.Unlock()
	if r.started && summary.Status == engine.Interrupted && fatalErr == nil {
		r.warn(r.claim.MarkInterrupted())
	} else if r.started && fatalErr == nil && r.planEventCount > 1 {
		r.claim.ClearInterruption()
	}
	if r.log != nil {
		if summary.Status != engine.Queued {
			r.log.Write(runs.LogStatus(summary, time.Now()))
		}
		if err := r.log.Close(); fatalErr == nil && err != nil {
			r.warn(fmt.Errorf("the run's log is incomplete: %w", err))
		}
	}
	if fatalErr != nil {
		r.err = fmt.Errorf("%w\nrun %[2]s was interrupted; continue it with `ruflo resume %[2]s`", fatalErr, r.id)
	}
	if summary.Status.Ended() && r.started {
		r.warn(r.owner.service.ApplyRetention(context.Background(), summary.Flow, r.prepared.Plan.Settings))
	}
}

func (r *run) warn(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		r.session.Notify(err.Error())
	}
}

// history gives tasks synchronized access to the run's state.
type history struct{ run *run }

func (h history) Snapshot(step string) (engine.StepSnapshot, bool) {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	return h.run.state.Snapshot(step)
}

func (h history) Failure() string {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	return h.run.state.Failure()
}

func (h history) FailureTail() string {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	return h.run.state.FailureTail()
}
