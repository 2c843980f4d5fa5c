package tabular

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// footerDetector finds a note below the rows: an empty row, then only lines of prose.
type footerDetector struct {
	isEnabled, isPaddedFile, afterEmptyRow bool
	// firstLine is where the current sequence of prose lines starts, or 0.
	firstLine int64
}

func (d *footerDetector) observe(line int64, cells []Cell) {
	if !d.isEnabled || !d.afterEmptyRow && d.firstLine == 0 {
		return
	}
	r := newRecord(line, cells, d.afterEmptyRow)
	isProse := (r.filledCount == 1 || r.isPadded() && !d.isPaddedFile) && !isValue(cells[0]) && bytes.Contains(bytes.TrimSpace(cells[0].Text), []byte(" "))
	if d.afterEmptyRow = false; !isProse {
		d.firstLine = 0
	} else if d.firstLine == 0 {
		d.firstLine = line
	}
}

// check returns an error if the file has ended in a note.
func (d *footerDetector) check(f file) error {
	if d.firstLine == 0 {
		return nil
	}
	return fmt.Errorf("%s: the text after the empty row looks like a note, not a row; set skip_footer= to its line count, or skip_footer=0 to load it",
		f.describeLine(d.firstLine))
}

// findTotalLabel returns the word that marks row as a total, or nil. The word
// must be the first filled cell, and every later one must contain a digit.
func findTotalLabel(row []Cell) (label []byte) {
	for _, cell := range row {
		switch text := bytes.TrimSpace(cell.Text); {
		case len(text) == 0:
		case label == nil && isTotalLabel(text):
			label = text
		case label == nil || !slices.ContainsFunc(text, isDigit):
			return nil
		}
	}
	return label
}

func isTotalLabel(text []byte) bool {
	word := string(bytes.TrimRight(text, ": "))
	return !isDigit(text[0]) && slices.ContainsFunc([]string{"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"},
		func(label string) bool { return strings.EqualFold(word, label) })
}

// filterTotalRow visits every row except a final total. Such a row would double
// every sum but may be data, so it is an error unless total_row is set.
func (s *Source) filterTotalRow(readRows func(visitor) error, visit visitor) error {
	if s.options.TotalRow == "keep" {
		return readRows(visit)
	}
	var pending []Cell
	var pendingLine, rowCount int64
	err := readRows(func(line int64, row []Cell) error {
		if pending != nil {
			if err := visit(pendingLine, pending); err != nil {
				return err
			}
			pending = nil
		}
		if rowCount++; rowCount == 1 || len(row) == 1 || findTotalLabel(row) == nil {
			return visit(line, row)
		}
		pending, pendingLine = cloneCells(row), line
		return nil
	})
	if err != nil || pending == nil {
		return err
	}
	if s.options.TotalRow == "skip" {
		s.totalLine.Store(pendingLine)
		return nil
	}
	return fmt.Errorf(`%s: the last row starts with %s, so it may be a total of the others; omit it with total_row="skip", or load it with total_row="keep"`,
		s.describePosition(pendingLine), quoteValue(findTotalLabel(pending)))
}
