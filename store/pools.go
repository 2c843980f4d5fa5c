package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	poolsDir, poolTableName = "pools", "table"
	// maxPoolSleep makes a wake time follow the wall clock, because the monotonic clock stops during a suspend.
	maxPoolSleep = time.Minute
	// poolRetryDelay follows an update that failed.
	poolRetryDelay = time.Second
)

// Pools is this process's access to the shared pools of a project.
//
// The owner of a permit is the process's watchdog lock, so the permit ends exactly when the process and its steps
// have. A waiter's process blocks on the locks of the owners ahead of it, and on a FIFO to which the others write.
type Pools struct {
	store *Store
	mu    sync.Mutex
	// clients is indexed by the directory of the table.
	clients map[string]*poolClient
}

// selectStore returns the store with the pools of the project at root. A workspace
// in a subdirectory of the project uses that of its root, which need not exist.
func (p *Pools) selectStore(root string) (*Store, error) {
	workspace := p.store.workspace
	if root == "" || filepath.Base(workspace) != DirName || !strings.HasPrefix(filepath.Dir(workspace), root+"/") {
		return p.store, nil
	}
	domain := ""
	if p.store.dir != workspace {
		domain = filepath.Base(p.store.dir)
	}
	return Open(filepath.Join(host.FindWorkspaceParent(root, root), DirName), domain, nil)
}

// Read returns the table of the project at root, and its dead owners. It creates no file.
func (p *Pools) Read(root string) (_ *admission.SharedTable, dead []string, err error) {
	s, err := p.selectStore(root)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(s.path(poolsDir, poolTableName))
	if err != nil {
		return new(admission.SharedTable), nil, s.wrapError(host.IgnoreNotExist(err))
	}
	defer file.Close()
	stored := poolTableFile{file: file}
	if err := errors.Join(lockFile(file, syscall.LOCK_SH), stored.read()); err != nil {
		return nil, nil, s.wrapError(err)
	}
	return stored.table, listDeadOwners(s.path(poolsDir), stored.table), nil
}

// listDeadOwners checks each owner, which is the path of a watchdog lock relative to dir.
func listDeadOwners(dir string, table *admission.SharedTable) []string {
	return slices.DeleteFunc(table.ListOwners(), func(owner string) bool {
		isDead, _ := probeOwner(filepath.Join(dir, owner), syscall.LOCK_NB) // a waiter checks again
		return !isDead
	})
}

// probeOwner reports whether the watchdog lock at path is free. It waits for that unless flags is LOCK_NB.
func probeOwner(path string, flags int) (isDead bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist), err
	}
	defer file.Close()
	err = lockFile(file, syscall.LOCK_SH|flags)
	return err == nil, err
}

// PoolSession sends the changes of one run, and receives their answers.
type PoolSession struct {
	client  *poolClient
	run     string
	deliver func([]admission.Answer, error)
	// answers are those of the latest delivery.
	answers []admission.Answer
}

// Join returns a session for run, whose project is at root. deliver is called on another
// goroutine whenever the answers to the run's requests change, or the table cannot be written.
func (p *Pools) Join(root, run string, deliver func([]admission.Answer, error)) (*PoolSession, error) {
	s, err := p.selectStore(root)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	client := p.clients[s.dir]
	if client == nil {
		if client, err = p.openClient(s); err != nil {
			return nil, s.wrapError(err)
		}
		if p.clients == nil {
			p.clients = map[string]*poolClient{}
		}
		p.clients[s.dir] = client
	}
	session := &PoolSession{client: client, run: run, deliver: deliver}
	client.mu.Lock()
	defer client.mu.Unlock()
	client.sessions[run] = session
	return session, nil
}

// Send queues changes, and does not wait for the table.
func (s *PoolSession) Send(changes []admission.Change) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.client.pending.Changes = append(s.client.pending.Changes, changes...)
	host.Notify(s.client.wakeCh)
}

// Close returns once the queued changes have been written, or that has failed. No delivery follows it.
func (s *PoolSession) Close() {
	c, done := s.client, make(chan struct{})
	c.mu.Lock()
	delete(c.sessions, s.run)
	c.flushWaiters = append(c.flushWaiters, done)
	c.mu.Unlock()
	host.Notify(c.wakeCh)
	<-done
}

// close stops the clients. Their sessions must be closed.
func (p *Pools) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		close(client.closeCh)
		<-client.doneCh
	}
	p.clients = nil
}

func (p *Pools) openClient(s *Store) (*poolClient, error) {
	dir := s.path(poolsDir)
	if err := errors.Join(s.Create(), makePrivateDir(dir)); err != nil {
		return nil, err
	}
	lock, err := p.store.Locks.watchdog.acquire(p.store.path("locks"))
	if err != nil {
		return nil, err
	}
	// A relative path is also valid in a container that mounts the project elsewhere.
	owner, err := filepath.Rel(dir, lock.Name())
	if err != nil {
		return nil, err
	}
	return startPoolClient(dir, owner, s.wrapError)
}
