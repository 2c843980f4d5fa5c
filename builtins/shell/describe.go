package shell

import (
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// describeCommand returns the command line, or the script followed by its args on their own line.
func describeCommand(args action.Args) string {
	script, isScript := args.Get("command").(value.String)
	if !isScript {
		return action.FormatWords(args.Get("command"), args.Get("args"))
	}
	if words := action.FormatWords(args.Get("args")); words != "" {
		return strings.TrimSpace(string(script)) + "\n# args: " + words
	}
	return string(script)
}
