package local

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/executor"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/store"
)

// lockPollInterval applies while waiting for the lock of a run.
const lockPollInterval = 20 * time.Millisecond

// lockReleaseTimeout bounds the wait for a run that has ended to release its lock.
const lockReleaseTimeout = 30 * time.Second

// BeginStart opens the store while the flow is evaluated.
func (d *Backend) BeginStart(_ context.Context, request backend.StartRequest) (backend.Submission, error) {
	s := &submission{run: d.newRun(engine.NewState(), request.Session)}
	s.run.canDefer = s.run.isSupervisedRoot()
	if !request.DryRun {
		s.opening.Go(d.store.Prepare)
	}
	return s, nil
}

// BeginResume claims the run, unless request is a preview, and replays its history.
func (d *Backend) BeginResume(ctx context.Context, request *backend.ResumeRequest) (backend.Submission, backend.StoredRun, error) {
	r := d.newRun(engine.NewState(), request.Session)
	r.id, r.pinned, r.refresh = request.ID, request.Pinned, request.Refresh
	s := &submission{run: r}
	var stored backend.StoredRun
	err := r.claimExisting(ctx)
	if err == nil {
		stored, err = r.readStored()
	}
	request.Cancel = request.Cancel || stored.Summary.CancelRequested
	// The options of an explicit resume are not stored until it begins.
	r.cancelled, r.canDefer = request.Cancel, r.isSupervisedRoot() && request.Recovery && !request.Cancel
	if err != nil {
		s.Close()
	}
	return s, stored, err
}

// submission is a run that has not been admitted yet.
type submission struct {
	run       *run
	opening   sync.WaitGroup
	submitted bool
}

func (s *submission) Loader() engine.Loader { return s.run.owner.load }

func (d *Backend) load(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
	request.Root = filepath.Dir(d.store.Workspace())
	return d.service.Load(ctx, request)
}

func (s *submission) Submit(ctx context.Context, prepared *backend.PreparedRun) (backend.Run, error) {
	store.InitEncoders()
	s.opening.Wait() // an earlier read would open the database read-only, and the first write would reopen it
	if s.run.claim == nil {
		if err := s.run.claimNew(ctx, prepared.Plan.Run.ID); err != nil {
			return nil, err
		}
	}
	if err := s.run.open(ctx, prepared); err != nil {
		return nil, err
	}
	s.submitted = true
	return s.run, nil
}

func (s *submission) Probe(ctx context.Context, prepared *backend.PreparedRun, state *engine.State) (func(engine.Task) engine.Outcome, error) {
	r := s.run
	r.id, r.state = prepared.Plan.Run.ID, state
	return func(task engine.Task) engine.Outcome { return r.runner.ProbeCache(ctx, task) }, r.initRunner(prepared)
}

func (s *submission) Close() {
	if s.opening.Wait(); s.submitted {
		return
	}
	if s.run.runner != nil {
		_ = s.run.runner.Close() // it has run nothing
	}
	if s.run.claim != nil {
		s.run.claim.Release()
	}
}

// claimNew claims an unused id, or fails with ErrExists.
func (r *run) claimNew(ctx context.Context, id string) (err error) {
	for {
		if r.claim, err = r.store.Locks.Claim(id); err != nil && !errors.Is(err, store.ErrAlive) {
			return err
		}
		if _, err := r.store.Runs.Summary(id); !errors.Is(err, backend.ErrNotFound) {
			return cmp.Or(err, backend.ErrExists)
		}
		if r.id = id; r.claim != nil {
			return nil
		}
		// Another process has claimed it, and will record or release it shortly.
		if err := host.Sleep(ctx, lockPollInterval); err != nil {
			return err
		}
	}
}

// RecordFailure waits for a process that has claimed the ID to record or release it.
func (d *Backend) RecordFailure(ctx context.Context, run engine.Summary) error {
	for {
		if err := d.store.Runs.RecordFailure(run); !errors.Is(err, store.ErrAlive) {
			return err
		}
		if _, err := d.store.Runs.Summary(run.ID); !errors.Is(err, backend.ErrNotFound) {
			return cmp.Or(err, backend.ErrExists)
		}
		if err := host.Sleep(ctx, lockPollInterval); err != nil {
			return err
		}
	}
}

// claimExisting claims a run that has no process, and waits for the processes of its steps to end.
func (r *run) claimExisting(ctx context.Context) error {
	for started := time.Now(); ; {
		summary, err := r.store.Runs.Summary(r.id)
		if err != nil {
			return err
		}
		if r.session.DryRun && r.store.Locks.IsAlive(r.id) {
			return backend.NewActiveError(r.id)
		} else if r.session.DryRun {
			return nil
		}
		switch r.claim, err = r.store.Locks.Claim(r.id); {
		case err == nil:
			return r.lockProcesses(ctx)
		case !errors.Is(err, store.ErrAlive):
			return err
		case !summary.Status.Ended() || time.Since(started) > lockReleaseTimeout:
			return backend.NewActiveError(r.id)
		}
		if err := host.Sleep(ctx, lockPollInterval); err != nil {
			return err
		}
	}
}

// readStored replays the run's history into its state.
func (r *run) readStored() (stored backend.StoredRun, err error) {
	stored = backend.StoredRun{ArtifactDir: r.store.ArtifactDir(r.id), Interrupted: r.store.Locks.InterruptedAt(r.id)}
	if stored.Summary, err = r.replayHistory(); err != nil {
		return stored, err
	}
	if stored.Inputs, err = r.store.Runs.Inputs(r.id); err != nil {
		return stored, err
	}
	stored.State, r.syncedCount = r.state, r.state.Events()
	stored.Signals, err = r.store.Signals.List(r.id, r.state.SignalCount())
	return stored, err
}

func (r *run) initRunner(prepared *backend.PreparedRun) error {
	hashes := &artifact.HashCache{Table: r.owner.service.HashTable, IsReadOnly: r.session.DryRun}
	runner, err := executor.NewRunner(executor.Config{
		Flow: prepared.Flow, Run: prepared.Plan.Run, Actions: r.owner.service.Actions, History: history{r},
		ArtifactDir: r.store.ArtifactDir(r.id), Log: r.writeOutput, ProcessLock: r.processLock, Resources: &r.owner.resources,
		Cache:  &cache{run: r, flow: prepared.Plan.Run.Flow, reader: r.store.Cache.NewReader(prepared.Plan.Run.Flow), hashes: hashes},
		Hashes: hashes,
		Subflows: runs.Subflows{
			Service: r.owner.service, Parent: prepared.Plan.Run, Session: r.session, Pinned: r.pinned, Refresh: r.refresh,
			Log: func(entry engine.LogEntry) { r.log.Write(entry) },
		},
	})
	if err != nil {
		return err
	}
	runs.RequireSecrets(prepared, runner.MissingSecrets())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prepared, r.runner = prepared, runner
	return nil
}

// existingRun is a handle for a run that another request started. Stopping it only ends the wait.
type existingRun struct {
	owner *Backend
	id    string
	ctx   context.Context
	stop  context.CancelFunc
}

// Watch returns a handle that cannot stop the run, because another process may own it.
func (d *Backend) Watch(_ context.Context, id string, session backend.Session) (backend.Run, error) {
	watching, stop := context.WithCancel(context.Background())
	if session.NoWait {
		stop()
	}
	return &existingRun{owner: d, id: id, ctx: watching, stop: stop}, nil
}

func (e *existingRun) ID() string                { return e.id }
func (e *existingRun) Existing() bool            { return true }
func (e *existingRun) Progress() engine.Progress { return engine.Progress{} }
func (e *existingRun) Cancel()                   { e.stop() }
func (e *existingRun) Kill()                     { e.stop() }
func (e *existingRun) Detach()                   { e.stop() }

func (e *existingRun) Wait() (*engine.Report, error) {
	for interval := lockPollInterval; host.Sleep(e.ctx, interval) == nil; {
		if interval = lockPollInterval; e.owner.store.Locks.IsAlive(e.id) {
			continue
		}
		if interval = suspendedPollInterval; !e.owner.willContinue(e.id) {
			break
		}
	}
	return e.owner.service.Report(context.Background(), e.id)
}
