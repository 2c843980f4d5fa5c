package python

import (
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// describeScript returns the file and its args, or the code followed by its args on their own line.
func describeScript(args action.Args) string {
	if args.Has("file") {
		return action.FormatWords(args.Get("file"), args.Get("args"))
	}
	code := action.FormatText(args.Get("code"))
	if words := action.FormatWords(args.Get("args")); words != "" {
		return strings.TrimSpace(code) + "\n# args: " + words
	}
	return code
}
