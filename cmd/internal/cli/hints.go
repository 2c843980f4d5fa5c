package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/spelling"
	"mvdan.cc/sh/v3/syntax"
)

// formatSuggestion returns "; did you mean X?" for the choice most similar to word, or "" if none is similar.
func formatSuggestion(word string, choices []string) string {
	best := spelling.FindNearest(word, choices)
	prefixIndex := slices.IndexFunc(choices, func(choice string) bool { return strings.HasPrefix(choice, word) })
	if best == "" && prefixIndex >= 0 && len(word) > 2 {
		best = choices[prefixIndex]
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

func validateChoice(label, word string, choices []string) error {
	if slices.Contains(choices, word) {
		return nil
	}
	return fmt.Errorf("%s is one of %s, not %q%s", label, strings.Join(choices, ", "), word, formatSuggestion(word, choices))
}

// quoteShellWord quotes text if a shell would not parse it as one word.
func quoteShellWord(text string) string {
	// An interactive shell expands "!" inside double quotes and bare words.
	if strings.Contains(text, "!") && strconv.CanBackquote(text) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return strconv.Quote(text)
	}
	return quoted
}
