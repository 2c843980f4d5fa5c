package action

import (
	"slices"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestMergeEnvironment(t *testing.T) {
	got, err := MergeEnvironment([]string{"A=1", "AB=2"}, value.Dict{{Key: "A", Value: value.Int(3)}})
	if err != nil || !slices.Equal(got, []string{"AB=2", "A=3"}) {
		t.Errorf("got %q", got)
	}
	for _, invalid := range []value.Entry{
		{Key: "A", Value: value.None{}}, {Key: "A=B", Value: value.Int(1)}, {Key: "A", Value: value.String("\x00")},
	} {
		if _, err := MergeEnvironment(nil, value.Dict{invalid}); err == nil {
			t.Errorf("%v was accepted", invalid)
		}
	}
}

// FuzzDuration checks that ParseDuration agrees with time.ParseDuration and never returns a negative duration.
func FuzzDuration(f *testing.F) {
	for _, text := range []string{"1h30m", "1.5d 2h", "90", "1e400", "-1s", "nan", "1d5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(value.String(text))
		if expected, goErr := time.ParseDuration(text); err == nil && (got < 0 || goErr == nil && got != expected) {
			t.Fatalf("%q is parsed as %v", text, got)
		}
	})
}
