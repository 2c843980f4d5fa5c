package alert

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
)

const (
	// tickInterval limits the delay until a write to a workspace, or a due check, is noticed.
	tickInterval = 250 * time.Millisecond
	// sweepInterval limits the delay until an interrupted run, or another process's pending alert, is noticed.
	sweepInterval = 30 * time.Second
	// errorRetryDelay is the delay before a check that failed is repeated.
	errorRetryDelay = 5 * time.Second
	// maxConcurrentDeliveries limits the flows whose alerts a server delivers at once.
	maxConcurrentDeliveries = 8
)

// MonitorConfig is the configuration of a Monitor.
type MonitorConfig struct {
	Runs      *runs.Service
	Schedules schedule.Store
	// Dir is the served directory. The servers of one directory share their position in the feed of finished runs.
	Dir string
	// IsServed reports whether a flow file is in the served directory, or in an earlier revision of it.
	IsServed func(file string) bool
	Log      zerolog.Logger
}

// Monitor raises and delivers the alerts of a server's flows. It reads nothing while none of their projects has on_alert.
type Monitor struct {
	MonitorConfig
	service *Service
	// newFlows has the argument of SetFlows until Watch takes it.
	newFlows atomic.Pointer[map[string]*registry.Entry]
	// hasMissed makes checkFlows due.
	hasMissed atomic.Bool
	wakeCh    chan struct{}
	// delivering has the name of each flow that has a goroutine in deliveries.
	delivering    sync.Map
	deliveries    sync.WaitGroup
	deliverySlots chan struct{}

	// The remaining fields belong to the goroutine of Watch.
	flows    map[string]*registry.Entry
	projects projectCache
	// hasAlerts is true if a flow's project has on_alert.
	hasAlerts bool
	// started is when the monitor was created, or hasAlerts was last false.
	started   time.Time
	cursor    *feedCursor
	lastWrite time.Time
	// fileStates is keyed by path, and interruptedSince by run ID.
	fileStates       map[string]*fileState
	interruptedSince map[string]time.Time
}

// check is a periodic task of a Monitor. run returns the delay until it is due again.
type check struct {
	run func(ctx context.Context) (time.Duration, error)
	due time.Time
}

func NewMonitor(config MonitorConfig) *Monitor {
	m := &Monitor{MonitorConfig: config, wakeCh: make(chan struct{}, 1), deliverySlots: make(chan struct{}, maxConcurrentDeliveries), fileStates: map[string]*fileState{}}
	m.service = &Service{Runs: config.Runs, OnDelivery: m.logDelivery}
	m.projects.service, m.started = m.service, config.Runs.Now().Round(0)
	return m
}

// SetFlows replaces the served flows. It does not block.
func (m *Monitor) SetFlows(flows map[string]*registry.Entry) {
	m.newFlows.Store(&flows)
	host.Notify(m.wakeCh)
}

// NotifyMissed makes the monitor read the schedule records. It does not block.
func (m *Monitor) NotifyMissed() {
	m.hasMissed.Store(true)
	host.Notify(m.wakeCh)
}

// Watch runs the checks until ctx is cancelled, and waits for the active deliveries.
func (m *Monitor) Watch(ctx context.Context) {
	defer m.deliveries.Wait()
	feed, flows, outboxes := &check{run: m.checkFeed}, &check{run: m.checkFlows}, &check{run: m.checkOutboxes}
	checks := []*check{feed, {run: m.checkFiles}, flows, {run: m.checkDeadlines}, {run: m.checkInterrupted}, outboxes}
	for m.waitForTick(ctx) {
		if m.loadNewFlows(ctx) {
			for _, c := range checks {
				c.due = time.Time{}
			}
		}
		if !m.hasAlerts {
			continue
		}
		if m.hasMissed.Swap(false) {
			flows.due = time.Time{}
		}
		// The check of flows needs the latest successes.
		if lastWrite := m.Runs.LastWrite(); !lastWrite.Equal(m.lastWrite) || !time.Now().Before(flows.due) {
			m.lastWrite, feed.due = lastWrite, time.Time{}
		}
		for _, c := range checks {
			if c == outboxes && m.service.hasChangedOutbox.Swap(false) || !time.Now().Before(c.due) {
				m.runCheck(ctx, c)
			}
		}
	}
}

func (m *Monitor) waitForTick(ctx context.Context) bool {
	var tick <-chan time.Time
	if m.hasAlerts {
		tick = time.After(tickInterval)
	}
	select {
	case <-ctx.Done():
	case <-m.wakeCh:
	case <-tick:
	}
	return ctx.Err() == nil
}

func (m *Monitor) runCheck(ctx context.Context, c *check) {
	start := time.Now()
	delay, err := c.run(ctx)
	if c.due = start.Add(min(delay, sweepInterval)); err != nil && ctx.Err() == nil {
		m.Log.Error().Msg("cannot check for alerts: " + err.Error())
		c.due = time.Now().Add(errorRetryDelay)
	}
}

// loadNewFlows applies the argument of SetFlows, if there is a new one, and evaluates the projects again.
func (m *Monitor) loadNewFlows(ctx context.Context) bool {
	flows := m.newFlows.Swap(nil)
	if flows == nil {
		return false
	}
	if !m.hasAlerts && m.flows != nil {
		m.started = m.Runs.Now().Round(0)
	}
	m.projects.invalidate()
	m.flows, m.hasAlerts = *flows, false
	for _, flow := range m.flows {
		m.hasAlerts = m.projects.findProject(ctx, flow.File).OnAlert != nil || m.hasAlerts
	}
	return true
}

// findTarget returns false unless flow, which was in file, is served and has alerts.
func (m *Monitor) findTarget(ctx context.Context, flow, file string) (target, bool) {
	if served := m.flows[flow]; served != nil {
		file = served.File
	} else if !m.IsServed(file) {
		return target{}, false
	}
	project := m.projects.findProject(ctx, file).Project
	return target{flow: flow, file: file, project: project}, project.OnAlert != nil
}

// checkOutboxes starts a goroutine for each flow that has an alert to deliver or to archive.
func (m *Monitor) checkOutboxes(ctx context.Context) (time.Duration, error) {
	records, err := m.service.listOutboxes(ctx)
	delay, now := sweepInterval, m.Runs.Now()
	for _, record := range records {
		t, hasAlerts := m.findTarget(ctx, record.Outbox[0].Flow, record.File)
		if _, due := record.findNextDelivery(now); hasAlerts && due.After(now) {
			delay = min(delay, due.Sub(now))
		} else if hasAlerts {
			m.startDelivery(ctx, t)
		}
	}
	return delay, err
}

func (m *Monitor) startDelivery(ctx context.Context, t target) {
	if _, isActive := m.delivering.LoadOrStore(t.flow, nil); isActive {
		return
	}
	m.deliveries.Go(func() {
		m.deliverySlots <- struct{}{}
		_, err := m.service.deliverDue(ctx, t.flow, t.project)
		if <-m.deliverySlots; err != nil && ctx.Err() == nil {
			m.Log.Error().Str("flow", t.flow).Msg("cannot deliver alerts: " + err.Error())
			_ = host.Sleep(ctx, errorRetryDelay) // an error means that the server is stopping
		}
		m.delivering.Delete(t.flow)
		m.service.hasChangedOutbox.Store(true)
	})
}

func (m *Monitor) logDelivery(alert Alert) {
	event := m.Log.Info()
	if alert.DeliveryError != "" {
		event = m.Log.Error().Str("reason", alert.DeliveryError)
	}
	event.Str("flow", alert.Flow).Str("kind", string(alert.Kind)).Msg("alert " + string(alert.Status))
}
