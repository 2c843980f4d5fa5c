package worker

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

const (
	// reportDelay lets tasks that end at nearly the same time share a report.
	reportDelay = 10 * time.Millisecond
	// reclaimDelay is how long a worker waits for a watch before it reclaims its tasks.
	reclaimDelay = 3 * time.Second
)

// handleWatch is the activity that waits until one of the worker's jobs ends.
func (w *Worker) handleWatch(ctx context.Context, execution cluster.Execution) (protocol.Report, error) {
	s := w.findSession(execution)
	if s == nil {
		return protocol.Report{Execution: execution, Worker: w.name}, nil
	}
	s.updateState(func() { s.watchCount++; s.resetCheckTimer() })
	defer s.updateState(func() { s.watchCount-- })
	ticker := time.NewTicker(protocol.HeartbeatInterval)
	defer ticker.Stop()
	heartbeat := watchHeartbeat{worker: w, info: activity.GetInfo(ctx), lastSent: time.Now()}
	renewal := time.After(computeWatchDuration(heartbeat.info.HeartbeatTimeout))
	for {
		ended, jobCount, changed := s.collectEnded()
		if len(ended) > 0 || jobCount == 0 {
			time.Sleep(reportDelay)
			more, _, _ := s.collectEnded()
			return s.completeActivity(ctx, append(ended, more...))
		}
		select {
		case <-changed:
			continue
		case <-renewal:
			s.updateState(s.resetCheckTimer)
			return protocol.Report{Execution: execution, Worker: w.name, Renew: true}, nil
		case <-ticker.C:
		case <-ctx.Done():
		}
		if err := heartbeat.sendIfDue(ctx); err != nil {
			// The jobs continue, and the worker reclaims them to get another watch.
			return protocol.Report{}, activity.ErrResultPending
		}
	}
}

func (s *session) collectEnded() (ended []*job, jobCount int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if !j.reporting && j.hasEnded() {
			j.reporting, ended = true, append(ended, j)
		}
	}
	return ended, len(s.jobs), s.changed
}

// handleStop is the activity that stops or drops tasks.
func (w *Worker) handleStop(_ context.Context, command protocol.StopCommand) error {
	s := w.findSession(command.Execution)
	if s == nil {
		return nil
	}
	s.updateState(func() {
		for _, name := range command.Stop {
			if j := s.jobs[name]; j != nil {
				j.stop(nil)
			}
		}
		for _, name := range command.Drop {
			if j := s.jobs[name]; j != nil {
				j.stop(runs.ErrDetached) // another task now follows its child run, if it has one
				delete(s.jobs, name)
			}
		}
	})
	if command.Kill {
		s.kill()
	}
	return nil
}

// resetCheckTimer records a message from the workflow. The caller has locked s.mu.
func (s *session) resetCheckTimer() { s.nextCheck, s.checkCount = time.Now().Add(reclaimDelay), 0 }

// checkLeases reclaims the session's jobs if they have no watch, and closes the
// session if its execution has ended. It returns the number of jobs.
func (s *session) checkLeases() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isChecking || s.watchCount > 0 && len(s.jobs) > 0 || time.Now().Before(s.nextCheck) {
		return len(s.jobs)
	}
	report := protocol.Report{Execution: s.execution, Worker: s.worker.name}
	for _, j := range s.jobs {
		if !j.reporting {
			report.Running = append(report.Running, j.token)
		}
	}
	s.isChecking = true
	go func() {
		alive, err := s.contactWorkflow(report)
		if err == nil && !alive {
			s.shutDown(false)
		}
		s.updateState(func() {
			if s.isChecking = false; err == nil {
				// Each signal grows the history, which has a size limit, so the interval increases.
				s.checkCount++
				s.nextCheck = time.Now().Add(min(reclaimDelay*time.Duration(1+s.checkCount/20), 10*time.Minute))
			}
		})
	}()
	return len(s.jobs)
}

func (s *session) contactWorkflow(report protocol.Report) (alive bool, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, protocol.HeartbeatInterval)
	defer cancel()
	w := s.worker
	if len(report.Running) == 0 {
		return w.IsWorkflowRunning(ctx, s.execution, false)
	}
	err = w.Client.SignalWorkflow(ctx, w.Prefix.FormatWorkflowID(s.execution), "", protocol.ReclaimSignal, report)
	if protocol.IsError[*serviceerror.NotFound](err) {
		return false, nil
	}
	return true, err
}

// heartbeatMargin is how long before its timeout a watch sends a heartbeat.
const heartbeatMargin = protocol.WorkerTimeout - protocol.HeartbeatInterval

// computeWatchDuration returns how long a watch with this heartbeat timeout lasts
// before the workflow replaces it with one that has about twice the timeout.
func computeWatchDuration(timeout time.Duration) time.Duration {
	if timeout >= protocol.MaxHeartbeatTimeout {
		return protocol.NoTimeout
	}
	return timeout * protocol.TaskAgePerTimeout
}

// watchHeartbeat keeps one watch activity alive with as few heartbeats as possible.
type watchHeartbeat struct {
	worker   *Worker
	info     activity.Info
	lastSent time.Time
}

// sendIfDue sends a heartbeat if one is due, and returns an error once the activity has ended. Between
// heartbeats it describes the workflow, which is not billed, to detect that promptly.
func (h *watchHeartbeat) sendIfDue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, protocol.HeartbeatInterval)
	defer cancel()
	due := time.Since(h.lastSent) >= h.info.HeartbeatTimeout-heartbeatMargin-protocol.HeartbeatInterval/2
	if !due && h.isActivityRunning(ctx) {
		return nil
	}
	h.lastSent = time.Now()
	err := h.worker.Client.RecordActivityHeartbeat(ctx, h.info.TaskToken)
	if temporal.IsCanceledError(err) {
		_ = h.worker.Client.CompleteActivity(ctx, h.info.TaskToken, nil, err) // if this fails, the activity times out
	}
	return err
}

func (h *watchHeartbeat) isActivityRunning(ctx context.Context) bool {
	execution := h.info.WorkflowExecution
	description, err := h.worker.Client.DescribeWorkflow(ctx, execution.ID, execution.RunID)
	return err == nil && description.RawResponse.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING &&
		slices.ContainsFunc(description.RawResponse.GetPendingActivities(), func(pending *workflow.PendingActivityInfo) bool {
			return pending.GetActivityId() == h.info.ActivityID && pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED
		})
}
