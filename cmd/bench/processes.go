package main

import (
	"errors"
	"fmt"
	"os"
)

func benchProcesses(b *bench) error {
	pipeline := newFan("fan of 1,000 commands with a pipe", 1000)
	pipeline.command, pipeline.action = "echo a | cat > /dev/null", `shell("echo a | cat > /dev/null")`
	pipeline.makeShell = "bash"
	type targets = map[string]target
	return errors.Join(
		b.compareGraph(newFan("one step", 1), targets{"task": {maxSlowdown: 0.5}, "ruflo": {maxMegabytes: 35}}),
		b.compareGraph(newLayers("chain of 200", 200, 1), targets{"make": {maxSlowdown: 1.7}}),
		b.compareGraph(newFan("fan of 1,000", 1000), targets{"make": {maxSlowdown: 1.6}, "task": {minSpeedup: 2}}),
		b.compareGraph(newFan("fan of 10,000", 10_000), targets{"make": {maxSlowdown: 1.6}, "task": {minSpeedup: 2}, "ruflo": {maxMegabytes: 80}}),
		b.compareGraph(newLayers("10 layers of 100, each step with 100 needs", 10, 100), nil),
		b.compareGraph(pipeline, targets{"make SHELL=bash": {maxSlowdown: 1.15}}))
}

func benchBinarySize(b *bench) error {
	info, err := os.Stat(b.ruflo)
	if err != nil {
		return err
	}
	fmt.Println("\nthe size of the binary")
	b.checkLimit("MB", float64(info.Size())/1e6, 55)
	return nil
}
