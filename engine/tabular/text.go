package tabular

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// DecodeCSV returns the rows of text as dicts of strings. It detects the layout as [Open] does.
func DecodeCSV(text string, options Options) (value.List, error) {
	options.Format = "csv"
	if err := options.Check(); err != nil {
		return nil, err
	}
	if strings.Contains(text[:min(len(text), 16)], "\x00") && options.Encoding == "" && !hasUTF16Mark(text) {
		return nil, errors.New(`text is binary data, not CSV; for UTF-16 with no byte order mark, set encoding="utf-16le"`)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
	source, err := openCSV(file{label: "text", options: options, open: open}, nil)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, name := range source.Names {
		if seen[name] {
			return nil, fmt.Errorf("two columns are named %q; set distinct names with columns=, and skip the header with skip_rows=", name)
		}
		seen[name] = true
	}
	rows := value.List{}
	err = source.readRows(func(_ int64, cells []Cell) error {
		row := make(value.Dict, len(cells))
		for i, cell := range cells {
			row[i] = value.Entry{Key: source.Names[i], Value: value.String(cell.Text)}
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func hasUTF16Mark(text string) bool {
	return strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
}
