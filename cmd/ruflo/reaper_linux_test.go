package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// startAsInit starts ruflo as PID 1 of a new PID namespace with its own /proc.
func startAsInit(p project, args ...string) *process {
	p.t.Helper()
	newCommand := func(argv ...string) *exec.Cmd {
		command := exec.Command("sh", append([]string{"-c", `mount -t proc proc /proc && exec "$@"`, "sh"}, argv...)...)
		command.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return command
	}
	if output, err := newCommand("true").CombinedOutput(); err != nil {
		skipOutsideCI(p.t, fmt.Errorf("cannot create a PID namespace: %w: %s", err, output))
	}
	return p.startCommand(newCommand(append([]string{"ruflo"}, args...)...))
}

func TestInitReapsOrphansAndKeepsExitStatuses(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{"flow.star": `
orphans = step("orphans", shell("for i in 1 2 3; do (sleep 0.1 & echo $! >>pids); done"))
step("reaped", shell("for pid in $(cat pids); do while [ -e /proc/$pid ]; do sleep 0.05; done; done"), needs = orphans, timeout = "1m")
step("status", shell("exit 7"))
`})
	p.waitForExit(startAsInit(p, "run", "--id", "init"), 1)
	if output := p.runRuflo(0, "show", "init"); !strings.Contains(output, "exit code 7") || strings.Contains(output, "timed out") {
		t.Errorf("expected only the step that exits with 7 to fail:\n%s", output)
	}
}

func TestInitForwardsSignals(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newProject(t, map[string]string{
		"flow.star": `step("wait", shell("trap 'echo TERM >>signals; exit' TERM; echo >started; sleep 600 & wait"))`,
	})
	started := startAsInit(p, "run")
	p.requireCondition("the step has started", func() bool { return p.readFile("started") != "" })
	if err := started.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.waitForExit(started, 130) // the status of a cancelled run
	p.expectFile("signals", "TERM\n")
}
