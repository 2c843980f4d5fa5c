package tabular

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// workbookWriter writes a workbook with one sheet. It does not
// use excelize's StreamWriter, which truncates a float to 15 digits.
type workbookWriter struct {
	out                  io.Writer
	book                 *excelize.File
	sheet                string
	textStyle, timeStyle int
	rowCount, width      int
}

func newWorkbookWriter(out io.Writer, book *excelize.File) (_ *workbookWriter, err error) {
	const textFormat = 49 // "@", so that a cell also stays text when it is edited
	w := &workbookWriter{out: out, book: book, sheet: book.GetSheetName(0), width: 1}
	if w.textStyle, err = book.NewStyle(&excelize.Style{NumFmt: textFormat}); err != nil {
		return nil, err
	}
	w.timeStyle, err = book.NewStyle(&excelize.Style{CustomNumFmt: new("yyyy-mm-dd hh:mm:ss")})
	return w, err
}

func (w *workbookWriter) writeRow(cells []Cell) error {
	w.rowCount, w.width = w.rowCount+1, max(w.width, len(cells))
	for i, cell := range cells {
		name, err := excelize.CoordinatesToCellName(i+1, w.rowCount)
		if err != nil {
			err = fmt.Errorf("a worksheet is limited to %d rows and %d columns; write CSV instead", excelize.TotalRows, excelize.MaxColumns)
		} else {
			err = w.writeCell(name, cell)
		}
		if err != nil {
			return DataError{fmt.Errorf("column %d: %w", i+1, err)}
		}
	}
	return nil
}

// writeCell writes a number or time cell if that represents the value exactly, and otherwise a text cell.
func (w *workbookWriter) writeCell(name string, cell Cell) error {
	text := string(cell.Text)
	switch cell.Kind {
	case Null:
		return nil
	case Bool:
		return w.book.SetCellBool(w.sheet, name, text == "true")
	case Bytes:
		text = bytesPrefix + hex.EncodeToString(cell.Text)
	case Integer, Decimal, Float:
		if fitsNumberCell(cell) {
			return w.book.SetCellDefault(w.sheet, name, text)
		}
	case Instant:
		if t, err := time.Parse(time.RFC3339Nano, text); err == nil && t.UTC().Year() > 1900 && t.Nanosecond()%1e6 == 0 {
			return errors.Join(w.book.SetCellValue(w.sheet, name, t.UTC()), w.book.SetCellStyle(w.sheet, name, name, w.timeStyle))
		}
	}
	text = escapeCellText(text)
	if err := checkCellText(text); err != nil {
		return err
	}
	return errors.Join(w.book.SetCellStr(w.sheet, name, text), w.book.SetCellStyle(w.sheet, name, name, w.textStyle))
}

// fitsNumberCell reports whether cell is a finite float, or an integer or decimal that a spreadsheet shows in full.
func fitsNumberCell(cell Cell) bool {
	const maxDigits = 15 // spreadsheet programs replace further digits with zeros
	n, isFinite := scanNumeral(cell.Text)
	digits := bytes.Trim(append(bytes.Clone(n.integer), n.fraction...), "0")
	return isFinite && (cell.Kind == Float || len(digits) <= maxDigits && len(n.integer) <= maxDigits && n.fitsFloat(64))
}

// escapeCellText protects text such as "_x0041_", which a reader would decode as "A".
func escapeCellText(text string) string { return strings.ReplaceAll(text, "_x", "_x005F_x") }

// checkCellText returns an error for text that excelize would truncate or alter.
func checkCellText(text string) error {
	isInvalid := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff }
	switch {
	case !utf8.ValidString(text) || strings.ContainsFunc(text, isInvalid):
		return errors.New("the text has a control character or is not valid UTF-8, which a workbook cannot store")
	case len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars:
		return fmt.Errorf("the text is longer than a cell's limit of %d characters", excelize.TotalCellChars)
	}
	return nil
}

func (w *workbookWriter) flush() error {
	const columnWidth = 20                                // a time in a narrower column is displayed as ###
	lastColumn, _ := excelize.ColumnNumberToName(w.width) // writeRow has validated it
	if err := w.book.SetColWidth(w.sheet, "A", lastColumn, columnWidth); err != nil {
		return err
	}
	return w.book.Write(w.out)
}
