package tabular

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// FuzzScanner compares the scanner with encoding/csv on the inputs that encoding/csv accepts.
func FuzzScanner(f *testing.F) {
	f.Add("a,\"b\"\"\nc\",\n\"\",d\n\"e\"\"\"", uint8(2))
	f.Add("a,\"b", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		scan := newScanner(strings.NewReader(text), ',')
		scan.buffer = make([]byte, int(size)+1)
		var got []string
		cells, err := scan.next()
		for ; err == nil; cells, err = scan.next() {
			for _, cell := range cells {
				got = append(got, string(cell.Text))
			}
		}
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		rows, csvErr := reader.ReadAll()
		// encoding/csv normalizes carriage returns, skips empty lines, and accepts invalid UTF-8.
		if csvErr != nil || !utf8.ValidString(text) || strings.Contains(text, "\r") || strings.Contains("\n"+text, "\n\n") {
			return
		}
		if expected := slices.Concat(rows...); err != io.EOF || !slices.Equal(got, expected) {
			t.Fatalf("%q returned %q, %v; expected %q", text, got, err, expected)
		}
	})
}

// FuzzLoad loads arbitrary content into a fixed table and into the inferred one.
func FuzzLoad(f *testing.F) {
	f.Add("\ufeffOrder ID;Name;Price;Day\r\n1;Zoë;1.234,50;31.12.2024\r\n;;;\r\n")
	f.Add("Sales\n\norder_id,at,paid\n1,2024-02-01T10:00:00+01:00,yes\n2,1 Feb 2024 9:00 PM Z,0\n")
	f.Add(`{"order_id": 1, "price": 1e3, "name": [null]}`)
	f.Fuzz(func(t *testing.T, content string) {
		for _, table := range [][]Column{sales, nil} {
			if _, _, err := loadContent(t, content, Options{}, table); errors.Is(err, action.ErrInternal) {
				t.Fatal(err)
			}
		}
	})
}
