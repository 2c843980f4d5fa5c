package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// benchReplay replays an edit that changes no run, so that every step of every run is compared.
func benchReplay(b *bench) error {
	const flow = "first = step(\"first\", shell(\"echo 5\"))\n" +
		"[step(\"s%%d\" %% i, shell(\"/bin/echo \" + first.output), when = first.json > %d) for i in range(99)]\n"
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": fmt.Sprintf(flow, 1), "other.star": fmt.Sprintf(flow, 1)})
	if err != nil {
		return err
	}
	repeatRun := func(file, count string) []string {
		return []string{"sh", "-ec", `for _ in $(seq "$2"); do "$0" run "$1"; done`, b.ruflo, file, count}
	}
	if _, err := measureCommand(dir, repeatRun("flow.star", "100")); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "flow.star"), fmt.Appendf(nil, flow, 2), 0o644); err != nil {
		return err
	}
	return b.compareCandidates("replay of 100 runs of 100 steps", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "replay", "flow.star", "--runs", "100"}},
		candidate{name: "executing 10 of them", command: repeatRun("other.star", "10"), minSpeedup: 1})
}
