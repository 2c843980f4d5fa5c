package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// newShAction returns an action that runs its script with sh.
func newShAction(gracePeriod time.Duration) *action.Definition {
	return &action.Definition{
		Name: "sh", Output: true, Fields: Fields(),
		Params: Params(nil, action.Param{Name: "script", Type: action.String}),
		Run: func(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
			command, err := Prepare(attempt)
			if err != nil {
				return nil, err
			}
			command.gracePeriod = gracePeriod
			return command.Run(ctx, []string{"sh", "-c", attempt.Args.String("script")})
		},
	}
}

func newScriptArgs(text string) actiontest.Args { return actiontest.Args{"script": text} }

func waitUntil(t *testing.T, description string, condition func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("still waiting for %s", description)
			return
		}
	}
}

// stopWhenReady runs the script text and cancels it when the file "ready" exists.
func stopWhenReady(t *testing.T, run *actiontest.Run, text string) actiontest.Result {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		waitUntil(t, "the script", func() bool { return run.Exists("ready") })
		cancel()
	}()
	result := run.ExecuteContext(ctx, newScriptArgs(text))
	if result.Kind != engine.OutcomeStopped {
		t.Fatalf("%s: %s\n%s", result.Kind, result.Error, result.Tail)
	}
	return result
}

// buildDetachScript returns a script that detaches processes in every way that this system tracks. Each appends its
// PID to the file "pids".
func buildDetachScript(t *testing.T) string {
	launchers := []string{`sh sleeper &`, `(nohup sh sleeper > /dev/null 2>&1 &);`}
	if runtime.GOOS == "linux" {
		actiontest.RequireProgram(t, "setsid")
		launchers = append(launchers, `setsid sh sleeper &`, `(setsid sh sleeper > /dev/null 2>&1 &);`,
			`until grep -q 'locks  *[0-9]' /proc/self/limits; do :; done; (env -i setsid sh sleeper > /dev/null 2>&1 &);`)
	}
	return `: > pids; echo 'echo $$ >> pids; exec sleep 600' > sleeper; ` + strings.Join(launchers, " ") +
		` until [ $(wc -l < pids) -eq ` + strconv.Itoa(len(launchers)) + ` ]; do sleep 0.01; done; `
}

// countRunning returns the number of processes in pids that exist and are not zombies.
func countRunning(t *testing.T, pids string) (count int) {
	actiontest.RequireProgram(t, "ps")
	states, _ := exec.Command("ps", "-o", "stat=", "-p", strings.Join(strings.Fields(pids), ",")).Output() // ps fails if no process exists
	for state := range strings.FieldsSeq(string(states)) {
		if state[0] != 'Z' {
			count++
		}
	}
	return count
}

func TestStopEndsTheWholeTreeAndNoOther(t *testing.T) {
	actiontest.RequireProgram(t, "ps")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	other := run.ExpectSuccess(newScriptArgs(`sleep 600 & echo $!`)).Output
	stopWhenReady(t, run, buildDetachScript(t)+`touch ready; wait`)
	if runningCount := countRunning(t, run.ReadFile("pids")); runningCount > 0 {
		t.Errorf("%d processes outlived the stop", runningCount)
	}
	if countRunning(t, other) != 1 {
		t.Error("another step's process was stopped")
	}
}

func TestCleanupReceivesOneSignalAndGracePeriod(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	const gracePeriod = time.Minute
	run := actiontest.New(t, newShAction(gracePeriod))
	// The parent shell exits immediately, so the shell that cleans up is an orphan.
	run.WriteFile("cleanup", `trap 'echo signal; signalled=1' TERM; touch ready
		until [ -n "$signalled" ]; do sleep 0.01; done; sleep 0.5 && echo cleaned`, 0o644)
	if got := stopWhenReady(t, run, `sh cleanup; :`).Output; got != "signal\ncleaned\n" {
		t.Errorf("the output is %q", got)
	}
}

const ignoreTermScript = `trap '' TERM; echo $$ > pids; touch ready; while :; do sleep 0.05; done`

func TestKillFollowsTheGracePeriod(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	const gracePeriod = 300 * time.Millisecond
	run, startTime := actiontest.New(t, newShAction(gracePeriod)), time.Now()
	result := stopWhenReady(t, run, ignoreTermScript)
	if code := result.Fields.Get("exit_code"); code != value.Int(137) || time.Since(startTime) < gracePeriod || countRunning(t, run.ReadFile("pids")) > 0 {
		t.Errorf("exit code %v after %s", code, time.Since(startTime))
	}
}

func TestKilledRunSkipsGracePeriod(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	const gracePeriod = 2 * time.Minute
	run, startTime := actiontest.New(t, newShAction(gracePeriod)), time.Now()
	run.Kill()
	if stopWhenReady(t, run, ignoreTermScript); time.Since(startTime) >= gracePeriod {
		t.Error("SIGKILL was sent only after the grace period")
	}
}

func TestATimeoutFailsEvenIfTheExitIsClean(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	run.Timeout = 200 * time.Millisecond
	run.ExpectFailure(newScriptArgs(`trap 'exit 0' TERM; sleep 600 & wait`), "timed out after 200ms")
}

func TestBackgroundProcessesRunUntilRunEnds(t *testing.T) {
	actiontest.RequireProgram(t, "ps")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	run.ExpectOutput(newScriptArgs(buildDetachScript(t)+`echo done`), "done\n")
	// The output exceeds the pipe capacity, and is written after the step has ended.
	run.ExpectSuccess(newScriptArgs(`(until [ -e go ]; do sleep 0.01; done; head -c 3000000 /dev/zero && touch written) &`))
	run.ExpectSuccess(newScriptArgs(`touch go; until [ -e written ]; do sleep 0.01; done`))
	pids := run.ReadFile("pids")
	if alive := countRunning(t, pids); alive != len(strings.Fields(pids)) {
		t.Errorf("only %d of the processes %q are running", alive, pids)
	}
	run.RequireNoError(run.Close())
	if runningCount := countRunning(t, pids); runningCount > 0 {
		t.Errorf("%d processes outlived the run", runningCount)
	}
}

func TestStepEndsDespiteContinuousBackgroundOutput(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	run.ExpectOutput(newScriptArgs(`yes >&2 & echo done`), "done\n")
}

func TestLargeOutputOnBothStreams(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	result := run.ExpectSuccess(newScriptArgs(`head -c 10000000 /dev/zero >&2 & head -c 10000000 /dev/zero; wait`)).Result
	if result.Output.Size != 10_000_000 || result.Stderr.Size != 10_000_000 {
		t.Errorf("sizes %d and %d", result.Output.Size, result.Stderr.Size)
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	actiontest.RequireProgram(t, "sh")
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	open := func() int {
		entries, err := os.ReadDir("/dev/fd")
		run.RequireNoError(err)
		return len(entries)
	}
	run.ExpectOutput(newScriptArgs(`for fd in 3 4 5 6 7 8 9; do (: >&$fd) 2> /dev/null && echo $fd; done; :`), "")
	before := open()
	for range 20 {
		run.ExpectSuccess(actiontest.Args{"script": ":", "stdin": strings.Repeat("unread", 50_000)})
		run.ExpectFailure(actiontest.Args{"script": "\x00", "stdin": "x"}, "NUL")
	}
	waitUntil(t, "descriptors to close", func() bool { return open() <= before })
}

// TestMain runs $CRASH_SCRIPT, if set, under a supervisor and waits to be killed.
func TestMain(m *testing.M) {
	text := os.Getenv("CRASH_SCRIPT")
	if text == "" {
		os.Exit(m.Run())
	}
	syscall.CloseOnExec(3)
	watchdog, err := newWatchdog(os.NewFile(3, "lock"))
	s := &supervisor{watchdog: watchdog}
	if err == nil {
		_, err = s.start(program{path: "/bin/sh", argv: []string{"sh", "-c", text}, env: os.Environ()})
	}
	if err != nil {
		panic(err)
	}
	time.Sleep(10 * time.Minute)
	runtime.KeepAlive(s)
}

func TestWatchdogKillsProcessesAfterParentCrash(t *testing.T) {
	actiontest.RequireProgram(t, "ps")
	t.Parallel()
	run := actiontest.New(t, newShAction(defaultGracePeriod))
	lock := func(operation int) (*os.File, error) {
		file, err := os.Create(run.Path("lock"))
		run.RequireNoError(err)
		t.Cleanup(func() { _ = file.Close() })
		return file, syscall.Flock(int(file.Fd()), operation)
	}
	lockFile, err := lock(syscall.LOCK_EX)
	run.RequireNoError(err)
	self, err := os.Executable()
	run.RequireNoError(err)
	parent := exec.Command(self)
	parent.Dir, parent.ExtraFiles, parent.SysProcAttr = run.Dir, []*os.File{lockFile}, &syscall.SysProcAttr{Setpgid: true}
	parent.Env = append(os.Environ(), "CRASH_SCRIPT=trap '' TERM; "+buildDetachScript(t)+"echo $$ >> pids; touch ready; wait")
	run.RequireNoError(errors.Join(parent.Start(), lockFile.Close()))
	waitUntil(t, "the step", func() bool { return run.Exists("ready") })
	run.RequireNoError(syscall.Kill(-parent.Process.Pid, syscall.SIGKILL))
	_ = parent.Wait()
	_, err = lock(syscall.LOCK_EX) // blocks until the watchdog has exited
	run.RequireNoError(err)
	if runningCount := countRunning(t, run.ReadFile("pids")); runningCount > 0 {
		t.Errorf("%d processes outlived the lock", runningCount)
	}
}
