package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store"
)

// admissionPollInterval applies when the blocking run is parked, and so has no lock to watch.
const admissionPollInterval = time.Second

// open records a claimed run and starts its event loop. An error means that it was not recorded.
func (r *run) open(ctx context.Context, prepared *backend.PreparedRun) error {
	err := r.lockProcesses(ctx)
	if err == nil {
		err = r.initRunner(prepared)
	}
	if err == nil && prepared.Plan.Rejection != "" && r.state.Events() > 0 && !r.cancelled {
		// Failing a run that has started would undo its work because of a missing secret.
		err = errors.New(prepared.Plan.Rejection)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		r.wakeCh, err = r.claim.Listen()
	}
	var blockingRun engine.Summary
	if err == nil {
		blockingRun, err = r.tryAdmit(prepared.Overlap, r.buildSnapshot())
	}
	if err != nil {
		return err
	}
	if prepared.Plan.Cancel {
		r.store.Locks.ClearCancelRequest(r.id) // an earlier process may have left a request
	}
	r.owner.active.Store(r, nil)
	r.joinTree()
	if r.session.Observer != nil {
		r.session.Observer.Began(prepared.Plan.Run)
	}
	go r.runLoop(prepared.Overlap, blockingRun)
	return nil
}

func (r *run) lockProcesses(ctx context.Context) (err error) {
	if r.processLock == nil {
		r.processLock, err = r.claim.LockProcesses(ctx, func() {
			r.session.Notify("waiting for the processes of the interrupted steps to end")
		})
	}
	return err
}

// tryAdmit records the run as running, queued or skipped.
func (r *run) tryAdmit(overlap engine.Overlap, snapshot *store.Snapshot) (blockingRun engine.Summary, err error) {
	if r.isCancelled() {
		overlap = engine.OverlapAllow // hooks are never queued
	}
	r.recorded, blockingRun, err = r.claim.Admit(store.Admission{
		Run: r.prepared.Plan.Run, Overlap: overlap, Snapshot: snapshot, Records: r.prepared.Records,
		CanDefer: r.canDefer, MustDefer: r.canDefer && r.session.Supervision.Defer,
	})
	return blockingRun, err
}

func (r *run) buildSnapshot() *store.Snapshot {
	inputs := r.prepared.Flow.Inputs
	read := value.List{inputs.Params, inputs.Env, inputs.State}
	// Earlier inputs may hold a secret that has since been replaced, which the mask does not know.
	private := len(inputs.Earlier) > 0 || !value.AreEqual(inputs.Params, r.prepared.Plan.Run.Params) || !value.AreEqual(read, r.runner.SharedMask().Value(read)) ||
		slices.ContainsFunc(inputs.Sources, func(source engine.Source) bool {
			return r.runner.Mask(string(source.Content)) != string(source.Content)
		})
	return &store.Snapshot{Inputs: inputs, Private: private}
}

// waitForAdmission returns once the run is admitted or detached.
func (r *run) waitForAdmission(overlap engine.Overlap, blockingRun engine.Summary) (err error) {
	if r.recorded.Status != engine.Queued {
		return nil
	}
	text := fmt.Sprintf("queued behind run %s, which is %s", blockingRun.ID, blockingRun.Status)
	if blockingRun.ID == "" {
		text = "queued until the server has fewer than max_runs runs"
	}
	r.log.Write(engine.LogEntry{Time: time.Now(), Level: "info", Message: text})
	if r.session.Notify(text); r.recorded.Parked {
		return nil
	}
	r.setQueued(true)
	defer r.setQueued(false)
	ticks := time.NewTicker(lockPollInterval)
	defer ticks.Stop()
	for lastCheck := time.Now(); r.recorded.Status == engine.Queued && err == nil; {
		select {
		case <-r.closedCh:
			return nil
		case <-ticks.C:
		}
		if r.store.Locks.IsCancelRequested(r.id) {
			r.Cancel()
		}
		if r.isCancelled() || time.Since(lastCheck) > admissionPollInterval || !blockingRun.Parked && !r.store.Locks.IsAlive(blockingRun.ID) {
			before := blockingRun
			blockingRun, err = r.tryAdmit(overlap, nil)
			lastCheck = time.Now()
			if err == nil && before.Parked && blockingRun.Parked && r.session.NoWait && r.session.AncestorFlows != nil {
				return runs.ErrBehindParked
			}
		}
	}
	return err
}

func (r *run) setQueued(isQueued bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isQueued, r.wasQueued = isQueued, true
	r.setWaiting(isQueued)
	r.notifyIfWaiting()
}

// readPause adds the stored signals to the plan if one of them pauses the run, which must precede its first step.
func (r *run) readPause() error {
	signals, err := r.store.Signals.List(r.id, r.state.SignalCount())
	if slices.ContainsFunc(signals, func(signal engine.Signal) bool { return signal.Control != "" }) {
		r.prepared.Plan.Signals = signals
	}
	return err
}

// reevaluate replaces the launch if the flow state changed while the run was queued.
func (r *run) reevaluate() error {
	prepared, err := r.owner.service.Reevaluate(r.evaluationCtx, r.owner.load, r.prepared.Plan, r.prepared.Flow.Inputs, r.session.Notify)
	if prepared == nil || err != nil {
		return err
	}
	if err := errors.Join(r.runner.Close(), r.initRunner(prepared)); err != nil {
		return err
	}
	_, err = r.tryAdmit(engine.OverlapAllow, r.buildSnapshot())
	return err
}
