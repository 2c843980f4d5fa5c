package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/cmd/internal/lsp"
)

func newLSPCommand() *command {
	return &command{
		name: "lsp", summary: "Serve diagnostics, completion and formatting to an editor",
		details: `Implements the Language Server Protocol on standard input and output. It runs no
step and downloads no library.`,
		flags: []cli.Flag{&cli.BoolFlag{Name: "stdio", Usage: "has no effect; some editors pass it"}},
		run:   func(c *commandContext) error { return lsp.Serve(c.ctx, os.Stdin, os.Stdout, builtins.All()) },
	}
}
