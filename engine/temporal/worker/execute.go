package worker

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// executeTask runs task, and uploads its files before it returns the outcome.
func (s *session) executeTask(ctx context.Context, task engine.Task) engine.Outcome {
	if err := s.initRunner(); err != nil {
		return engine.Outcome{Kind: engine.OutcomeFailed, Unstarted: true, Error: "cannot initialize the run on this worker: " + err.Error()}
	}
	if task.Action == action.ActivityName {
		// Temporal enforces these timeouts, because they start when the activity's worker receives it.
		ctx = context.WithValue(ctx, taskKey{}, task)
		task.Timeout, task.Heartbeat = 0, 0
	}
	if task.Heartbeat > 0 && !task.Sensitive {
		finish, err := s.syncCheckpoint(task)
		if err != nil {
			return engine.Outcome{Kind: engine.OutcomeFailed, Unstarted: true, Error: "cannot fetch the step's checkpoint: " + err.Error()}
		}
		defer finish()
	}
	run := s.runner.Run
	if task.Kind == engine.KindSubflow {
		run = s.runSubflowTask
	}
	ctx, fileTransfer, unregister := s.mirror.BeginTransfer(ctx, task)
	defer unregister()
	outcome := fileTransfer.Finish(run(ctx, task), s.runner.SharedMask())
	if task.Sensitive && outcome.Kind == engine.OutcomeAwaitingSignal { // a function declared it, so ValidateSteps has not checked it
		return engine.Outcome{Kind: engine.OutcomeFailed, Permanent: true, Error: protocol.ErrSensitiveHistory.Error()}
	}
	if err := (publisher{s.mirror}).publishResult(task, outcome.Result); err != nil {
		if outcome.Result = nil; outcome.Kind == engine.OutcomeSucceeded {
			outcome = engine.Outcome{Kind: engine.OutcomeFailed, Error: s.runner.Mask("cannot upload the step's files: " + err.Error())}
		}
	}
	outcome.Result = s.mirror.MapResultPaths(outcome.Result, s.mirror.ToPortablePath)
	return outcome
}

// syncCheckpoint restores the heartbeat file of the previous attempt, and uploads each change to it until finish is called.
func (s *session) syncCheckpoint(task engine.Task) (finish func(), err error) {
	w, name := s.worker, executor.FormatCheckpointName(task)
	path := filepath.Join(s.mirror.root, name)
	saved, err := w.Archive.Checkpoint(s.ctx, s.execution.Run, name)
	if err == nil {
		err = os.WriteFile(path, saved, 0o600)
	}
	if err != nil {
		return nil, err
	}
	save := func() {
		// An empty file is probably a partial write.
		if content, _ := os.ReadFile(path); len(content) > 0 && !slices.Equal(content, saved) {
			if err := w.Archive.SetCheckpoint(s.ctx, s.execution.Run, name, content); err == nil {
				saved = content
			}
		}
	}
	saveCtx, stop := context.WithCancel(s.ctx)
	var saver sync.WaitGroup
	saver.Go(func() {
		for host.Sleep(saveCtx, time.Second) == nil {
			save()
		}
	})
	return func() { stop(); saver.Wait(); save() }, nil
}
