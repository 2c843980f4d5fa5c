package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	// commandPrefixes are the programs that run the command after them.
	commandPrefixes = []string{"exec", "env", "nice", "nohup"}
	// scriptRunners, without a version suffix, run the file that is their first operand.
	scriptRunners = []string{"python", "perl", "ruby", "node", "php", "Rscript", "julia", "lua"}
)

// listCommands returns the words of each simple command in args that may run a script.
func listCommands(args action.Args) (commands [][]string) {
	if _, isList := args.Get("command").(value.List); isList {
		words, _ := args.Texts("command") // the run reports the error
		return [][]string{words}
	}
	text := ""
	switch command := args.Get("command").(type) {
	case value.String:
		text = string(command)
	case value.Template:
		for _, part := range command {
			if part.Origin != value.OriginLiteral && !isPlainText(part.Text) {
				part.Text = "$data"
			}
			text += part.Text
		}
	}
	if !strings.ContainsAny(text, "./") {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil // it is for another shell, or the run reports the error
	}
	for node := range syntax.Preorder(file) {
		if call, isCall := node.(*syntax.CallExpr); isCall {
			var words []string
			for _, word := range call.Args {
				words = append(words, joinWordParts(word.Parts))
			}
			commands = append(commands, words)
		}
	}
	return commands
}

// listScripts returns the paths of the files that the command runs. A sourced file is not among them, because it often
// holds credentials, whose rotation must repeat nothing.
func listScripts(args action.Args) (paths []string) {
	directory := ""
	resolve := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(directory, path)
	}
	for _, words := range listCommands(args) {
		if len(words) == 2 && words[0] == "cd" {
			directory = resolve(words[1])
		} else if script := findScript(words); script != "" {
			paths = append(paths, resolve(script))
		}
	}
	return paths
}

// findScript returns the script among the words of one command, or "". An absolute path with no extension is an
// installed program.
func findScript(words []string) string {
	start := slices.IndexFunc(words, func(word string) bool { return !slices.Contains(commandPrefixes, word) && !strings.Contains(word, "=") })
	if start < 0 {
		return ""
	}
	program, operands := words[start], words[start+1:]
	if isBourne(program) || slices.Contains(scriptRunners, getInterpreterName(program)) {
		programOptions := "cemp" // these take the program from an argument or a module, so a later file is data
		if isBourne(program) {
			programOptions = "cs"
		}
		for _, word := range operands {
			if !strings.HasPrefix(word, "-") {
				return word
			} else if word == "-" || !strings.HasPrefix(word, "--") && strings.ContainsAny(word, programOptions) {
				break
			}
		}
	} else if strings.Contains(program, "/") && (!filepath.IsAbs(program) || filepath.Ext(program) != "") {
		return program
	}
	return ""
}
