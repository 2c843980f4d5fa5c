package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

const (
	reasonInlineScript = `in the script of another shell, which would run it as code; pass it after the script, as in sh -c 'echo "$1"' sh VALUE`
	reasonEval         = "in the arguments of eval, trap or alias, which would run it as code; assign it to a variable, and name that in single quotes"
	reasonRemote       = "in the command of ssh, which the remote shell would run as code; send it with stdin="
	reasonShellInput   = "in the input of another shell, which would run it as code; pass it as an argument"
)

// wrappers are the programs that run their arguments as a command.
var wrappers = []string{"builtin", "command", "env", "exec", "nice", "nohup", "sshpass", "sudo", "timeout"}

// findArgumentRejection returns the reason why words[i] would be parsed as shell code, or "".
func findArgumentRejection(words []string, i int) string {
	for _, name := range []string{"eval", "trap", "alias"} {
		if index := findProgram(words, name); index >= 0 && index < i {
			return reasonEval
		}
	}
	if isRemote(words, i) {
		return reasonRemote
	}
	if isInlineScript(words, i) {
		return reasonInlineScript
	}
	return ""
}

// findProgram returns the index at which words run the program name, or -1.
func findProgram(words []string, name string) int {
	index := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == name })
	if index > 0 && !slices.Contains(wrappers, filepath.Base(words[0])) {
		return -1
	}
	return index
}

// isRemote reports whether word i is part of the command that ssh sends.
func isRemote(words []string, i int) bool {
	start := findRemoteCommand(words)
	return start >= 0 && i >= start
}

// findRemoteCommand returns the index of the first word after ssh's host, or -1.
func findRemoteCommand(words []string) int {
	index := findProgram(words, "ssh")
	if index < 0 {
		return -1
	}
	const optionsWithValue = "BbcDEeFIiJLlmOoPpQRSWw"
	host := skipOptions(words, index+1, optionsWithValue)
	return skipOptions(words, host+1, optionsWithValue)
}

// skipOptions returns the first index from i whose word is neither an option nor an option's value.
func skipOptions(words []string, i int, lettersWithValue string) int {
	for ; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		if !strings.HasPrefix(words[i], "--") && strings.IndexAny(words[i], lettersWithValue) == len(words[i])-1 {
			i++
		}
	}
	return i
}

// isInlineScript reports whether words[i] is the script of "sh -c" or "su -c", also as an argument of a program such
// as xargs.
func isInlineScript(words []string, i int) bool {
	isDashC := func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
	}
	for index, word := range words[:i] {
		switch name := filepath.Base(word); {
		case isBourne(name) && skipOptions(words, index+1, "oO") == i && slices.ContainsFunc(words[index+1:i], isDashC):
			return true
		case (name == "su" || name == "runuser" || name == "flock") && (words[i-1] == "-c" || words[i-1] == "--command"):
			return true
		}
	}
	return false
}

// runsInput reports whether a command reads shell code from standard input.
func runsInput(words []string) bool {
	for index, word := range words {
		if isBourne(word) && (skipOptions(words, index+1, "oO") >= len(words) || slices.Contains(words[index:], "-s")) {
			return true
		}
	}
	return findRemoteCommand(words) >= len(words)
}
