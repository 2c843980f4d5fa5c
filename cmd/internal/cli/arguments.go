package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/engine/runs"
)

// commandLine is the parsed argument list. urfave/cli stops parsing flags at the first operand, so it would ignore
// the flag in "run flow.star --dry-run"; it only receives the reordered arguments.
type commandLine struct {
	// path contains the commands parsed so far, from the root to command.
	path    []string
	command *command
	// flags are each "--name=value", under the flag's long name.
	flags, operands []string
	help, version   bool
	// incompleteFlag is a trailing flag without its value.
	incompleteFlag cli.Flag
	// err is the first parse error.
	err error
}

func parseLine(root *command, words []string) *commandLine {
	line := &commandLine{path: []string{root.name}, command: root}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		atRoot := line.command == root
		switch {
		case word == "--":
			line.operands, words = append(line.operands, words...), nil
		case word == "--help" || word == "-h" || word == "help" && line.command.subcommands != nil:
			line.help = true
		case atRoot && (word == "--version" || word == "-v" || word == "version"):
			line.version = true
		case line.isFlagGroup(word):
			words = append(line.splitFlagGroup(word), words...)
		case len(word) > 1 && word[0] == '-':
			words = line.parseFlag(word, words)
		case line.command.subcommands != nil:
			line.selectSubcommand(word)
		default:
			line.operands = append(line.operands, word)
		}
	}
	return line
}

func (l *commandLine) name() string { return strings.Join(l.path, " ") }

func (l *commandLine) setError(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

func (l *commandLine) knownFlags() []cli.Flag { return slices.Concat(l.command.flags, globalFlags()) }

func (l *commandLine) selectSubcommand(word string) {
	for _, sub := range l.command.subcommands {
		if sub.name == word {
			l.path, l.command = append(l.path, word), sub
			return
		}
	}
	hint := formatSuggestion(word, l.command.subcommandNames())
	if usual, known := commandSynonyms[word]; known && len(l.path) == 1 {
		hint = formatSuggestion(usual, l.command.subcommandNames())
	} else if strings.HasSuffix(word, ".star") {
		hint = "; to run that flow: ruflo run " + quoteShellWord(word)
	}
	l.setError("there is no command %q%s", word, hint)
}

// commandSynonyms maps the command names of other tools to ruflo's.
var commandSynonyms = map[string]string{
	"start": "run", "exec": "run", "status": "show", "describe": "show", "list": "history", "ls": "history",
	"runs": "history", "retry": "resume", "continue": "resume", "stop": "cancel", "kill": "cancel",
	"format": "fmt", "check": "validate", "lint": "validate", "clean": "prune", "new": "init",
}

func (c *command) subcommandNames() []string {
	names := make([]string, len(c.subcommands))
	for i, sub := range c.subcommands {
		names[i] = sub.name
	}
	return names
}

// findFlag returns the flag with this name or alias, or nil.
func (l *commandLine) findFlag(name string) cli.Flag {
	for _, flag := range l.knownFlags() {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// isFlagGroup reports whether word joins short flags, or one and its value, as in -vj2. A long flag with one dash is
// not a group.
func (l *commandLine) isFlagGroup(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(name, "-") && len(name) > 2 && l.findFlag(name[1:]) == nil && l.splitFlagGroup(word) != nil
}

// splitFlagGroup converts -vj2 to -v and -j=2. It returns nil if a letter before the value is not a flag.
func (l *commandLine) splitFlagGroup(word string) (words []string) {
	for i := 1; i < len(word); i++ {
		letter, rest := word[i:i+1], word[i+1:]
		flag := l.findFlag(letter)
		if flag == nil && letter != "h" {
			return nil
		}
		if _, isSwitch := flag.(*cli.BoolFlag); flag != nil && !isSwitch && rest != "" {
			return append(words, "-"+letter+"="+strings.TrimPrefix(rest, "="))
		}
		words = append(words, "-"+letter)
	}
	return words
}

// optionalStep is the placeholder of a flag whose value, if it is omitted, is every step.
const optionalStep = "[STEP]"

// parseFlag parses one flag, and returns the remaining arguments.
func (l *commandLine) parseFlag(word string, rest []string) []string {
	spelt, value, hasValue := strings.Cut(word, "=")
	flag := l.findFlag(strings.TrimLeft(spelt, "-"))
	if flag == nil {
		l.rejectUnknownFlag(spelt)
		return rest
	}
	if _, isSwitch := flag.(*cli.BoolFlag); !hasValue && isSwitch {
		value = "true"
	} else if !hasValue && getPlaceholder(flag) == optionalStep && (len(rest) == 0 || strings.HasPrefix(rest[0], "-") || strings.HasSuffix(rest[0], ".star")) {
		value = runs.AllSteps
	} else if !hasValue {
		// A flag without a value must not consume the next flag, such as --dry-run.
		if len(rest) == 0 || strings.HasPrefix(rest[0], "--") {
			l.setError("%s needs a value: %s %s", spelt, spelt, getPlaceholder(flag))
			if len(rest) == 0 {
				l.incompleteFlag = flag
			}
			return rest
		}
		value, rest = rest[0], rest[1:]
	}
	if value, err := normalizeValue(flag, value); err != nil {
		l.setError("%s %v", spelt, err)
	} else {
		l.flags = append(l.flags, "--"+flag.Names()[0]+"="+value)
	}
	return rest
}

// getValues returns the values of a repeated flag. urfave/cli encodes those of a flag with an alias as JSON, which
// corrupts invalid UTF-8.
func (l *commandLine) getValues(name string) (values []string) {
	for _, flag := range l.flags {
		if value, found := strings.CutPrefix(flag, "--"+name+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// normalizeValue validates a flag's value, and formats an integer in decimal so that 010 is 10.
func normalizeValue(flag cli.Flag, value string) (string, error) {
	switch flag.(type) {
	case *cli.BoolFlag:
		if _, err := strconv.ParseBool(value); err != nil {
			return "", fmt.Errorf("expects no value, but got %q", value)
		}
	case *cli.IntFlag:
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return "", fmt.Errorf("expects an integer, 0 or more, but got %q", value)
		}
		return strconv.Itoa(n), nil
	default:
		if value == "" {
			return "", errors.New("was given an empty value")
		}
	}
	return value, nil
}

func (l *commandLine) rejectUnknownFlag(spelt string) {
	hint := formatSuggestion(spelt, l.flagNames())
	switch {
	case l.command.subcommands != nil:
		hint = "; a command's flags come after its name"
	case l.command.name == "resume" && (spelt == "-p" || strings.HasPrefix(spelt, "--param")):
		hint = "; a run keeps its parameters, so for others start a new one with ruflo run"
	case hint == "" && strings.HasPrefix(spelt, "--") && slices.Contains(l.flagNames(), "--param"):
		hint = fmt.Sprintf("; a parameter of the flow is given as -p %s=VALUE", strings.TrimLeft(spelt, "-"))
	case strings.HasPrefix(spelt, "--") && slices.Contains(l.flagNames(), "--param"):
		hint += fmt.Sprintf(" A parameter of the flow is given as -p %s=VALUE", strings.TrimLeft(spelt, "-"))
	}
	l.setError("%s has no flag %s%s", l.name(), spelt, hint)
}

func (l *commandLine) flagNames() []string {
	var names []string
	for _, flag := range l.knownFlags() {
		names = append(names, "--"+flag.Names()[0])
	}
	return append(names, "--help")
}

// getOperandName returns the placeholder of the operand at index, or "" if there is none.
func (c *command) getOperandName(index int) string {
	last := len(c.operands) - 1
	if last < 0 || index > last && !strings.Contains(c.operands[last], "...") {
		return ""
	}
	return c.operands[min(index, last)]
}

func (l *commandLine) validateArgs() error {
	given := len(l.operands)
	switch {
	case l.command.subcommands != nil:
		l.setError("%s needs a command: %s", l.name(), strings.Join(l.command.subcommandNames(), ", "))
	case given < len(l.command.operands) && !strings.HasPrefix(l.command.operands[given], "["):
		l.setError("%s is missing", strings.TrimSuffix(l.command.operands[given], "..."))
	case given > 0 && l.command.getOperandName(given-1) == "":
		extraOperand := l.operands[len(l.command.operands)]
		l.setError("%q is one argument too many%s", extraOperand, l.suggestFlag(extraOperand))
	case slices.Contains(l.operands, ""):
		// An empty operand, as from an unset shell variable, must not select the last run or every flow.
		l.setError("%s was given as an empty word", strings.Trim(l.command.getOperandName(slices.Index(l.operands, "")), "[.]"))
	}
	if l.err != nil {
		return fmt.Errorf("%w\nUsage: %s (see %s --help)", l.err, l.usage(), l.name())
	}
	return nil
}

// suggestFlag returns a hint with the flag that probably should precede an extra operand.
func (l *commandLine) suggestFlag(extraOperand string) string {
	takes := func(flag string) bool { return slices.Contains(l.flagNames(), flag) }
	bare := slices.IndexFunc(l.flags, func(flag string) bool { return strings.HasPrefix(flag, "--param=") && strings.Count(flag, "=") == 1 })
	switch {
	case bare >= 0:
		return "; a parameter is given as -p " + quoteShellWord(strings.TrimPrefix(l.flags[bare], "--param=")+"="+extraOperand)
	case takes("--param") && strings.Contains(extraOperand, "="):
		return "; a parameter is given as -p " + quoteShellWord(extraOperand)
	case takes("--data"):
		return "; a signal's value is given as --data " + quoteShellWord(extraOperand)
	case takes("--only") && !strings.HasSuffix(extraOperand, ".star"):
		return "; to run just one step: --only " + quoteShellWord(extraOperand)
	}
	return ""
}

// buildArgs returns the arguments in the order that urfave/cli parses correctly.
func (l *commandLine) buildArgs() []string {
	return slices.Concat([]string{l.name()}, l.flags, []string{"--"}, l.operands)
}
