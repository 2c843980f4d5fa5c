package workflow

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// localQueue names the queue of the tasks without side effects, which can run as local activities.
const localQueue = ""

// dispatcher offers the tasks that no worker has leased.
type dispatcher struct {
	transport transport
	head      *cluster.Head
	state     *engine.State
	leases    *leaseTable
	// sequence is the last number used for a token or an offer ID.
	sequence int
	queues   map[string]*readyQueue
	offers   map[int]*openOffer
	quota    offerQuota
	// draining is true if no message may be sent, because the workflow is about to continue as new.
	draining bool
}

type readyQueue struct {
	tasks                   []*inflightTask
	openOffers, lastOfferID int
	// batchSize grows while tasks end quickly, so that long tasks are spread over the workers.
	batchSize int
}

// openOffer is an offer whose report has not arrived.
type openOffer struct {
	id    int
	queue string
	tasks []*inflightTask
	// localBatchCount is the number of consecutive completions that found queue empty.
	localBatchCount int
	cancel          func()
}

func newDispatcher(transport transport, head *cluster.Head, state *engine.State, applyEvent func(engine.Event)) *dispatcher {
	d := &dispatcher{transport: transport, head: head, state: state, queues: map[string]*readyQueue{}, offers: map[int]*openOffer{}}
	d.leases = &leaseTable{
		transport: transport, requeue: d.enqueueTask, applyEvent: applyEvent, byStep: map[string]*inflightTask{},
		byToken: map[protocol.Token]*inflightTask{}, suspects: map[protocol.Token]*inflightTask{}, workers: map[string]*workerState{},
	}
	return d
}

func (d *dispatcher) applyDecision(decision engine.Decision) {
	for _, task := range decision.Start {
		d.sequence++
		// A failed workflow task may have used this number for another task.
		token := fmt.Sprint(d.sequence, "-", engine.Digest(fmt.Append(nil, task.Step, task.Check, task.Attempt, task.Stage))[:10])
		d.leases.addTask(task, protocol.Lease{Token: protocol.Token(token)})
	}
	for _, step := range decision.Stop {
		d.leases.stopTask(step)
	}
}

func (d *dispatcher) saveState() *protocol.Continuation {
	saved := &protocol.Continuation{Sequence: d.sequence, Killed: d.leases.killed, Leases: map[string]protocol.Lease{}}
	for step, t := range d.leases.byStep {
		saved.Leases[step] = t.Lease
	}
	return saved
}

func (d *dispatcher) restoreState(saved *protocol.Continuation) {
	d.sequence, d.leases.killed = saved.Sequence, saved.Killed
	for _, task := range d.state.Running() {
		d.leases.addTask(task, saved.Leases[task.Step])
	}
}

func (d *dispatcher) startDraining() {
	d.draining = true
	for _, id := range sortKeys(d.offers) {
		d.offers[id].cancel()
	}
}

func (d *dispatcher) getQueue(name string) *readyQueue {
	if d.queues[name] == nil {
		d.queues[name] = &readyQueue{batchSize: 1}
	}
	return d.queues[name]
}

func (d *dispatcher) enqueueTask(t *inflightTask) {
	name := localQueue
	if t.Kind.HasSideEffects() {
		name = protocol.SelectQueue(t.Task, d.head.Queue)
	}
	queue := d.getQueue(name)
	queue.tasks = append(queue.tasks, t)
}

// sendMessages sends the due offers, watches and stop commands. It returns
// when to send the offers that a limit deferred, or zero.
func (d *dispatcher) sendMessages() (retryAt time.Time) {
	if d.draining {
		return time.Time{}
	}
	d.leases.syncWorkers()
	for _, queue := range d.queues {
		if queue.openOffers == 0 && len(queue.tasks) == 0 {
			queue.batchSize = 1
		}
	}
	retryAt = d.offerQueued()
	for queue := d.getQueue(localQueue); queue.openOffers < maxOffersPerQueue; {
		tasks := d.dequeueBatch(queue, maxBatchSize)
		if len(tasks) == 0 {
			break
		}
		d.offerTasks(localQueue, tasks)
	}
	return retryAt
}

func (d *dispatcher) dequeueBatch(queue *readyQueue, maxSize int) (tasks []*inflightTask) {
	for len(queue.tasks) > 0 && len(tasks) < maxSize {
		t := queue.tasks[0]
		// A failed offer may have started any of its tasks, so a once step has its own batch.
		if len(tasks) > 0 && (t.Once || tasks[0].Once) {
			break
		}
		if queue.tasks = queue.tasks[1:]; d.leases.byToken[t.Token] != nil && t.Worker == "" {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (d *dispatcher) offerTasks(queue string, tasks []*inflightTask) {
	d.sequence++
	open := &openOffer{id: d.sequence, queue: queue}
	d.offers[open.id] = open
	d.getQueue(queue).openOffers++
	// With eager execution, the workflow's own worker would run all of a small fan-out.
	allowEager := len(d.leases.byToken) <= len(tasks)
	open.cancel = d.transport.sendOffer(queue, d.assignTasks(open, tasks), allowEager, func(report protocol.Report, err error) {
		if err == nil {
			d.applyOfferReport(open, report)
		}
		d.closeOffer(open, err != nil && !temporal.IsCanceledError(err))
	})
}

// assignTasks makes tasks the batch of open, and returns the message for the worker.
func (d *dispatcher) assignTasks(open *openOffer, tasks []*inflightTask) protocol.Offer {
	offer := protocol.Offer{
		Execution: d.head.Execution, Plan: d.head.ExecutionPlan, Failure: d.state.Failure(), FailureTail: d.state.FailureTail(), EventCount: d.state.Events(),
	}
	if open.queue != localQueue {
		offer.ID = open.id
		if len(d.offers) > maxLargeOffers {
			offer.MaxInlineBytes = smallOfferBytes
		}
	}
	open.tasks = tasks
	steps := make([]string, len(tasks))
	for i, t := range tasks {
		t.offer, steps[i] = open, t.Step
		offer.Tasks = append(offer.Tasks, protocol.OfferedTask{Token: t.Token, Task: t.Task})
	}
	offer.Snapshots = d.state.Sources(steps)
	for i, snapshot := range offer.Snapshots {
		// The worker gets the other fields by evaluating the flow.
		offer.Snapshots[i].Step = &engine.Step{Name: snapshot.Step.Name, Template: &engine.Template{Role: snapshot.Step.Role}}
	}
	return offer
}

func (d *dispatcher) applyOfferReport(open *openOffer, report protocol.Report) {
	switch queue := d.getQueue(open.queue); {
	case len(report.Ended) < len(open.tasks):
		queue.batchSize = max(len(report.Ended), 1)
	case len(open.tasks) > 0:
		queue.batchSize = min(max(2*len(open.tasks), queue.batchSize), maxBatchSize)
	}
	d.leases.applyReport(report)
}

// handleCompletion applies the ended tasks of an offer, and returns the worker's next batch, which can be empty.
func (d *dispatcher) handleCompletion(completion protocol.Completion) protocol.Offer {
	open := d.offers[completion.OfferID]
	if open == nil {
		d.leases.applyReport(completion.Report)
		return protocol.Offer{}
	}
	d.applyOfferReport(open, completion.Report)
	d.requeueUnreported(open, false)
	var tasks []*inflightTask
	if !d.draining {
		queue := d.getQueue(open.queue)
		tasks = d.dequeueBatch(queue, queue.batchSize)
		// A condition or a function between two steps should not close the offer.
		if open.localBatchCount++; len(tasks) > 0 {
			open.localBatchCount = 0
		} else if open.queue == d.head.Queue && open.localBatchCount <= maxLocalBatches {
			tasks = d.dequeueBatch(d.getQueue(localQueue), maxBatchSize)
		}
	}
	if len(tasks) == 0 {
		d.closeOffer(open, false)
		return protocol.Offer{}
	}
	return d.assignTasks(open, tasks)
}

func (d *dispatcher) closeOffer(open *openOffer, mayHaveStarted bool) {
	if d.offers[open.id] == nil {
		return
	}
	delete(d.offers, open.id)
	d.getQueue(open.queue).openOffers--
	d.requeueUnreported(open, mayHaveStarted)
}

// requeueUnreported handles the tasks of open that no report has listed.
func (d *dispatcher) requeueUnreported(open *openOffer, mayHaveStarted bool) {
	tasks := open.tasks
	open.tasks = nil
	for _, t := range tasks {
		if t.offer != open {
			continue
		}
		switch t.offer = nil; {
		case mayHaveStarted:
			d.leases.markSuspect(t)
		case t.Stopping:
			d.leases.endTask(t, engine.Outcome{Kind: engine.OutcomeStopped, Unstarted: true})
		default:
			d.enqueueTask(t)
		}
	}
}
