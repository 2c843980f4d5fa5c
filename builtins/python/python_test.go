package python

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type args = actiontest.Args

func TestFileAndCode(t *testing.T) {
	actiontest.RequireProgram(t, "python3")
	run := actiontest.New(t, Action)
	run.WriteFile("sub/show.py", "import os, sys\nprint(sys.argv[1:], os.path.basename(os.getcwd()), sys.stdin.read())\n", 0o644)
	run.ExpectOutput(args{"file": "sub/show.py", "args": []string{"a b", "-c"}, "workdir": "sub", "stdin": "in"}, "['a b', '-c'] sub in\n")
	run.ExpectOutput(args{"code": "\n    for i in (1, 2):\n        print(i)\n    "}, "1\n2\n")
	if tail := run.ExpectFailure(args{"code": "1/0"}, "exit code 1").Tail; !strings.Contains(tail, "ZeroDivisionError") {
		t.Errorf("the tail is %q", tail)
	}
	run.ExpectFailure(args{"file": "print(1)"}, "pass source code with code=")
}

func TestALinePrintedBeforeAStopIsKept(t *testing.T) {
	actiontest.RequireProgram(t, "python3")
	run := actiontest.New(t, Action)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		for ctx.Err() == nil && !run.Exists("ready") {
			time.Sleep(5 * time.Millisecond)
		}
		stop()
	}()
	if got := run.ExecuteContext(ctx, args{"code": "import time; print('so far'); open('ready', 'w'); time.sleep(60)"}).Output; got != "so far\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestTheFlowsEnvironmentIsUsed(t *testing.T) {
	run := actiontest.New(t, Action)
	run.WriteFile(".venv/bin/python", "#!/bin/sh\necho \"$VIRTUAL_ENV ${PATH%%:*}\"\n", 0o755)
	run.ExpectOutput(args{"code": "pass"}, run.Path(".venv")+" "+run.Path(".venv/bin")+"\n")
	run.ExpectOutput(args{"code": "pass", "python": []string{"echo", "run"}}, "run -c pass\n")
	run.RequireNoError(os.Remove(run.Path(".venv/bin/python")))
	run.ExpectFailure(args{"code": "pass"}, "no working bin/python")
}

func TestCheck(t *testing.T) {
	for _, call := range []args{
		{},
		{"file": "a.py", "code": "pass"},
		{"code": value.Ref{Step: "a", Field: "output"}},
		{"code": actiontest.Splice("print('§')", value.OriginTainted, "it's")},
	} {
		if checkArguments(action.Args(call.Dict())) == nil {
			t.Errorf("%v was not rejected", call)
		}
	}
}
