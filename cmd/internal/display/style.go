package display

import (
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"golang.org/x/term"
)

// Style describes the capabilities of an output stream. Its zero value is plain text.
type Style struct {
	Color bool
	// Columns and Rows are 0 unless the stream is a terminal.
	Columns, Rows int
}

// DetectStyle returns the current terminal size and colour support of file, respecting NO_COLOR and TERM=dumb.
func DetectStyle(file *os.File) Style {
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return Style{}
	}
	if columns == 0 {
		columns, rows = 80, 24
	}
	return Style{Color: os.Getenv("NO_COLOR") == "", Columns: columns, Rows: rows}
}

// Attribute is an ANSI SGR parameter for a colour or font weight.
type Attribute string

const (
	Bold   Attribute = "1"
	Faint  Attribute = "2"
	Red    Attribute = "31"
	Green  Attribute = "32"
	Yellow Attribute = "33"
	Cyan   Attribute = "36"
)

// ApplyAttribute wraps text in the escape codes for attribute, if the stream supports colour.
func (s Style) ApplyAttribute(attribute Attribute, text string) string {
	if !s.Color || attribute == "" || text == "" {
		return text
	}
	return "\x1b[" + string(attribute) + "m" + text + "\x1b[0m"
}

func selectStatusColor(status engine.Status) Attribute {
	switch status {
	case engine.Success:
		return Green
	case engine.Failed, engine.Interrupted:
		return Red
	case engine.Running:
		return Cyan
	case engine.Waiting, engine.Queued, engine.Cancelled, engine.Blocked:
		return Yellow
	}
	return Faint
}
