package main

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// TestNeovim edits a flow in headless Neovim, with the configuration from the manual.
func TestNeovim(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	if _, err := exec.LookPath("nvim"); err != nil {
		skipOutsideCI(t, err)
	}
	manual, err := os.ReadFile("../../docs/editors.md")
	if err != nil {
		t.Fatal(err)
	}
	script, err := os.ReadFile("testdata/neovim.lua")
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t, map[string]string{
		"init.lua":  string(regexp.MustCompile("(?s)```lua skip\n(.*?)```").FindSubmatch(manual)[1]),
		"test.lua":  string(script),
		"flow.star": "\r\n",
		"lib.star":  "\ndef greet(name):\n    \"\"\"Greets name.\"\"\"\n    return shell([\"touch\", name])\n",
	})
	command := exec.Command("nvim", "--headless", "-n", "-i", "NONE", "-u", "init.lua", "-l", "test.lua")
	command.Env = os.Environ()
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		command.Env = append(command.Env, name+"="+p.dir)
	}
	p.waitForExit(p.startCommand(command), 0)
	p.expectFile("flow.star", "load(\"lib.star\", \"greet\")\r\na = step(\"😀\", greet(\"ran\"))\r\nb = [\"😀\", a.exit_code]\r\n")
	if _, err := os.Stat(p.dir + "/ran"); err == nil {
		t.Error("the server ran a step")
	}
}
