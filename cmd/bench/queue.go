package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// queuedFlow blocks the run that has the parameter gate until the file "go" exists.
const queuedFlow = `gate = param("gate", default = False)
step("one", shell("until [ -e go ]; do sleep 0.01; done" if gate else "/bin/true"))`

func benchQueue(b *bench) error {
	for _, queue := range []struct {
		name  string
		files map[string]string
	}{
		{"max_runs = 1", map[string]string{"project.star": "project(max_runs = 1)", "flow.star": queuedFlow}},
		{`overlap = "queue"`, map[string]string{"flow.star": `flow(overlap = "queue")` + "\n" + queuedFlow}},
	} {
		fmt.Printf("\ndraining one-step runs that are queued by %s\n", queue.name)
		runCounts := [2]int{100, 1000}
		var elapsedSamples, cpuSamples [2][]float64
		for round := range 2 * b.rounds {
			i := round % 2
			dir, err := b.createWorkloadDir(queue.files)
			if err != nil {
				return err
			}
			elapsed, cpu, err := b.measureDrain(dir, runCounts[i])
			if err != nil {
				return err
			}
			elapsedSamples[i], cpuSamples[i] = append(elapsedSamples[i], elapsed), append(cpuSamples[i], cpu)
		}
		var elapsed, cpu [2]float64
		for i, runCount := range runCounts {
			elapsed[i], cpu[i] = slices.Sorted(slices.Values(elapsedSamples[i]))[b.rounds/2], slices.Sorted(slices.Values(cpuSamples[i]))[b.rounds/2]
			fmt.Printf("  %4d runs: %.2f s, and %.2f s of the server's CPU\n", runCount, elapsed[i], cpu[i])
		}
		b.checkLimit("the time for 1,000 over that for 100", elapsed[1]/elapsed[0], 12)
		b.checkLimit("the same for CPU time", cpu[1]/cpu[0], 12)
	}
	return nil
}

// measureDrain queues runCount runs behind one that is blocked, and returns the seconds from its release until all have ended.
func (b *bench) measureDrain(dir string, runCount int) (elapsed, cpu float64, err error) {
	s, err := b.startServerIn(dir)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := errors.Join(s.startRuns(`{"flow": "flow", "params": {"gate": true}}`, 1), s.startRuns(`{"flow": "flow"}`, runCount)); err != nil {
		return 0, 0, err
	}
	// A start that waits for the end of its run needs no polling while the queue drains.
	command := s.buildCurlCommand("api/runs?wait=true", 1, "--data", `{"flow": "flow", "id": "final"}`)
	last := exec.Command(command[0], command[1:]...)
	if err := last.Start(); err != nil {
		return 0, 0, err
	}
	time.Sleep(time.Second)
	cpuBefore, cpuErr := s.readCPUSeconds()
	started := time.Now()
	err = errors.Join(cpuErr, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600), last.Wait())
	if elapsed = time.Since(started).Seconds(); err != nil {
		return 0, 0, err
	}
	cpuAfter, cpuErr := s.readCPUSeconds()
	return elapsed, cpuAfter - cpuBefore, errors.Join(cpuErr, s.waitForMetric(fmt.Sprintf(`ruflo_runs_ended_total{flow="flow",status="success"} %d`, runCount+2)))
}

func benchWaiting(b *bench) (err error) {
	const runCount = 10_000
	fmt.Printf("\na server with 10,000 runs that wait for a signal, or else a timer\n")
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": `step("approve", wait_for("approval"), timeout = "24h")`})
	if err != nil {
		return err
	}
	s, err := b.startServerIn(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.startRuns(`{"flow": "flow"}`, runCount); err != nil {
		return err
	}
	if err := s.waitForEmptyQueue(); err != nil {
		return err
	}
	time.Sleep(idlePeriod)
	descriptors, descriptorsErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Process.Pid))
	megabytes, err := s.readMegabytes()
	if err := errors.Join(err, descriptorsErr); err != nil {
		return err
	}
	b.checkLimit("MB", megabytes, 80)
	b.checkLimit("descriptors", float64(len(descriptors)), 100)
	return nil
}

// startRuns posts body runCount times, 16 concurrently.
func (s *serverProcess) startRuns(body string, runCount int) error {
	_, err := measureCommand(s.dir, s.buildCurlCommand("api/runs?steps=false", runCount, "--parallel", "--parallel-immediate", "--parallel-max", "16", "--data", body))
	return err
}

// waitForBody requests path until the response contains expected.
func (s *serverProcess) waitForBody(path, expected string) error {
	command := s.buildCurlCommand(path, 1)
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if body, err := exec.Command(command[0], command[1:]...).Output(); err != nil || strings.Contains(string(body), expected) {
			return err
		}
	}
	return fmt.Errorf("the response to %s does not contain %s", path, expected)
}

func (s *serverProcess) waitForMetric(line string) error { return s.waitForBody("metrics?", line+"\n") }

func (s *serverProcess) waitForEmptyQueue() error {
	return errors.Join(s.waitForBody("api/runs?status=queued&limit=1", "[]"), s.waitForMetric("ruflo_runs_active 0"))
}

// readCPUSeconds returns the CPU time of the server without its children. It requires Linux.
func (s *serverProcess) readCPUSeconds() (float64, error) {
	const ticksPerSecond, userTimeIndex = 100, 11
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	user, userErr := strconv.ParseFloat(fields[userTimeIndex], 64)
	system, systemErr := strconv.ParseFloat(fields[userTimeIndex+1], 64)
	return (user + system) / ticksPerSecond, errors.Join(userErr, systemErr)
}
