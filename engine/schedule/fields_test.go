package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestFullNamesOfMonthsAndWeekdays(t *testing.T) {
	parsed, err := Parse("0 0 * February-March Sunday", "UTC")
	if err != nil {
		t.Fatal(err)
	}
	if next := parsed.Next(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)).Format(time.DateOnly); next != "2030-02-03" {
		t.Errorf("the next slot is %s, expected 2030-02-03", next)
	}
}

func TestErrorNamesTheInvalidField(t *testing.T) {
	for text, expected := range map[string]string{
		"0 0 * * Sonntag": `the weekday field "Sonntag"`, "0 24 * * *": `the hour field "24"`, "*/x * * * *": `the minute field "*/x"`,
	} {
		if _, err := Parse(text, "UTC"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error for %q is %v, expected %s", text, err, expected)
		}
	}
}
