package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// LargeDataHint is the hint for a value that cannot be passed on a command line.
const LargeDataHint = "pass it with stdin=, or pass the path of the step's .output_file"

// Params returns first, then the parameters that [Prepare] reads, then last.
func Params(first []action.Param, last action.Param) []action.Param {
	return append(first,
		action.Param{Name: "args", Type: action.List, Path: true, Doc: "Arguments, each passed unchanged."},
		action.Param{Name: "env", Type: action.Dict, Doc: "Environment variables. They override those from every other source."},
		action.Param{Name: "workdir", Type: action.String, Path: true, Doc: "The working directory; by default the flow's."},
		action.Param{Name: "stdin", Type: action.Any &^ action.Nullable,
			Doc: "Text for standard input, which is otherwise empty. A list or dict is sent as JSON."},
		action.Param{Name: "ok_codes", Type: action.List | action.Int, Default: value.List{value.Int(0)},
			Doc: "The exit codes that count as success."},
		last)
}

// Fields returns the result fields of [Command.Run].
func Fields() []action.Field {
	return []action.Field{
		{Name: "exit_code", Type: action.Int, Default: value.Int(0), FailureDefault: value.Int(1), Doc: "The exit code; 128 plus the signal's number if a signal ended the process."},
		{Name: "stderr", Type: action.String, Default: value.String(""), FailureDefault: value.String(""), Doc: "The process's standard error."},
	}
}

// Check validates, at evaluation, the arguments that [Prepare] reads.
func Check(args action.Args) error {
	_, err := args.Codes("ok_codes", 0, 255)
	return err
}

// Command is the environment, working directory and input of a program in one attempt.
type Command struct {
	// Args is the action's args parameter.
	Args []string

	attempt     *action.Attempt
	env         []string
	dir         string
	stdin       string
	okCodes     []int
	gracePeriod time.Duration
}

// Prepare reads the shared arguments of an attempt.
func Prepare(attempt *action.Attempt) (c *Command, err error) {
	c = &Command{attempt: attempt, dir: attempt.Workdir, gracePeriod: defaultGracePeriod}
	if c.Args, err = attempt.Args.Texts("args"); err != nil {
		return nil, err
	}
	if c.okCodes, err = attempt.Args.Codes("ok_codes", 0, 255); err != nil {
		return nil, err
	}
	if c.stdin, err = encodeStdin(attempt.Args); err != nil {
		return nil, err
	}
	if attempt.Args.Has("workdir") {
		if attempt.Args.String("workdir") == "" {
			return nil, action.Permanent(errors.New("workdir is empty"))
		}
		c.dir = attempt.Path(attempt.Args.String("workdir"))
	}
	if c.env, err = attempt.Environ(); err != nil {
		return nil, err
	}
	c.Setenv("PWD", c.dir)
	c.env, err = action.MergeEnvironment(c.env, attempt.Args.Dict("env"))
	return c, err
}

func encodeStdin(args action.Args) (string, error) {
	if !args.Has("stdin") {
		return "", nil
	}
	text, err := value.Text(args.Get("stdin"))
	if err != nil {
		return "", action.Permanent(fmt.Errorf("stdin cannot be sent: %w", err))
	}
	return text, nil
}

func (c *Command) findVariable(name string) int {
	return slices.IndexFunc(c.env, func(entry string) bool {
		return len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name
	})
}

func (c *Command) Getenv(name string) string {
	if i := c.findVariable(name); i >= 0 {
		return c.env[i][len(name)+1:]
	}
	return ""
}

func (c *Command) Setenv(name, value string) {
	if i := c.findVariable(name); i >= 0 {
		c.env[i] = name + "=" + value
		return
	}
	c.env = append(c.env, name+"="+value)
}

// StartError reports that the program could not be found or executed.
type StartError struct {
	// Code is the exit code that a shell uses for this error: 127 or 126.
	Code    int
	Message string
}

func (e *StartError) Error() string { return e.Message }

// ExitError reports an exit code that is not in ok_codes.
type ExitError struct {
	Code int
	// Signal is 0 unless a signal ended the process.
	Signal syscall.Signal
}

func (e *ExitError) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("killed by %s (exit code %d)", unix.SignalName(e.Signal), e.Code)
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// Run runs argv until it exits. If ctx is done first, it returns after the whole process tree has exited.
func (c *Command) Run(ctx context.Context, argv []string) (value.Dict, error) {
	status, err := c.execute(ctx, argv)
	if startErr, ok := errors.AsType[*StartError](err); ok {
		return newExitFields(startErr.Code), err
	} else if err != nil && !errors.Is(err, errStopped) {
		return nil, err
	}
	exit := ExitError{Code: status.ExitStatus()}
	if status.Signaled() {
		exit = ExitError{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	switch {
	case err != nil:
		err = context.Cause(ctx)
	case !slices.Contains(c.okCodes, exit.Code):
		err = new(exit)
	}
	return newExitFields(exit.Code), err
}

func newExitFields(code int) value.Dict {
	return value.Dict{{Key: "exit_code", Value: value.Int(code)}}
}

func (c *Command) execute(ctx context.Context, argv []string) (syscall.WaitStatus, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	path, found := c.LookPath(argv[0])
	if !found {
		return 0, newNotFoundError(argv[0])
	}
	supervisor, err := c.attempt.Shared(func() (*supervisor, error) {
		watchdog, err := c.attempt.SharedByRuns(func() (*watchdog, error) { return newWatchdog(c.attempt.ProcessLock()) })
		return &supervisor{gracePeriod: c.gracePeriod, watchdog: watchdog, forceKill: c.attempt.Killed(), warn: c.attempt.WarnFunc()}, err
	})
	if err != nil {
		return 0, err
	}
	child, err := supervisor.start(program{step: c.attempt.Step, path: path, argv: argv, env: c.env, dir: c.dir, stdin: c.stdin})
	if err != nil {
		return 0, c.wrapStartError(err, path, argv)
	}
	status, err := child.wait(ctx, c.attempt.Stdout(), c.attempt.Stderr())
	if !child.hasOrphans {
		c.attempt.MarkDirReusable()
	}
	return status, err
}

func newNotFoundError(name string) error {
	message := fmt.Sprintf("the program %q is not on the step's PATH", name)
	if strings.Contains(name, " ") {
		message += "; in a list, each argument must be a separate item"
	}
	return &StartError{127, message}
}

// wrapStartError converts err, the errno of a failed exec of path, to an error that names the cause.
func (c *Command) wrapStartError(err error, path string, argv []string) error {
	if info, statErr := os.Stat(c.dir); statErr != nil || !info.IsDir() {
		return fmt.Errorf("the working directory %s does not exist or is not a directory", c.dir)
	}
	containsNUL := func(text string) bool { return strings.Contains(text, "\x00") }
	switch {
	case slices.ContainsFunc(argv, containsNUL) || slices.ContainsFunc(c.env, containsNUL):
		return action.Permanent(errors.New("a value contains a NUL byte, which is invalid in an argument or environment variable; " + LargeDataHint))
	case errors.Is(err, syscall.E2BIG):
		return action.Permanent(fmt.Errorf("%s; %s", describeOversized(argv, c.env), LargeDataHint))
	case errors.Is(err, fs.ErrNotExist):
		if _, statErr := os.Stat(path); statErr == nil {
			return &StartError{127, path + " names an interpreter that does not exist; check its #! line, also for Windows line endings"}
		}
		return &StartError{127, "the program " + path + " does not exist"}
	case errors.Is(err, syscall.ENOEXEC):
		return &StartError{126, path + " is not a program; a script needs a first line such as #!/bin/sh"}
	case errors.Is(err, fs.ErrPermission):
		return &StartError{126, path + " is not executable; if it is a script, run chmod +x on it"}
	}
	return fmt.Errorf("cannot start %s: %w", path, err)
}

// describeOversized names the largest argument or variable, after exec failed with E2BIG.
func describeOversized(argv, env []string) string {
	all := slices.Concat(argv, env)
	largest := slices.MaxFunc(all, func(a, b string) int { return len(a) - len(b) })
	index := slices.Index(all, largest)
	subject, size := fmt.Sprintf("argument %d", index), len(largest)
	if index >= len(argv) {
		name, value, _ := strings.Cut(largest, "=")
		subject, size = "the variable "+name, len(value)
	}
	return fmt.Sprintf("the arguments and environment are too large to start a program: the largest is %s, with %d bytes", subject, size)
}

// CheckExitCode implements action.Definition.CheckResult for an action that runs a program.
func CheckExitCode(args, fields action.Args) error {
	_, commandErr := args.Texts("command")
	_, argsErr := args.Texts("args")
	_, envErr := action.MergeEnvironment(nil, args.Dict("env"))
	_, stdinErr := encodeStdin(args)
	okCodes, codesErr := args.Codes("ok_codes", 0, 255)
	if err := cmp.Or(commandErr, argsErr, envErr, stdinErr, codesErr); err != nil {
		return err
	}
	if code, exited := fields.Get("exit_code").(value.Int); exited && !slices.Contains(okCodes, int(code)) {
		return &ExitError{Code: int(code)}
	}
	return nil
}

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// LookPath finds the program name by the step's PATH and working directory. A name with a slash is not searched for.
func (c *Command) LookPath(name string) (path string, found bool) {
	if strings.Contains(name, "/") {
		return c.makeAbsolute(name), true
	}
	for dir := range strings.SplitSeq(cmp.Or(c.Getenv("PATH"), defaultPath), ":") {
		if path := c.makeAbsolute(cmp.Or(dir, ".") + "/" + name); IsExecutable(path) {
			return path, true
		}
	}
	return "", false
}

// makeAbsolute does not clean path, because ".." after a symbolic link is not the link's parent.
func (c *Command) makeAbsolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return c.dir + "/" + strings.TrimPrefix(path, "./")
}

// IsExecutable reports whether path is a file that this user may execute.
func IsExecutable(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG &&
		syscall.Access(path, unix.X_OK) == nil
}
