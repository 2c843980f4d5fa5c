package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// TestScript runs each testdata/script/NAME.txtar against the real binary.
// Select one with -run TestScript/NAME; -short runs only shortScripts. These
// commands extend those of testscript:
//
//	status N PROGRAM ARGS    runs PROGRAM and expects exit status N
//	json PATH VALUE          compares PATH in the last stdout with VALUE (JSON, or an unquoted string)
//	json PATH ~ REGEXP       matches PATH against REGEXP; "! json" negates either form
//	setjson NAME PATH        sets $NAME to the value at PATH
//	waitfile FILE [REGEXP]   waits until FILE exists and matches REGEXP
//	until REGEXP PROGRAM ARGS  reruns PROGRAM until its stdout matches REGEXP
//	start NAME PROGRAM ARGS  runs PROGRAM in the background
//	send NAME SIGNAL         sends SIGNAL, such as INT, TERM or KILL
//	finish NAME N            waits for status N (137 after KILL), and captures its stdout and stderr
//	gone FILE                waits for the exit of the process whose PID is in FILE
//	httpserver               serves the routes of newTestHandler at $URL
//
// An example PATH is steps.fetch.result.exit_code. A list item is selected by
// index or by its "name"; steps[a.b] allows dots; steps.# is the length.
func TestScript(t *testing.T) {
	params := newScriptParams("testdata/script")
	if testing.Short() {
		params.Dir = ""
		for _, name := range shortScripts {
			params.Files = append(params.Files, "testdata/script/"+name+".txtar")
		}
	}
	testscript.Run(t, params)
}

// shortScripts are fast and need only a POSIX shell and coreutils.
var shortScripts = []string{
	"cache_results", "cli_failure", "cli_init", "cli_usage", "cli_validate",
	"references_values", "resume_edits", "subflow_results", "test_command",
}

func newScriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Condition: func(name string) (bool, error) {
			if name != "soak" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return longSoak, nil
		},
		Setup: func(env *testscript.Env) error {
			env.Values[backgroundKey{}] = map[string]*process{}
			env.Setenv("CI", os.Getenv("CI"))
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":     newScriptCommand(2, checkExitStatus),
			"json":       checkJSONValue,
			"setjson":    newScriptCommand(2, setEnvFromJSON),
			"waitfile":   newScriptCommand(1, waitForFile),
			"until":      newScriptCommand(2, retryUntilMatch),
			"start":      newScriptCommand(2, startBackgroundProcess),
			"send":       newScriptCommand(2, signalBackgroundProcess),
			"finish":     newScriptCommand(2, waitForBackgroundProcess),
			"gone":       newScriptCommand(1, waitForPIDExit),
			"httpserver": newScriptCommand(0, startHTTPServer),
		},
	}
}

// newScriptCommand adapts run to a testscript command that requires minArgs arguments and rejects negation.
func newScriptCommand(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("expected at least %d arguments and no negation", minArgs)
		}
		run(ts, args)
	}
}

func parseScriptInteger(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	ts.Check(err)
	return n
}

func compileScriptPattern(ts *testscript.TestScript, text string) *regexp.Regexp {
	pattern, err := regexp.Compile("(?m)" + text)
	ts.Check(err)
	return pattern
}

func checkExitStatus(ts *testscript.TestScript, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exited.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != parseScriptInteger(ts, args[0]) {
		ts.Fatalf("exit status %d, expected %s", got, args[0])
	}
}

func checkJSONValue(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 2 && (len(args) != 3 || args[1] != "~") {
		ts.Fatalf("usage: json PATH VALUE, or json PATH ~ REGEXP")
	}
	got := lookupJSONPath(ts, args[0])
	if matched := len(args) == 2 && got == args[1] || len(args) == 3 && compileScriptPattern(ts, args[2]).MatchString(got); matched == negated {
		ts.Fatalf("%s is %s", args[0], got)
	}
}

func setEnvFromJSON(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], lookupJSONPath(ts, args[1]))
}

var pathSegment = regexp.MustCompile(`\[([^]]*)\]|([^.[]+)`)

func lookupJSONPath(ts *testscript.TestScript, path string) string {
	val, err := value.ParseJSON([]byte(ts.ReadFile("stdout")))
	ts.Check(err)
	for _, segment := range pathSegment.FindAllStringSubmatch(path, -1) {
		var found bool
		if val, found = lookupJSONChild(val, segment[1]+segment[2]); !found {
			ts.Fatalf("the JSON has no %s in %s", segment[0], path)
		}
	}
	if text, isString := val.(value.String); isString {
		return string(text)
	}
	text, err := value.AppendJSON(nil, val)
	ts.Check(err)
	return string(text)
}

func lookupJSONChild(val value.Value, key string) (value.Value, bool) {
	if object, isObject := val.(value.Dict); isObject {
		return object.Lookup(key)
	}
	items, isList := val.(value.List)
	if isList && key == "#" {
		return value.Int(len(items)), true
	}
	for i, item := range items {
		if object, _ := item.(value.Dict); key == strconv.Itoa(i) || object.Get("name") == value.String(key) {
			return item, true
		}
	}
	return nil, false
}

func waitForFile(ts *testscript.TestScript, args []string) {
	pattern := compileScriptPattern(ts, strings.Join(args[1:], " "))
	if !waitUntil(func() bool {
		content, err := os.ReadFile(ts.MkAbs(args[0]))
		return err == nil && pattern.Match(content)
	}) {
		ts.Fatalf("timed out waiting for %s", args[0])
	}
}

func retryUntilMatch(ts *testscript.TestScript, args []string) {
	pattern, start := compileScriptPattern(ts, args[0]), newProcessStarter(ts, args[1:])
	var last *process
	matched := waitUntil(func() bool {
		last = start()
		_ = last.expectExit(0) // PROGRAM may fail before its output matches
		return pattern.Match(last.stdout.Bytes())
	})
	if copyProcessOutput(ts, last); !matched {
		ts.Fatalf("timed out waiting for %s", args[0])
	}
}

func waitForPIDExit(ts *testscript.TestScript, args []string) {
	pid := parseScriptInteger(ts, ts.ReadFile(args[0]))
	if !waitUntil(func() bool { return !isProcessAlive(pid) }) {
		ts.Fatalf("process %d is still running", pid)
	}
}

type backgroundKey struct{}

func getBackgroundProcesses(ts *testscript.TestScript) map[string]*process {
	return ts.Value(backgroundKey{}).(map[string]*process)
}

func getBackgroundProcess(ts *testscript.TestScript, name string) *process {
	started := getBackgroundProcesses(ts)[name]
	if started == nil {
		ts.Fatalf("no background process is named %s", name)
	}
	return started
}

// newProcessStarter returns a function that starts argv with the script's directory and environment.
func newProcessStarter(ts *testscript.TestScript, argv []string) func() *process {
	// testscript does not expose the script's environment, so read it from a child process.
	if err := ts.Exec("sh", "-c", `env -0 >"$TMPDIR/environment"`); err != nil {
		ts.Fatalf("reading the environment: %v", err)
	}
	environment := strings.Split(strings.TrimSuffix(ts.ReadFile(ts.Getenv("TMPDIR")+"/environment"), "\x00"), "\x00")
	return func() *process {
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir, command.Env = ts.MkAbs("."), environment
		started, err := startProcess(command)
		ts.Check(err)
		return started
	}
}

func startBackgroundProcess(ts *testscript.TestScript, args []string) {
	started := newProcessStarter(ts, args[1:])()
	ts.Defer(started.kill)
	getBackgroundProcesses(ts)[args[0]] = started
}

func signalBackgroundProcess(ts *testscript.TestScript, args []string) {
	number := unix.SignalNum("SIG" + args[1])
	if number == syscall.Signal(0) {
		ts.Fatalf("unknown signal %s", args[1])
	}
	ts.Check(getBackgroundProcess(ts, args[0]).Process.Signal(number))
}

func waitForBackgroundProcess(ts *testscript.TestScript, args []string) {
	started := getBackgroundProcess(ts, args[0])
	err := started.expectExit(parseScriptInteger(ts, args[1]))
	copyProcessOutput(ts, started)
	ts.Check(err)
}

// copyProcessOutput sets the script's last stdout and stderr to those of the exited process.
func copyProcessOutput(ts *testscript.TestScript, exited *process) {
	_, _ = fmt.Fprint(ts.Stdout(), &exited.stdout)
	_, _ = fmt.Fprint(ts.Stderr(), &exited.stderr)
}
