package cli

import (
	"fmt"
	"os"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/urfave/cli/v2"
)

func runStatuses() (names []string) {
	for _, status := range engine.RunStatuses {
		names = append(names, string(status))
	}
	return names
}

func newHistoryCommand() *command {
	return &command{
		name: "history", operands: []string{"[FILE]"}, summary: "List runs, newest first",
		details: "FILE, or a flow's name, picks the runs of one flow.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "status", Usage: "list only runs with this `STATUS`, such as failed"},
			&cli.IntFlag{Name: "limit", Value: 20, Usage: "list at most `N` runs (20 by default; 0 lists all)"},
			jsonFlag(),
		},
		run: listRuns,
	}
}

func listRuns(c *commandContext) error {
	if c.IsSet("status") {
		if err := validateChoice("--status", c.String("status"), runStatuses()); err != nil {
			return err
		}
	}
	flow := c.Args().First()
	runs, filter, err := c.openRuns(flow)
	if err != nil {
		return err
	}
	filter.Status, filter.Limit = engine.Status(c.String("status")), c.Int("limit")
	found, err := runs.List(c.ctx, filter)
	if err != nil {
		return err
	}
	if _, missing := os.Stat(flow); len(found) == 0 && filter.File != "" && missing != nil {
		_, err := c.findFlowFile(flow)
		return err
	}
	switch {
	case c.Bool("json"):
		return c.printJSON(view.FromSummaries(found))
	case len(found) > 0:
		c.stdout.PrintHistory(found)
	case flow != "" || filter.Status != "":
		printNotice(fmt.Sprintf("No run in %s matches.", c.formatWorkspaceName()))
	default:
		printNotice(fmt.Sprintf(`There are no runs in %s yet; "ruflo run" starts one.`, c.formatWorkspaceName()))
	}
	return nil
}
