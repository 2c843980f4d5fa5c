package dbtest

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

type Kind string

// The databases that ruflo supports. PgBouncer is PostgreSQL behind that pooler.
const (
	SQLite    Kind = "sqlite"
	Postgres  Kind = "postgres"
	PgBouncer Kind = "pgbouncer"
	MariaDB   Kind = "mariadb"
	MySQL     Kind = "mysql"
)

// Suite runs tests on every database, and starts each server on first use. The zero value is valid.
type Suite struct {
	mu      sync.Mutex
	servers map[Kind]*Server
}

// RunOnEach runs test on SQLite, PostgreSQL and MariaDB, with the URL of an empty database.
func (s *Suite) RunOnEach(t *testing.T, test func(t *testing.T, kind Kind, url string)) {
	for _, kind := range []Kind{SQLite, Postgres, MariaDB} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind, s.CreateDatabase(t, kind)) })
	}
}

func (s *Suite) CreateDatabase(t *testing.T, kind Kind) string {
	t.Helper()
	if kind == SQLite {
		return "sqlite:" + filepath.Join(t.TempDir(), "test.db")
	}
	url, err := s.Server(t, kind).NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// Server returns the running server of this kind. The test is skipped with -short.
// If the server is not installed it is skipped too, or fails with CI=true.
func (s *Suite) Server(t *testing.T, kind Kind) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a database server")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	server, err := s.startServer(kind)
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return server
}

// startServer starts the server unless it is running. The caller holds s.mu.
func (s *Suite) startServer(kind Kind) (server *Server, err error) {
	if server = s.servers[kind]; server != nil {
		return server, nil
	}
	switch kind {
	case Postgres:
		server, err = StartPostgres("--fsync=off")
	case PgBouncer:
		if server, err = s.startServer(Postgres); err == nil {
			server, err = StartPgBouncer(server)
		}
	case MariaDB:
		server, err = StartMariaDB()
	default:
		server, err = StartMySQL()
	}
	if err != nil {
		return nil, err
	}
	if s.servers == nil {
		s.servers = map[Kind]*Server{}
	}
	s.servers[kind] = server
	return server, nil
}

// Stop terminates the servers that were started.
func (s *Suite) Stop() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		err = errors.Join(err, server.Stop())
	}
	clear(s.servers)
	return err
}
