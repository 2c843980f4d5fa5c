package display

import (
	"bufio"
	"fmt"
	"strings"
)

// Page prints reports. A write error is returned when Out is flushed.
type Page struct {
	Out *bufio.Writer
	Style
	// Dir is the directory to which displayed paths are relative.
	Dir string
	// Command formats a ruflo command line for the same workspace. args are operands, and flags after FlagSeparator.
	Command func(name string, args ...string) string
}

// Printf prints one line. The caller must escape user text with EscapeLine.
func (p *Page) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.Out, format, args...)
	_ = p.Out.WriteByte('\n')
}

// SuggestCommand prints purpose, then the suggested command on its own line.
func (p *Page) SuggestCommand(purpose, command string, args ...string) {
	p.Printf("%s:\n  %s", purpose, p.ApplyAttribute(Bold, p.Command(command, args...)))
}

// FlagSeparator ends the operands among the arguments of Page.Command.
const FlagSeparator = "\x00"

func (p *Page) formatPath(path string) string { return EscapeLine(ShortenPath(p.Dir, path)) }

// printField prints label and value, with continuation lines indented. It prints nothing if value is empty.
func (p *Page) printField(label, value string) {
	for line := range strings.Lines(EscapeText(value)) {
		p.Printf("  %s %s", p.ApplyAttribute(Faint, fmt.Sprintf("%-11s", label)), strings.TrimSuffix(line, "\n"))
		label = ""
	}
}

// printQuoted prints a step's output with a "|" prefix on each line.
func (p *Page) printQuoted(text string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		p.Printf("  %s %s", p.ApplyAttribute(Faint, "|"), EscapeText(line))
	}
}

// Cell is one entry of a table. PrintTable escapes its Text.
type Cell struct {
	Text      string
	Attribute Attribute
}

// maxColumnWidth limits the padding that one long cell adds to the other rows.
const maxColumnWidth = 48

func (p *Page) getMaxColumnWidth() int {
	if p.Columns > 0 {
		return min(maxColumnWidth, p.Columns/2)
	}
	return maxColumnWidth
}

// PrintTable prints rows in aligned columns under header, which may be nil. On a terminal, the last column is truncated to
// the terminal's width.
func (p *Page) PrintTable(header []string, rows [][]Cell) {
	if header != nil {
		titles := make([]Cell, len(header))
		for i, title := range header {
			titles[i] = Cell{title, Faint}
		}
		rows = append([][]Cell{titles}, rows...)
	}
	maxWidth := p.getMaxColumnWidth()
	var widths []int
	for _, row := range rows {
		for i := range row {
			if row[i].Text = EscapeLine(row[i].Text); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(measureText(row[i].Text), maxWidth))
		}
	}
	for _, row := range rows {
		p.printRow(row, widths)
	}
}

func (p *Page) printRow(cells []Cell, widths []int) {
	line, used, padding := p.Out.AvailableBuffer(), 0, 0
	for i, cell := range cells {
		if availableColumns := p.Columns - used - padding; p.Columns > 0 && i == len(cells)-1 && i > 1 {
			if cell.Text = truncateEnd(cell.Text, availableColumns); availableColumns < 4 {
				break
			}
		}
		size := measureText(cell.Text)
		if size > 0 {
			for range padding {
				line = append(line, ' ')
			}
			if p.Color {
				cell.Text = p.ApplyAttribute(cell.Attribute, cell.Text)
			}
			line = append(line, cell.Text...)
			used, padding = used+padding+size, 0
		}
		padding += max(widths[i]-size, 0) + 2
	}
	_, _ = p.Out.Write(append(line, '\n'))
}
