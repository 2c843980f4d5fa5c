package shell

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// FuzzSplice checks that in an accepted script each reference has become an
// expansion of its variable. It runs nothing.
func FuzzSplice(f *testing.F) {
	for _, position := range everyPosition {
		f.Add(position.script, "a 'b' $(c)")
	}
	f.Fuzz(func(t *testing.T, literal, val string) {
		_, _ = splice(actiontest.Splice(literal, value.OriginTainted, val), "bash") // it may return an error, but must not panic
		code, err := splice(actiontest.Splice(literal, value.OriginReference, val), "bash")
		if err != nil || len(code.variables) == 0 || strings.Contains(literal, "RUFLO_VALUE") {
			return
		}
		file, err := parseScript(code.text, "bash")
		if err != nil {
			t.Fatalf("%q produces %q: %v", literal, code.text, err)
		}
		expanded := 0
		syntax.Walk(file, func(node syntax.Node) bool {
			if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil && strings.HasPrefix(p.Param.Value, "RUFLO_VALUE_") {
				expanded++
			}
			return true
		})
		if expanded != len(code.variables) && !strings.Contains(literal, "#") { // a comment expands nothing
			t.Fatalf("%q produces %q, which expands %d of %d values", literal, code.text, expanded, len(code.variables))
		}
	})
}
