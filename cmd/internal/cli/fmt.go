package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func newFmtCommand() *command {
	return &command{
		name: "fmt", operands: []string{"[PATH...]"}, summary: "Format flows, libraries and tests",
		details: `Rewrites each file in the standard layout, and lists those that changed. A directory
selects the .star files below it; without PATH, it is the current directory. "-"
formats standard input to standard output.

Exit status: 0 success, 1 if --check finds an unformatted file, 2 if a file cannot
be formatted.`,
		flags: []cli.Flag{&cli.BoolFlag{Name: "check", Usage: "list the unformatted files, and write nothing"}, jsonFlag()},
		run:   formatFiles,
	}
}

// formatResult is the JSON for one file.
type formatResult struct {
	File    string `json:"file"`
	Changed bool   `json:"changed"`
	Error   string `json:"error"`
	// Text is the formatted standard input.
	Text string `json:"text,omitzero"`
}

func formatFiles(c *commandContext) error {
	paths, err := listFormatPaths(c.Args().Slice())
	if err != nil {
		return err
	}
	status, results := 0, make([]formatResult, len(paths))
	for i, path := range paths {
		if results[i], err = formatPath(c, path); err != nil {
			results[i].Error, status = err.Error(), printError(err)
		} else if results[i].Changed && c.Bool("check") {
			status = max(status, exitFailed)
		}
		switch {
		case c.Bool("json"):
		case path == stdinOperand && !c.Bool("check"):
			_, _ = c.stdout.Out.WriteString(results[i].Text) // finish reports a write error
		case results[i].Changed:
			c.stdout.Printf("%s", display.EscapeLine(path))
		}
	}
	if c.Bool("json") {
		if err := c.printJSON(results); err != nil {
			return err
		}
	}
	if status != 0 {
		return exitError{status: status}
	}
	return nil
}

// listFormatPaths returns operands with each directory replaced by its .star files.
func listFormatPaths(operands []string) (paths []string, err error) {
	if len(operands) == 0 {
		operands = []string{"."}
	}
	if len(operands) > 1 && slices.Contains(operands, stdinOperand) {
		return nil, errors.New(`"-" cannot be combined with other paths`)
	}
	for _, operand := range operands {
		found := []string{operand}
		if operand != stdinOperand && host.IsDirectory(operand) {
			if found, err = listFilesWithSuffix(operand, ".star"); err != nil {
				return nil, err
			}
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

func formatPath(c *commandContext, path string) (result formatResult, err error) {
	if result.File = path; path != stdinOperand {
		result.File = c.resolvePath(path)
	}
	content, err := readOperand(path)
	if err != nil {
		return result, err
	}
	text, err := lang.DecodeSource(content)
	if err == nil {
		text, err = lang.Format(path, text)
	}
	if err != nil {
		return result, err
	}
	isChanged := text != string(content)
	if path == stdinOperand {
		result.Text = text
	} else if isChanged && !c.Bool("check") {
		if err := replaceFile(path, text); err != nil {
			return result, fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	result.Changed = isChanged
	return result, nil
}

// replaceFile atomically replaces the writable file that path names or links to, and keeps its mode.
func replaceFile(path, text string) error {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		err = unix.Access(target, unix.W_OK)
	}
	if err != nil {
		return err
	}
	return host.WriteFile(target, []byte(text), 0o666)
}
