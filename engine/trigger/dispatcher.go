package trigger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/eventqueue"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// maintenanceInterval is the interval at which subscriptions are renewed and expired receipts deleted.
const maintenanceInterval = 6 * time.Hour

// Dispatcher queues the events of the served flows' triggers, and starts their runs.
type Dispatcher struct {
	manager *runs.Manager
	service *runs.Service
	queue   eventqueue.Queue
	log     zerolog.Logger
	ctx     context.Context
	// flowsChanged wakes followFeed.
	flowsChanged chan struct{}
	goroutines   sync.WaitGroup

	mu    sync.Mutex
	flows map[string]*registry.Entry
	// unsubscribedSince is the time of the earliest call of SetFlows that the subscriptions do not reflect, or zero.
	unsubscribedSince time.Time
	watchers          map[string]*flowWatcher
}

// NewDispatcher returns a Dispatcher that starts runs through manager until ctx is cancelled.
func NewDispatcher(ctx context.Context, manager *runs.Manager, log zerolog.Logger) *Dispatcher {
	d := &Dispatcher{
		manager: manager, service: manager.Service, queue: manager.Service.Events(), log: log, ctx: ctx,
		flowsChanged: make(chan struct{}, 1), watchers: map[string]*flowWatcher{},
	}
	d.goroutines.Go(d.followFeed)
	d.goroutines.Go(d.maintainRecords)
	return d
}

// SetFlows starts and stops watchers to match flows.
func (d *Dispatcher) SetFlows(flows map[string]*registry.Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	for name, watcher := range d.watchers {
		if flows[name] != watcher.flow {
			watcher.stop()
			delete(d.watchers, name)
		}
	}
	for name, flow := range flows {
		if len(flow.Triggers) > 0 && d.watchers[name] == nil {
			d.watchers[name] = d.startWatcher(flow)
		}
	}
	d.flows = flows
	d.requestSubscriptions()
}

// requestSubscriptions makes followFeed update the subscriptions. The caller must hold d.mu.
func (d *Dispatcher) requestSubscriptions() {
	if d.unsubscribedSince.IsZero() {
		d.unsubscribedSince = d.service.Now()
	}
	host.Notify(d.flowsChanged)
}

// Wait blocks until all goroutines have exited after the context is cancelled.
func (d *Dispatcher) Wait() {
	d.mu.Lock() // waits for a SetFlows that began before the cancellation
	d.watchers = map[string]*flowWatcher{}
	d.mu.Unlock()
	d.goroutines.Wait()
}

// findWatcher returns the watcher of flow, or nil, and its entry if it is served.
func (d *Dispatcher) findWatcher(flow string) (*flowWatcher, *registry.Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.watchers[flow], d.flows[flow]
}

// IsServed reports whether the last call of SetFlows had flow.
func (d *Dispatcher) IsServed(flow string) bool {
	_, entry := d.findWatcher(flow)
	return entry != nil
}

// followFeed converts finished runs to events. It does not read the storage while no served flow has a trigger.flow.
func (d *Dispatcher) followFeed() {
	lastError := ""
	for writes, isPolling := newWriteWatcher(d.service), false; ; {
		if isPolling {
			_ = writes.wait(d.ctx, d.flowsChanged, maxWriteWait) // the error of ctx is checked below
		} else {
			select {
			case <-d.flowsChanged:
			case <-d.ctx.Done():
			}
		}
		hasSubscriptions, err := d.consumeFeed()
		if d.ctx.Err() != nil {
			return
		}
		if message := formatError(err); message != lastError {
			if lastError = message; err != nil {
				d.log.Error().Msg("cannot read the finished runs for trigger.flow: " + message)
			}
		}
		isPolling = hasSubscriptions || err != nil
	}
}

func (d *Dispatcher) consumeFeed() (hasSubscriptions bool, _ error) {
	d.mu.Lock()
	flows, since := d.flows, d.unsubscribedSince
	d.unsubscribedSince = time.Time{}
	d.mu.Unlock()
	// The feed is consumed first, so that an edited trigger still yields the events from before its edit.
	notified, err := d.queue.ConsumeFeed(d.ctx)
	for _, flow := range notified {
		if watcher, _ := d.findWatcher(flow); watcher != nil {
			host.Notify(watcher.wakeCh)
		}
	}
	triggers := map[string][]engine.TriggerSpec{}
	for name, flow := range flows {
		if flow.Err == nil {
			triggers[name] = flow.Triggers
		}
		hasSubscriptions = hasSubscriptions || slices.ContainsFunc(flow.Triggers, func(spec engine.TriggerSpec) bool { return spec.Kind == engine.TriggerFlow })
	}
	if err == nil && !since.IsZero() {
		err = d.queue.SetSubscriptions(d.ctx, triggers, d.IsServed, since)
	}
	if err != nil && !since.IsZero() {
		d.mu.Lock()
		d.unsubscribedSince = since
		d.mu.Unlock()
	}
	return hasSubscriptions, err
}

func (d *Dispatcher) maintainRecords() {
	// The first pass is early, because a server may be restarted more often than maintenanceInterval.
	for delay := 10 * time.Minute; host.Sleep(d.ctx, delay) == nil; delay = maintenanceInterval {
		d.mu.Lock()
		d.requestSubscriptions()
		d.mu.Unlock()
		if err := d.queue.DeleteExpiredReceipts(d.ctx); err != nil && d.ctx.Err() == nil {
			d.log.Error().Msg("cannot delete the expired receipts of events: " + err.Error())
		}
	}
}
