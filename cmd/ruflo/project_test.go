package main

import (
	"encoding/json/v2"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

// project is a temporary directory in which a test runs ruflo.
type project struct {
	t   *testing.T
	dir string
}

// newProject creates a temporary directory with files, which maps paths to contents.
func newProject(t *testing.T, files map[string]string) project {
	t.Helper()
	p := project{t, t.TempDir()}
	for path, content := range files {
		p.writeFile(path, content)
	}
	return p
}

func (p project) writeFile(path, content string) {
	p.t.Helper()
	path = filepath.Join(p.dir, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		p.t.Fatal(err)
	}
}

// readFile returns the content of path, or "" if it does not exist.
func (p project) readFile(path string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, path))
	return string(content)
}

// start runs ruflo in the background. It is killed when the test ends.
func (p project) start(args ...string) *process {
	p.t.Helper()
	return p.startCommand(exec.Command("ruflo", args...))
}

func (p project) startCommand(command *exec.Cmd) *process {
	p.t.Helper()
	command.Dir = p.dir
	started, err := startProcess(command)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(started.kill)
	return started
}

// runRuflo runs ruflo with args, checks its exit status and returns its stdout.
func (p project) runRuflo(status int, args ...string) string {
	p.t.Helper()
	return p.waitForExit(p.start(args...), status)
}

// waitForExit waits for the started process, checks its exit status and returns its stdout.
func (p project) waitForExit(started *process, status int) string {
	p.t.Helper()
	if err := started.expectExit(status); err != nil {
		p.t.Fatalf("%v\n%s%s", err, &started.stdout, &started.stderr)
	}
	return started.stdout.String()
}

// showRun returns the parsed output of "ruflo show --json" for run.
func (p project) showRun(run string) (report view.Run) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.runRuflo(0, "show", run, "--json")), &report); err != nil {
		p.t.Fatal(err)
	}
	return report
}

// requireCondition fails the test unless condition returns true within testTimeout.
func (p project) requireCondition(description string, condition func() bool) {
	p.t.Helper()
	if !waitUntil(condition) {
		p.t.Fatalf("timed out waiting until %s", description)
	}
}

func waitUntil(condition func() bool) bool {
	deadline := time.Now().Add(testTimeout)
	for interval := 5 * time.Millisecond; !condition(); interval = min(2*interval, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}

// waitForGoFile is a shell command that blocks until the file "go" exists.
const waitForGoFile = `until [ -e go ]; do sleep 0.05; done`

func (p project) waitForStatus(run, status string) {
	p.t.Helper()
	p.requireCondition("run "+run+" is "+status, func() bool {
		return strings.Contains(p.runRuflo(0, "history", "--status", status, "--json"), `"`+run+`"`)
	})
}

func (p project) expectFile(path, expected string) {
	p.t.Helper()
	if got := p.readFile(path); got != expected {
		p.t.Errorf("%s contains %q, expected %q", path, got, expected)
	}
}

// startShell runs a shell command in the background. It is killed when the test ends.
func (p project) startShell(script string) *process {
	p.t.Helper()
	return p.startCommand(exec.Command("sh", "-c", script))
}

var stackTrace = regexp.MustCompile(`goroutine \d+|panic|fatal error|\.go:\d+`)

// expectMessages checks that the output of the exited process contains no stack trace and every expected string.
func (p project) expectMessages(exited *process, expectedMessages ...string) {
	p.t.Helper()
	printed := exited.stdout.String() + exited.stderr.String()
	if stackTrace.MatchString(printed) {
		p.t.Fatalf("%v printed a stack trace:\n%s", exited.Args, printed)
	}
	for _, expected := range expectedMessages {
		if !strings.Contains(printed, expected) {
			p.t.Fatalf("%v did not print %q:\n%s", exited.Args, expected, printed)
		}
	}
}

// expectOutput runs ruflo with args, and checks its exit status and that its output contains expected.
func (p project) expectOutput(status int, expected string, args ...string) {
	p.t.Helper()
	started := p.start(args...)
	p.waitForExit(started, status)
	p.expectMessages(started, expected)
}

// expectNoOrphans waits until no process has its working directory (a step) or an
// open file (a watchdog) inside p.dir. It requires /proc.
func (p project) expectNoOrphans() {
	p.t.Helper()
	var orphan string
	if !waitUntil(func() bool { orphan = p.findProcess(); return orphan == "" }) {
		p.t.Fatalf("found an orphaned process: %s", orphan)
	}
}

func (p project) findProcess() string {
	for _, pattern := range []string{"/proc/[0-9]*/cwd", "/proc/[0-9]*/fd/[3-9]"} {
		links, _ := filepath.Glob(pattern)
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target+"/", p.dir+"/") {
				return link + " is " + target
			}
		}
	}
	return ""
}

func (p project) sendSignal(running *process, signal syscall.Signal) {
	p.t.Helper()
	if err := running.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}
