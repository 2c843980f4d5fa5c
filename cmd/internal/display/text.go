// Package display formats runs and flows as terminal text.
//
//   - [Progress] displays an active run (progress.go): redrawn on a terminal (live.go), and as plain lines otherwise.
//   - [Page] (page.go) prints a run or the history (run.go), a step table or a plan (steps.go), a step (step.go) and a
//     graph (graph.go).
//   - [Listing] (listing.go) and its [Outcome] (outcome.go) are the storable form of a run's steps.
//   - [Lines] reassembles step output into lines (lines.go).
//   - [EscapeLine] and [EscapeText] escape user text (text.go), and [Style] adds colour (style.go).
package display

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

var colorCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*[mK]") })

// EscapeLine returns text on one line, with control characters escaped.
func EscapeLine(text string) string { return escapeControls(text, "") }

// EscapeText is like EscapeLine, but preserves newlines and tabs.
func EscapeText(text string) string {
	return escapeControls(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

func escapeControls(text, preserved string) string {
	unsafe := func(r rune) bool {
		if r >= ' ' && r <= '~' || strings.ContainsRune(preserved, r) {
			return false
		}
		return r == utf8.RuneError || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	// Colour codes are common in step output, so they are removed instead of escaped.
	for _, r := range colorCodes().ReplaceAllLiteralString(text, "") {
		switch {
		case r == '\t' && unsafe(r):
			out.WriteByte(' ')
		case r != utf8.RuneError && unsafe(r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func measureRune(r rune) int {
	switch {
	case r < utf8.RuneSelf:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func measureText(text string) int {
	total := 0
	for total < len(text) && text[total] < utf8.RuneSelf {
		total++
	}
	for _, r := range text[total:] {
		total += measureRune(r)
	}
	return total
}

func truncateEnd(text string, limit int) string {
	if measureText(text) <= limit {
		return text
	}
	used := 0
	for i, r := range text {
		if used += measureRune(r); used >= limit {
			return text[:i] + "…"
		}
	}
	return text
}

// truncateStart truncates text to its last limit columns, because step names usually differ in their suffix.
func truncateStart(text string, limit int) string {
	excess := measureText(text) - limit
	if excess <= 0 {
		return text
	}
	for i, r := range text {
		if excess < 0 {
			return "…" + text[i:]
		}
		excess -= measureRune(r)
	}
	return "…"
}

func extractFirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// FormatDuration formats d with at most two units.
func FormatDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	case d < time.Minute:
		return strconv.FormatFloat(d.Truncate(100*time.Millisecond).Seconds(), 'f', 1, 64) + "s"
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", int(d.Hours()), int(d.Minutes())%60)
	}
	return fmt.Sprintf("%dd%02dh", int(d.Hours())/24, int(d.Hours())%24)
}

// FormatCount formats n with the singular or plural of noun, as in "1 step" or "3 steps".
func FormatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// ShortenPath returns path relative to dir if it is inside dir, and otherwise unchanged.
func ShortenPath(dir, path string) string {
	if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
		return short
	}
	return path
}

func formatTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
