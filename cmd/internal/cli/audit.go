package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

func newAuditCommand() *command {
	return &command{
		name: "audit", operands: []string{"[RUN]"}, summary: "List who changed what, newest first",
		details: "Lists starts, signals, cancels, resumes, pauses, and changes to state and users.\nEntries outlive their runs.\n\n" + runForms,
		flags: []cli.Flag{
			&cli.StringFlag{Name: "actor", Usage: "list only the changes that the user `NAME` made"},
			&cli.StringFlag{Name: "flow", Usage: "list only the changes to the flow `NAME` and its runs"},
			&cli.IntFlag{Name: "limit", Value: 50, Usage: "list at most `N` entries (50 by default; 0 lists all)"},
			jsonFlag(),
		},
		run: listAudit,
	}
}

func listAudit(c *commandContext) error {
	filter := runs.AuditFilter{Run: c.Args().First(), Flow: c.String("flow"), Actor: c.String("actor"), Limit: c.Int("limit")}
	// The ID of a pruned run is an error only if it has no entries.
	var lookupErr error
	if filter.Run != "" {
		run, err := c.findRun(filter.Run, nil)
		if lookupErr = err; err == nil {
			filter.Run = run.ID
		} else if !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	service, err := c.openService("")
	if err != nil {
		return err
	}
	entries, err := service.ListAudit(c.ctx, filter)
	switch {
	case err != nil:
		return err
	case len(entries) == 0 && lookupErr != nil:
		return lookupErr
	case c.Bool("json"):
		return c.printJSON(entries)
	case len(entries) == 0:
		printNotice(fmt.Sprintf("No audit entry in %s matches.", c.formatWorkspaceName()))
	default:
		c.stdout.PrintAudit(entries)
	}
	return nil
}
