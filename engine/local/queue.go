package local

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// serverCancelTimeout bounds the wait for a server to cancel a run that it has suspended.
const serverCancelTimeout = 5 * time.Second

// suspendedPollInterval applies while following a run that a server has suspended or deferred.
const suspendedPollInterval = 200 * time.Millisecond

// willContinue reports whether the run id has a process, or is parked by a server that will wake it.
func (d *Backend) willContinue(id string) bool {
	run, err := d.store.Runs.Summary(id)
	if err != nil || !run.Parked {
		return err == nil && backend.IsActive(run)
	}
	root, err := d.service.FindRootRun(context.Background(), run)
	return err == nil && runs.IsServerRun(root)
}

func (d *Backend) ListDue(_ context.Context, now time.Time, limit int, skip func(engine.Summary) bool) ([]engine.Summary, time.Time, error) {
	return d.store.Runs.ListDue(now, limit, skip)
}

func (d *Backend) Wake(ctx context.Context, id string, session backend.Session) (backend.Run, error) {
	return d.service.Resume(ctx, backend.ResumeRequest{ID: id, Pinned: true, Recovery: true, Served: true, Session: session})
}

func (d *Backend) Sweep(context.Context) ([]engine.Summary, bool, error) { return d.store.Runs.Sweep() }

// cancelThroughServer asks a server to cancel the suspended run id, so that its hooks
// have the server's environment. It returns false if no server does so in time.
func (d *Backend) cancelThroughServer(ctx context.Context, id string) (delivered bool, err error) {
	if isParked, err := d.store.Runs.RequestCancel(id); err != nil || !isParked {
		return false, err
	}
	for started := time.Now(); err == nil && time.Since(started) < serverCancelTimeout; err = host.Sleep(ctx, 5*lockPollInterval) {
		if summary, err := d.store.Runs.Summary(id); err != nil || !summary.CancelRequested {
			return err == nil, err
		}
	}
	return false, err
}
