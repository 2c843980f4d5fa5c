package workflow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// leaseTable tracks which worker runs each task that the decider has started.
type leaseTable struct {
	transport transport
	// requeue makes a task available for an offer, and applyEvent passes its end to the decider.
	requeue    func(*inflightTask)
	applyEvent func(engine.Event)
	// onRunning, if set, is called when a worker first reports a task as running.
	onRunning func(step string)

	// killed is true if stopped tasks get no grace period.
	killed            bool
	byStep            map[string]*inflightTask
	byToken, suspects map[protocol.Token]*inflightTask
	workers           map[string]*workerState
}

type inflightTask struct {
	engine.Task
	protocol.Lease
	// offer is the open offer that contains the task, or nil.
	offer *openOffer
}

type workerState struct {
	tasks map[protocol.Token]*inflightTask
	watch *openWatch
	// pendingStop has not been sent yet.
	pendingStop protocol.StopCommand
}

type openWatch struct {
	cancel           func()
	heartbeatTimeout time.Duration
}

// sortKeys gives map iteration the deterministic order that replay requires.
func sortKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func (l *leaseTable) addTask(task engine.Task, lease protocol.Lease) {
	t := &inflightTask{Task: task, Lease: lease}
	l.byStep[t.Step], l.byToken[t.Token] = t, t
	switch {
	case t.Worker != "":
		l.grantLease(t, t.Worker)
	case !t.Expiry.IsZero():
		l.suspects[t.Token] = t
	default:
		l.requeue(t)
	}
}

func (l *leaseTable) getWorker(name string) *workerState {
	if l.workers[name] == nil {
		l.workers[name] = &workerState{tasks: map[protocol.Token]*inflightTask{}}
	}
	return l.workers[name]
}

func (l *leaseTable) applyReport(report protocol.Report) {
	for _, token := range report.Running {
		if t := l.byToken[token]; t != nil && (t.Worker == "" || t.Worker == report.Worker) {
			l.grantLease(t, report.Worker)
		} else {
			command := &l.getWorker(report.Worker).pendingStop
			command.Drop = append(command.Drop, token)
		}
	}
	for _, ended := range report.Ended {
		if t := l.byToken[ended.Token]; t != nil {
			l.endTask(t, ended.Outcome)
		}
	}
}

// handleReclaim cancels the stale watch of report.Worker and records the tasks that it is still running.
func (l *leaseTable) handleReclaim(report protocol.Report) {
	l.getWorker(report.Worker).cancelWatch()
	l.applyReport(report)
}

func (w *workerState) cancelWatch() {
	if w.watch != nil {
		w.watch.cancel()
		w.watch = nil
	}
}

func (l *leaseTable) computeHeartbeatTimeout(t *inflightTask) time.Duration {
	return protocol.ComputeHeartbeatTimeout(l.transport.Now().Sub(t.RunningSince))
}

func (l *leaseTable) grantLease(t *inflightTask, workerName string) {
	l.releaseLease(t)
	worker := l.getWorker(workerName)
	if t.RunningSince.IsZero() {
		if t.RunningSince = l.transport.Now(); l.onRunning != nil {
			l.onRunning(t.Step)
		}
	}
	if worker.watch != nil && worker.watch.heartbeatTimeout > l.computeHeartbeatTimeout(t) {
		worker.cancelWatch()
	}
	if t.Worker, worker.tasks[t.Token] = workerName, t; t.Stopping {
		worker.pendingStop.Stop = append(worker.pendingStop.Stop, t.Token)
	}
}

func (l *leaseTable) releaseLease(t *inflightTask) {
	if worker := l.workers[t.Worker]; worker != nil {
		delete(worker.tasks, t.Token)
	}
	delete(l.suspects, t.Token)
	t.Worker, t.Expiry, t.offer = "", time.Time{}, nil
}

func (l *leaseTable) endTask(t *inflightTask, outcome engine.Outcome) {
	l.releaseLease(t)
	// The decider treats any outcome of such a task as the end of the child runs' cleanup.
	if t.CancelRuns != nil && !t.Stopping && (outcome.Kind == engine.OutcomeParked || outcome.Kind == engine.OutcomeLost) {
		l.requeue(t)
		return
	}
	delete(l.byToken, t.Token)
	delete(l.byStep, t.Step)
	l.applyEvent(engine.Event{Kind: engine.TaskEnded, Step: t.Step, Outcome: &outcome})
}

func (l *leaseTable) markSuspect(t *inflightTask) {
	l.releaseLease(t)
	t.Expiry, l.suspects[t.Token] = l.transport.Now().Add(protocol.ReclaimTimeout), t
}

func (l *leaseTable) findNextExpiry() (next time.Time) {
	for _, t := range l.suspects {
		next = engine.SelectEarlier(next, t.Expiry)
	}
	return next
}

func (l *leaseTable) expireSuspects() {
	for _, token := range sortKeys(l.suspects) {
		if t := l.suspects[token]; t != nil && !t.Expiry.After(l.transport.Now()) {
			l.endTask(t, engine.Outcome{Kind: engine.OutcomeLost})
		}
	}
}

func (l *leaseTable) stopTask(step string) {
	t := l.byStep[step]
	if t == nil {
		return
	}
	switch t.Stopping = true; {
	case t.Worker != "":
		l.grantLease(t, t.Worker)
	case t.offer != nil:
		t.offer.cancel()
	case t.Expiry.IsZero():
		l.endTask(t, engine.Outcome{Kind: engine.OutcomeStopped, Unstarted: true})
	}
}

// repeatStops sends the stop commands again after killed has become true.
func (l *leaseTable) repeatStops() {
	for _, step := range sortKeys(l.byStep) {
		if t := l.byStep[step]; t != nil && t.Stopping {
			l.stopTask(step)
		}
	}
}

// syncWorkers sends the pending stop commands, and starts a watch on each worker that has tasks and no watch.
func (l *leaseTable) syncWorkers() {
	for _, name := range sortKeys(l.workers) {
		worker := l.workers[name]
		if command := worker.pendingStop; len(command.Stop)+len(command.Drop) > 0 {
			command.Kill, worker.pendingStop = l.killed, protocol.StopCommand{}
			l.transport.sendStop(name, command)
		}
		switch {
		case worker.watch != nil:
		case len(worker.tasks) == 0:
			delete(l.workers, name)
		default:
			l.startWatch(name, worker)
		}
	}
}

func (l *leaseTable) startWatch(name string, worker *workerState) {
	watch := &openWatch{heartbeatTimeout: protocol.MaxHeartbeatTimeout}
	for _, t := range worker.tasks {
		watch.heartbeatTimeout = min(watch.heartbeatTimeout, l.computeHeartbeatTimeout(t))
	}
	worker.watch = watch
	watch.cancel = l.transport.sendWatch(name, watch.heartbeatTimeout, func(report protocol.Report, err error) {
		l.applyReport(report)
		if worker.watch != watch || temporal.IsCanceledError(err) {
			return
		}
		if worker.watch = nil; len(report.Ended) == 0 && !report.Renew {
			for _, token := range sortKeys(worker.tasks) {
				l.markSuspect(worker.tasks[token])
			}
		}
	})
}
