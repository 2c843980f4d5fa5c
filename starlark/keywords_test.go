package starlark

import (
	"strings"
	"testing"
)

func TestEveryKeywordHasHelp(t *testing.T) {
	for builtin, keywords := range map[string][]string{"step": stepKeywords, "flow": flowKeywords, "project": projectKeywords} {
		var documented []string
		for _, term := range listKeywordHelp(builtin) {
			documented = append(documented, term.Name)
		}
		expectEqual(t, strings.Join(documented, " "), strings.Join(keywords, " "))
	}
}
