package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/workflow"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

type Config struct {
	Queues []string
	// Parallel is the maximum number of concurrent steps.
	Parallel int
	// Dir has the .env file for flows whose directory is not on this machine.
	Dir string
	// TrustDirectory treats any directory at a flow's path as the client's, not as a copy.
	TrustDirectory bool
	// Notify receives the lines for the worker's log. It is called concurrently.
	Notify func(line string)
}

// Worker executes tasks, and runs the workflows of its queues.
type Worker struct {
	*temporal.Connection
	options Config
	// name is also the name of the worker's own task queue.
	name string
	// slots contains one element for each running step.
	slots chan struct{}
	// drain ends when the worker must accept no more tasks.
	drain context.Context
	// hashes is shared by all runs, so that a worker reads an unchanged file once.
	hashes artifact.HashCache

	mu       sync.Mutex
	sessions map[cluster.Execution]*session
	// slotFreed is closed and replaced when a slot is released.
	slotFreed chan struct{}
}

func Open(ctx context.Context, config temporal.Config, options Config) (*Worker, error) {
	c, err := temporal.Connect(ctx, config, &sdkLogHandler{notify: options.Notify})
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it is only for display
	return &Worker{
		Connection: c, options: options, name: fmt.Sprintf("%s-worker-%s-%s", c.Prefix, host, rand.Text()[:8]),
		slots: make(chan struct{}, options.Parallel), sessions: map[cluster.Execution]*session{}, slotFreed: make(chan struct{}),
	}, nil
}

// Serve accepts tasks until drain ends, and then finishes the running steps. If kill
// ends too, it kills them, and another worker retries them.
func (w *Worker) Serve(drain, kill context.Context) error {
	defer w.Client.Close()
	w.drain = drain
	pollers, err := w.newPollers()
	if err != nil {
		return err
	}
	for _, poller := range pollers {
		if err := poller.Start(); err != nil {
			return fmt.Errorf("cannot poll %s: %w", w.Address, err)
		}
		defer poller.Stop()
	}
	w.options.Notify(fmt.Sprintf("Serving %q in domain %s at %s, %d steps at a time. Artifacts are in %s.",
		w.options.Queues, w.Domain, w.Address, w.options.Parallel, w.Archive))
	for drain.Err() == nil {
		w.checkSessions()
		_ = host.Sleep(drain, protocol.HeartbeatInterval/4) // the loop condition checks the cancellation
	}
	// It runs for one more second to record the outcomes, in case there is no other worker.
	for deadline := time.Now(); kill.Err() == nil; _ = host.Sleep(kill, 50*time.Millisecond) {
		if w.checkSessions() > 0 {
			deadline = time.Now().Add(time.Second)
		} else if !time.Now().Before(deadline) {
			break
		}
	}
	var group sync.WaitGroup
	for _, s := range w.listSessions() {
		group.Go(func() { s.shutDown(true) })
	}
	group.Wait()
	return nil
}

func (w *Worker) isDraining() bool { return w.drain.Err() != nil }

func (w *Worker) newPollers() ([]worker.Worker, error) {
	// Workflow state is stored in Temporal, so a short stop timeout is safe.
	baseOptions := worker.Options{DisableWorkflowWorker: true, MaxHeartbeatThrottleInterval: protocol.HeartbeatInterval, WorkerStopTimeout: protocol.HeartbeatInterval, BuildID: "ruflo"} //nolint:staticcheck // or the SDK hashes the binary
	ownQueue, records := worker.New(w.Client, w.name, baseOptions), worker.New(w.Client, w.Prefix.FormatRecordQueue(), baseOptions)
	ownQueue.RegisterActivityWithOptions(w.handleWatch, activity.RegisterOptions{Name: protocol.WatchActivity})
	ownQueue.RegisterActivityWithOptions(w.handleStop, activity.RegisterOptions{Name: protocol.StopActivity})
	ownQueue.RegisterActivityWithOptions(w.handleFetchSensitive, activity.RegisterOptions{Name: protocol.FetchSensitiveActivity})
	records.RegisterActivityWithOptions(w.handleRecord, activity.RegisterOptions{Name: protocol.RecordActivity})
	records.RegisterActivityWithOptions(w.handleAdmit, activity.RegisterOptions{Name: protocol.AdmitActivity})
	records.RegisterActivityWithOptions(w.handlePermits, activity.RegisterOptions{Name: protocol.PermitActivity})
	records.RegisterActivityWithOptions(w.handleWatchOwners, activity.RegisterOptions{Name: protocol.WatchOwnersActivity})
	pollers := []worker.Worker{ownQueue, records}
	for _, queue := range w.options.Queues {
		options := baseOptions
		options.DisableWorkflowWorker, options.StickyScheduleToStartTimeout = false, protocol.HeartbeatInterval
		options.DeadlockDetectionTimeout = protocol.MaxWorkflowTaskTimeout
		var err error
		if options.Tuner, err = w.newTuner(); err != nil {
			return nil, err
		}
		steps := worker.New(w.Client, w.Prefix.FormatTaskQueue(queue), options)
		workflow.Register(steps, w.Prefix)
		steps.RegisterActivityWithOptions(w.handleOffer, activity.RegisterOptions{Name: protocol.OfferActivity})
		pollers = append(pollers, steps)
	}
	return pollers, nil
}

func (w *Worker) listSessions() []*session {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.sessions))
}

// checkSessions calls checkLeases on each session, and returns the total number of jobs.
func (w *Worker) checkSessions() (tasks int) {
	for _, s := range w.listSessions() {
		tasks += s.checkLeases()
	}
	return tasks
}

func (w *Worker) logWarning(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		w.options.Notify(err.Error())
	}
}
