// Package python implements python(), which runs a script file or inline code in a subprocess.
package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/process"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Action is python().
var Action = &action.Definition{
	Name: "python",
	Doc:  "Runs a Python script, unbuffered, using the .venv in the flow's directory if it exists.",
	Params: process.Params(
		[]action.Param{
			{Name: "file", Type: action.String, Doc: "The script. Its content is part of the step's fingerprint, so resume reruns the step after an edit."},
			{Name: "code", Type: action.String, Spliced: true, Doc: "Source code to run instead of a file."},
		},
		action.Param{Name: "python", Type: action.String | action.List,
			Doc: `The interpreter, or a list such as ["uv", "run", "python"].`}),
	Fields:      process.Fields(),
	Output:      true,
	Check:       checkArguments,
	Scripts:     listScripts,
	RunsProgram: true,
	WarmUp:      process.StartWatchdog,
	Variables:   func(action.Args) []string { return []string{"PYTHONPATH"} },
	CheckResult: process.CheckExitCode,
	Describe:    describeScript,
	Run:         run,
}

const dataHint = "pass it with args= (sys.argv), env= or stdin="

func checkArguments(args action.Args) error {
	if args.Has("file") == args.Has("code") {
		return errors.New(`pass either a file, as in python("clean.py"), or code=`)
	}
	code := args.Get("code")
	if value.HasReference(code) {
		return errors.New("a reference in code= would run as Python; " + dataHint)
	}
	template, _ := code.(value.Template)
	if i := slices.IndexFunc(template, mayBeCode); i >= 0 {
		return fmt.Errorf("the text %.60q comes from outside the flow's source and would run as Python; %s", template[i].Text, dataHint)
	}
	return process.Check(args)
}

// mayBeCode reports whether part is tainted text that could end a string literal or call a function.
func mayBeCode(part value.Part) bool {
	return part.Origin == value.OriginTainted && !part.Trusted && strings.ContainsAny(part.Text, "'\"\\()[]{};#\r\n")
}

func listScripts(args action.Args) []string {
	if file, err := value.Text(args.Get("file")); err == nil {
		return []string{file}
	}
	return nil
}

func run(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	command, err := process.Prepare(attempt)
	if err != nil {
		return nil, err
	}
	argv, err := findInterpreter(attempt, command)
	if err != nil {
		return nil, err
	}
	if attempt.Args.Has("code") {
		argv = append(argv, "-c", dedent(attempt.Args.String("code")))
	} else {
		file := attempt.Path(attempt.Args.String("file"))
		if _, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("cannot read the script %s: %w; pass source code with code=", file, errors.Unwrap(err))
		}
		argv = append(argv, file)
	}
	// Output that is printed just before a timeout must reach the log.
	command.Setenv("PYTHONUNBUFFERED", "1")
	finishTrace, err := traceImports(attempt, command)
	if err != nil {
		return nil, fmt.Errorf("cannot trace the imports: %w", err)
	}
	fields, err := command.Run(ctx, append(argv, command.Args...))
	return fields, errors.Join(err, finishTrace())
}

func findInterpreter(attempt *action.Attempt, command *process.Command) ([]string, error) {
	if argv, err := attempt.Args.Texts("python"); err != nil || len(argv) > 0 {
		if err == nil && strings.Contains(argv[0], "/") {
			argv[0] = attempt.Path(argv[0])
		}
		return argv, err
	}
	venv := filepath.Join(filepath.Dir(attempt.Run().File), ".venv")
	if info, err := os.Stat(venv); err == nil && info.IsDir() {
		python := filepath.Join(venv, "bin", "python")
		if !process.IsExecutable(python) {
			return nil, fmt.Errorf("%s has no working bin/python; recreate the virtual environment, or set python=", venv)
		}
		command.Setenv("VIRTUAL_ENV", venv)
		command.Setenv("PATH", strings.TrimSuffix(filepath.Dir(python)+":"+command.Getenv("PATH"), ":"))
		return []string{python}, nil
	}
	for _, name := range []string{"python3", "python"} {
		if path, found := command.LookPath(name); found {
			return []string{path}, nil
		}
	}
	return nil, errors.New("neither python3 nor python is on the step's PATH; install one, or set python=")
}

// dedent removes the indentation of the first line of code from every line.
func dedent(code string) string {
	indentation := code[:len(code)-len(strings.TrimLeft(code, " \t\r\n"))]
	indentation = indentation[strings.LastIndex(indentation, "\n")+1:]
	return strings.ReplaceAll("\n"+code, "\n"+indentation, "\n")[1:]
}
