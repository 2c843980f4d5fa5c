// Package local is the back end that executes runs in this process and stores them in a workspace.
//
//   - [Open] returns the [Backend]. Its queries are in reader.go, starting and
//     resuming in start.go, and cancelling and signalling in control.go.
//   - A run is admitted (admission.go), passes the decider's tasks to goroutines
//     (run.go), commits its events in groups (journal.go), and watches for timers
//     and for requests from other processes (watch.go).
//   - A server's run is suspended when it only waits (suspension.go), and woken through queue.go.
//   - cache.go is the executor's view of the stored cache, and pools.go connects runs to the project's pools.
package local

import (
	"errors"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/store"
)

// Config locates a workspace and configures its run service.
type Config struct {
	runs.Config
	// Dir is the workspace directory. The first write creates it.
	Dir string
	// Domain is empty for the default domain.
	Domain string
	// Notice, if set, is called when another process holds the store for a long time.
	Notice func(text string)
}

// Backend is the back end for one domain of a workspace.
type Backend struct {
	store.Records
	service *runs.Service
	store   *store.Store
	// active holds the *run of each run that this process has claimed.
	active sync.Map
	// supervised maps the ID of each active run that has a backend.Supervision to its *run.
	supervised sync.Map
	resources  action.Resources
}

// Open creates nothing on disk.
func Open(config Config) (*Backend, error) {
	s, err := store.Open(config.Dir, config.Domain, config.Notice)
	if err != nil {
		return nil, err
	}
	d := &Backend{Records: s.Records, store: s}
	d.service = runs.NewService(d, config.Config)
	d.service.HashTable = artifact.NewHashTable(s.Cache.HashTablePath())
	return d, nil
}

func (d *Backend) Service() *runs.Service { return d.service }

// Store returns the store, in which a server also keeps its own records.
func (d *Backend) Store() *store.Store { return d.store }

// ClusterStorage is empty, because runs execute in this process.
func (d *Backend) ClusterStorage() string { return "" }

// Close detaches the active runs and closes the store.
func (d *Backend) Close() error {
	for key := range d.active.Range {
		// A parent detaches its own child runs, because it would otherwise treat that as a failure.
		if r := key.(*run); r.session.AncestorFlows == nil {
			r.Detach()
		}
	}
	for key := range d.active.Range {
		<-key.(*run).done
	}
	d.service.HashTable.Close()
	resourcesErr := make(chan error, 1)
	go func() { resourcesErr <- d.resources.Close() }()
	return errors.Join(d.store.Close(), <-resourcesErr)
}
