package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/store"
)

// cancelTimeout bounds the wait for an active run to record a cancel request.
const cancelTimeout = 10 * time.Second

// RequestCancel waits until the run's process has recorded the request or is gone.
func (d *Backend) RequestCancel(ctx context.Context, id string) (delivered bool, err error) {
	if run, err := d.store.Runs.Summary(id); err != nil {
		return false, err
	} else if isAlive := d.store.Locks.IsAlive(id); !isAlive && run.Status == engine.Waiting && runs.IsServerRun(run) {
		return d.cancelThroughServer(ctx, id)
	} else if !isAlive {
		return false, nil
	}
	err = d.store.Locks.RequestCancel(id)
	for started := time.Now(); err == nil && d.store.Locks.IsCancelRequested(id); err = host.Sleep(ctx, lockPollInterval/4) {
		if !d.store.Locks.IsAlive(id) {
			d.store.Locks.ClearCancelRequest(id)
			summary, err := d.store.Runs.Summary(id)
			return summary.Status.Ended(), err
		}
		if time.Since(started) > cancelTimeout {
			return false, fmt.Errorf("the process of run %s does not respond and may be suspended; it will cancel the run when it continues", id)
		}
	}
	return err == nil, err
}

// Signal stores a signal for the run, whether or not it has a process.
func (d *Backend) Signal(_ context.Context, id string, signal engine.Signal) error {
	status, err := d.store.Signals.Send(id, signal)
	if errors.Is(err, store.ErrAnswered) {
		return runs.NewAnsweredError(id, signal)
	}
	if errors.Is(err, store.ErrEnded) {
		return backend.NewSignalError(id, status)
	}
	return err
}
