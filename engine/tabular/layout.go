package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// recordReader reads the rows of a CSV file or a worksheet.
type recordReader interface {
	// next returns the next record, or io.EOF. Its cells are valid until the next call.
	next() ([]Cell, error)
	// lineNumber is the line on which the last record or error starts.
	lineNumber() int64
}

// layout is one way to divide the first records into titles, a header and rows.
type layout struct {
	// delimiter is 0 for a worksheet.
	delimiter byte
	// header has line 0 if the columns option supplied it.
	header       record
	titles, rows []record
	// matchCount is the number of header cells that name a column of the table.
	matchCount int
	// raggedCount is the number of rows whose cell count differs from the header's.
	raggedCount int
	// width is the 1-based position of the header's last name.
	width int
}

func newLayout(titles []record, header record, rows []record, table columnSet) layout {
	l := layout{titles: titles, header: header, rows: rows, matchCount: table.countMatches(header)}
	for i, cell := range header.cells {
		if !isBlank(cell) {
			l.width = i + 1
		}
	}
	for _, row := range rows {
		if len(row.cells) != len(header.cells) {
			l.raggedCount++
		}
	}
	return l
}

// readSample returns the first non-empty records, up to the first error.
func (f file) readSample(reader recordReader) ([]record, error) {
	var records []record
	for afterEmptyRow := false; len(records) < sampleRecordCount; {
		cells, err := reader.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return records, fmt.Errorf("%s, %w", f.describeLine(reader.lineNumber()), err)
		}
		next := newRecord(reader.lineNumber(), cloneCells(cells), afterEmptyRow)
		if afterEmptyRow = next.filledCount == 0; !afterEmptyRow {
			records = append(records, next)
		}
	}
	return records, nil
}

// newSource returns the rows below the header. open calls its argument with a
// reader of the records, and skipped lists the lines that this reader omits.
func (f file) newSource(l layout, table columnSet, skipped []int64, open func(func(recordReader) error) error) (*Source, error) {
	if err := l.checkHeader(f, table); err != nil {
		return nil, DataError{err}
	}
	source := &Source{options: f.options, describePosition: f.describeLine, isGrid: true, delimiter: l.delimiter, skippedLines: skipped}
	source.Names, source.quotesAll = l.parseNames()
	for _, title := range l.titles {
		source.skippedLines = append(source.skippedLines, title.line)
	}
	readRows := func(visit visitor) error {
		return open(func(reader recordReader) error { return f.readRows(reader, l, source.quotesAll, visit) })
	}
	source.readRows = func(visit visitor) error { return source.filterTotalRow(readRows, visit) }
	return source, nil
}

// readRows visits the non-empty rows below the header.
func (f file) readRows(reader recordReader, l layout, quotesAll bool, visit visitor) error {
	var row []Cell
	footer := footerDetector{isEnabled: f.options.SkipFooter == nil && l.header.filledCount > 1, isPaddedFile: l.isPadded()}
	for {
		cells, err := reader.next()
		line := reader.lineNumber()
		switch {
		case errors.Is(err, io.EOF):
			return footer.check(f)
		case err != nil:
			return fmt.Errorf("%s, %w", f.describeLine(line), err)
		case line <= l.header.line:
			continue
		case isEmptyRow(cells, quotesAll):
			footer.afterEmptyRow = true
			continue
		}
		footer.observe(line, cells)
		if row, err = l.appendNamedCells(row[:0], cells); err != nil {
			return fmt.Errorf("%s%w", f.describeLine(line), err)
		}
		if err := visit(line, row); err != nil {
			return err
		}
	}
}

func (l layout) parseNames() (names []string, quotesAll bool) {
	quotesAll = true
	for _, cell := range l.header.cells {
		if !isBlank(cell) {
			names = append(names, parseName(cell))
			quotesAll = quotesAll && cell.Kind == Quoted && !needsQuotes(cell.Text, &csvSpecialBytes)
		}
	}
	return names, quotesAll
}

// isPadded reports whether the file has a space after each delimiter.
func (l layout) isPadded() bool {
	if l.header.line == 0 {
		return len(l.rows) > 1 && !slices.ContainsFunc(l.rows, func(row record) bool { return !row.isPadded() })
	}
	return l.delimiter != ' ' && l.header.isPadded()
}

// repeatsHeader reports whether a record is the header again. A single cell could be a value.
func (l layout) repeatsHeader(cells []Cell) bool {
	return l.header.filledCount > 1 && slices.EqualFunc(cells, l.header.cells, func(cell, name Cell) bool {
		if l.header.line == 0 {
			return bytes.EqualFold(cell.Text, name.Text)
		}
		return bytes.Equal(bytes.TrimPrefix(cell.Text, []byte("\ufeff")), name.Text)
	})
}

func (l layout) describeHeader() string {
	if l.header.line == 0 {
		return "columns="
	}
	return fmt.Sprintf("the header on line %d", l.header.line)
}

// appendNamedCells appends the cells that have a name to row; the others must
// be blank. An error continues a message that starts with the line.
func (l layout) appendNamedCells(row, cells []Cell) ([]Cell, error) {
	switch {
	case len(cells) < l.width:
		return nil, fmt.Errorf(": the row has %d of the %d cells that %s names; complete the row, or set skip_footer= for a note below the rows",
			len(cells), l.width, l.describeHeader())
	case l.repeatsHeader(cells) && l.header.line == 0:
		return nil, errors.New(": the row repeats the names in columns=; if it is the file's header, skip it with skip_rows= or omit columns=")
	case l.repeatsHeader(cells):
		return nil, fmt.Errorf(": the row repeats %s, as when files are joined; remove it, or load each file separately", l.describeHeader())
	}
	if cells[0].Kind == Bare && string(cells[0].Text) == nullRowMarker && isEmptyRow(cells[1:], false) {
		cells[0] = Cell{}
	}
	if len(cells) == l.header.filledCount {
		return append(row, cells...), nil
	}
	for i, cell := range cells {
		if i < l.width && !isBlank(l.header.cells[i]) {
			row = append(row, cell)
		} else if !isBlank(cell) {
			return nil, fmt.Errorf(", column %d: %s has no name in %s; %s", i+1, quoteValue(cell.Text), l.describeHeader(), l.hintUnnamedCell())
		}
	}
	return row, nil
}

func (l layout) hintUnnamedCell() string {
	hints := []string{"name the column"}
	if l.delimiter != 0 {
		hints = append(hints, fmt.Sprintf("quote a value that contains %q", string(l.delimiter)))
	}
	return strings.Join(hints, ", ") + ", or set skip_rows= for a title or skip_footer= for a note"
}
