package tabular

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// maxWorkbookBytes limits a workbook's uncompressed size, because it is read into memory.
const maxWorkbookBytes = 256 << 20

// workbook reads typed cells from one worksheet.
type workbook struct {
	*excelize.File
	sheet string
	// uses1904 is true if serial date 0 is 1904-01-01.
	uses1904 bool
	// formats caches the number format of each style.
	formats map[int]numberFormat
}

func openWorkbook(ctx context.Context, f file, table []Column) (*Source, error) {
	book, err := excelize.OpenFile(f.path, excelize.Options{RawCellValue: true, UnzipSizeLimit: maxWorkbookBytes})
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as an .xlsx workbook of at most 256 MB uncompressed: %w", f.label, err)
	}
	defer func() { _ = book.Close() }() // it only removes temporary files
	w := &workbook{File: book, formats: map[int]numberFormat{}}
	texts, err := w.selectSheet(f.options.Sheet)
	if err != nil {
		return nil, DataError{fmt.Errorf("%s %w", f.label, err)}
	}
	first, last, skipped := selectRows(texts, f.options)
	rows := make([][]Cell, last)
	for i := first; i < last && ctx.Err() == nil; i++ {
		if rows[i], err = w.readRow(i+1, texts[i]); err != nil {
			return nil, DataError{fmt.Errorf("%s, %w", f.describeLine(int64(i+1)), err)}
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	newReader := func() recordReader { return newSheetReader(rows, first, len(f.options.Columns)) }
	records, _ := f.readSample(newReader()) // a sheetReader does not fail
	if len(records) == 0 && f.options.Columns == nil {
		return nil, f.errNoHeader(skipped)
	}
	columns := newColumnSet(table)
	return f.newSource(findHeader(records, f.options, columns), columns, skipped, func(use func(recordReader) error) error { return use(newReader()) })
}

// selectSheet returns the raw cells of the named sheet, or of the only visible
// one that has any. An error continues a sentence that starts with the file.
func (w *workbook) selectSheet(name string) (texts [][]string, err error) {
	sheets := w.GetSheetList()
	if len(sheets) == 0 {
		return nil, errors.New("is an archive, not an .xlsx workbook; unpack it first")
	}
	for _, sheet := range sheets {
		if isVisible, _ := w.GetSheetVisible(sheet); name != "" && !strings.EqualFold(name, sheet) || name == "" && !isVisible {
			continue
		}
		rows, err := w.GetRows(sheet)
		switch {
		case err != nil:
			return nil, fmt.Errorf("has the unreadable sheet %q: %w", sheet, err)
		case len(rows) > 0 && len(texts) > 0:
			return nil, fmt.Errorf("has several sheets, %q; select one with sheet=", sheets)
		case len(texts) == 0:
			w.sheet, texts = sheet, rows
		}
	}
	if w.sheet == "" {
		return nil, fmt.Errorf("has no sheet %q; its sheets are %q", name, sheets)
	}
	properties, err := w.GetWorkbookProps()
	w.uses1904 = properties.Date1904 != nil && *properties.Date1904
	if err == nil {
		_, err = w.GetCellType(w.sheet, "A1") // this parses the entire sheet; GetRows stops silently at invalid XML
	}
	if err != nil {
		return nil, fmt.Errorf("has the unreadable sheet %q: %w", w.sheet, err)
	}
	return texts, nil
}

// selectRows applies skip_rows and skip_footer. It returns the range of row indexes, and the non-empty lines outside it.
func selectRows(texts [][]string, options Options) (first, last int, skipped []int64) {
	isEmpty := func(row []string) bool { return strings.TrimSpace(strings.Join(row, "")) == "" }
	for last = len(texts); last > 0 && isEmpty(texts[last-1]); {
		last--
	}
	first = int(min(options.topLineCount(), int64(last)))
	last = int(max(int64(first), int64(last)-options.footerLineCount()))
	for i, row := range texts {
		if (i < first || i >= last) && !isEmpty(row) {
			skipped = append(skipped, int64(i+1))
		}
	}
	return first, last, skipped
}

func (w *workbook) readRow(number int, texts []string) (cells []Cell, err error) {
	cells = make([]Cell, len(texts))
	for i, text := range texts {
		name, _ := excelize.CoordinatesToCellName(i+1, number) // GetRows has validated them
		if cells[i], err = w.readCell(name, text); err != nil {
			return nil, fmt.Errorf("cell %s: %w", name, err)
		}
	}
	return cells, nil
}

// readCell returns the typed value of the cell whose raw content is text.
func (w *workbook) readCell(name, text string) (Cell, error) {
	cellType, err := w.GetCellType(w.sheet, name)
	switch {
	case err != nil:
		return Cell{}, err
	case text == "" && cellType != excelize.CellTypeFormula && w.lacksResult(name):
		return Cell{}, errors.New("the formula has no stored result; open the workbook in a spreadsheet program and save it")
	case text == "":
		return Cell{}, nil
	case cellType == excelize.CellTypeError:
		return Cell{}, fmt.Errorf("the formula's result is the error %s; fix or clear the cell", quoteValue([]byte(text)))
	case cellType == excelize.CellTypeBool:
		return Cell{Bool, strconv.AppendBool(nil, text == "1" || text == "true")}, nil
	case cellType != excelize.CellTypeUnset && cellType != excelize.CellTypeNumber:
		return Cell{Text, []byte(text)}, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Cell{Text, []byte(text)}, nil
	}
	format, err := w.findFormat(name)
	return format.convert(number, w.uses1904), err
}

// lacksResult reports whether the cell has a formula but no value. For a cell that is
// covered by a merged one, excelize returns both from the latter.
func (w *workbook) lacksResult(name string) bool {
	formula, _ := w.GetCellFormula(w.sheet, name) // GetCellType has reported any error
	value, _ := w.GetCellValue(w.sheet, name)
	return formula != "" && value == ""
}

// numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	hasDate, hasTime bool
	// digitCount is the length of a format such as "00000", which keeps leading zeros.
	digitCount int
}

func (w *workbook) findFormat(name string) (numberFormat, error) {
	styleID, err := w.GetCellStyle(w.sheet, name)
	if format, isCached := w.formats[styleID]; isCached || err != nil || styleID == 0 {
		return format, err
	}
	style, err := w.GetStyle(styleID)
	if err != nil {
		return numberFormat{}, err
	}
	var format numberFormat
	switch id := style.NumFmt; { // the built-in formats of ECMA-376
	case style.CustomNumFmt != nil:
		format = parseNumberFormat(*style.CustomNumFmt)
	case id >= 18 && id <= 21, id >= 32 && id <= 35, id >= 45 && id <= 47:
		format.hasTime = true
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		format.hasDate = true
	case id == 22:
		format.hasDate, format.hasTime = true, true
	}
	w.formats[styleID] = format
	return format, nil
}

func parseNumberFormat(code string) (format numberFormat) {
	if strings.Trim(code, "0") == "" {
		return numberFormat{digitCount: len(code)}
	}
	parser := nfp.NumberFormatParser()
	hasMonthOrMinute := false
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			if letters := strings.ToLower(token.TValue); token.TType == nfp.TokenTypeElapsedDateTimes {
				format.hasTime = true
			} else if token.TType == nfp.TokenTypeDateTimes {
				format.hasDate = format.hasDate || strings.ContainsAny(letters, "yd")
				format.hasTime = format.hasTime || strings.ContainsAny(letters, "hs")
				hasMonthOrMinute = true
			}
		}
	}
	format.hasDate = format.hasDate || hasMonthOrMinute && !format.hasTime
	return format
}

// maxSerialDate is the day after 9999-12-31.
const maxSerialDate = 2958466

// convert returns the cell for a stored number. A date or time becomes ISO text with
// at most milliseconds, the precision of spreadsheet programs.
func (f numberFormat) convert(number float64, uses1904 bool) Cell {
	const millisecondsPerDay = 24 * 60 * 60 * 1000
	milliseconds := int64(math.Round(number * millisecondsPerDay))
	isInRange, isInteger := number >= 0 && number < maxSerialDate, number == math.Trunc(number)
	switch {
	case f.hasDate && isInRange:
		epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
		if uses1904 {
			epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
		} else if number < 61 { // the serial numbers count 1900-02-29, which did not exist
			epoch = epoch.AddDate(0, 0, 1)
		}
		pattern := "2006-01-02 15:04:05.999"
		if isInteger && !f.hasTime {
			pattern = time.DateOnly
		}
		return Cell{Text, time.UnixMilli(epoch.UnixMilli()+milliseconds).UTC().AppendFormat(nil, pattern)}
	case f.hasTime && isInRange:
		hours := fmt.Appendf(nil, "%02d", milliseconds/time.Hour.Milliseconds())
		return Cell{Text, time.UnixMilli(milliseconds).UTC().AppendFormat(hours, ":04:05.999")}
	case f.digitCount > 1 && isInteger && number >= 0:
		return Cell{Text, fmt.Appendf(nil, "%0*.0f", f.digitCount, number)}
	case math.Abs(number) >= 1<<53 || number != 0 && math.Abs(number) < 1e-9:
		return Cell{Float, strconv.AppendFloat(nil, number, 'e', -1, 64)}
	case isInteger:
		return Cell{Integer, strconv.AppendInt(nil, int64(number), 10)}
	}
	return Cell{Decimal, strconv.AppendFloat(nil, number, 'f', -1, 64)}
}

// sheetReader implements recordReader. It pads each row to the sheet's width.
type sheetReader struct {
	rows  [][]Cell
	line  int
	cells []Cell
}

func newSheetReader(rows [][]Cell, linesBefore, minWidth int) *sheetReader {
	width := max(minWidth, 1)
	for _, row := range rows {
		width = max(width, len(row))
	}
	return &sheetReader{rows: rows, line: linesBefore, cells: make([]Cell, width)}
}

func (r *sheetReader) lineNumber() int64 { return int64(r.line) }

func (r *sheetReader) next() ([]Cell, error) {
	if r.line == len(r.rows) {
		return nil, io.EOF
	}
	clear(r.cells[copy(r.cells, r.rows[r.line]):])
	r.line++
	return r.cells, nil
}
