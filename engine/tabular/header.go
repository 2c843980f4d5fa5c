package tabular

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// sampleRecordCount is the number of non-empty records that are searched for the header.
const sampleRecordCount = 40

// record is a non-empty row from the start of a CSV file or a worksheet.
type record struct {
	line  int64
	cells []Cell
	// filledCount is the number of cells that are not blank.
	filledCount int
	// afterEmptyRow is true if the previous row is empty.
	afterEmptyRow bool
	// isSentence is true if the record is one line of prose that its commas have split.
	isSentence bool
}

func newRecord(line int64, cells []Cell, afterEmptyRow bool) record {
	r := record{line: line, cells: cells, afterEmptyRow: afterEmptyRow}
	for _, cell := range cells {
		if !isBlank(cell) {
			r.filledCount++
		}
	}
	return r
}

// fieldCount is filledCount, except that a sentence is one field.
func (r record) fieldCount() int {
	if r.isSentence {
		return 1
	}
	return r.filledCount
}

// isPadded reports whether the record has several filled cells, and a space before each but the first.
func (r record) isPadded() bool {
	return r.filledCount > 1 && !slices.ContainsFunc(r.cells[1:], func(cell Cell) bool {
		return !isBlank(cell) && (cell.Kind != Bare || cell.Text[0] != ' ')
	})
}

// markSentences marks the padded records that precede an empty row and an unpadded record.
func markSentences(records []record) {
	next := slices.IndexFunc(records, func(r record) bool { return r.filledCount > 1 && !r.isPadded() })
	for i := 0; i < next && records[next].afterEmptyRow; i++ {
		records[i].isSentence = records[i].isPadded()
	}
}

// findHeader returns the layout of records, which must not be empty. Without
// explicit options, the header is the record that names the most columns of
// the table. If none does, the shape of the records decides.
func findHeader(records []record, options Options, table columnSet) layout {
	if options.Columns != nil {
		return newLayout(nil, newHeaderRecord(options.Columns), records, table)
	}
	index := 0
	if options.SkipRows == nil {
		markSentences(records)
		index = findHeaderByShape(records)
		bestCount := table.countMatches(records[index])
		for i, candidate := range records {
			if count := table.countMatches(candidate); count > bestCount || count == bestCount && count > 0 && i < index {
				index, bestCount = i, count
			}
		}
	}
	return newLayout(records[:index], records[index], records[index+1:], table)
}

func newHeaderRecord(names []string) record {
	cells := make([]Cell, len(names))
	for i, name := range names {
		cells[i] = Cell{Text, []byte(name)}
	}
	return newRecord(0, cells, false)
}

// findHeaderByShape returns the header's index. The records above it have one
// field each, or are narrower and followed by an empty row.
func findHeaderByShape(records []record) int {
	maxFieldCount, index := 0, 0
	for i, r := range records {
		if r.fieldCount() > maxFieldCount && (maxFieldCount <= 1 || r.afterEmptyRow) {
			if i > 0 && (r.startsWithValue() || r.isPadded() && !r.afterEmptyRow && !slices.ContainsFunc(records[i:], record.startsWithValue)) {
				break
			}
			index = i
			if r.fieldCount() > 1 && r.fitsRows(records[i+1:]) {
				break
			}
		}
		maxFieldCount = max(maxFieldCount, r.fieldCount())
	}
	if records[index].fitsRows(records[index+1:]) || index+1 == len(records) && (index == 1 || records[index].afterEmptyRow) {
		return index
	}
	return 0
}

// fitsRows reports whether most rows have as many cells as r, and none is a wider header.
func (r record) fitsRows(rows []record) bool {
	sameWidthCount := 0
	for _, row := range rows {
		if row.afterEmptyRow && row.filledCount > r.filledCount && !row.startsWithValue() && !row.isPadded() {
			return false
		}
		if len(row.cells) == len(r.cells) {
			sameWidthCount++
		}
	}
	return 2*sameWidthCount > len(rows)
}

// valueClass is a kind of cell content that a column name does not have.
type valueClass uint8

const (
	nameClass valueClass = iota
	numberClass
	dateClass
	boolClass
	addressClass
)

func classifyCell(cell Cell) valueClass {
	text := bytes.TrimSpace(cell.Text)
	if _, ok := scanNumeral(text); ok {
		return numberClass
	}
	if _, ok := scanTime(text); ok {
		return dateClass
	}
	switch {
	case isBoolLiteral(text):
		return boolClass
	case bytes.Contains(text, []byte("://")), bytes.IndexByte(text, '@') > 0 && !bytes.Contains(text, []byte(" ")):
		return addressClass
	}
	return nameClass
}

func isValue(cell Cell) bool { return classifyCell(cell) != nameClass }

// startsWithValue reports whether one of the first two cells contains a value rather than a name.
func (r record) startsWithValue() bool {
	return !r.isSentence && slices.ContainsFunc(r.cells[:min(2, len(r.cells))], isValue)
}

// checkHeader returns an error if the layout that findHeader chose could lose a row.
func (l layout) checkHeader(f file, table columnSet) error {
	if f.options.SkipRows != nil || f.options.Columns != nil {
		return nil
	}
	if len(l.titles) > 0 && l.titlesResembleData(table) {
		return fmt.Errorf("%s: this line may be the header, but the lines above it look like data; "+
			"if it is the header, set skip_rows=%d; if it is a note below the rows, set skip_footer= to the note's line count",
			f.describeLine(l.header.line), l.header.line-1)
	}
	if i := l.findValueInHeader(); i >= 0 && l.matchCount == 0 {
		return fmt.Errorf("%s, column %d: the header contains %s, which looks like a value; "+
			"if the file has no header, name its columns with columns=[...]; if this line is the header, set skip_rows=%d",
			f.describeLine(l.header.line), i+1, quoteValue(l.header.cells[i].Text), l.header.line-1)
	}
	return nil
}

// titlesResembleData reports whether a record above the header could be a row,
// either of this table or of an earlier one.
func (l layout) titlesResembleData(table columnSet) bool {
	isCertain := l.matchCount > 0 || l.hasNameAboveValue()
	for i, title := range l.titles {
		isSeparate := isCertain && l.header.afterEmptyRow && !title.startsWithValue()
		if title.filledCount >= l.header.filledCount && !isSeparate {
			return true
		}
		if (l.matchCount == 0 || table.countMatches(title) == title.filledCount) && startsTable(l.titles[i:]) {
			return true
		}
	}
	// Without the table's names, a header with no rows or with padding may be a note below a one-column table.
	return l.matchCount == 0 && len(l.titles) > 1 && (len(l.rows) == 0 || l.header.isPadded() && !isCertain)
}

// startsTable reports whether records start with a header and a row of the same width. A single column requires
// two rows, each a single word or a value.
func startsTable(records []record) bool {
	if len(records) < 2 || records[0].startsWithValue() {
		return false
	}
	if records[0].fieldCount() > 1 {
		return !records[0].isPadded() && records[1].fieldCount() > 1 && len(records[1].cells) == len(records[0].cells) ||
			records[0].isPadded() && records[1].isPadded()
	}
	return len(records) > 2 && !slices.ContainsFunc(records[1:3], func(r record) bool {
		return r.filledCount > 1 || !r.startsWithValue() && bytes.Contains(r.cells[0].Text, []byte(" "))
	})
}

// classifyColumn returns the classes of the non-blank sample cells at index.
func (l layout) classifyColumn(index int) (classes []valueClass) {
	for _, row := range l.rows {
		if index < len(row.cells) && !isBlank(row.cells[index]) {
			classes = append(classes, classifyCell(row.cells[index]))
		}
	}
	return classes
}

// hasNameAboveValue reports whether some column has a name in the header and only values below it.
func (l layout) hasNameAboveValue() bool {
	for i, cell := range l.header.cells {
		if classes := l.classifyColumn(i); !isBlank(cell) && !isValue(cell) && len(classes) > 0 && !slices.Contains(classes, nameClass) {
			return true
		}
	}
	return false
}

// findValueInHeader returns the index of a header cell that could be a value of its own column, or -1.
func (l layout) findValueInHeader() int {
	for i, cell := range l.header.cells {
		class := classifyCell(cell)
		if class == nameClass || l.isYearInSeries(i) {
			continue
		}
		if classes := l.classifyColumn(i); len(classes) == 0 || slices.Contains(classes, class) {
			return i
		}
	}
	return -1
}

// isYearInSeries reports whether the header cell at index and a neighbour are consecutive years, as in a pivot table.
func (l layout) isYearInSeries(index int) bool {
	parseYear := func(i int) int {
		if i < 0 || i >= len(l.header.cells) {
			return 0
		}
		year, _ := strconv.Atoi(parseName(l.header.cells[i])) // 0 is not a year
		return year
	}
	year := parseYear(index)
	neighbours := []int{parseYear(index - 1), parseYear(index + 1)}
	return year >= 1900 && year <= 2100 && (slices.Contains(neighbours, year-1) || slices.Contains(neighbours, year+1))
}

func parseName(cell Cell) string {
	name := strings.TrimSpace(string(cell.Text))
	if cell.Kind == Bare && len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return name[1 : len(name)-1] // quoted after padding
	}
	return name
}
