// Package store implements a workspace: the history of runs in a [kv.DB], and logs, artifacts and
// locks as files. Any number of processes may use one workspace.
//
//   - Workspace: [Locate] finds it (locate.go) and [Open] returns a [Store] for one of its domains
//     (store.go). Helpers are in keys.go, project.go, encoders.go, files.go and errors.go.
//   - [Runs]: records, indexes and the feed of finished runs (runs.go), admission (admit.go, queue.go, queue_index.go), events (journal.go)
//     and inputs (inputs.go).
//   - [Locks] and [Claim]: liveness and notification (claim.go, watchdog.go, interruption.go).
//   - [Pools]: this process's use of shared pools (pools.go, poolclient.go), and their file (pooltable.go).
//   - [Signals] (signals.go), [Logs] (log.go), [Cache] (cache.go, cache_reader.go), [Flows] (flows.go), [Links]
//     (links.go), [Records] (records.go) and [Pruner] (prune.go).
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Format is the version of the workspace's layout and records.
const Format = 1

// DefaultDomain is the domain that is stored directly in the workspace directory.
const DefaultDomain = "default"

// Store is one domain of a workspace. It is safe for concurrent use, and creates no files before its first write.
type Store struct {
	Runs    Runs
	Locks   Locks
	Signals Signals
	Logs    Logs
	Cache   Cache
	Flows   Flows
	Links   Links
	Pruner  Pruner
	Pools   Pools
	Records Records

	workspace string
	// dir contains this domain's files.
	dir string
	db  *kv.DB

	createMu  sync.Mutex
	isCreated bool
}

// Open returns a domain of the workspace directory dir. notice, which may be nil, is called if another process
// holds the database for several seconds.
func Open(dir, domain string, notice func(text string)) (*Store, error) {
	workspace, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{workspace: workspace, dir: workspace}
	if domain != "" && domain != DefaultDomain {
		if err := engine.CheckName("domain", domain); err != nil {
			return nil, err
		}
		s.dir = filepath.Join(workspace, "domains", domain)
	}
	s.db = kv.New(s.dir, notice)
	s.Runs, s.Locks, s.Signals, s.Logs = Runs{s}, Locks{store: s}, Signals{s}, Logs{s}
	s.Cache, s.Flows, s.Links, s.Pruner = Cache{s}, Flows{s}, Links{s}, Pruner{s}
	s.Records = Records{s}
	s.Pools.store = s
	if _, err := s.readFormat(); err != nil {
		return nil, err
	}
	return s, nil
}

// Close releases the database. A later operation reacquires it.
func (s *Store) Close() error {
	s.Pools.close()
	s.Locks.watchdog.release()
	return s.wrapError(s.db.Close())
}

// Workspace returns the absolute path of the workspace directory.
func (s *Store) Workspace() string { return s.workspace }

// ArtifactDir returns the artifact directory of run id. It may not exist.
func (s *Store) ArtifactDir(id string) string { return s.path("artifacts", id) }

func (s *Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.dir}, parts...)...)
}

// readFormat reports whether the workspace exists, and rejects a format newer than Format.
func (s *Store) readFormat() (found bool, err error) {
	path := filepath.Join(s.workspace, "format")
	text, err := os.ReadFile(path)
	if err != nil {
		return false, s.wrapError(host.IgnoreNotExist(err))
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return false, s.wrapError(kv.Corruptf("%s does not contain a format version", path))
	}
	if format > Format {
		return false, fmt.Errorf("the workspace %s has format %d, which is newer than this ruflo supports (%d); upgrade ruflo, or select another workspace with --dir",
			s.workspace, format, Format)
	}
	return true, nil
}

// Create creates the workspace and the domain if they do not exist.
func (s *Store) Create() error {
	s.createMu.Lock()
	defer s.createMu.Unlock()
	if s.isCreated {
		return nil
	}
	found, err := s.readFormat()
	if err != nil {
		return err
	}
	if !found {
		err = s.createWorkspace()
	}
	for _, directory := range []string{"locks", "logs", "state"} {
		if err == nil {
			err = makePrivateDir(s.path(directory))
		}
	}
	s.isCreated = err == nil
	return s.wrapError(err)
}

// createWorkspace restricts the directory's permissions and adds a .gitignore, so it accepts an existing directory
// only if that is named DirName or has no visible files.
func (s *Store) createWorkspace() error {
	if err := makePrivateDir(s.workspace); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.workspace)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Base(s.workspace) == DirName || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "lost+found" {
			continue
		}
		// Another process may have created the workspace concurrently.
		if found, err := s.readFormat(); found || err != nil {
			return err
		}
		return fmt.Errorf("%s contains other files and is not a workspace; use a new or empty directory, such as %s",
			s.workspace, filepath.Join(s.workspace, DirName))
	}
	// On a mounted volume, another user may own the directory. The files in it are still private.
	if err := os.Chmod(s.workspace, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	ignore := filepath.Join(s.workspace, ".gitignore")
	if !host.Exists(ignore) {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(s.workspace, "format"), fmt.Appendf(nil, "%d\n", Format))
}

// Prepare opens an existing database for writing, so that this can overlap other work.
func (s *Store) Prepare() { s.db.Prepare() }

// LastWrite returns when a process last began or finished writing. It acquires no lock.
func (s *Store) LastWrite() time.Time { return s.db.LastWrite() }

func (s *Store) view(read func(*kv.Txn)) error { return s.wrapError(s.db.View(read)) }

func (s *Store) update(change func(*kv.Txn)) error {
	if err := s.Create(); err != nil {
		return err
	}
	return s.wrapError(s.db.Update(change))
}
