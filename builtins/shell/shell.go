// Package shell implements shell().
//
//   - shell.go declares it and runs a program or a script; interpreter.go selects the shell and its options.
//   - list.go validates a list command; plain.go detects scripts that need no shell.
//   - splice.go converts a template to a script and variables; template.go parses and validates it.
//   - position.go classifies the position of each part; code.go detects arguments that are parsed as code.
//   - program.go checks the data in the inline program of an interpreter, such as awk.
//   - pipeline.go finds the command that failed under pipefail; variables.go lists the variables that a script reads.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ruflo-engine/ruflo/builtins/process"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Action is shell().
var Action = &action.Definition{
	Name: "shell",
	Doc:  "Runs a command. A list runs with no shell; a string runs under bash -euo pipefail.",
	Params: process.Params(
		[]action.Param{{Name: "command", Type: action.String | action.List, Required: true, Spliced: true, Path: true,
			Doc: "A script, or a list of a program and its arguments."}},
		action.Param{Name: "shell", Type: action.String | action.List,
			Doc: `Another shell, such as "zsh", or a list such as ["bash", "-c"] that sets its options too.`}),
	Fields:      process.Fields(),
	Output:      true,
	RunsProgram: true,
	WarmUp:      process.StartWatchdog,
	Programs:    listScripts,
	Variables:   listVariables,
	Check:       checkArguments,
	CheckResult: process.CheckExitCode,
	Describe:    describeCommand,
	Run:         run,
}

func checkArguments(args action.Args) (err error) {
	switch command := args.Get("command").(type) {
	case value.List:
		err = cmp.Or(checkList(command, args), checkOperators(command))
	case value.String:
		err = checkHereDocuments(string(command), getShellName(args))
	case value.Template:
		_, err = checkTemplate(command, getShellName(args))
	case value.Ref:
		if command.Field == "output" || command.Field == "stderr" {
			err = errWholeReference
		}
	case value.Secret, value.RunError:
		err = errWholeReference
	}
	if err := cmp.Or(err, checkListAsWord(args.Get("command"))); err != nil {
		return err
	}
	return process.Check(args)
}

func run(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	command, err := process.Prepare(attempt)
	if err != nil {
		return nil, err
	}
	if list, isList := attempt.Args.Get("command").(value.List); isList {
		if err := checkList(list, attempt.Args); err != nil {
			return nil, action.Permanent(err)
		}
		argv, err := attempt.Args.Texts("command")
		if err != nil {
			return nil, err
		}
		declared, _ := attempt.Declared.Args.Get("command").(value.List)
		if err := checkListPrograms(argv, declared); err != nil {
			return nil, action.Permanent(err)
		}
		fields, err := command.Run(ctx, append(argv, command.Args...))
		return fields, addListHint(argv, err)
	}
	code := script{text: attempt.Args.String("command")}
	plainText := code.text
	if template, ok := attempt.Args.Get("command").(value.Template); ok {
		if code, err = splice(template, getShellName(attempt.Args)); err != nil {
			return nil, action.Permanent(err)
		}
		if len(code.variables) > 0 {
			plainText = joinPlainParts(template)
		}
	}
	if argv := splitPlainScript(plainText, command); argv != nil && !attempt.Args.Has("shell") {
		fields, err := command.Run(ctx, argv)
		if _, isStartError := errors.AsType[*process.StartError](err); !isStartError {
			return fields, err
		}
		// The shell reports a missing program, and runs a script that has no #! line.
	}
	return runScript(ctx, command, code, attempt.Args)
}

func runScript(ctx context.Context, command *process.Command, code script, args action.Args) (value.Dict, error) {
	argv, err := buildInterpreterArgv(command, code.text, args)
	if err != nil {
		return nil, action.Permanent(err)
	}
	for _, variable := range code.variables {
		command.Setenv(variable.name, variable.value)
	}
	var tracer *pipelineTracer
	if _, hasOptions := args.Get("shell").(value.List); !hasOptions && filepath.Base(argv[0]) == "bash" {
		if tracer = newPipelineTracer(command, code.text); tracer != nil {
			argv[slices.Index(argv, "-c")+1] = pipeStatusTrap + code.text
		}
	}
	fields, err := command.Run(ctx, argv)
	exit, exited := errors.AsType[*process.ExitError](err)
	if tracer != nil {
		if records := tracer.consumeRecords(); exited {
			err = appendToError(err, ": ", tracer.describeFailure(records, exit.Code))
		}
	}
	switch {
	case !exited:
		return fields, err
	case exit.Code == 126 && code.oversized:
		return fields, fmt.Errorf("%w: a value may be too large for a program's argument; %s", err, process.LargeDataHint)
	case exit.Code == 128+int(syscall.SIGPIPE) && strings.Contains(code.text, "|"):
		return fields, fmt.Errorf("%w: a command in a pipeline received SIGPIPE because its reader, such as head, exited; to allow that, write (command || true) | head", err)
	}
	return fields, appendToError(err, "; ", code.hint)
}

// appendToError returns err unchanged if detail is empty.
func appendToError(err error, separator, detail string) error {
	if detail == "" {
		return err
	}
	return fmt.Errorf("%w%s%s", err, separator, detail)
}
