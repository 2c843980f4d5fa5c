package main

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

const blockingFlow = `
first = step("first", shell("echo ran >> count"))
stall = step("stall", shell("echo $$ > pid; test -e go || sleep 600"), needs = first)
step("tidy", shell("until test -e go; do sleep 0.05; done"), needs = stall, run_on = "always")
`

// startBlockingFlow starts blockingFlow, and returns the PID of its blocking step once that has started.
func startBlockingFlow(t *testing.T) (project, *process, int) {
	t.Helper()
	p := newProject(t, map[string]string{"flow.star": blockingFlow})
	running := p.start("run")
	p.requireCondition("the step runs", func() bool { return strings.HasSuffix(p.readFile("pid"), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(p.readFile("pid")))
	if err != nil {
		t.Fatal(err)
	}
	return p, running, pid
}

func TestKilledRunPrintsResumeCommand(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p, running, pid := startBlockingFlow(t)
	running.kill()
	run := p.showRun("last")
	if run.Status != engine.Interrupted {
		t.Errorf("the run is %s, expected interrupted", run.Status)
	}
	if shown := p.runRuflo(0, "show"); !strings.Contains(shown, "ruflo resume "+run.ID) {
		t.Errorf("show does not name the command:\n%s", shown)
	}
	p.requireCondition("the step's process has exited", func() bool { return !isProcessAlive(pid) })
	p.writeFile("go", "")
	p.runRuflo(0, "resume")
	if got := p.readFile("count"); got != "ran\n" {
		t.Errorf("the finished step was repeated: %q", got)
	}
}

func TestRepeatedSIGHUPDoesNotInterruptCleanup(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p, running, _ := startBlockingFlow(t)
	p.sendSignal(running, syscall.SIGHUP)
	p.requireCondition("the clean-up runs", func() bool { return p.showRun("last").Steps[2].Status == engine.Running })
	p.sendSignal(running, syscall.SIGHUP)
	p.writeFile("go", "")
	p.waitForExit(running, 130)
	if cleanupStep := p.showRun("last").Steps[2]; cleanupStep.Status != engine.Success {
		t.Errorf("the clean-up step is %s, expected success", cleanupStep.Status)
	}
}
