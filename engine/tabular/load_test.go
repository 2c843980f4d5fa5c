package tabular

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/ruflo-engine/ruflo/engine/value"
)

var sales = []Column{
	{Name: "order_id", Type: IntegerType}, {Name: "name"},
	{Name: "price", Type: DecimalType, Scale: Unlimited}, {Name: "day", Type: DateType},
	{Name: "at", Type: InstantType, Scale: 6}, {Name: "paid", Type: BoolType},
}

func writeFile(t *testing.T, content string) (path string) {
	path = filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// loadContent loads content into table, or into the inferred table, and returns the rows as "a|b; c|d".
func loadContent(t *testing.T, content string, options Options, table []Column) (string, []Column, error) {
	t.Helper()
	ctx := context.Background()
	source, err := Open(ctx, writeFile(t, content), "data", options, table)
	if err == nil && table == nil {
		table, err = source.Infer(ctx)
	}
	if err != nil {
		return "", nil, err
	}
	load, err := source.Bind(table, nil)
	if err != nil {
		return "", nil, err
	}
	var rows []string
	_, err = load.ForEachBatch(ctx, func(batch *Batch) error {
		for row := range slices.Chunk(batch.Cells, len(load.Columns)) {
			var texts []string
			for _, cell := range row {
				if cell.Kind == Null {
					cell.Text = []byte("NULL")
				}
				texts = append(texts, string(cell.Text))
			}
			rows = append(rows, strings.Join(texts, "|"))
		}
		return nil
	})
	return strings.Join(rows, "; "), table, err
}

func TestCSVVariantsLoadIdentically(t *testing.T) {
	const clean = "order_id,name,price,day\n1,Zoë,1234.5,2024-02-01\n2,,0.25,2024-12-31\n"
	rows := clean[strings.Index(clean, "\n"):]
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, content := range map[string]string{
		"clean":             clean,
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 and tabs":   utf16,
		"no last line end":  strings.TrimSpace(clean),
		"spaces":            strings.ReplaceAll(clean, ",", ", "),
		"empty rows":        strings.ReplaceAll(clean, "\n", "\n\n,,,\n  \n"),
		"empty columns":     strings.ReplaceAll(clean, "\n", ",,\n"),
		"other header":      "Order ID, NAME ,Price,Day" + rows,
		"title":             "Sales\n" + clean,
		"padded titles":     "Sales,,,\nBy day,,,\n,,,\n" + clean,
		"title of two":      "Sales, 2024\nExported,2025-01-01\n\n" + clean,
		"comma in title":    "Sales, first half\n\norder_id;name;price;day\n1;Zoë;1234,5;01.02.2024\n2;;0,25;31.12.2024\n",
		"separator hint":    "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"German":            "order_id;name;price;day\n1;Zoë;1.234,5;01.02.2024\n2;;0,25;31.12.2024\n",
		"French":            "order_id;name;price;day\n1;Zoë;1\u202f234,5;1/2/2024\n2;;0,25;31/12/2024\n",
		"American":          "order_id,name,price,day\n1,Zoë,\"1,234.5\",2/1/2024\n2,,.25,12/31/2024\n",
		"month names":       "order_id,name,price,day\n1,Zoë,1234.5,01-Feb-2024\n2,,0.25,\"December 31st, 2024\"\n",
		"JSON":              `[{"order_id": 1, "name": "Zo\u00eb", "price": 1234.5, "day": "2024-02-01"}, {"day": "2024-12-31", "price": 0.25, "order_id": 2}]`,
		"JSON Lines in BOM": "\ufeff" + `{"order_id": 1, "name": "Zoë", "price": 1234.5, "day": "2024-02-01"}` + "\r\n\r\n" + `{"order_id": 2, "name": null, "price": 0.25, "day": "2024-12-31"}`,
	} {
		for _, table := range [][]Column{sales, nil} {
			if got, _, err := loadContent(t, content, Options{}, table); err != nil || got != "1|Zoë|1234.5|2024-02-01; 2|NULL|0.25|2024-12-31" {
				t.Errorf("%s, with %d known columns: %q, %v", name, len(table), got, err)
			}
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		content  string
		options  Options
		expected string
	}{
		{"name\n00123\n\"\"\n\"a\r\nb\"", Options{}, "00123; ; a\r\nb"},
		{"name\ncaf\xe9", Options{Encoding: "latin1"}, "café"},
		{"name:price\na,b:1", Options{Delimiter: ":"}, "a,b|1"},
		{"name,price\na,1.234", Options{}, "a|1.234"},
		{"name;price\na;1.234\nb;2,5", Options{}, "a|1234; b|2.5"},
		{"name;price\na;1.234\nb;2.5", Options{}, "a|1.234; b|2.5"},
		{"order_id;price\n1.000;2,5", Options{}, "1000|2.5"},
		{"name;price\na;1,234", Options{Decimal: ","}, "a|1.234"},
		{"price\n1.5e-3\n\u22122", Options{}, "0.0015; -2"},
		{"day\n01/02/2024", Options{DateOrder: "mdy"}, "2024-01-02"},
		{"day\n03/03/2024\n20240229\n2024/1/2 00:00", Options{}, "2024-03-03; 2024-02-29; 2024-01-02"},
		{"at\n2024-01-01T00:30:00.25+01:00\n12/31/2024 12:05 AM", Options{}, "2023-12-31 23:30:00.25+00:00; 2024-12-31 00:05:00"},
		{"name,price\na,1\nb,2\nTOTAL:,3\n,\n", Options{TotalRow: "skip"}, "a|1; b|2"},
		{"name,price\na,1\nTotal,1", Options{TotalRow: "keep"}, "a|1; Total|1"},
		{"name,price\na,1\nTotal,2\nSum,3\nb,4", Options{TotalRow: "skip"}, "a|1; Total|2; Sum|3; b|4"},
		{"name,paid,price\nShell,no,1\nTotal,yes,2", Options{}, "Shell|0|1; Total|1|2"},
		{"name\nShell\nTotal", Options{}, "Shell; Total"},
		{"paid\nTRUE\nno\n1", Options{}, "1; 0; 1"},
		{`{"price": 12345678901234567890.10, "name": {"a": [1, 2]}}`, Options{}, `12345678901234567890.10|{"a":[1,2]}`},
	} {
		if got, _, err := loadContent(t, c.content, c.options, sales); err != nil || got != c.expected {
			t.Errorf("%q returned %q, %v; expected %q", c.content, got, err, c.expected)
		}
	}
}

func TestErrorsReportPositionAndCause(t *testing.T) {
	for content, expected := range map[string]string{
		"name,day\n\"a\nb\",\nc,01/02/2024":       `data, line 4, column 2 (day): "01/02/2024" could start with the day or the month; set date_order=`,
		"day\n01/02/2024\n13/02/2024\n02/13/2024": `line 2, column 1 (day): "01/02/2024" could start`,
		"day\n31.12.24":                                 "year of two digits",
		"day\n45292":                                    "is not a date",
		"name;price\na;1,234":                           `line 2, column 2 (price): "1,234" could have decimals or thousands`,
		"name;price\na;1.234":                           "could have decimals or thousands",
		"name,order_id\na,1.000":                        "could have decimals or thousands",
		"name,price\na,1.234\nb,\"2,5\"":                "line 3, column 2 (price)",
		"price,order_id\n1.200,\"2,0\"":                 "was read with a decimal point",
		"order_id\n1.23457E+15":                         "may have lost digits",
		"order_id,name,price\n1,a,1\n,Total,1\n":        `line 3: the last row starts with "Total"`,
		"name,price\na,$5":                              "is not a number",
		"name,price\na,1,5":                             `line 2, column 3: "5" has no name in the header on line 1`,
		"name,price\na,1\nTotal":                        "line 3: the row has 1 of the 2 cells",
		"name,price\na,1\n\"b,2\nc,3":                   "line 3, column 1: the quote that opens this cell is never closed",
		"name,price\n\"a\"b,1":                          "line 2, column 1: text follows the closing quote",
		"price,name\n1,caf\xe9":                         "line 2, column 2: this is not UTF-8",
		"name,cost\na,1":                                `no column "cost"; its columns are order_id, name`,
		"name\tday\na\t\n\ufeffname\tday\nb\t":          "line 3: the row repeats the header on line 1",
		"<!DOCTYPE html>\n<p>Log in":                    "is a web page",
		"name,Name\na,b":                                "both",
		"[{\"name\": \"a\"},\n {\"name\": 'b'}]":        "line 2, column 11: not valid JSON",
		"[{\"name\": \"a\"},":                           "not valid JSON",
		"{\"name\": \"a\"}\n{\"price\": \"x\"}":         `line 2, column "price": "x" is not a number`,
		"[[1, 2]]":                                      "a row must be an object",
		`{"total": 1, "items": [ {"name": "wrapped"}]}`: `rows=STEP.json["items"]`,
	} {
		if got, _, err := loadContent(t, content, Options{}, sales); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q returned %q, %v; expected an error with %q", content, got, err, expected)
		}
	}
}

func TestDataRowIsNotParsedAsHeader(t *testing.T) {
	for _, content := range []string{"a,b\nx,y,z\nu,v,w\n", "amount\n1,5\n2,5\n", "name\nSmith, J\nDoe, A\nRoe, B\n"} {
		if got, _, err := loadContent(t, content, Options{}, nil); err == nil && strings.Count(got, "; ")+2 != strings.Count(content, "\n") {
			t.Errorf("%q returned %q", content, got)
		}
	}
}

func TestNewTableNeedsAHeader(t *testing.T) {
	for content, missing := range map[string]bool{"1,Ann\n2,Bob": true, "2024-01-01,5\n2024-01-02,6": true, "region,2023,2024\nEU,1,2": false, "2024,n\nEU,1": false} {
		if _, _, err := loadContent(t, content, Options{}, nil); (err != nil) != missing {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestUnitsRowIsRejected(t *testing.T) {
	for first, units := range map[string]bool{",kg,m2": true, ",$,": true, "a,n/a,n/a": false, ",n/a,1": false, ",007,": false, `\N,,`: false} {
		_, _, err := loadContent(t, "name,weight,area\n"+first+"\nb,1.5,20\nc,2,30\n", Options{}, nil)
		if (err != nil) != units || units && !strings.Contains(err.Error(), "line 2: the row has only words") {
			t.Errorf("%s: %v", first, err)
		}
	}
}

func TestThousandsInferIntegerColumn(t *testing.T) {
	got, table, err := loadContent(t, "amount;price;weight\n1.200;2,5;1,250\n3;1;2", Options{}, nil)
	if err != nil || got != "1200|2.5|1.250; 3|1|2" || table[0].Type != IntegerType || table[2].Scale != 3 {
		t.Errorf("%q, %v, %v", got, table, err)
	}
}

func TestListContainsCellValues(t *testing.T) {
	row := []Cell{{}, {Integer, []byte("-7")}, {Float, []byte("1")}, {Float, []byte("1.5e+20")}, {Float, []byte("-Infinity")},
		{Decimal, []byte("1.50")}, {Decimal, []byte("12")}, {Text, []byte("\"é\n")}, {Text, []byte("a\xff")}, {Bytes, nil}}
	for _, first := range []string{"plain", "$bytes", "\xff", `{"$bytes":[""]}`} {
		names, expected := append([]string{first}, strings.Fields("a b c d e f g h i")...), value.Dict{}
		for i, cell := range row {
			expected = append(expected, value.Entry{Key: names[i], Value: cell.Value()})
		}
		var list bytes.Buffer
		w := NewWriter(io.Discard, &list, "csv")
		written := errors.Join(w.WriteHeader(names), w.WriteRow(row), w.WriteRow(row), w.Close())
		if got, err := value.ParseStored(list.Bytes()); written != nil || !reflect.DeepEqual(got, value.List{expected, expected}) {
			t.Errorf("%s: %v, %v", &list, written, err)
		}
	}
}

func TestEmptyFileIsValidOnlyAsJSONLines(t *testing.T) {
	for format, integer := range map[string]bool{"csv": false, "json": false, "jsonl": true, "": true} {
		if _, err := Open(context.Background(), writeFile(t, ""), "data", Options{Format: format}, sales); (err == nil) != integer {
			t.Errorf("as %q: %v", format, err)
		}
	}
}

func TestInfer(t *testing.T) {
	for values, expected := range map[string]Type{
		"1 -2 9007199254740993": IntegerType, "1 2.50": DecimalType, "99999999999999999999": DecimalType, "1 1.5e-9": FloatType,
		"1 00123": TextType, "+4930123": TextType, "12E3": TextType, "192.168.100.200": TextType, "1.2.10": TextType, `1 ""`: TextType,
		"true FALSE": BoolType, "true 1": TextType, "2024-01-02": DateType, "2024-01-02 2024-01-02T03:04": TimestampType,
		"2024-01-02T03:04Z": InstantType, "2024-01-02T03:04Z 2024-01-02T03:04": TextType, "2024-13-45": TextType,
	} {
		_, table, err := loadContent(t, "id,value\n1,"+strings.ReplaceAll(values, " ", "\n1,"), Options{}, nil)
		if err != nil || table[1].Type != expected {
			t.Errorf("%s returned %v, %v; expected type %d", values, table, err, expected)
		}
	}
}

// A record, a doubled quote or a CRLF may span a buffer boundary.
func TestScannerAtEveryBufferSize(t *testing.T) {
	const text = "a,\"b\"\"\r\nc\",\r\n\"\",d\r\n\"e\"\"\""
	expected := []string{"a", "b\"\r\nc", "", "/", "", "d", "/", `e"`, "/"}
	for size := 1; size <= len(text)+1; size++ {
		scan := newScanner(iotest.HalfReader(strings.NewReader(text)), ',')
		scan.buffer = make([]byte, size)
		var got []string
		cells, err := scan.next()
		for ; err == nil; cells, err = scan.next() {
			for _, cell := range cells {
				got = append(got, string(cell.Text))
			}
			got = append(got, "/")
		}
		if err != io.EOF || !slices.Equal(got, expected) {
			t.Errorf("with %d bytes: %q, %v", size, got, err)
		}
	}
}
