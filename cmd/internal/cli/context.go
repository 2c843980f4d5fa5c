package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// invocation is the parsed input of a command. Flags are read through the embedded Context.
type invocation struct {
	*cli.Context
	line *commandLine
	ctx  context.Context
	// cwd has its symbolic links resolved, so that each flow has one canonical path.
	cwd string
}

// commandContext is the argument of every command: its workspace and its output streams.
type commandContext struct {
	workspaceHandle
	outputStreams
}

func (l *commandLine) runWithContext(flags *cli.Context, run func(*commandContext) error) error {
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return fmt.Errorf("cannot find the current directory: %w", err)
	}
	c := &commandContext{}
	c.invocation = invocation{Context: flags, line: l, ctx: runs.WithActor(flags.Context, getOSUserName()), cwd: cwd}
	c.stdout, c.stderr = c.newPage(os.Stdout), c.newPage(os.Stderr)
	return c.finish(run(c))
}

func (c *commandContext) newPage(file *os.File) *display.Page {
	return &display.Page{Out: bufio.NewWriterSize(file, 32<<10), Style: display.DetectStyle(file), Dir: c.cwd, Command: c.formatCommand}
}

// finish closes the workspace before it flushes the output, because the reader may be slow. err takes precedence
// over its own errors.
func (c *commandContext) finish(err error) error {
	var closeErr error
	for _, closers := range c.closers {
		closeErr = errors.Join(closeErr, closers.Close())
	}
	if flushErr := c.stdout.Out.Flush(); flushErr != nil && !errors.Is(flushErr, syscall.EPIPE) {
		closeErr = errors.Join(closeErr, fmt.Errorf("cannot print the result: %w", flushErr))
	}
	_ = c.stderr.Out.Flush() // a write error on stderr cannot be reported
	if err != nil || closeErr == nil {
		return err
	}
	return exitError{exitFailed, closeErr}
}
