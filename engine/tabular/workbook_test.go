package tabular

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// buildWorkbook returns a workbook whose first sheet has rows, after applying modify.
func buildWorkbook(t *testing.T, rows [][]any, modify func(book *excelize.File) error) string {
	t.Helper()
	book := excelize.NewFile()
	var err error
	for i, row := range rows {
		name, _ := excelize.CoordinatesToCellName(1, i+1)
		err = errors.Join(err, book.SetSheetRow("Sheet1", name, &row))
	}
	var content bytes.Buffer
	if err := errors.Join(err, modify(book), book.Write(&content), book.Close()); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func setStyle(book *excelize.File, first, last string, style excelize.Style) error {
	id, err := book.NewStyle(&style)
	return errors.Join(err, book.SetCellStyle("Sheet1", first, last, id))
}

func TestWorkbookCellsKeepTheirValues(t *testing.T) {
	content := buildWorkbook(t, [][]any{
		{"Sales report"}, {}, {"code", "zip", "price", "day", "at", "duration", "paid", "share"},
		{"123", 123, 1234.567, 45323, 45323.75, 1.5, true, 0.125}, {},
		{"=1+1", 45678, 2, 45657, nil, 0.5, false},
	}, func(book *excelize.File) error {
		return errors.Join(book.MergeCell("Sheet1", "A1", "H1"),
			setStyle(book, "B4", "B6", excelize.Style{CustomNumFmt: new("00000")}),
			setStyle(book, "C4", "C6", excelize.Style{CustomNumFmt: new(`#,##0.00 "days";[Red]-0`)}),
			setStyle(book, "D4", "D6", excelize.Style{NumFmt: 14}),
			setStyle(book, "E4", "E6", excelize.Style{CustomNumFmt: new("dd.mm.yy hh:mm")}),
			setStyle(book, "F4", "F6", excelize.Style{CustomNumFmt: new("[h]:mm")}),
			setStyle(book, "H4", "H6", excelize.Style{NumFmt: 9}))
	})
	rows, table, err := loadContent(t, content, Options{}, nil)
	const expected = "123|00123|1234.567|2024-02-01|2024-02-01 18:00:00|36:00:00|1|0.125; =1+1|45678|2|2024-12-31|NULL|12:00:00|0|NULL"
	if err != nil || rows != expected {
		t.Fatalf("%q, %v", rows, err)
	}
	for i, expected := range []Type{TextType, TextType, DecimalType, DateType, TimestampType, TextType, BoolType, DecimalType} {
		if table[i].Type != expected {
			t.Errorf("%s has type %d, expected %d", table[i].Name, table[i].Type, expected)
		}
	}
}

func TestWorkbookLayout(t *testing.T) {
	stock := [][]any{{"sku", "amount"}, {"A", 1}, {"B", 2}, {"C", 3}}
	addSheet := func(book *excelize.File) error {
		_, err := book.NewSheet("Other")
		return errors.Join(err, book.SetCellValue("Other", "A1", "x"))
	}
	addNote := func(book *excelize.File) error { return book.SetCellValue("Sheet1", "A6", "Prices are net") }
	for _, c := range []struct {
		modify   func(*excelize.File) error
		options  Options
		expected string
	}{
		{addSheet, Options{}, "select one with sheet="},
		{addSheet, Options{Sheet: "sheet1"}, stockRows},
		{addSheet, Options{Sheet: "Missing"}, `has no sheet "Missing"`},
		{addNote, Options{}, "line 6: the text after the empty row"},
		{addNote, Options{SkipFooter: new(int64(1)), SkipRows: new(int64(1)), Columns: []string{"a", "b"}}, stockRows},
		{func(book *excelize.File) error { return book.SetCellValue("Sheet1", "C3", "x") }, Options{}, `line 3, column 3: "x" has no name`},
	} {
		rows, _, err := loadContent(t, buildWorkbook(t, stock, c.modify), c.options, nil)
		if err == nil && rows != c.expected || err != nil && !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q, %v; expected %q", rows, err, c.expected)
		}
	}
	if _, _, err := loadContent(t, "PK\x03\x04 truncated", Options{}, nil); err == nil || !strings.Contains(err.Error(), "cannot be read as an .xlsx") {
		t.Error(err)
	}
}

// replaceInSheet edits the first sheet's XML, for content that excelize does not write.
func replaceInSheet(t *testing.T, content, old, replacement string) string {
	book, err := excelize.OpenReader(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	const path = "xl/worksheets/sheet1.xml"
	sheet, _ := book.Pkg.Load(path)
	book.Pkg.Store(path, bytes.Replace(sheet.([]byte), []byte(old), []byte(replacement), 1))
	var edited bytes.Buffer
	if err := book.Write(&edited); err != nil {
		t.Fatal(err)
	}
	return edited.String()
}

func TestWorkbookFormulasAndCorruption(t *testing.T) {
	content := buildWorkbook(t, [][]any{{"sku", "amount"}, {"A", 1}, {"B", 2}}, func(*excelize.File) error { return nil })
	for cell, expected := range map[string]string{
		`<c r="B2"><f>3+4</f><v>7</v></c>`:             "A|7; B|2",
		`<c r="B2" t="str"><f>""</f><v></v></c>`:       "A|NULL; B|2",
		`<c r="B2"><f>3+4</f></c>`:                     "line 2, cell B2: the formula has no stored result",
		`<c r="B2" t="e"><f>1/0</f><v>#DIV/0!</v></c>`: `line 2, cell B2: the formula's result is the error "#DIV/0!"`,
		`<c r="B2"><v>1</v></c></broken>`:              "unreadable sheet",
		`<c r="B2"><v>1.2345678901234568E+17</v></c>`:  "may have lost digits",
	} {
		rows, _, err := loadContent(t, replaceInSheet(t, content, `<c r="B2"><v>1</v></c>`, cell), Options{}, stockColumns)
		if err == nil && rows != expected || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %q, %v; expected %q", cell, rows, err, expected)
		}
	}
}

func TestWorkbookRoundTrip(t *testing.T) {
	long, _ := value.ParseDecimal("12345678901234567.89")
	at := time.Date(2024, 3, 1, 0, 30, 1, 250e6, time.FixedZone("", 3600))
	rows := value.List{value.List{
		value.String("=1+1"), value.String("00123"), value.String(" a\r\n_x0041_<&>"), value.Int(7), value.Int(9007199254740993), long,
		value.Float(0.30000000000000004), value.Bool(true), value.None{}, value.Time{Time: at},
	}}
	var content bytes.Buffer
	if err := WriteRows(context.Background(), &content, "xlsx", rows, strings.Fields("a b c d e f g h i j"), ""); err != nil {
		t.Fatal(err)
	}
	const expected = "=1+1|00123| a\r\n_x0041_<&>|7|9007199254740993|12345678901234567.89|0.30000000000000004|1|NULL|2024-02-29 23:30:01.25"
	if actual, _, err := loadContent(t, content.String(), Options{}, nil); err != nil || actual != expected {
		t.Errorf("%q, %v", actual, err)
	}
	book, err := excelize.OpenReader(&content)
	if err != nil {
		t.Fatal(err)
	}
	for name, isText := range map[string]bool{"A2": true, "B2": true, "D2": false, "E2": true, "J2": false} {
		cellType, _ := book.GetCellType("Sheet1", name)
		if formula, _ := book.GetCellFormula("Sheet1", name); formula != "" || (cellType == excelize.CellTypeSharedString) != isText {
			t.Errorf("%s has type %d and formula %q", name, cellType, formula)
		}
	}
	for text, expected := range map[string]string{"a\x01": "control character", strings.Repeat("x", 32768): "longer than"} {
		err := WriteRows(context.Background(), &content, "xlsx", value.List{value.List{value.String(text)}}, nil, "")
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%v; expected %q", err, expected)
		}
	}
}
