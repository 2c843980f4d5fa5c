package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func benchShow(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": fmt.Sprintf(callFan, 100_000)})
	if err == nil {
		err = runUntimed(dir, b.ruflo, "run", "--id", "r")
	}
	if err != nil {
		return err
	}
	return b.compareCandidates("show on a finished run of 100,000 steps", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "show", "r"}},
		candidate{name: "history", command: []string{b.ruflo, "history"}, maxSlowdown: 3})
}

// benchMillion has 999,998 children, because the limit of a run includes the two other steps of callFan.
func benchMillion(b *bench) error {
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": fmt.Sprintf(callFan, 999_998)})
	if err != nil {
		return err
	}
	return b.compareCandidates("a run of 1,000,000 function steps", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run"}, slow: true, maxMegabytes: 1024})
}

func benchRetention(b *bench) error {
	s, err := b.startServer()
	if err != nil {
		return err
	}
	if err := errors.Join(runUntimed(s.dir, s.buildRunsCommand("filler", 10_000)...), s.stop()); err != nil {
		return err
	}
	writeFlow := func(keep string) func() error {
		return func() error {
			return os.WriteFile(filepath.Join(s.dir, "filler.star"), []byte("flow(keep = "+keep+")\n"+smallFlow), 0o644)
		}
	}
	command := []string{b.ruflo, "run", "filler.star"}
	return b.compareCandidates(`a run with keep = "30d" among 10,000 of its flow`, s.dir,
		candidate{name: "ruflo", command: command, before: writeFlow(`"30d"`)},
		candidate{name: "a run without keep", command: command, before: writeFlow("None"), maxSlowdown: 1.5})
}

// benchResumes times one resume in each round, and the middle round is the 100th or the 10th.
func benchResumes(b *bench) error {
	const flow = `step("last", shell("true"), needs = [step("s%d" % i, call(lambda n: n, i)) for i in range(200)])`
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": flow})
	if err != nil {
		return err
	}
	var candidates []candidate
	for _, history := range []struct {
		name  string
		count int
	}{{"ruflo", 100}, {"the 10th resume", 10}} {
		workspace := fmt.Sprint("--dir=", history.count)
		resume := []string{b.ruflo, "resume", "r", "--rerun", "last", workspace}
		err := runUntimed(dir, b.ruflo, "run", "--id", "r", workspace)
		for i := 0; i < history.count-(b.rounds+1)/2 && err == nil; i++ {
			err = runUntimed(dir, resume...)
		}
		if err != nil {
			return err
		}
		candidates = append(candidates, candidate{name: history.name, command: resume})
	}
	candidates[1].maxSlowdown = 1.5
	return b.compareCandidates("the 100th resume of a run of 200 steps", dir, candidates...)
}
