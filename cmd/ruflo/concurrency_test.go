package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestSoakConcurrentCommands runs 32 processes per round in one workspace. The first receives
// SIGTSTP while it writes, and stays suspended until all the others have exited.
func TestSoakConcurrentCommands(t *testing.T) {
	skipIfShort(t)
	const steps, waiters = 8, 6
	p := newSoakProject(t, map[string]string{
		"old.star": `step("work", shell("true"))`,
		"busy.star": `
def again(last):
    if last == 1:
        return done(None)
    return step("look", shell("echo >>$RUFLO_RUN_ID.trace; test -e $RUFLO_RUN_ID.go && echo 1 || echo 0")).json

step("busy", loop(again, 0, limit = 400000))
`,
		"wait.star": `step("note", shell("echo $1 >>$RUFLO_RUN_ID.trace", args = [step("wait", wait_for("go")).value]))`,
		"flow.star": fmt.Sprintf(`
last = []
for i in range(%d):
    last = step("s%%d" %% i, shell("printf %%d >>$RUFLO_RUN_ID.trace" %% i), needs = last)
`, steps)})
	p.runRuflo(0, "run", "old.star")
	rounds, maxElapsed := selectSoakSize(1, 10), time.Duration(0)
	for round := range rounds {
		id := func(kind string, i int) string { return fmt.Sprintf("%s-%d-%dx", kind, round, i) }
		var processes []*process
		for i := range waiters {
			processes = append(processes, p.start("run", "wait.star", "--id", id("wait", i)))
		}
		for i := range waiters {
			p.waitForStatus(id("wait", i), "waiting")
		}
		busy := p.start("run", "busy.star", "--id", id("busy", 0))
		p.requireCondition("the busy run writes", func() bool { return len(p.readFile(id("busy", 0)+".trace")) > 2+round })
		startTime := time.Now()
		for i := range waiters {
			processes = append(processes, p.start("run", "--id", id("chain", i)), p.start("signal", id("wait", i), "go", "--data", fmt.Sprint(i)))
		}
		p.sendSignal(busy, syscall.SIGTSTP)
		processes = append(processes, p.start("history"))
		for i := range 3 {
			processes = append(processes, p.start("run", "old.star"), p.start("prune", "old", "--keep", "1"),
				p.start("show", id("busy", 0)), p.start("logs", id("wait", i), "--follow"))
		}
		for _, child := range processes {
			p.waitForExit(child, 0)
			p.expectMessages(child)
		}
		maxElapsed = max(maxElapsed, time.Since(startTime))
		p.requireCondition("the busy run is stopped", func() bool { return isProcessSuspended(busy.Process.Pid) })
		for i := range waiters {
			p.expectFile(id("wait", i)+".trace", fmt.Sprintln(i))
			p.expectFile(id("chain", i)+".trace", "01234567")
			p.waitForStatus(id("chain", i), "success")
		}
		p.writeFile(id("busy", 0)+".go", "")
		p.sendSignal(busy, syscall.SIGCONT)
		p.waitForExit(busy, 0)
	}
	p.expectNoOrphans()
	t.Logf("%d rounds of 32 processes; the slowest took %v", rounds, maxElapsed.Round(time.Millisecond))
}

// isProcessSuspended reports whether pid is suspended. Without /proc, it is true for any live process.
func isProcessSuspended(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil && isProcessAlive(pid) || strings.Contains(string(stat), ") T ")
}
