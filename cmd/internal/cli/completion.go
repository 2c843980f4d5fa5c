package cli

import (
	"embed"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/display"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// completeWord is the hidden command that completion scripts call with the arguments typed so far. It never runs a
// command.
const completeWord = "__complete"

//go:embed scripts
var completionScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

func newCompletionCommand() *command {
	return &command{
		name: "completion", operands: []string{"SHELL"}, summary: "Print the completion script for bash, zsh or fish",
		details: `Add its line to your shell's start-up file:

  eval "$(ruflo completion bash)"
  eval "$(ruflo completion zsh)"
  ruflo completion fish | source`,
		run: printCompletionScript,
	}
}

func printCompletionScript(c *commandContext) error {
	if err := validateChoice("SHELL", c.Args().First(), shells); err != nil {
		return err
	}
	script, err := completionScripts.ReadFile("scripts/ruflo." + c.Args().First())
	c.stdout.Printf("%s", strings.TrimSpace(string(script)))
	return err
}

// printCompletions prints the candidates for the last argument, one per line.
func printCompletions(root *command, words []string) error {
	if len(words) == 0 {
		words = []string{""}
	}
	words, typed := slices.Clone(words[:len(words)-1]), words[len(words)-1]
	for i, word := range words {
		if rest, atHome := strings.CutPrefix(word, "~/"); atHome {
			words[i] = filepath.Join(os.Getenv("HOME"), rest)
		}
	}
	var lead string
	if flag, value, joined := strings.Cut(typed, "="); joined && strings.HasPrefix(flag, "--") {
		words, lead, typed = append(words, flag), flag+"=", value
	}
	line := parseLine(root, words)
	return line.invoke(func(c *commandContext) error {
		for _, candidate := range line.listCandidates(c, typed) {
			if strings.HasPrefix(candidate, typed) && candidate == display.EscapeLine(candidate) {
				c.stdout.Printf("%s%s", lead, candidate)
			}
		}
		return nil
	})
}

func (l *commandLine) listCandidates(c *commandContext, typed string) []string {
	switch {
	case l.incompleteFlag != nil:
		return l.listValues(c, getPlaceholder(l.incompleteFlag), typed)
	case strings.HasPrefix(typed, "-"):
		return l.flagNames()
	case l.command.subcommands != nil:
		return l.command.subcommandNames()
	}
	return l.listValues(c, strings.Trim(l.command.getOperandName(len(l.operands)), "[.]"), typed)
}

// listValues returns the candidates for a placeholder. It returns none if the flow or the history is unreadable.
func (l *commandLine) listValues(c *commandContext, placeholder, typed string) []string {
	switch placeholder {
	case "FILE", "PATH", "FLOW":
		return listPathCandidates(typed, ".star")
	case "CRONTAB":
		return listPathCandidates(typed, "")
	case "FILE.json":
		return listPathCandidates(typed, ".json")
	case "DIR":
		return listPathCandidates(typed, "/")
	case "SHELL":
		return shells
	case "STATUS":
		return runStatuses()
	case "FORMAT":
		return graphFormats
	case "RUN":
		return listRunCandidates(c, typed)
	case "NAME=VALUE":
		return listParamCandidates(c, typed)
	case "STEP", "NAME":
		return l.listNameCandidates(c, placeholder)
	}
	return nil
}

// listPathCandidates returns the subdirectories, and the files that end in suffix, of the directory being typed.
func listPathCandidates(typed, suffix string) []string {
	dir, base := filepath.Split(typed)
	entries, _ := os.ReadDir(filepath.Join(dir, "."))
	var paths []string
	for _, entry := range entries {
		path := dir + entry.Name()
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path += "/"
		}
		hidden := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(base, ".")
		if !hidden && (strings.HasSuffix(path, "/") || strings.HasSuffix(path, suffix)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func listRunCandidates(c *commandContext, typed string) []string {
	candidates := []string{lastRun}
	if typed != "" {
		candidates = append(candidates, listPathCandidates(typed, ".star")...)
	}
	if runs, err := c.openService(""); err == nil {
		recent, _ := runs.List(c.ctx, backend.Filter{Limit: 50})
		for _, run := range recent {
			candidates = append(candidates, run.ID)
		}
	}
	return candidates
}

func listParamCandidates(c *commandContext, typed string) []string {
	flow, _ := c.describeFlow(c.Args().First(), nil)
	if flow == nil {
		return nil
	}
	var candidates []string
	for _, param := range flow.Params {
		if !strings.HasPrefix(typed, param.Name+"=") {
			candidates = append(candidates, param.Name+"=")
			continue
		}
		for _, choice := range param.Choices {
			text, _ := value.Text(choice)
			candidates = append(candidates, param.Name+"="+text)
		}
	}
	return candidates
}

// listNameCandidates lists the steps of the flow or run on the line, or the signals that the run awaits.
func (l *commandLine) listNameCandidates(c *commandContext, placeholder string) (names []string) {
	if _, isOwnName := l.incompleteFlag.(*cli.StringFlag); isOwnName {
		return nil
	}
	if strings.Contains(l.command.getOperandName(0), "FILE") {
		if flow, _ := c.describeFlow(c.Args().First(), nil); flow != nil {
			for _, step := range flow.Steps {
				names = append(names, step.Name)
			}
		}
		return names
	}
	run, err := c.findRun(c.Args().First(), nil)
	if err != nil {
		return nil
	}
	report, err := c.service.Report(c.ctx, run.ID)
	if err != nil {
		return nil
	}
	if placeholder == "NAME" {
		return listAwaitedSignals(report)
	}
	return listStepNames(report)
}
