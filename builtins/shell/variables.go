package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	// expansionPattern matches $NAME and ${NAME, or an arithmetic expression, in which names have no $.
	expansionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{?[#!]?[A-Za-z_]\w*|\(\(.*?\)\)`) })
	namePattern      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[A-Za-z_]\w*`) })
)

// listVariables returns the variables that the command names. It ignores
// quoting, because quoted text may be the script of a nested shell.
func listVariables(args action.Args) (names []string) {
	value.Walk(args.Get("command"), func(v value.Value) {
		switch v.(type) {
		case value.String, value.Template:
			if text, _ := value.Text(v); strings.ContainsAny(text, "$(") {
				for _, expansion := range expansionPattern().FindAllString(text, -1) {
					names = append(names, namePattern().FindAllString(expansion, -1)...)
				}
			}
		}
	})
	// The shell sets PWD itself.
	return slices.DeleteFunc(names, func(name string) bool { return name == "PWD" })
}
