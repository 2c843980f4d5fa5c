package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// runOnTerminal runs a flow on a pseudo-terminal with the environment entry variable, and
// returns the terminal output. The step exits after its progress has been rendered.
func runOnTerminal(t *testing.T, variable string) string {
	t.Helper()
	p := newProject(t, map[string]string{"flow.star": `step("slow", shell("until test -e go; do sleep 0.02; done"))`})
	command := exec.Command("ruflo", "run")
	command.Dir, command.Env = p.dir, append(os.Environ(), "TERM=xterm", "NO_COLOR=", variable)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: 60, Rows: 20})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	var screen bytes.Buffer
	for !strings.Contains(screen.String(), "slow") {
		if _, err := io.CopyN(&screen, terminal, 1); err != nil {
			break
		}
	}
	p.writeFile("go", "")
	_, _ = io.Copy(&screen, terminal) // reading a closed pseudo-terminal returns an error
	if err := command.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &screen)
	}
	return screen.String()
}

func TestTerminalDisplay(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	color := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for variable, expected := range map[string]struct{ live, color bool }{
		"TERM=xterm": {true, true}, "NO_COLOR=1": {true, false}, "TERM=dumb": {false, false},
	} {
		screen := runOnTerminal(t, variable)
		if strings.Contains(screen, " 0/1 ") != expected.live || color.MatchString(screen) != expected.color {
			t.Errorf("with %s, expected %+v:\n%q", variable, expected, screen)
		}
	}
}
