package modules

import (
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestExponentialSearchTimesOutWithoutQuotingItsInput(t *testing.T) {
	compiled, err := compileRegexp(`^(a|aa)+(b?)\2$`)
	if err != nil {
		t.Fatal(err)
	}
	compiled.MatchTimeout = time.Millisecond
	err = (&pattern{compiled, compiled.GetGroupNames()}).forEachMatch(strings.Repeat("a", 200)+"!", 1, func(match) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "the search exceeded 1ms") || strings.Contains(err.Error(), "aaa") {
		t.Errorf("got %v, expected a timeout", err)
	}
}

func TestSearchKeepsInvalidUTF8(t *testing.T) {
	result, err := FindFunction("re.sub").Call(value.Dict{
		{Key: "pattern", Value: value.String(`é(.)`)}, {Key: "repl", Value: value.String(`\1\1`)}, {Key: "string", Value: value.String("\xffé\xfe!")},
	})
	if expected := value.String("\xff\xfe\xfe!"); err != nil || result != expected {
		t.Errorf("got %q, %v; expected %q", result, err, expected)
	}
}
