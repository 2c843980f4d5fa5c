package worker

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

const (
	// A worker starts the tasks of a batch for batchStartTimeout, and waits batchEndTimeout longer for their outcomes.
	batchStartTimeout, batchEndTimeout = 100 * time.Millisecond, 50 * time.Millisecond
	// maxOfferDuration keeps an offer activity well below protocol.WorkerTimeout.
	maxOfferDuration = 3 * time.Second
)

// job is a task that this worker has accepted. It is removed when Temporal has stored its outcome.
type job struct {
	token protocol.Token
	stop  context.CancelCauseFunc
	done  chan struct{}
	// outcome is set before done is closed.
	outcome engine.Outcome
	// reporting is true if a running offer or watch activity will include the job in its report.
	reporting bool
}

func (j *job) hasEnded() bool { return host.IsClosed(j.done) }

// handleOffer is the activity that starts tasks.
func (w *Worker) handleOffer(ctx context.Context, offer protocol.Offer) (protocol.Report, error) {
	s := w.acquireSession(offer)
	defer s.release()
	for start := time.Now(); len(offer.Tasks) > 0; {
		jobs := s.startBatch(ctx, offer)
		isIncomplete := len(jobs) == 0 || slices.ContainsFunc(jobs, func(j *job) bool { return !j.hasEnded() })
		if isIncomplete || offer.ID == 0 || w.isDraining() || time.Since(start) > maxOfferDuration {
			return s.completeActivity(ctx, jobs)
		}
		var err error
		if offer, err = s.completeAndPoll(ctx, offer.ID, jobs); err != nil {
			return s.completeActivity(ctx, jobs)
		}
	}
	return s.completeActivity(ctx, nil)
}

// startBatch starts the tasks for which a slot is free, and waits briefly for them to end.
func (s *session) startBatch(ctx context.Context, offer protocol.Offer) (jobs []*job) {
	w := s.worker
	s.snapshots.applyOffer(offer)
	startCtx, cancel := context.WithTimeout(ctx, batchStartTimeout)
	defer cancel()
	for _, offered := range offer.Tasks {
		needsSlot := protocol.NeedsSlot(offered.Task.Kind, offered.Task.Action)
		if w.isDraining() || ctx.Err() != nil || needsSlot && !w.acquireSlot(startCtx) {
			break
		}
		jobs = append(jobs, s.startJob(offered, needsSlot))
	}
	deadline, _ := startCtx.Deadline()
	endCtx, cancel := context.WithDeadline(ctx, deadline.Add(batchEndTimeout))
	defer cancel()
	for _, j := range jobs {
		select {
		case <-j.done:
		case <-endCtx.Done():
		}
	}
	return jobs
}

// completeAndPoll reports the ended jobs, and returns the next batch, which can be empty.
func (s *session) completeAndPoll(ctx context.Context, offerID int, jobs []*job) (next protocol.Offer, err error) {
	ctx, cancel := context.WithTimeout(ctx, protocol.HeartbeatInterval)
	defer cancel()
	report := s.buildReport(jobs)
	update, err := s.worker.Client.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: s.worker.Prefix.FormatWorkflowID(s.execution), UpdateName: protocol.CompletionUpdate, Args: []any{protocol.Completion{Report: report, OfferID: offerID}},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = update.Get(ctx, &next)
	}
	if err == nil {
		s.updateState(func() { s.removeJobs(report.Ended) })
	}
	return next, err
}

func (s *session) startJob(offered protocol.OfferedTask, hasSlot bool) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[offered.Token]; j != nil { // a retried workflow task has offered a function again
		j.reporting = true
		return j
	}
	ctx, stop := context.WithCancelCause(s.ctx)
	j := &job{token: offered.Token, stop: stop, done: make(chan struct{}), reporting: true}
	s.jobs[j.token] = j
	s.running.Go(func() {
		defer stop(nil)
		if j.outcome = s.executeTask(ctx, offered.Task); hasSlot {
			s.worker.releaseSlot()
		}
		close(j.done)
		s.updateState(func() {})
	})
	return j
}

// buildReport flushes the log first if one of jobs has ended.
func (s *session) buildReport(jobs []*job) protocol.Report {
	report := protocol.Report{Execution: s.execution, Worker: s.worker.name}
	for _, j := range jobs {
		if j.hasEnded() {
			report.Ended = append(report.Ended, protocol.EndedTask{Token: j.token, Outcome: j.outcome})
		} else {
			report.Running = append(report.Running, j.token)
		}
	}
	if len(report.Ended) > 0 {
		s.log.flush()
	}
	return report
}

// removeJobs is called once Temporal has stored the outcomes in ended. The caller has locked s.mu.
func (s *session) removeJobs(ended []protocol.EndedTask) {
	s.resetCheckTimer()
	for _, task := range ended {
		delete(s.jobs, task.Token)
	}
}

// completeActivity calls the client's CompleteActivity, because the SDK does not report whether returning a result succeeded.
func (s *session) completeActivity(ctx context.Context, jobs []*job) (_ protocol.Report, err error) {
	w, info := s.worker, activity.GetInfo(ctx)
	report := s.buildReport(jobs)
	if !info.IsLocalActivity {
		sendCtx, cancel := context.WithTimeout(s.ctx, protocol.WorkerTimeout)
		defer cancel()
		err = w.Client.CompleteActivity(sendCtx, info.TaskToken, report, nil)
	}
	s.updateState(func() {
		for _, j := range jobs {
			j.reporting = false
		}
		if err == nil {
			s.removeJobs(report.Ended)
		}
	})
	if info.IsLocalActivity {
		return report, nil
	}
	return protocol.Report{}, activity.ErrResultPending
}
