package cli

import (
	"cmp"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
)

const introduction = `ruflo runs workflows written in Starlark. It records every step, so a run that
fails or is killed continues where it stopped.`

const runForms = `RUN is a run's id, the start of one, a flow's file or name (its last run), or
"last".`

func (l *commandLine) usage() string {
	if l.command.subcommands != nil {
		return l.name() + " COMMAND [flags]"
	}
	return strings.Join(append([]string{l.name()}, l.command.operands...), " ") + " [flags]"
}

func (l *commandLine) printHelp(c *commandContext) error {
	command := l.command
	if l.err != nil && command.subcommands != nil {
		return l.validateArgs()
	}
	description := introduction
	if command.summary != "" {
		description = strings.TrimSpace(command.summary + ".\n\n" + command.details)
	}
	c.stdout.Printf("%s\n\nUsage: %s", description, l.usage())
	var rows [][]display.Cell
	for _, sub := range command.subcommands {
		rows = append(rows, []display.Cell{{Text: "  " + sub.name, Attribute: display.Bold}, {Text: sub.summary}})
	}
	printSection(c, "Commands", rows)
	printSection(c, "Flags", buildFlagRows(command.flags))
	printSection(c, "Flags of every command", buildFlagRows(globalFlags()))
	if command.help != nil {
		command.help(c)
	}
	if len(l.path) == 1 {
		c.stdout.Printf("\nStart with \"ruflo init\". \"ruflo COMMAND --help\" explains a command, and\n" +
			"\"ruflo --version\" tells which ruflo this is.")
	}
	return nil
}

func printSection(c *commandContext, title string, rows [][]display.Cell) {
	if len(rows) > 0 {
		c.stdout.Printf("\n%s:", title)
		c.stdout.PrintTable(nil, rows)
	}
}

func buildFlagRows(flags []cli.Flag) [][]display.Cell {
	var rows [][]display.Cell
	for _, flag := range flags {
		names, described := flag.Names(), flag.(cli.DocGenerationFlag)
		synopsis := "      --" + names[0]
		if len(names) > 1 {
			synopsis = "  -" + names[1] + ", --" + names[0]
		}
		if described.TakesValue() {
			synopsis += " " + getPlaceholder(flag)
		}
		usage := strings.ReplaceAll(described.GetUsage(), "`", "")
		if variables := described.GetEnvVars(); len(variables) > 0 {
			usage += " ($" + variables[0] + ")"
		}
		rows = append(rows, []display.Cell{{Text: synopsis}, {Text: usage}})
	}
	return rows
}

// getPlaceholder is the word that a flag's usage has in backquotes.
func getPlaceholder(flag cli.Flag) string {
	if parts := strings.Split(flag.(cli.DocGenerationFlag).GetUsage(), "`"); len(parts) > 2 {
		return parts[1]
	}
	return "VALUE"
}

func printVersion(c *commandContext) error {
	commit := "unknown"
	info, found := debug.ReadBuildInfo()
	if !found {
		info = &debug.BuildInfo{}
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value[:min(len(setting.Value), 12)]
		}
	}
	c.stdout.Printf("ruflo %s (commit %s, %s)", cmp.Or(info.Main.Version, "(devel)"), commit, info.GoVersion)
	return nil
}
