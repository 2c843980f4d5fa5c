package tabular

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var stockColumns = []Column{{Name: "sku"}, {Name: "amount", Type: IntegerType}}

const stockCSV, stockRows = "sku,amount\nA,1\nB,2\nC,3\n", "A|1; B|2; C|3"

func TestNoteBelowRowsIsAnErrorOnItsLine(t *testing.T) {
	for _, note := range []string{
		"Note: prices are net, in euros, without shipping", "Note: prices are net, in euros", "Note: prices are net", "Note: prices are net,",
		"Note: net; in euros; no shipping", "Note: net, in euros, no shipping\nSource: shop, ledger, 2024", "region,total,share\nEU,6,100", `"Note: unclosed`,
	} {
		for _, table := range [][]Column{stockColumns, nil} {
			content := stockCSV + "\n" + note + "\n\n"
			if rows, _, err := loadContent(t, content, Options{}, table); err == nil || !strings.Contains(err.Error(), "line 6") {
				t.Errorf("%q with %d known columns: %q, %v", note, len(table), rows, err)
			}
			options := Options{SkipFooter: new(int64(1 + strings.Count(note, "\n")))}
			if rows, _, err := loadContent(t, content, options, table); err != nil || rows != stockRows {
				t.Errorf("%q with skip_footer: %q, %v", note, rows, err)
			}
		}
	}
}

func TestRowsAboveALaterHeaderAreNotSkipped(t *testing.T) {
	for content, table := range map[string][]Column{
		"sku\nA\nB\nC\n\nNote: net, in euros":                     nil,
		"city\nNew York\nLos Angeles\n\nNote: net, in euros":      nil,
		"sku\nA\nB\nC\n\nregion,total\nEU,1":                      nil,
		"sku,city\nA,Paris\n\nregion,total,share\nEU,1,2\nUS,3,4": nil,
		"name, city\n\nann,Paris\nbob,Rome":                       nil,
		"A,1\nB,2\nsku,amount\nC,3":                               stockColumns,
		"A,1\n\nsku,amount\nC,3":                                  stockColumns,
		"A\nB\nsku\nC":                                            stockColumns,
		"name,price\na,1\n\nname,price,day\nb,2,2024-01-01\nc,3,": sales,
	} {
		if rows, _, err := loadContent(t, content, Options{}, table); err == nil || !strings.Contains(err.Error(), "skip_") {
			t.Errorf("%q returned %q, %v", content, rows, err)
		}
	}
}

func TestTitlesAreSkippedAndReported(t *testing.T) {
	for _, c := range []struct {
		content  string
		options  Options
		expected string
	}{
		{stockCSV, Options{}, "[]"},
		{"Stock, first half\n\n" + stockCSV, Options{}, "[1]"},
		{"Stock, 2024\n\n" + stockCSV, Options{}, "[1]"},
		{"# Exported: 2024-01-02\n# Source: shop\n" + stockCSV, Options{}, "[1 2]"},
		{"Stock\n" + stockCSV + "Total,6\n", Options{TotalRow: "skip"}, "[1 6]"},
		{"a,\"b\r\n\r\nc,d\r\n" + stockCSV + "Total,6\rend\n,\n", Options{SkipRows: new(int64(3)), SkipFooter: new(int64(2))}, "[1 3 8 9]"},
		{stockCSV + "\nNote", Options{SkipFooter: new(int64(2))}, "[6]"},
		{"Code;Count\nA;1\nB;2\nC;3", Options{SkipRows: new(int64(1)), Columns: []string{"sku", "amount"}}, "[1]"},
		{"A,1\nB,2\nC,3", Options{Columns: []string{"sku", "amount"}}, "[]"},
	} {
		for _, table := range [][]Column{stockColumns, nil} {
			if rows, _, err := loadContent(t, c.content, c.options, table); err != nil || rows != stockRows {
				t.Errorf("%q with %d known columns: %q, %v", c.content, len(table), rows, err)
				continue
			}
			source, _ := Open(context.Background(), writeFile(t, c.content), "data", c.options, table)
			if _, err := source.Infer(context.Background()); err != nil || fmt.Sprint(source.SkippedLines()) != c.expected {
				t.Errorf("%q skipped %v, %v; expected %s", c.content, source.SkippedLines(), err, c.expected)
			}
		}
	}
}

func TestHeaderlessFileIsAnError(t *testing.T) {
	for _, content := range []string{
		"alice,10,Paris\nbob,20,Rome", "alice,10,Paris", "alice,Paris,00123\nbob,Rome,04567", "alice,2000\nbob,150", "alice;31.12.2024\nbob;30.06.2024",
		"alice,true\nbob,false", "alice,alice@example.com\nbob,bob@example.com", "People\n\nalice,10\nbob,20", "alice,n/a,10\nbob,1,20",
	} {
		for _, table := range [][]Column{stockColumns, nil} {
			if rows, _, err := loadContent(t, content, Options{}, table); err == nil || !strings.Contains(err.Error(), "columns=") && !strings.Contains(err.Error(), "skip_rows=") {
				t.Errorf("%q returned %q, %v", content, rows, err)
			}
		}
	}
	if rows, table, err := loadContent(t, "region,2023\nEU,1", Options{SkipRows: new(int64(0))}, nil); err != nil || rows != "EU|1" || table[1].Name != "2023" {
		t.Errorf("with skip_rows=0: %q, %v", rows, err)
	}
}

func TestInvalidLayoutOptions(t *testing.T) {
	for expected, options := range map[string]Options{
		"line 1: the row repeats the names in columns=":       {Columns: []string{"SKU", "amount"}},
		"line 1: the row has 2 of the 3 cells that columns= ": {Columns: []string{"a", "b", "c"}},
		"has no header in the lines":                          {SkipRows: new(int64(3)), SkipFooter: new(int64(9))},
		"is not a workbook":                                   {Sheet: "Stock"},
		"not to JSON":                                         {Format: "json", SkipRows: new(int64(1))},
	} {
		if rows, _, err := loadContent(t, stockCSV, options, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q, %v; expected %q", rows, err, expected)
		}
	}
}

// With any titles and notes around a table, a load either fails or returns all rows.
func TestNoRowIsLostAmongTitlesAndNotes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	prose := rapid.SliceOfN(rapid.SampledFrom([]string{"", "", ",", "Stock", "Stock report", "Stock, 2024", "Exported,2024-01-02",
		"Note: net, in euros", "Note: net, in euros, no shipping", "Source: a; b; c", "x,y,z", "1,2,3"}), 0, 3)
	rapid.Check(t, func(r *rapid.T) {
		content := strings.Join(append(prose.Draw(r, "titles"), stockCSV), "\n") + strings.Join(prose.Draw(r, "notes"), "\n")
		for _, table := range [][]Column{stockColumns, nil} {
			rows, _, err := loadContent(t, content, Options{}, table)
			if normalized := strings.NewReplacer(",", "|", "|NULL", "").Replace(rows); err == nil && !strings.Contains(normalized, stockRows) {
				r.Fatalf("%q with %d known columns returned %q", content, len(table), rows)
			}
		}
	})
}
