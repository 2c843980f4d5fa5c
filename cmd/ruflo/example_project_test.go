package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// TestProjectExample follows the instructions in examples/project/project.star. TestStarlarkTests runs its tests.
func TestProjectExample(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	// Only the sources are copied, because a manual run leaves a workspace and an inbox.
	p, source := newProject(t, nil), project{t, "../../examples/project"}
	paths, err := filepath.Glob(filepath.Join(source.dir, "*.star"))
	for _, path := range paths {
		p.writeFile(filepath.Base(path), source.readFile(filepath.Base(path)))
	}
	if err != nil {
		t.Fatal(err)
	}
	waitForText := func(path, text string) {
		p.requireCondition(path+" contains "+text, func() bool { return strings.Contains(p.readFile(path), text) })
	}
	p.runRuflo(0, "alert", "test")
	p.start("serve", "--listen", "127.0.0.1:0")

	p.writeFile("inbox/invalid.csv", source.readFile("samples/invalid.csv"))
	waitForText("out/alerts.log", "[failed] ingest failed in step geocode/6")
	waitForText("out/alerts.log", "order 6 has no city")

	p.writeFile("inbox/monday.csv", source.readFile("samples/monday.csv"))
	waitForText("out/alerts.log", "[recovered] ingest has recovered")
	waitForText("out/report.txt", "4 orders from 3 cities\n")
	p.expectOutput(0, "geocoder", "pools")
	p.requireCondition("the report's run has succeeded", func() bool { return strings.Contains(p.runRuflo(0, "history", "report"), "success") })
	p.expectUnchangedReplay("ingest.star")
	p.expectUnchangedReplay("report.star")
}
