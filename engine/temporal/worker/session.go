package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// session is a worker's state for one execution. It and the background processes of its steps end with the execution.
type session struct {
	worker    *Worker
	execution cluster.Execution
	plan      cluster.Payload[cluster.ExecutionPlan]
	ctx       context.Context
	cancel    context.CancelCauseFunc
	snapshots *snapshotStore
	log       *logWriter
	running   sync.WaitGroup
	closeOnce sync.Once

	// followCtx ends when the worker detaches from the run's subflows. graceCtx ends
	// when, after that or a kill, it stops waiting for their cleanup.
	followCtx, graceCtx context.Context
	detach, endGrace    context.CancelFunc

	// initMu guards runner and mirror, which the first task creates.
	initMu sync.Mutex
	runner *executor.Runner
	mirror *mirror

	mu   sync.Mutex
	jobs map[protocol.Token]*job
	// changed is closed and replaced by each update.
	changed    chan struct{}
	watchCount int
	// nextCheck is when to contact the workflow. checkCount counts the checks since its last message.
	nextCheck  time.Time
	checkCount int
	isChecking bool
}

// acquireSession returns the session of offer, which stays open until release is called.
func (w *Worker) acquireSession(offer protocol.Offer) *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.sessions[offer.Execution]
	if s != nil && s.plan.SHA256 != offer.Plan.SHA256 {
		go s.shutDown(false) // its run was pruned, and the ID was reused
		s = nil
	}
	if s == nil {
		s = &session{worker: w, execution: offer.Execution, plan: offer.Plan, snapshots: newSnapshotStore(), jobs: map[protocol.Token]*job{}, changed: make(chan struct{})}
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		s.followCtx, s.detach = context.WithCancel(w.drain)
		s.graceCtx, s.endGrace = context.WithCancel(s.followCtx)
		s.log = &logWriter{worker: w, run: offer.Execution.Run}
		s.resetCheckTimer()
		w.sessions[offer.Execution] = s
	}
	s.running.Add(1)
	return s
}

func (s *session) release() { s.running.Done() }

func (w *Worker) findSession(execution cluster.Execution) *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sessions[execution]
}

func (s *session) updateState(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) kill() {
	s.endGrace()
	s.initMu.Lock()
	defer s.initMu.Unlock()
	if s.runner != nil {
		s.runner.Kill()
	}
}

// shutDown stops the running jobs, and returns once the session is closed.
func (s *session) shutDown(force bool) {
	w := s.worker
	w.mu.Lock()
	if w.sessions[s.execution] == s {
		delete(w.sessions, s.execution)
	}
	w.mu.Unlock()
	s.detach()
	if s.cancel(runs.ErrDetached); force {
		s.kill()
	}
	s.closeOnce.Do(func() {
		s.running.Wait()
		if s.runner != nil {
			w.logWarning(errors.Join(s.runner.Close(), s.mirror.close()))
		}
		s.log.flush()
	})
}

// initRunner evaluates the run's pinned sources, unless an earlier task has.
func (s *session) initRunner() error {
	s.initMu.Lock()
	defer s.initMu.Unlock()
	if s.runner != nil {
		return nil
	}
	w := s.worker
	plan, err := s.plan.Open(s.ctx, w.Archive, s.execution.Run)
	if err != nil {
		return err
	}
	// The background processes of the previous execution must end first.
	if previous := w.findSession(cluster.Execution{Run: s.execution.Run, Number: s.execution.Number - 1}); previous != nil {
		previous.shutDown(false)
	}
	run := plan.Plan.Run
	flow, err := transfer.ApplyOrigin(plan.Origin, transfer.PinScripts(plan.Scripts, w.Load))(s.ctx, engine.LoadRequest{
		File: run.File, RunID: run.ID, Time: run.Time, Started: run.Started, Recorded: &plan.Inputs, Pinned: true,
	})
	if err != nil {
		return err
	}
	if s.mirror, err = openMirror(s, flow, plan); err != nil {
		return err
	}
	s.runner, err = executor.NewRunner(executor.Config{
		Flow: flow, Run: run, Actions: s.adaptActions(protocol.SelectWorkflowQueue(plan.Plan.Steps)), History: s.snapshots,
		ArtifactDir: plan.ArtifactDir, Log: s.log.write, Remote: s.mirror, Subflows: subflows{s, plan, flow.Project.Recorded},
		Cache:  transfer.Cache{Cache: cluster.Cache{Archive: w.Archive, Context: s.ctx, Flow: run.Flow, Dir: plan.ArtifactDir}, Workdir: s.mirror.Workdir},
		Dotenv: plan.Dotenv[s.mirror.FlowDir], Hashes: &w.hashes,
	})
	if err == nil {
		s.mirror.importRefs(plan.ArtifactRefs)
		err = errors.Join(s.mirror.fetchRefs(plan.ArtifactRefs, map[cluster.Producer]bool{}), s.mirror.DownloadUploadedFiles(s.ctx))
	}
	if err != nil {
		s.runner = nil
		return errors.Join(err, s.mirror.close())
	}
	w.options.Notify(fmt.Sprintf("Working on run %s of %s, in %s.", run.ID, run.Flow, flow.Workdir))
	return nil
}

// adaptActions returns the worker's actions, adapted to the run's files and to Temporal's activities.
func (s *session) adaptActions(workflowQueue string) []*action.Definition {
	definitions := slices.Clone(s.worker.Actions)
	for i, original := range definitions {
		adapted := *original
		if original.Name == action.ActivityName {
			adapted.Run = activityCaller{s, workflowQueue}.callActivity
		} else if original.Run != nil {
			adapted.Run = s.mirror.WrapAction(original)
		}
		definitions[i] = &adapted
	}
	return definitions
}
