package shell

import (
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/process"
)

// shellWords are bash's keywords and builtins, which require a shell.
var shellWords = []string{
	".", ":", "alias", "bg", "bind", "break", "builtin", "caller", "case", "cd", "command", "compgen", "complete", "compopt",
	"continue", "coproc", "declare", "dirs", "disown", "do", "done", "elif", "else", "enable", "esac", "eval", "exec", "exit",
	"export", "fc", "fg", "fi", "for", "function", "getopts", "hash", "help", "history", "if", "in", "jobs", "kill", "let", "local",
	"logout", "mapfile", "popd", "printf", "pushd", "pwd", "read", "readarray", "readonly", "return", "select", "set", "shift",
	"shopt", "source", "suspend", "test", "then", "time", "times", "trap", "type", "typeset", "ulimit", "umask", "unalias", "unset",
	"until", "wait", "while",
}

// splitPlainScript returns the words of text if a shell would only split and execute it, or nil. Skipping the shell
// more than halves the time of a short step.
func splitPlainScript(text string, command *process.Command) []string {
	if strings.ContainsFunc(text, func(r rune) bool { return r != ' ' && !isPlain(r) }) {
		return nil
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' })
	if len(words) == 0 || strings.ContainsAny(words[0], "=%") || slices.Contains(shellWords, words[0]) {
		return nil
	}
	switch words[0] {
	case "echo", "true", "false": // the programs differ from the builtins only in their options
		if strings.Contains(text, " -") {
			return nil
		}
	}
	for _, name := range [...]string{"BASH_ENV", "SHELLOPTS", "BASH_FUNC_" + words[0] + "%%"} {
		if command.Getenv(name) != "" {
			return nil
		}
	}
	return words
}

// isPlain reports whether r has no special meaning to a shell in any position.
func isPlain(r rune) bool {
	return r >= 0x80 || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
		strings.ContainsRune("_-./:,@%+=", r)
}

func isPlainText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isPlain(r) })
}
