package shell

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/builtins/process"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// isBourne reports whether a program quotes and expands as sh does.
func isBourne(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}, filepath.Base(program))
}

// getShellName returns the base name of the shell argument, or "bash" if it is unset or a reference.
func getShellName(args action.Args) string {
	shell := args.Get("shell")
	if list, isList := shell.(value.List); isList && len(list) > 0 {
		shell = list[0]
	}
	if name, err := value.Text(shell); err == nil {
		return filepath.Base(name)
	}
	return "bash"
}

// buildInterpreterArgv returns the command line that runs text.
func buildInterpreterArgv(command *process.Command, text string, args action.Args) ([]string, error) {
	argv, err := args.Texts("shell")
	if err != nil {
		return nil, err
	}
	if len(argv) == 0 {
		argv = []string{findDefaultShell(command)}
	}
	if len(argv) > 1 {
		argv = append(argv, text)
	} else if _, found := command.LookPath(argv[0]); !found && strings.Contains(argv[0], " ") {
		return nil, fmt.Errorf(`shell=%q is not a program; to pass options use a list, such as ["bash", "-e", "-c"]`, argv[0])
	} else {
		argv = append(argv, buildStrictArguments(argv[0], text)...)
	}
	if isBourne(argv[0]) {
		argv = append(argv, filepath.Base(argv[0])) // $0
	}
	return append(argv, command.Args...), nil
}

// findDefaultShell returns bash from the step's PATH, or else /bin/bash or /bin/sh.
func findDefaultShell(command *process.Command) string {
	if path, found := command.LookPath("bash"); found {
		return path
	}
	if process.IsExecutable("/bin/bash") {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// enablePipefail starts a script for a shell that may not have pipefail. Passing "-o pipefail" would
// exit with 2, which ok_codes often lists. It has no newline, so the script keeps its line numbers.
const enablePipefail = `command set -o pipefail 2>/dev/null || ` +
	`{ echo "$0 has no pipefail; use bash, or split the pipeline into steps" >&2; exit 126; }; `

// buildStrictArguments returns the arguments with which shell runs text and exits at the first error.
func buildStrictArguments(shell, text string) []string {
	switch name := filepath.Base(shell); {
	case !isBourne(shell):
		return []string{"-c", text}
	case name == "bash":
		// Without --norc, bash reads ~/.bashrc when it runs under sshd.
		return []string{"--norc", "-euo", "pipefail", "-c", text}
	case name == "zsh" || name == "ksh" || name == "mksh":
		return []string{"-euo", "pipefail", "-c", text}
	case hasPipeline(text):
		return []string{"-eu", "-c", enablePipefail + text}
	}
	return []string{"-eu", "-c", text}
}

func hasPipeline(text string) bool {
	file, err := parseScript(text, "sh")
	if err != nil {
		return strings.Contains(text, "|")
	}
	return slices.ContainsFunc(slices.Collect(syntax.Preorder(file)), isPipeline)
}

func isPipeline(node syntax.Node) bool {
	binary, ok := node.(*syntax.BinaryCmd)
	return ok && (binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll)
}

func parseScript(text, shell string) (*syntax.File, error) {
	dialect := syntax.LangBash
	if shell == "zsh" {
		dialect = syntax.LangZsh
	}
	parser := syntax.NewParser(syntax.Variant(dialect), syntax.KeepComments(true))
	// The parser rejects invalid UTF-8, which a shell accepts.
	return parser.Parse(strings.NewReader(strings.ToValidUTF8(text, "_")), "")
}
