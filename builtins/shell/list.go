package shell

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/process"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// checkListAsWord rejects a list that is used as one word of command. It would be passed as JSON, which "rm -f" or a
// for loop accepts silently.
func checkListAsWord(command value.Value) error {
	words, _ := command.(value.List)
	if template, isTemplate := command.(value.Template); isTemplate {
		for _, part := range template {
			if part.Reference != nil {
				words = append(words, part.Reference)
			} else {
				words = append(words, value.String(part.Text))
			}
		}
	}
	if !slices.ContainsFunc(words, isListOfWords) {
		return nil
	}
	start, _ := value.Text(words[0]) // a reference yields ""
	if program, _, _ := strings.Cut(strings.TrimSpace(start), " "); program == "echo" || program == "printf" {
		return nil
	}
	return errors.New(`a list would reach the command as one word of JSON; add its items with shell(["program"] + items) ` +
		`or shell('program "$@"', args = items), or write json.encode(items) to pass JSON`)
}

func isListOfWords(v value.Value) bool {
	ref, _ := v.(value.Ref)
	_, isList := v.(value.List)
	return isList || ref.Field == "lines" || ref.Field == "paths"
}

func checkList(command value.List, args action.Args) error {
	if len(command) == 0 {
		return errors.New("the command is an empty list")
	}
	if args.Has("shell") {
		return errors.New("a list runs with no shell; pass the command as a string, or omit shell=")
	}
	words := make([]string, len(command))
	for i, item := range command {
		words[i], _ = value.Text(item) // a reference yields ""
	}
	for i, item := range command {
		inline := isInlineScript(words, i)
		if inline && value.HasReference(item) {
			return fmt.Errorf("a reference cannot be used %s", reasonInlineScript)
		}
		// The item contains tainted text, and another shell parses it.
		if template, joined := item.(value.Template); joined && !value.HasReference(item) && (inline || isRemote(words, i)) {
			if err := checkNestedScript(template); err != nil {
				return fmt.Errorf("another shell parses item %d: %w", i+1, err)
			}
		}
	}
	return checkListPrograms(words, command)
}

var (
	operators = []string{"|", "&&", "||", "<", ">", ">>", "2>", "2>>", "&>"}
	// completeRedirections have no operand.
	completeRedirections = []string{"2>&1", ">&2", "1>&2", ">/dev/null", "2>/dev/null", "&>/dev/null"}
	// operatorPrograms accept operators as arguments: to compare, to search for or to pass to a shell.
	operatorPrograms = []string{
		"test", "[", "expr", "dpkg", "tr", "grep", "egrep", "fgrep", "zgrep", "rg", "ssh", "adb", "parallel", "tmux", "watch",
	}
)

// checkOperators rejects a literal shell operator in command, which most programs would accept as an argument. It
// allows an operator that is the last item or follows an option.
func checkOperators(command value.List) error {
	previous := ""
	for i, item := range command {
		literal, _ := item.(value.String)
		word := string(literal)
		switch program, _ := value.Text(item); { // a reference yields ""
		case slices.Contains(operatorPrograms, filepath.Base(program)):
			return nil
		case slices.Contains(completeRedirections, word),
			slices.Contains(operators, word) && i < len(command)-1 && !strings.HasPrefix(previous, "-"):
			return fmt.Errorf("a list runs with no shell, so %q would reach the program as an argument; "+
				"pass the command as a string or, if it is an argument, move it and those after it to args=", word)
		}
		previous, _ = value.Text(item)
	}
	return nil
}

// addListHint adds a hint to an exit error if an item of argv is shell syntax.
func addListHint(argv []string, err error) error {
	index := slices.IndexFunc(argv, func(word string) bool {
		return slices.Contains(operators, word) || strings.HasPrefix(word, "*.") || strings.HasPrefix(word, "~/")
	})
	if _, exited := errors.AsType[*process.ExitError](err); exited && index >= 0 {
		return fmt.Errorf("%w; a list runs with no shell, so the program received %q literally", err, argv[index])
	}
	return err
}
