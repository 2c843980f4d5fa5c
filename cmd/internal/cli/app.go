// Package cli is ruflo's command line. It parses arguments, calls the run service and renders results.
//
//   - app.go has [Main] and the list of commands. Each command has its own file.
//   - arguments.go validates and reorders the arguments before urfave/cli parses them.
//   - context.go has the command context, workspace.go selects the back end, and output.go has the streams.
//   - execute.go follows a run for run, resume and backfill.
//   - flows.go and loader.go resolve a FILE operand and its parameters; runs.go resolves RUN and STEP.
//   - paths.go reads file operands and searches directories; describe.go formats the commands of steps.
//   - hints.go formats suggestions and shell words.
package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// commands lists every command, in the order of the help.
func commands() []*command {
	return []*command{
		newInitCommand(),
		newValidateCommand(),
		newFmtCommand(),
		newRunCommand(),
		newTestCommand(),
		newReplayCommand(),
		newResumeCommand(),
		newHistoryCommand(),
		newShowCommand(),
		newDiffCommand(),
		newLogsCommand(),
		newGraphCommand(),
		newCancelCommand(),
		newSignalCommand(),
		newPoolsCommand(),
		newPruneCommand(),
		newServeCommand(),
		newUserCommand(),
		newAuditCommand(),
		newListCommand(),
		newPauseCommand(),
		newUnpauseCommand(),
		newBackfillCommand(),
		newStateCommand(),
		newImportCommand(),
		newAlertCommand(),
		newLibCommand(),
		newDocCommand(),
		newLSPCommand(),
		newWorkerCommand(),
		newCompletionCommand(),
	}
}

// globalFlags returns the flags that every command accepts, before or after its name.
func globalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "dir", EnvVars: []string{"RUFLO_DIR"}, Usage: "use the workspace `DIR`, not the nearest .ruflo"},
		&cli.StringFlag{Name: "domain", EnvVars: []string{"RUFLO_DOMAIN"}, Usage: "keep history, cache and state apart under `NAME`"},
		&cli.StringFlag{Name: "temporal", EnvVars: []string{"RUFLO_TEMPORAL"}, Usage: "act on the cluster whose Temporal server is at `HOST:PORT`"},
		&cli.StringFlag{Name: "artifacts", EnvVars: []string{"RUFLO_ARTIFACTS"}, Usage: "the cluster's shared `STORAGE`: a directory or s3://bucket/prefix"},
	}
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON"} }

// command defines a command. Its validation, help and completion are derived from this definition.
type command struct {
	name, summary string
	// operands are the positional arguments as the help shows them: RUN is
	// required, [RUN] optional, and FILE... repeats. FILE, DIR, RUN and STEP complete.
	operands []string
	// details follow the summary in the command's own help.
	details string
	flags   []cli.Flag
	// A command has subcommands or run.
	subcommands []*command
	run         func(*commandContext) error
	// help, if set, adds to the help.
	help func(*commandContext)
}

// The exit statuses.
const (
	exitFailed     = 1
	exitRejected   = 2
	exitUnfinished = 3
	exitCancelled  = 130
)

// exitError sets a command's exit status, and prints err unless it is nil. Any other error results in
// exitRejected, which guarantees that nothing ran.
type exitError struct {
	status int
	err    error
}

func (e exitError) Unwrap() error { return e.err }

func (e exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

// Main runs the command in args, which exclude the program name.
func Main(args []string) (status int) {
	// With SIGPIPE handled, a write to a closed pipe returns an error instead of terminating the run. An ignored
	// signal would be inherited by the steps' processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer func() {
		if os.Getenv("GOTRACEBACK") != "" {
			return
		}
		if panicValue := recover(); panicValue != nil {
			status = printError(exitError{exitFailed, fmt.Errorf("internal error: %v\nGOTRACEBACK=1 shows where it happened", panicValue)})
		}
	}()
	return printError(dispatchCommand(args))
}

func printError(err error) int {
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		prefix := display.DetectStyle(os.Stderr).ApplyAttribute(display.Red, "ruflo:") + " "
		if _, located := errors.AsType[*lang.Error](err); located {
			prefix = "" // editors jump to a line that starts with its position
		}
		fmt.Fprintln(os.Stderr, prefix+display.EscapeText(message))
	}
	if hasExitStatus, ok := errors.AsType[exitError](err); ok {
		return hasExitStatus.status
	}
	return exitRejected
}

func dispatchCommand(args []string) error {
	root := &command{name: "ruflo", subcommands: commands()}
	if len(args) > 0 && args[0] == completeWord {
		return printCompletions(root, args[1:])
	}
	line := parseLine(root, args)
	switch {
	case line.version:
		return line.invoke(printVersion)
	case line.help || len(args) == 0:
		return line.invoke(line.printHelp)
	}
	if err := line.validateArgs(); err != nil {
		return err
	}
	return line.invoke(line.command.run)
}

// invoke parses the flags and their environment variables with urfave/cli, then calls run.
func (l *commandLine) invoke(run func(*commandContext) error) error {
	app := &cli.App{
		Name: l.name(), Flags: l.knownFlags(), HideHelp: true, HideVersion: true, DisableSliceFlagSeparator: true,
		// Main sets the exit status, after all deferred calls have run.
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   func(_ *cli.Context, err error, _ bool) error { return err },
		Action:         func(context *cli.Context) error { return l.runWithContext(context, run) },
	}
	return app.Run(l.buildArgs())
}
