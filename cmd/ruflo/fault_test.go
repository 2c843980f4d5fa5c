package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestSoakFewFileDescriptors(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{"flow.star": `
for i in range(200):
    step("s%d" % i, shell('echo $RUFLO_STEP; echo x >>$RUFLO_RUN_ID.trace; echo x >"$RUFLO_OUT/x"; ` + waitForGoFile + `'))
`})
	wide := p.startShell("ulimit -n 256; exec ruflo run --id wide --parallel 200")
	p.requireCondition("24 steps run concurrently", func() bool { return strings.Count(p.readFile("wide.trace"), "x") >= 24 })
	p.writeFile("go", "")
	p.waitForExit(wide, 0)
	p.expectMessages(wide, "the limit of 256 open files lets 24 steps work at once")
	p.waitForExit(p.startShell("ulimit -n 256; exec ruflo run --id plain"), 0)
	for _, id := range []string{"wide", "plain"} {
		p.expectFile(id+".trace", strings.Repeat("x\n", 200))
	}
	p.waitForExit(p.startShell("ulimit -n 256; exec ruflo prune --keep 0"), 0)
}

func TestSoakClosedOutput(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{"flow.star": `
talk = step("talk", shell("seq 50000"))
step("last", shell("echo $RUFLO_RUN_ID >>trace"), needs = talk)
`})
	for _, script := range []string{
		"ruflo run --id piped 2>&1 | head -1",
		"ruflo run --id closed >&- 2>&-",
		"ruflo run --id json --json | true",
		"ruflo logs piped | head -1",
		"ruflo history | true",
		"ruflo show piped --json | true",
	} {
		command := p.startShell(script)
		p.waitForExit(command, 0)
		p.expectMessages(command)
	}
	p.expectFile("trace", "piped\nclosed\njson\n")
	for _, id := range []string{"piped", "closed", "json"} {
		p.waitForStatus(id, "success")
		p.expectOutput(0, "50000", "logs", id)
	}
}

func TestSoakHangUp(t *testing.T) {
	skipIfShort(t)
	p := newSoakProject(t, map[string]string{"flow.star": `
first = step("first", shell("echo first >>trace"))
step("stall", shell("test -e go || { echo stall >>trace; sleep 600; }"), needs = first)
`})
	run := p.start("run", "--id", "job")
	p.requireCondition("the step runs", func() bool { return strings.Contains(p.readFile("trace"), "stall") })
	p.sendSignal(run, syscall.SIGHUP)
	p.waitForExit(run, 130)
	p.expectMessages(run, "ruflo resume job")
	p.expectNoOrphans()
	p.writeFile("go", "")
	p.runRuflo(0, "resume", "job")
	p.expectFile("trace", "first\nstall\n")
}

func TestSoakCorruptArtifacts(t *testing.T) {
	skipIfShort(t)
	for name, corrupt := range map[string]string{
		"deleted":   "rm -r .ruflo/artifacts",
		"truncated": "find .ruflo/artifacts -type f -exec sh -c 'chmod u+w $0; echo 1 >$0' {} \\;",
		"same size": "find .ruflo/artifacts -type f -exec sh -c 'chmod u+w $0; printf 7 1<>$0' {} \\;",
	} {
		t.Run(name, func(t *testing.T) {
			p := newSoakProject(t, map[string]string{"flow.star": `
make = step("make", shell("echo make >>trace; seq 100000"))
step("use", shell('test -e go; seq 100000 | cmp - "$1"; echo use >>trace', args = [make.output_file]))
`})
			p.runRuflo(1, "run", "--id", "job")
			p.waitForExit(p.startShell(corrupt), 0)
			p.expectOutput(0, "make", "show", "job")
			p.expectOutput(0, "make", "logs", "job")
			p.writeFile("go", "")
			p.expectOutput(0, "make", "resume", "job")
			p.expectFile("trace", "make\nmake\nuse\n")
		})
	}
}

// Every command must reject a corrupt workspace without modifying it, so that
// restoring the corrupt file repairs the workspace.
func TestSoakCorruptStore(t *testing.T) {
	skipIfShort(t)
	overwriteContent := func(content string) string { return strings.Repeat("x", len(content)) }
	for name, c := range map[string]struct {
		file     string
		corrupt  func(string) string
		expected string
	}{
		"newer format":         {"format", func(string) string { return "2\n" }, "upgrade ruflo"},
		"overwritten manifest": {"state/MANIFEST", overwriteContent, "is corrupt"},
		"overwritten table":    {"state/*.sst", overwriteContent, "is corrupt"},
		"truncated table":      {"state/*.sst", func(s string) string { return s[:len(s)/2] }, "is corrupt"},
		"one altered byte":     {"state/*.sst", func(s string) string { return s[:10] + string([]byte{^s[10]}) + s[11:] }, "is corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newSoakProject(t, map[string]string{"flow.star": `
first = step("first", shell("echo first >>trace"))
step("last", shell("test -e go"), needs = first)
`})
			p.runRuflo(1, "run", "--id", "job")
			files, _ := fs.Glob(os.DirFS(p.dir), ".ruflo/"+c.file)
			original := p.readFile(files[0])
			p.writeFile(files[0], c.corrupt(original))
			for _, args := range []string{"history", "show job", "logs job", "run", "resume job", "signal job go", "cancel job", "prune --keep 0"} {
				command := p.start(strings.Fields(args)...)
				if command.expectExit(1) != nil {
					p.waitForExit(command, 2)
				}
				p.expectMessages(command, c.expected, filepath.Join(p.dir, ".ruflo"))
			}
			p.writeFile(files[0], original)
			p.writeFile("go", "")
			p.runRuflo(0, "resume", "job")
			p.expectFile("trace", "first\n")
		})
	}
}
