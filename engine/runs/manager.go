package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// EvaluationTimeout limits the evaluation of a flow in a server.
const EvaluationTimeout = 30 * time.Second

// maxSubmissions limits the concurrent evaluations of new runs, each of which has open files.
const maxSubmissions = 16

// ErrOverloaded is the error for a resume for which no slot became free.
var ErrOverloaded = errors.New("the server is executing max_runs runs; try again later")

// Manager owns the runs of a long-lived process. It limits, logs and counts them, and detaches them at shutdown.
type Manager struct {
	Service *Service
	log     zerolog.Logger
	// ctx is cancelled at shutdown.
	ctx context.Context

	mu     sync.Mutex
	active sync.WaitGroup

	slots *admission.RunSlots
	// submissions and stepSlots are semaphores.
	submissions, stepSlots chan struct{}
	// dispatchCh wakes the Recovery, if hasRecovery is true. hasDeferred tells it that the overlap rule has deferred a run.
	dispatchCh  chan struct{}
	hasRecovery bool
	hasDeferred atomic.Bool
	detached    detachedRuns

	statsMu sync.Mutex
	stats   Stats
	// subscribers maps each channel of subscribe to its run ID.
	subscribers map[chan *engine.Report]string
}

type Stats struct {
	Active int
	// Started is keyed by flow name and trigger; Ended and Seconds by flow name and final status.
	Started, Ended, Seconds map[[2]string]float64
}

// ManagedRun is a run that a Manager started or resumed.
type ManagedRun struct {
	ID string
	// Existing is true if a run with ID already existed, so nothing was started.
	Existing bool
	manager  *Manager
	// report and err are set before done is closed.
	done   chan struct{}
	report *engine.Report
	err    error
}

// NewManager returns a Manager that detaches its runs when ctx is cancelled.
func NewManager(ctx context.Context, service *Service, log zerolog.Logger) *Manager {
	stats := Stats{Started: map[[2]string]float64{}, Ended: map[[2]string]float64{}, Seconds: map[[2]string]float64{}}
	limits := ComputeServerLimits()
	m := &Manager{
		Service: service, log: log, ctx: ctx, stats: stats, subscribers: map[chan *engine.Report]string{},
		submissions: make(chan struct{}, maxSubmissions), stepSlots: make(chan struct{}, limits.Steps), dispatchCh: make(chan struct{}, 1),
	}
	m.slots = admission.NewRunSlots(limits.Runs, func() { host.Notify(m.dispatchCh) })
	return m
}

// Stats returns a copy of the counters.
func (m *Manager) Stats() Stats {
	m.statsMu.Lock()
	defer m.statsMu.Unlock()
	return Stats{m.stats.Active, maps.Clone(m.stats.Started), maps.Clone(m.stats.Ended), maps.Clone(m.stats.Seconds)}
}

func (m *Manager) updateStats(update func(*Stats)) {
	m.statsMu.Lock()
	defer m.statsMu.Unlock()
	update(&m.stats)
}

// SetMaxRuns applies project(max_runs=), where 0 selects the default. It lowers a value that the descriptors do not allow.
func (m *Manager) SetMaxRuns(maxRuns int) {
	limits := ComputeServerLimits()
	if maxRuns > limits.MaxRuns && !m.Service.IsCluster() {
		m.log.Warn().Msgf("the limit on open files allows %d runs at once, not max_runs = %d; `ulimit -n` raises it", limits.MaxRuns, maxRuns)
		maxRuns = limits.MaxRuns
	}
	m.slots.SetLimit(cmp.Or(maxRuns, limits.Runs))
}

// Start starts a run of the named flow, or defers it if no slot is free. ctx limits only the evaluation and submission.
func (m *Manager) Start(ctx context.Context, flow string, request backend.StartRequest) (*ManagedRun, error) {
	release, err := m.acquireSubmission(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	slot := m.slots.TryAcquire(true)
	request.Supervision = m.newSupervision(slot, slot == nil)
	run, err := m.manageRun(ctx, slot, request.Supervision, func(ctx context.Context) (backend.Run, error) { return m.Service.Start(ctx, request) })
	if err == nil && !run.Existing {
		m.updateStats(func(s *Stats) { s.Started[[2]string{flow, string(request.Trigger)}]++ })
		m.log.Info().Str("flow", flow).Str("run", run.ID).Str("trigger", string(request.Trigger)).Msg("started")
	}
	return run, err
}

// acquireSubmission blocks until fewer than maxSubmissions calls are unreleased.
func (m *Manager) acquireSubmission(ctx context.Context) (release func(), _ error) {
	select {
	case m.submissions <- struct{}{}:
		return func() { <-m.submissions }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Resume resumes the run that previous describes, and marks it as a server run. It first waits for a slot.
func (m *Manager) Resume(ctx context.Context, previous engine.Summary, request backend.ResumeRequest) (*ManagedRun, error) {
	return m.ResumeWithin(ctx, previous, request, math.MaxInt64)
}

// ResumeWithin is Resume, but fails with ErrOverloaded if no slot is free within timeout.
func (m *Manager) ResumeWithin(ctx context.Context, previous engine.Summary, request backend.ResumeRequest, timeout time.Duration) (*ManagedRun, error) {
	if backend.IsActive(previous) && !IsResumable(previous) {
		return nil, backend.NewActiveError(previous.ID)
	}
	slotCtx, cancel := context.WithTimeoutCause(ctx, timeout, ErrOverloaded)
	defer cancel()
	slot, err := m.slots.Acquire(slotCtx)
	if err != nil {
		return nil, err
	}
	return m.resumeRun(ctx, previous, request, slot)
}

// resumeRun defers the run if slot is nil.
func (m *Manager) resumeRun(ctx context.Context, previous engine.Summary, request backend.ResumeRequest, slot *admission.Slot) (*ManagedRun, error) {
	request.ID, request.Served, request.Supervision = previous.ID, true, m.newSupervision(slot, slot == nil)
	run, err := m.manageRun(ctx, slot, request.Supervision, func(ctx context.Context) (backend.Run, error) { return m.Service.Resume(ctx, request) })
	if err == nil {
		m.log.Info().Str("flow", previous.Flow).Str("run", run.ID).Str("was", string(previous.Status)).Msg("resumed")
	}
	return run, err
}

// wakeRun continues a run that is due. slot is nil only for a cancellation.
func (m *Manager) wakeRun(previous engine.Summary, slot *admission.Slot) error {
	session := backend.Session{Supervision: m.newSupervision(slot, false)}
	_, err := m.manageRun(m.ctx, slot, session.Supervision, func(ctx context.Context) (backend.Run, error) { return m.Service.Wake(ctx, previous.ID, session) })
	if err == nil {
		m.log.Info().Str("flow", previous.Flow).Str("run", previous.ID).Str("was", string(previous.Status)).Msg("resumed")
	}
	return err
}

// newSupervision returns nil if no Recovery would wake the run.
func (m *Manager) newSupervision(slot *admission.Slot, mustDefer bool) *backend.Supervision {
	if !m.hasRecovery {
		return nil
	}
	return &backend.Supervision{Defer: mustDefer, SetWaiting: slot.SetReleased, StepSlots: m.stepSlots}
}

// manageRun calls submit, and releases slot when the execution has ended. It returns
// before that, unless the run is deferred, whose files must not accumulate.
func (m *Manager) manageRun(ctx context.Context, slot *admission.Slot, supervision *backend.Supervision, submit func(context.Context) (backend.Run, error)) (*ManagedRun, error) {
	if err := m.registerRun(); err != nil {
		slot.SetReleased(true)
		return nil, err
	}
	release := func() {
		slot.SetReleased(true)
		m.active.Done()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, EvaluationTimeout, fmt.Errorf("the flow was still evaluating after %s, the limit in serve", EvaluationTimeout))
	defer cancel()
	run, err := submit(ctx)
	if err != nil {
		release()
		return nil, err
	}
	r := &ManagedRun{manager: m, ID: run.ID(), Existing: run.Existing(), done: make(chan struct{})}
	if r.Existing {
		release()
		close(r.done)
		return r, nil
	}
	go func() {
		defer close(r.done)
		defer release()
		m.followRun(r, run)
	}()
	if supervision != nil && supervision.Defer {
		<-r.done
		m.slots.SetBacklog(true)
		host.Notify(m.dispatchCh)
	}
	return r, nil
}

// followRun returns when run has ended, only waits, or is detached by the shutdown.
func (m *Manager) followRun(r *ManagedRun, run backend.Run) {
	defer context.AfterFunc(m.ctx, run.Detach)()
	m.updateStats(func(s *Stats) { s.Active++ })
	r.report, r.err = run.Wait()
	m.updateStats(func(s *Stats) { s.Active-- })
	m.recordResult(r)
	switch {
	case r.err != nil || m.ctx.Err() != nil || !backend.IsActive(r.report.Summary):
	case m.Service.IsCluster() && r.report.Status != engine.Queued:
		m.trackDetached(r.ID)
	case r.report.Parked && r.report.Status == engine.Queued && r.report.Wake.IsZero():
		m.hasDeferred.Store(true)
	}
}

func (m *Manager) registerRun() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.ctx.Err(); err != nil {
		return fmt.Errorf("the server is stopping: %w", err)
	}
	m.active.Add(1)
	return nil
}

// Cancel cancels the run id. The hooks of a run without a process keep running until shutdown, even if the client disconnects.
func (m *Manager) Cancel(ctx context.Context, id string) error {
	return m.Service.Cancel(WithActor(m.ctx, GetActor(ctx)), id)
}

// Wait blocks until every run has finished or is detached.
func (m *Manager) Wait() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.active.Wait()
}
