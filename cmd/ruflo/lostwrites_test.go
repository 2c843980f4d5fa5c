package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestWritesLostAfterAKillAreReported(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{"flow.star": `
def again(_):
    return step("work", shell("echo work >>trace")).output

step("loop", loop(again, "", limit = 100000))
`})
	// Retry, because there is no write-ahead log to delete if the database was closed at the kill.
	p.requireCondition("a kill leaves writes only in the write-ahead log", func() bool {
		p.writeFile("trace", "")
		running := p.start("run")
		p.requireCondition("some steps have run", func() bool { return len(p.readFile("trace")) > 20 })
		running.kill()
		logs, _ := fs.Glob(os.DirFS(p.dir), ".ruflo/state/*.mem")
		for _, log := range logs {
			if err := os.Remove(filepath.Join(p.dir, log)); err != nil {
				t.Fatal(err)
			}
		}
		return p.start("history").expectExit(0) != nil
	})
	p.expectOutput(2, "steps that had finished may run again", "history")
	if err := os.Remove(filepath.Join(p.dir, ".ruflo/state/COMMITS")); err != nil {
		t.Fatal(err)
	}
	p.runRuflo(0, "history")
}
