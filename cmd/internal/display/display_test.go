package display

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestEscapeLine(t *testing.T) {
	for text, expected := range map[string]string{
		"plain 图片":                "plain 图片",
		"a\nb\tc":                 `a\nb c`,
		"\x1b[1;31mred\x1b[0m":    "red",
		"\x1b[2J\a\x7f":           `\x1b[2J\a\x7f`,
		"\u009b2J \u202egnp.exe":  `\u009b2J \u202egnp.exe`,
		"caf\xe9 \x9b":            "caf\ufffd \ufffd",
		"\x1b\x1b[0m[2J rejoined": `\x1b[2J rejoined`,
	} {
		if got := EscapeLine(text); got != expected {
			t.Errorf("EscapeLine(%q) = %q, expected %q", text, got, expected)
		}
	}
}

func TestLinesSeparatesSteps(t *testing.T) {
	var got []string
	lines := Lines{Emit: func(entry engine.LogEntry) { got = append(got, entry.Step+":"+entry.Message) }}
	for _, chunk := range [][2]string{{"a", "one "}, {"b", "10%\r20%\r"}, {"a", "line\r"}, {"a", "\n\nlast"}} {
		lines.Add(engine.LogEntry{Step: chunk[0], Message: chunk[1]})
	}
	lines.Close()
	if expected := []string{"b:10%", "a:one line", "a:", "a:last", "b:20%"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestLinesSplitsLongOutputAtRuneBoundaries(t *testing.T) {
	text := strings.Repeat("图", maxLineBytes)
	var got []string
	lines := Lines{Emit: func(entry engine.LogEntry) { got = append(got, entry.Message) }}
	lines.Add(engine.LogEntry{Message: text})
	lines.Close()
	if len(got) < 3 || strings.Join(got, "") != text {
		t.Errorf("the %d emitted lines do not reproduce the input", len(got))
	}
}

func TestLiveFrameRespectsTerminalSize(t *testing.T) {
	escapeCodes := regexp.MustCompile("\r|\x1b\\[[?0-9]*[A-Za-z]")
	for _, size := range []Style{{Columns: 20, Rows: 5}, {Columns: 36, Rows: 12}, {Columns: 200, Rows: 60}} {
		live := newLiveRenderer(func() Style { return size })
		var kept []byte
		for i := range 10_000 {
			change := engine.Change{Step: fmt.Sprintf("convert/图片-with-a-long-name-%d.png", i), Status: engine.Running}
			live.addEvent(nil, event{Change: change})
			if change.Status = engine.Failed; i%2 == 0 {
				kept = live.addEvent(kept, event{Change: change, label: "failed", notable: true})
			}
		}
		if got := strings.Count(string(kept), "\n"); got != maxNotableLines+1 {
			t.Errorf("5,000 failures printed %d lines", got)
		}
		frame := string(live.renderFrame(nil, engine.Progress{Total: 10_000, Running: 5000, Ended: 5000, Failed: 5000}, false))
		rows := strings.Split(strings.TrimSuffix(escapeCodes.ReplaceAllString(frame, ""), "\n"), "\n")
		if len(rows) >= size.Rows || !strings.Contains(rows[0], "5000/10000") || !strings.Contains(rows[1], "-1.png") {
			t.Errorf("at %+v:\n%s", size, strings.Join(rows, "\n"))
		}
		for _, row := range rows {
			if measureText(row) >= size.Columns {
				t.Errorf("%q is not narrower than %d columns", row, size.Columns)
			}
		}
		if last, expected := string(live.renderFrame(nil, engine.Progress{}, true)), fmt.Sprintf("\r\x1b[%dA\x1b[J", len(rows)); last != expected {
			t.Errorf("the last frame is %q, expected only the erase sequence %q", last, expected)
		}
	}
}
