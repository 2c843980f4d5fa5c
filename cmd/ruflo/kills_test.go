package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
)

var successLinePattern = regexp.MustCompile(`success +(s\d+)`)

// TestSoakKills repeatedly kills and resumes a chain of steps, concurrently with other
// runs and a prune that are also killed. It counts only kills that reach a live process.
func TestSoakKills(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{
		"other.star": `step("work", shell('sleep 600 & echo x >"$RUFLO_OUT/x"'))`,
		"flow.star": `
last = []
for i in range(40):
    last = step("s%d" % i, shell("echo $RUFLO_STEP >>$RUFLO_RUN_ID.trace; sleep 600 &"), needs = last)
`})
	p.runRuflo(0, "run", "other.star")
	random, chain := rand.New(rand.NewPCG(8, 1)), killedChain{project: p}
	targets := []*killTarget{{name: "chains"}, {name: "one-step runs"}, {name: "one-step runs"}, {name: "prunes"}}
	kills, byName := 0, map[string]int{}
	for kills < selectSoakSize(40, 1000) {
		processes := []*process{chain.startOrResume(), p.start("run", "other.star"), p.start("run", "other.star"), p.start("prune", "other", "--keep", "1")}
		for i, started := range processes {
			time.AfterFunc(targets[i].chooseDelay(random), started.kill)
		}
		for i, started := range processes {
			if targets[i].waitForExit(p, started) {
				kills++
				byName[targets[i].name]++
			}
		}
		p.expectNoOrphans()
		chain.checkRecordedSteps(processes[0].stderr.String())
	}
	last := chain.startOrResume()
	p.waitForExit(last, 0)
	chain.checkRecordedSteps(last.stderr.String())
	t.Logf("%d kills %v; %d chains of 40 steps ended", kills, byName, chain.sequenceNumber)
}

// killTarget is a command that receives SIGKILL after a random delay.
type killTarget struct {
	name string
	// maxDelay adapts to the machine: it decreases if the process exits before the kill, and otherwise increases.
	maxDelay time.Duration
}

func (v *killTarget) chooseDelay(random *rand.Rand) time.Duration {
	v.maxDelay = cmp.Or(v.maxDelay, 100*time.Millisecond)
	return time.Duration(random.Int64N(int64(v.maxDelay)))
}

// waitForExit reports whether the process was killed. Otherwise it must have exited with status 0.
func (v *killTarget) waitForExit(p project, started *process) (killed bool) {
	p.t.Helper()
	if killed = started.expectExit(128+int(syscall.SIGKILL)) == nil; killed {
		v.maxDelay += v.maxDelay / 16
	} else {
		v.maxDelay -= v.maxDelay / 4
		p.waitForExit(started, 0)
	}
	if p.expectMessages(started); strings.Contains(started.stderr.String(), "the workspace") {
		p.t.Fatalf("%v: %s", started.Args, &started.stderr)
	}
	return killed
}

type killedChain struct {
	project
	sequenceNumber int
	recorded       bool
	// finished lists the steps that had succeeded when the trace file was traceOffset bytes long.
	finished    []string
	traceOffset int
}

func (c *killedChain) runID() string { return fmt.Sprintf("chain%dx", c.sequenceNumber) }

func (c *killedChain) startOrResume() *process {
	if c.recorded {
		return c.start("resume", c.runID())
	}
	return c.start("run", "--id", c.runID())
}

// checkRecordedSteps compares the killed process's stderr and trace file with the stored run.
func (c *killedChain) checkRecordedSteps(printed string) {
	c.t.Helper()
	var report view.Run
	if c.recorded = strings.Contains(c.runRuflo(0, "history", "flow.star", "--limit", "1", "--json"), c.runID()); c.recorded {
		report = c.showRun(c.runID())
	}
	trace := c.readFile(c.runID() + ".trace")
	for step := range strings.FieldsSeq(trace[c.traceOffset:]) {
		if slices.Contains(c.finished, step) {
			c.t.Fatalf("%s had finished, and ran again", step)
		}
	}
	acknowledged := c.finished
	for _, match := range successLinePattern.FindAllStringSubmatch(printed, -1) {
		acknowledged = append(acknowledged, match[1])
	}
	c.finished, c.traceOffset = nil, len(trace)
	for _, step := range report.Steps {
		if step.Status == "success" {
			c.finished = append(c.finished, step.Name)
		}
	}
	for _, step := range acknowledged {
		if !slices.Contains(c.finished, step) || !strings.Contains(trace, step+"\n") {
			c.t.Fatalf("%s was reported to have succeeded, but is not stored as successful, or never ran", step)
		}
	}
	if report.Status == "success" {
		*c = killedChain{project: c.project, sequenceNumber: c.sequenceNumber + 1}
	} else if c.recorded && report.Status != "interrupted" {
		c.t.Fatalf("a killed run is %s", report.Status)
	}
}
