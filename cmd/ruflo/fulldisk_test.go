package main

import (
	"fmt"
	"os/exec"
	"testing"
)

// The script runs in its own mount namespace, so the tmpfs is unmounted when it exits.
func TestFullAndReadOnlyDisks(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	if output, err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", t.TempDir()).CombinedOutput(); err != nil {
		skipOutsideCI(t, fmt.Errorf("this user cannot mount a small file system: %w %s", err, output))
	}
	p := newProject(t, map[string]string{
		"hog.star": `step("hog", shell('head -c 4000000 /dev/zero >"$RUFLO_OUT/big"'))`,
		"flow.star": `
first = step("first", shell("echo first >>trace"))
fill = step("fill", shell("test -e disk/junk || cat /dev/zero >disk/junk || true"), needs = first)
step("last", shell("echo last >>trace"), needs = fill)
`})
	script := p.startCommand(exec.Command("unshare", "-rm", "sh", "-exc", `
mkdir disk; mount -t tmpfs -o size=8m tmpfs disk; export RUFLO_DIR=disk/.ruflo
ruflo run hog.star
ruflo run --id job || echo "status $?"
ruflo history | grep 'job.*interrupted'
ruflo prune hog.star --keep 0
ruflo resume job
until mount -o remount,ro,bind disk; do sleep 0.05; done # busy until the last run's watchdog has exited
ruflo show job
ruflo run || echo "status $?"
`))
	p.waitForExit(script, 0)
	p.expectMessages(script, "is full", "status 1", "ruflo resume job`", "is read-only", "status 2")
	p.expectFile("trace", "first\nlast\n")
}
