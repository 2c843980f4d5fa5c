// Package dbtest starts temporary PostgreSQL, PgBouncer, MariaDB and MySQL servers
// on loopback, for tests and benchmarks.
package dbtest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// Password is the password in every URL that this package returns.
const Password = "hunter2-of-the-database"

// ErrNotInstalled is returned if a server's programs are missing.
var ErrNotInstalled = errors.New("is not installed")

type Server struct {
	scheme, dir, port string
	account           *syscall.Credential
	process           *exec.Cmd
	stopSignal        syscall.Signal
	exited            chan struct{}
	admin             func(ctx context.Context, statement string) error
	databases         atomic.Int32
	// keepsRoot is true for a server whose programs only the current user may be able to read.
	keepsRoot bool
}

// StartPostgres starts PostgreSQL (Debian's postgresql) with settings as extra arguments, such as "--fsync=off".
func StartPostgres(settings ...string) (*Server, error) {
	initdb, err := findProgram("initdb", "/usr/lib/postgresql/*/bin")
	if err != nil {
		return nil, err
	}
	s := &Server{scheme: "postgres", stopSignal: syscall.SIGQUIT}
	s.admin = s.execPostgres
	return s, s.start(Password, func(data, passwordFile string) (install, serve []string) {
		install = []string{initdb, "-D", data, "-U", "ruflo", "--pwfile", passwordFile, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"}
		serve = []string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", data, "-h", "127.0.0.1", "-p", s.port, "-k", s.dir}
		return install, append(serve, settings...)
	})
}

func (s *Server) execPostgres(ctx context.Context, statement string) error {
	conn, err := pgconn.Connect(ctx, s.formatURL("postgres"))
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}

// StartPgBouncer starts PgBouncer, which Debian packages as pgbouncer, in front of postgres.
// It pools by transaction and resets a session after each, so no session setting survives.
func StartPgBouncer(postgres *Server) (*Server, error) {
	program, err := findProgram("pgbouncer", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	s := &Server{scheme: "postgres", stopSignal: syscall.SIGKILL}
	s.admin = s.execPostgres
	s.databases.Store(1_000_000) // so that its database names differ from those of postgres
	return s, s.start(fmt.Sprintf("%q %q\n", "ruflo", Password), func(_, userFile string) (install, serve []string) {
		configFile := filepath.Join(s.dir, "pgbouncer.ini")
		config := strings.Join([]string{"[databases]", "* = host=127.0.0.1 port=" + postgres.port,
			"[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + s.port, "unix_socket_dir =", "auth_type = scram-sha-256", "auth_file = " + userFile,
			"pool_mode = transaction", "server_reset_query_always = 1", "server_idle_timeout = 2", ""}, "\n")
		_ = os.WriteFile(configFile, []byte(config), 0o644) // PgBouncer reports a missing file
		return nil, []string{program, configFile}
	})
}

// StartMySQL starts MySQL 8 from the prefix $RUFLO_TEST_MYSQL, by default the one
// into which .ci/run installs it. A mysqld on PATH may be MariaDB's.
func StartMySQL() (*Server, error) {
	home, _ := os.UserHomeDir() // on an error, os.Stat fails below
	program := filepath.Join(cmp.Or(os.Getenv("RUFLO_TEST_MYSQL"), filepath.Join(home, ".cache/ruflo-ci-mysql")), "bin/mysqld")
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("%s %w", program, ErrNotInstalled)
	}
	s := &Server{scheme: "mysql", stopSignal: syscall.SIGKILL, keepsRoot: true}
	s.admin = s.execMySQL
	setup := "CREATE USER IF NOT EXISTS ruflo@'127.0.0.1' IDENTIFIED BY '" + Password + "';\nGRANT ALL ON *.* TO ruflo@'127.0.0.1' WITH GRANT OPTION;\n"
	return s, s.start(setup, func(data, initFile string) (install, serve []string) {
		common := []string{program, "--no-defaults", "--datadir=" + data, "--tmpdir=" + s.dir, "--skip-name-resolve", "--skip-log-bin",
			"--innodb-redo-log-capacity=16M", "--innodb-flush-method=nosync", "--performance-schema=OFF"}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		return slices.Concat(common, []string{"--initialize-insecure"}), slices.Concat(common, []string{"--bind-address=127.0.0.1", "--port=" + s.port,
			"--socket=" + filepath.Join(s.dir, "socket"), "--mysqlx=OFF", "--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci", "--init-file=" + initFile})
	})
}

// DataDir returns the data directory. For MySQL it contains the CA certificate, ca.pem.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

func (s *Server) execMySQL(ctx context.Context, statement string) error {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr, config.Logger = "ruflo", Password, "127.0.0.1:"+s.port, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	pool := sql.OpenDB(connector)
	_, err = pool.ExecContext(ctx, statement)
	return errors.Join(err, pool.Close())
}

// StartMariaDB starts MariaDB, which Debian packages as mariadb-server-core and mariadb-client-core.
func StartMariaDB() (*Server, error) {
	server, err := findProgram("mariadbd", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	installer, err := findProgram("mariadb-install-db", "/usr/bin")
	if err != nil {
		return nil, err
	}
	s := &Server{scheme: "mysql", stopSignal: syscall.SIGKILL}
	s.admin = s.execMySQL
	grant := "GRANT ALL ON *.* TO ruflo@'127.0.0.1' IDENTIFIED BY '" + Password + "';\n"
	return s, s.start(grant, func(data, initFile string) (install, serve []string) {
		common := []string{"--no-defaults", "--datadir=" + data, "--tmpdir=" + s.dir, "--innodb-log-file-size=16M", "--skip-name-resolve"}
		install = slices.Concat([]string{installer}, common, []string{"--skip-test-db"})
		serve = slices.Concat([]string{server}, common, []string{"--bind-address=127.0.0.1", "--port=" + s.port,
			"--socket=" + filepath.Join(s.dir, "socket"), "--init-file=" + initFile, "--character-set-server=utf8mb4"})
		return install, serve
	})
}

// findProgram searches PATH, then the directories that match dirPattern.
func findProgram(program, dirPattern string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return filepath.EvalSymlinks(path)
	}
	if paths, _ := filepath.Glob(filepath.Join(dirPattern, program)); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return "", fmt.Errorf("%s %w", program, ErrNotInstalled)
}

// start writes setup to a file, runs the install and serve commands, and waits until the server is ready.
func (s *Server) start(setup string, commands func(data, setupFile string) (install, serve []string)) (err error) {
	if s.dir, err = os.MkdirTemp("", "ruflo-"+s.scheme); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			err = errors.Join(fmt.Errorf("starting %s: %w\n%s", s.scheme, err, log), s.Stop())
		}
	}()
	setupFile := filepath.Join(s.dir, "setup")
	if err := errors.Join(s.dropPrivileges(), os.WriteFile(setupFile, []byte(setup), 0o644)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the server has its own descriptor
	data := s.DataDir()
	install, _ := commands(data, setupFile)
	if install != nil {
		if err := s.newCommand(install, log).Run(); err != nil {
			return err
		}
	}
	// The servers do not accept port 0, and another process can bind the selected port first.
	for range 5 {
		if err := s.selectPort(); err != nil {
			return err
		}
		_, serve := commands(data, setupFile)
		if err = s.launch(s.newCommand(serve, log)); !errors.Is(err, errExited) {
			break
		}
	}
	return err
}

var errExited = errors.New("the server has exited")

func (s *Server) launch(process *exec.Cmd) error {
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, make(chan struct{})
	go func() {
		_ = process.Wait() // the server is terminated by a signal
		close(s.exited)
	}()
	return s.awaitReady()
}

// dropPrivileges selects the user nobody as the owner of s.dir and the server, which cannot run as root.
func (s *Server) dropPrivileges() error {
	if os.Geteuid() != 0 || s.keepsRoot {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

func (s *Server) selectPort() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return listener.Close()
}

func (s *Server) newCommand(argv []string, log *os.File) *exec.Cmd {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	setParentDeathSignal(command.SysProcAttr, s.stopSignal)
	return command
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for {
		attemptCtx, stop := context.WithTimeout(ctx, 20*time.Second) // another process may be listening on the port
		err := s.admin(attemptCtx, "SELECT 1")
		stop()
		if err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-s.exited:
			return errExited
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (s *Server) formatURL(database string) string {
	return fmt.Sprintf("%s://ruflo:%s@127.0.0.1:%s/%s", s.scheme, Password, s.port, database)
}

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	return s.formatURL(name), s.admin(context.Background(), "CREATE DATABASE "+name)
}

// Stop terminates the server and deletes its files.
func (s *Server) Stop() error {
	if s.process != nil {
		_ = s.process.Process.Signal(s.stopSignal) // it may have exited
		<-s.exited
	}
	return os.RemoveAll(s.dir)
}
