package cli

import (
	"errors"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/urfave/cli/v2"
)

var graphFormats = []string{"text", "mermaid", "dot", "json"}

func newGraphCommand() *command {
	return &command{
		name: "graph", operands: []string{"[FILE]"}, summary: "Print a flow's steps and what each one needs",
		details: `Steps that call() and loop() make exist only in a run; "ruflo show" lists those.`,
		flags: append(paramFlags(),
			&cli.StringFlag{Name: "format", Value: "text", Usage: "print in `FORMAT`: text, mermaid, dot or json"}, jsonFlag()),
		run: printGraph,
	}
}

func printGraph(c *commandContext) error {
	format := c.String("format")
	if err := validateChoice("--format", format, graphFormats); err != nil {
		return err
	}
	if c.Bool("json") {
		if c.IsSet("format") && format != "json" {
			return errors.New("--json and --format conflict; specify only one")
		}
		format = "json"
	}
	flow, err := c.describeFlow(c.Args().First(), printNotice)
	if err != nil {
		return err
	}
	switch format {
	case "json":
		return printGraphJSON(c, flow)
	case "mermaid":
		c.stdout.PrintMermaid(flow)
	case "dot":
		c.stdout.PrintDot(flow)
	default:
		c.stdout.PrintGraph(flow)
	}
	return nil
}

func printGraphJSON(c *commandContext, flow *engine.Flow) error {
	commands, err := describeCommands(flow)
	if err != nil {
		return err
	}
	graph := view.FromFlow(flow)
	for i, step := range graph.Steps {
		graph.Steps[i].Commands = commands[step.Name]
	}
	return c.printJSON(graph)
}
