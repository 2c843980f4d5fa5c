package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/browser"
)

// benchUI compares the time to open a small and a large run in the browser.
func benchUI(b *bench) (err error) {
	fmt.Println("\nopening a run in the browser, until one of its steps is displayed")
	window, err := browser.OpenChromium()
	if errors.Is(err, exec.ErrNotFound) {
		fmt.Println(" ", err)
		return nil
	} else if err != nil {
		return err
	}
	defer window.Close()
	s, err := b.startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := errors.Join(window.Navigate(s.url+"signin#token="+benchToken), browser.WaitUntil(window, `document.querySelector(".bar")`)); err != nil {
		return err
	}
	var medians []float64
	for _, stepCount := range []int{100, 100_000} {
		id := fmt.Sprintf("fan-%d", stepCount)
		if err := os.WriteFile(filepath.Join(s.dir, id+".star"), []byte(newFan("", stepCount).renderStarlark()), 0o644); err != nil {
			return err
		}
		if _, err := measureCommand(s.dir, []string{b.ruflo, "run", id + ".star", "--id", id}); err != nil {
			return err
		}
		samples := make([]sample, b.rounds)
		for i := range samples {
			if samples[i].elapsed, err = measureRunPage(window, s.url+"runs/"+id); err != nil {
				return err
			}
		}
		median := computeMedian(samples).elapsed.Seconds()
		fmt.Printf("  %d steps: %.2f s\n", stepCount, median)
		medians = append(medians, median)
	}
	b.checkLimit("100,000 steps against 100", medians[1]/medians[0], 3)
	return nil
}

// measureRunPage times a run's page from the request until a step of its first group is selected and displayed.
func measureRunPage(window *browser.Window, url string) (time.Duration, error) {
	start := time.Now()
	err := errors.Join(window.Navigate(url),
		browser.WaitUntil(window, `document.querySelector(".node.group").click() ?? true`),
		browser.WaitUntil(window, `document.querySelector(".member").click() ?? true`),
		browser.WaitUntil(window, `document.querySelector("aside .source")`))
	return time.Since(start), err
}
