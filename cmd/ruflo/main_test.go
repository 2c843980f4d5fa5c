package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/store"
)

// testTimeout limits every wait for a condition. It is generous because the machine may be overloaded.
const testTimeout = 2 * time.Minute

// TestMain builds the ruflo binary once and prepends its directory to PATH.
// If $RUFLO_TEST_BIN is set, it uses the binary in that directory instead.
func TestMain(m *testing.M) {
	if err := runWithBinary(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBinary(run func()) error {
	dir := os.Getenv("RUFLO_TEST_BIN")
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "ruflo-test-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, ".")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building ruflo: %w\n%s", err, out)
		}
	}
	if err := errors.Join(isolateEnvironment(), os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))); err != nil {
		return err
	}
	run()
	return nil
}

// isolateEnvironment removes the developer's workspace, cluster and signal settings from the test process.
func isolateEnvironment() error {
	for _, name := range []string{"RUFLO_DIR", "RUFLO_DOMAIN", "RUFLO_TEMPORAL", "RUFLO_PATH", "RUFLO_ARTIFACTS"} {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	// nohup and a script's "&" ignore these signals. A child process inherits SIG_IGN, but not a handler.
	for _, ignored := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(ignored) {
			signal.Notify(make(chan os.Signal, 1), ignored)
		}
	}
	workspace, err := store.Locate("", "", os.TempDir())
	if _, statErr := os.Stat(workspace); err == nil && statErr == nil {
		return fmt.Errorf("all tests would share the workspace %s; delete it, or set TMPDIR to another directory", workspace)
	}
	return err
}

// skipIfShort excludes a test that is slow or needs an external program from go test -short.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped with -short")
	}
}

// skipOutsideCI skips the test with reason, or fails it if CI=true.
func skipOutsideCI(t *testing.T, reason error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// process is a background child process. Read stdout and stderr only after it has exited.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	done           chan struct{}
}

func startProcess(command *exec.Cmd) (*process, error) {
	p := &process{Cmd: command, done: make(chan struct{})}
	command.Stdout, command.Stderr, command.WaitDelay = &p.stdout, &p.stderr, testTimeout
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // the status is read from ProcessState
		close(p.done)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// kill sends SIGKILL and waits for the process to exit.
func (p *process) kill() {
	_ = p.Process.Kill() // the process may have already exited
	<-p.done
}

// expectExit waits for the process and returns an error unless its exit status, 128+N after signal N, equals status.
func (p *process) expectExit(status int) error {
	name := strings.Join(p.Args, " ")
	select {
	case <-p.done:
	case <-time.After(2 * testTimeout):
		p.kill()
		return fmt.Errorf("%s did not exit before the timeout", name)
	}
	got := p.ProcessState.ExitCode()
	if wait, ok := p.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		got = 128 + int(wait.Signal())
	}
	if got != status {
		return fmt.Errorf("%s: exit status %d, expected %d", name, got, status)
	}
	return nil
}

// isProcessAlive reports whether pid exists and is not a zombie.
func isProcessAlive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !bytes.Contains(stat, []byte(") Z "))
	}
	return syscall.Kill(pid, 0) == nil
}
