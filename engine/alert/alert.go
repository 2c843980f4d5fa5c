package alert

import (
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Kind is the type of an Alert. Its values are stored.
type Kind string

const (
	Failed      Kind = "failed"
	Broken      Kind = "broken"
	Missed      Kind = "missed"
	Skipped     Kind = "skipped"
	Interrupted Kind = "interrupted"
	Late        Kind = "late"
	Recovered   Kind = "recovered"
)

// Kinds lists every Kind.
var Kinds = []Kind{Failed, Broken, Missed, Skipped, Interrupted, Late, Recovered}

// Status is the state of an alert's delivery. Its values are stored.
type Status string

const (
	Pending Status = "pending"
	Sent    Status = "sent"
	// Ignored means that on_alert returned None.
	Ignored Status = "ignored"
	// Abandoned means that the delivery failed until maxAge, or that maxPending newer alerts displaced it.
	Abandoned Status = "abandoned"
)

// Alert is a notification about a flow. All its text is masked.
type Alert struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	Flow string `json:"flow"`
	// RunID, Step, Error, LogTail and URL are empty where they do not apply.
	RunID   string `json:"run_id"`
	Step    string `json:"step"`
	Error   string `json:"error"`
	LogTail string `json:"log_tail"`
	URL     string `json:"url"`
	// Title is one line. Text repeats it, followed by the details.
	Title  string    `json:"title"`
	Text   string    `json:"text"`
	Raised time.Time `json:"raised"`

	Status        Status    `json:"status"`
	Attempts      int       `json:"attempts"`
	DeliveryError string    `json:"delivery_error,omitzero"`
	NextAttempt   time.Time `json:"next_attempt,omitzero"`
	Sent          time.Time `json:"sent,omitzero"`
}

// Argument returns the value that on_alert receives.
func (a Alert) Argument() value.Struct {
	var fields value.Struct
	for _, field := range [...][2]string{
		{"kind", string(a.Kind)}, {"flow", a.Flow}, {"run_id", a.RunID}, {"step", a.Step}, {"error", a.Error},
		{"log_tail", a.LogTail}, {"url", a.URL}, {"title", a.Title}, {"text", a.Text},
	} {
		fields = append(fields, value.Entry{Key: field[0], Value: value.String(field[1])})
	}
	return fields
}

// maxFieldBytes limits an alert's error, so that a service with a size limit still accepts the alert.
const maxFieldBytes = 8 << 10

// complete sanitizes the fields that come from runs, and derives URL and Text. Text has any advice on input.
func (a Alert) complete(project engine.Project, mask *secret.Mask) Alert {
	a.Error, a.LogTail = sanitizeText(a.Error, mask), sanitizeText(a.LogTail, mask)
	if a.URL = project.URL; a.RunID != "" {
		a.URL = project.FormatRunURL(a.RunID)
	}
	paragraphs := []string{a.Title}
	for _, paragraph := range []string{a.Error, a.LogTail, a.Text, a.URL} {
		if paragraph != "" {
			paragraphs = append(paragraphs, paragraph)
		}
	}
	a.Text = strings.Join(paragraphs, "\n\n")
	return a
}

var getEscapeSequence = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })

// sanitizeText returns text as masked UTF-8 without control characters, except for newlines and tabs.
func sanitizeText(text string, mask *secret.Mask) string {
	text = mask.Text(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, getEscapeSequence().ReplaceAllLiteralString(mask.Text(text), "")))
	if len(text) > maxFieldBytes {
		text = strings.ToValidUTF8(text[:maxFieldBytes], "") + "…"
	}
	return text
}
