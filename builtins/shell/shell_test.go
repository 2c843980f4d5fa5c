package shell

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestExitCodes(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run := actiontest.New(t, Action)
	run.WriteFile("unexecutable", "#!/bin/sh\n", 0o644)
	run.WriteFile("headless", "exit 7\n", 0o755)
	run.WriteFile("windows", "#!/bin/sh\r\n", 0o755)
	for _, c := range []struct {
		command any
		code    value.Int
		message string
	}{
		{"false | tee x", 1, "exit code 1"},
		{"echo a\nfalse\necho b", 1, "exit code 1"},
		{`rm -rf "$NOT_SET_ANYWHERE"x`, 1, "exit code 1"},
		{"exit 3", 3, "exit code 3"},
		{"kill -9 $$", 137, "killed by SIGKILL"},
		{"yes | head -1", 141, "received SIGPIPE"},
		{"no-such-program x", 127, "exit code 127"},
		{"./unexecutable", 126, "exit code 126"},
		{"./headless", 7, "exit code 7"},
		{[]string{"no-such-program"}, 127, "not on the step's PATH"},
		{[]string{"ls -l"}, 127, "a separate item"},
		{[]string{"./unexecutable"}, 126, "chmod +x"},
		{[]string{"./headless"}, 126, "#!/bin/sh"},
		{[]string{"./windows"}, 127, "Windows line endings"},
	} {
		if code := run.ExpectFailure(args{"command": c.command}, c.message).Fields.Get("exit_code"); code != c.code {
			t.Errorf("%q: exit code %v, expected %d", c.command, code, c.code)
		}
	}
	run.ExpectSuccess(args{"command": "exit 3", "ok_codes": value.List{value.Int(0), value.Int(3)}})
	run.ExpectFailure(args{"command": "true", "ok_codes": 1}, "exit code 0")
	run.ExpectFailure(args{"command": "true", "ok_codes": []string{"1"}}, "ok_codes expects integers")
}

func TestEnvironmentWorkdirAndStdin(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	t.Setenv("COLOUR", "exported")
	run := actiontest.New(t, Action)
	run.WriteFile("my tools/hello", "#!/bin/sh\necho hello \"$@\"\n", 0o755)
	path := args{"PATH": run.Path("my tools")}
	run.ExpectOutput(args{"command": "hello a  b", "env": path}, "hello a b\n")
	run.ExpectOutput(args{"command": "hello 'a  b'", "env": path}, "hello a  b\n")
	run.ExpectOutput(args{"command": []string{"hello", "$HOME"}, "args": []string{"*"}, "env": path}, "hello $HOME *\n")
	run.ExpectOutput(args{"command": "./hello", "workdir": "my tools", "args": []string{"unused"}}, "hello\n")
	run.ExpectOutput(args{"command": "printenv PWD", "workdir": "my tools"}, run.Path("my tools")+"\n")
	run.ExpectOutput(args{"command": "printenv COLOUR", "env": args{"COLOUR": "step's"}}, "step's\n")
	run.ExpectOutput(args{"command": `echo "$2/$1"`, "args": []string{"a b", "c"}}, "c/a b\n")
	run.ExpectOutput(args{"command": "cat", "stdin": args{"a": 1}}, `{"a":1}`)
	run.ExpectFailure(args{"command": "cat", "stdin": value.List{value.Float(math.NaN())}}, "stdin cannot be sent")
	run.ExpectOutput(args{"command": "printenv A", "env": value.Struct{{Key: "A", Value: value.Int(1)}}}, "1\n")
	run.ExpectOutput(args{"command": "read -r answer || echo end"}, "end\n")
	run.ExpectOutput(args{"command": "{ : < /dev/tty; } 2> /dev/null || echo no terminal"}, "no terminal\n")
	run.ExpectFailure(args{"command": "true", "workdir": "missing"}, "missing does not exist")
}

func TestOperatorsInAList(t *testing.T) {
	for isRejected, commands := range map[bool][]string{
		true: {"echo hi > f", "./report.sh >> log", "mkdir -p x && cd x", "cat a | wc", "make --quiet 2>&1"},
		false: {
			"find . -exec rm {} ;", "find . -exec test {} > x ;", "expr 1 | 2", "[ a > b ]", "tr | ,", "cut -d | -f1", "sort -t | a",
			"/bin/grep > genes.fa", "sudo ssh host ls > f 2>&1", "./split.sh a |", "echo a>b",
		},
	} {
		for _, command := range commands {
			if err := checkArguments(action.Args(args{"command": strings.Fields(command)}.Dict())); (err != nil) != isRejected {
				t.Errorf("%s: %v", command, err)
			}
		}
	}
}

func TestAnotherShell(t *testing.T) {
	run := actiontest.New(t, Action)
	run.ExpectFailure(args{"command": "false; echo on", "shell": "sh"}, "exit code 1")
	run.ExpectOutput(args{"command": "false; echo on", "shell": []string{"sh", "-c"}}, "on\n")
	run.ExpectFailure(args{"command": "true", "shell": "sh -e"}, "use a list")
	run.ExpectFailure(args{"command": actiontest.Splice("echo §", value.OriginReference, "x"), "shell": "fish"}, "cannot be quoted for fish")

	// The pipeline fails whether or not this system's sh has pipefail.
	result := run.ExpectFailure(args{"command": "false | cat", "shell": "sh", "ok_codes": value.List{value.Int(0), value.Int(2)}}, "exit code")
	if result.Fields.Get("exit_code") != value.Int(1) && !strings.Contains(result.Tail, "has no pipefail") {
		t.Errorf("%s: %s", result.Error, result.Tail)
	}
	run.ExpectOutput(args{"command": "false || echo 'a|b'", "shell": "sh"}, "a|b\n")
}

func TestDirectExecutionMatchesShell(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run := actiontest.New(t, Action)
	run.WriteFile("functions", "ls() { echo from BASH_ENV; }\n", 0o644)
	run.WriteFile("bin/cd", "#!/bin/sh\nexit 9\n", 0o755)
	run.ExpectOutput(args{"command": "ls", "env": args{"BASH_ENV": run.Path("functions")}}, "from BASH_ENV\n")
	run.ExpectOutput(args{"command": "ls", "env": args{"BASH_FUNC_ls%%": "() { echo exported; }"}}, "exported\n")
	run.ExpectOutput(args{"command": "cd bin", "env": args{"PATH": run.Path("bin") + ":" + os.Getenv("PATH")}}, "")
	run.ExpectOutput(args{"command": "A=1 printenv A"}, "1\n")
	run.ExpectOutput(args{"command": "echo --version"}, "--version\n")
	run.ExpectOutput(args{"command": ""}, "")
}
