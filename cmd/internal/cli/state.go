package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newStateCommand() *command {
	flags := []cli.Flag{jsonFlag()}
	return &command{
		name: "state", summary: "Read and edit the values that state.get() returns",
		details: "FLOW is a flow's file, or the name of a flow that has run.",
		subcommands: []*command{
			{name: "list", operands: []string{"FLOW"}, summary: "List the keys and their values", flags: flags, run: withStateFlow(listState)},
			{name: "get", operands: []string{"FLOW", "KEY"}, summary: "Print a value as JSON", flags: flags, run: withStateFlow(getState)},
			{
				name: "set", operands: []string{"FLOW", "KEY", "JSON"}, summary: "Set a value",
				details: "A run that read the state before this command does not overwrite the value.",
				flags:   flags, run: withStateFlow(setState),
			},
			{name: "delete", operands: []string{"FLOW", "KEY"}, summary: "Unset a key", flags: flags, run: withStateFlow(deleteState)},
		},
	}
}

// withStateFlow resolves the FLOW operand to a name. It rejects a name without runs, whose state nothing would read.
func withStateFlow(run func(c *commandContext, flow string) error) func(*commandContext) error {
	return func(c *commandContext) error {
		operand := c.Args().First()
		service, filter, err := c.openRuns(operand)
		if err != nil {
			return err
		}
		if filter.File != "" {
			flow, err := c.describeFlow(operand, nil)
			if err != nil {
				return err
			}
			return run(c, flow.Settings.Name)
		}
		found, err := service.List(c.ctx, backend.Filter{Flow: operand, Limit: 1})
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return fmt.Errorf("no flow named %q has a run in %s; name the flow's file instead", operand, c.formatWorkspaceName())
		}
		return run(c, operand)
	}
}

func listState(c *commandContext, flow string) error {
	items, err := c.service.ListState(c.ctx, flow)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(view.FromStateItems(items))
	}
	var rows [][]display.Cell
	for _, item := range items {
		origin := "run for " + item.Time.Local().Format(time.DateTime)
		if item.Time.IsZero() {
			origin = "edit at " + item.Edited.Local().Format(time.DateTime)
		}
		rows = append(rows, []display.Cell{{Text: item.Key, Attribute: display.Bold}, {Text: origin}, {Text: formatStateValue(item)}})
	}
	if len(rows) == 0 {
		printNotice("The flow " + flow + " has no state.")
	} else {
		c.stdout.PrintTable([]string{"KEY", "SET BY", "VALUE"}, rows)
	}
	return nil
}

func getState(c *commandContext, flow string) error {
	item, err := c.service.GetState(c.ctx, flow, c.Args().Get(1))
	if err != nil {
		return err
	}
	return c.printStateItem(item, formatStateValue(item))
}

func setState(c *commandContext, flow string) error {
	val, err := value.ParseJSON([]byte(c.Args().Get(2)))
	if err != nil {
		return fmt.Errorf("the value is %w\n"+`It must be JSON, in which strings are quoted: 42, '"2026-03-01"' or '{"page": 3}'`, err)
	}
	item, err := c.service.SetState(c.ctx, flow, c.Args().Get(1), val)
	if err != nil {
		return err
	}
	return c.printStateItem(item, fmt.Sprintf("Set %s of %s to %s.", item.Key, flow, formatStateValue(item)))
}

func deleteState(c *commandContext, flow string) error {
	item, err := c.service.DeleteState(c.ctx, flow, c.Args().Get(1))
	if err != nil {
		return err
	}
	return c.printStateItem(item, fmt.Sprintf("Deleted %s of %s, which was %s.", item.Key, flow, formatStateValue(item)))
}

// printStateItem prints item for --json, and otherwise text.
func (c *commandContext) printStateItem(item runs.StateItem, text string) error {
	if c.Bool("json") {
		return c.printJSON(view.FromStateItem(item))
	}
	c.stdout.Printf("%s", display.EscapeLine(text))
	return nil
}

func formatStateValue(item runs.StateItem) string {
	var text strings.Builder
	_ = view.Write(&text, view.Value{Value: item.Value.Value}) // view.Value encodes every value
	return strings.TrimSpace(text.String())
}
