package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

// longLoop has more iterations than the event limit of one Temporal history.
const longLoop = `step("count", loop(lambda n: done(n) if n == 52000 else n + 1, 0, limit = 60000))`

// clusterSlots is the concurrency limit of each worker.
const clusterSlots = 16

func benchCluster(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{
		"chain.star": newLayers("", 200, 1).renderStarlark(), "fan.star": newFan("", 1000).renderStarlark(), "wide.star": newFan("", 10_000).renderStarlark(), "loop.star": longLoop,
	})
	if err != nil {
		return err
	}
	server, err := devserver.Temporal(dir)
	if errors.Is(err, exec.ErrNotFound) {
		fmt.Println("\ncluster: temporal is not on PATH")
		return nil
	} else if err != nil {
		return err
	}
	defer server.Kill()
	ruflo := func(arguments ...string) []string {
		return append([]string{b.ruflo, "--temporal", server.Address, "--artifacts", filepath.Join(dir, "shared")}, arguments...)
	}
	arguments := ruflo("worker", "--parallel", strconv.Itoa(clusterSlots))
	worker := exec.Command(arguments[0], arguments[1:]...)
	if err := worker.Start(); err != nil {
		return err
	}
	defer func() { _, _ = worker.Process.Signal(os.Interrupt), worker.Wait() }()
	stop, err := servePlain(server.Address)
	if err != nil {
		return err
	}
	defer stop()
	return b.compareCluster(dir, server.Address, ruflo)
}

func (b *bench) compareCluster(dir, address string, ruflo func(...string) []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, workload := range []struct{ title, shape, steps string }{{"chain of 200", "chain", "200"}, {"fan of 1,000", "fan", "1000"}} {
		err := b.compareCandidates(workload.title+" on Temporal", dir,
			// The plain workflow schedules all its activities concurrently, so ruflo gets the same limit.
			candidate{name: "ruflo", command: ruflo("run", workload.shape+".star", "--parallel", workload.steps)},
			candidate{name: "ruflo, 16 at a time", command: ruflo("run", workload.shape+".star", "--parallel", "16"), slow: true},
			candidate{name: "plain activities", command: []string{self, plainArgument, address, workload.shape, workload.steps}, slow: workload.shape == "chain", minSpeedup: 2})
		if err != nil {
			return err
		}
	}
	if err := b.compareCandidates("fan of 10,000 on Temporal, all at once", dir,
		candidate{name: "ruflo", command: ruflo("run", "wide.star", "--parallel", "10000"), slow: true}); err != nil {
		return err
	}
	return b.compareCandidates("loop of 52,000 rounds on Temporal", dir, candidate{name: "ruflo", command: ruflo("run", "loop.star"), slow: true})
}
