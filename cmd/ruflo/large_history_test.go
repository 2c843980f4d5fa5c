package main

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestSoakLargeHistory logs durations and does not assert them, because they depend on the hardware.
func TestSoakLargeHistory(t *testing.T) {
	skipIfShort(t)
	files := map[string]string{"flow.star": `step("work", shell("echo hello"))`}
	large, runs := newSoakProject(t, files), selectSoakSize(40, 10000)
	startTime := time.Now()
	for range runs / 4 {
		for _, run := range []*process{large.startWithoutCleanup("run"), large.startWithoutCleanup("run"), large.startWithoutCleanup("run"), large.startWithoutCleanup("run")} {
			large.waitForExit(run, 0)
		}
	}
	t.Logf("%d runs, four at a time, took %v", runs, time.Since(startTime).Round(time.Second))
	if listed := strings.Count(large.runRuflo(0, "history", "--json", "--limit", strconv.Itoa(runs+1)), `"success"`); listed != runs {
		t.Fatalf("%d runs are listed, expected %d", listed, runs)
	}

	// Create one page of runs, so that history prints the same number of rows in both workspaces.
	small := newProject(t, files)
	for range 20 {
		small.runRuflo(0, "run")
	}
	compareCost(small, large, "history")
	compareCost(small, large, "run")

	before := large.measureDiskUsage()
	startTime = time.Now()
	large.runRuflo(0, "prune", "--keep", "0")
	elapsed, after := time.Since(startTime), large.measureDiskUsage()
	t.Logf("prune took %v, and the workspace from %d KiB to %d KiB", elapsed.Round(time.Millisecond), before>>10, after>>10)
	const reserve = 512 << 10
	if after-reserve > (before-reserve)/4 {
		t.Error("prune did not reclaim the disk space")
	}
	large.runRuflo(0, "run")
}

// startWithoutCleanup is like start, but registers no t.Cleanup, which would retain thousands of processes.
func (p project) startWithoutCleanup(args ...string) *process {
	p.t.Helper()
	command := exec.Command("ruflo", args...)
	command.Dir = p.dir
	started, err := startProcess(command)
	if err != nil {
		p.t.Fatal(err)
	}
	return started
}

// compareCost times command in both workspaces alternately, so that system load affects them equally.
func compareCost(small, large project, command string) {
	var times [2][]time.Duration
	var totals [2]time.Duration
	sampleCount := selectSoakSize(3, 101)
	for range sampleCount {
		for i, p := range []project{small, large} {
			startTime := time.Now()
			p.runRuflo(0, command)
			elapsed := time.Since(startTime)
			times[i], totals[i] = append(times[i], elapsed), totals[i]+elapsed
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	smallMedian, largeMedian := times[0][sampleCount/2], times[1][sampleCount/2]
	large.t.Logf("%s, median of %d: new %v, aged %v, ratio %.2f (of the means %.2f); peak memory: new %s, aged %s",
		command, sampleCount, smallMedian.Round(10*time.Microsecond), largeMedian.Round(10*time.Microsecond), largeMedian.Seconds()/smallMedian.Seconds(),
		totals[1].Seconds()/totals[0].Seconds(), small.measurePeakMemory(command), large.measurePeakMemory(command))
}

// measurePeakMemory returns the maximum RSS of command. It uses GNU time, because the rusage of a
// direct child includes the test process's RSS. A long soak repeats often enough to include a compaction.
func (p project) measurePeakMemory(command string) string {
	peak := 0
	for range selectSoakSize(1, 25) {
		timed := p.startShell("env time -o peak -f %M ruflo " + command)
		if timed.expectExit(0) != nil {
			return "unknown without GNU time"
		}
		kib, _ := strconv.Atoi(strings.TrimSpace(p.readFile("peak")))
		peak = max(peak, kib)
	}
	return strconv.Itoa(peak) + " KiB"
}

// measureDiskUsage returns the bytes allocated to the workspace's files and directories, as du does.
func (p project) measureDiskUsage() (bytes int64) {
	p.t.Helper()
	err := filepath.Walk(filepath.Join(p.dir, ".ruflo"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return bytes
}
