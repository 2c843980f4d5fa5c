package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// candidate is one program's implementation of a workload.
type candidate struct {
	name string
	// command runs in the workload's directory. The candidate is skipped if its program is not on PATH.
	command []string
	// before, if set, runs untimed before each round.
	before func() error
	// slow is true if the candidate runs only one round.
	slow bool
	target
}

// target contains the limits to check, or 0 for none. maxMegabytes applies to the candidate itself. For a
// peer, maxSlowdown limits ruflo's time divided by the peer's, and minSpeedup the inverse.
type target struct{ maxSlowdown, minSpeedup, maxMegabytes float64 }

// sample is the time and memory of one run, or the median of several.
type sample struct {
	elapsed time.Duration
	// megabytes is the peak resident size of any one process, or 0 if it is below that of the timer process.
	megabytes float64
}

// compareCandidates runs the candidates alternately, prints each one's time relative to the first, which
// is ruflo, and checks their targets.
func (b *bench) compareCandidates(title, dir string, candidates ...candidate) error {
	fmt.Printf("\n%s\n", title)
	samples := make([][]sample, len(candidates))
	for round := range b.rounds {
		for i, c := range candidates {
			if _, missing := exec.LookPath(c.command[0]); missing != nil || c.slow && round > 0 {
				continue
			}
			if c.before != nil {
				if err := c.before(); err != nil {
					return fmt.Errorf("%s, %s: %w", title, c.name, err)
				}
			}
			measurement, err := measureCommand(dir, c.command)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", title, c.name, err)
			}
			samples[i] = append(samples[i], measurement)
		}
	}
	medians := make([]sample, len(candidates))
	for i, c := range candidates {
		if samples[i] == nil {
			fmt.Printf("  %-22s not on PATH\n", c.name)
			continue
		}
		measurement := computeMedian(samples[i])
		medians[i] = measurement
		memory := ""
		if measurement.megabytes > 0 {
			memory = fmt.Sprintf("%.0f MB", measurement.megabytes)
		}
		fmt.Printf("  %-22s %10.1f ms %9s %8.2fx\n", c.name, measurement.elapsed.Seconds()*1000, memory,
			measurement.elapsed.Seconds()/medians[0].elapsed.Seconds())
	}
	for i, c := range candidates {
		if samples[i] != nil {
			b.checkTarget(c, medians[i], medians[0])
		}
	}
	return nil
}

func computeMedian(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return int(a.elapsed - b.elapsed) })
	middle := samples[len(samples)/2]
	for _, other := range samples {
		middle.megabytes = max(middle.megabytes, other.megabytes)
	}
	return middle
}

func (b *bench) checkLimit(label string, measured, limit float64) {
	b.recordTarget(measured <= limit, fmt.Sprintf("%s: %.2f, at most %g", label, measured, limit))
}

func (b *bench) checkTarget(c candidate, measured, ruflo sample) {
	speedup := measured.elapsed.Seconds() / ruflo.elapsed.Seconds()
	if c.maxSlowdown > 0 {
		b.checkLimit("ruflo's time over "+c.name+"'s", 1/speedup, c.maxSlowdown)
	}
	if c.minSpeedup > 0 {
		b.recordTarget(speedup >= c.minSpeedup, fmt.Sprintf("times faster than %s: %.2f, at least %g", c.name, speedup, c.minSpeedup))
	}
	if c.maxMegabytes > 0 {
		b.checkLimit(c.name+"'s MB", measured.megabytes, c.maxMegabytes)
	}
}

func (b *bench) recordTarget(met bool, text string) {
	if met {
		b.met++
		fmt.Println("  met     " + text)
	} else {
		b.missed++
		fmt.Println("  MISSED  " + text)
	}
}

const timerArgument = "-stopwatch"

// measureCommand times command from a new process of this program, because Linux includes the parent's memory in a
// child's peak resident size.
func measureCommand(dir string, command []string) (measurement sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return measurement, err
	}
	// Log to a file, as cron and CI do: a pipe's reader would compete for CPU.
	log, err := os.CreateTemp(dir, ".log-")
	if err != nil {
		return measurement, err
	}
	defer func() { _, _ = log.Close(), os.Remove(log.Name()) }()
	timer := exec.Command(self, append([]string{timerArgument}, command...)...)
	timer.Dir, timer.Stderr = dir, log
	timerOutput, err := timer.Output()
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		return measurement, fmt.Errorf("%w\n%s", err, output[max(len(output)-2000, 0):])
	}
	_, err = fmt.Fscan(bytes.NewReader(timerOutput), &measurement.elapsed, &measurement.megabytes)
	return measurement, err
}

func runUntimed(dir string, command ...string) error {
	_, err := measureCommand(dir, command)
	return err
}

func runTimer(command []string) int {
	child := exec.Command(command[0], command[1:]...)
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	if err := child.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	elapsed := time.Since(start)
	// The peak of a trivial program is the baseline that the timer process contributes.
	megabytes, baseline := readPeakMegabytes(child), exec.Command("true")
	if baseline.Run() == nil && megabytes <= readPeakMegabytes(baseline) {
		megabytes = 0
	}
	fmt.Println(int64(elapsed), megabytes)
	return 0
}

func readPeakMegabytes(process *exec.Cmd) float64 {
	peak := float64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		peak /= 1024 // macOS reports bytes, and Linux KiB
	}
	return peak / 1024
}
