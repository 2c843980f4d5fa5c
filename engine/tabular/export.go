package tabular

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// rowWriter writes the rows of a CSV file or a worksheet. It is not an interface, because
// an excelize.File inside an interface value makes the linker keep all its methods (4 MB).
type rowWriter struct {
	writeRow func(cells []Cell) error
	flush    func() error
}

// WriteRows writes rows, which are all dicts or all lists, as "csv", "tsv" or "xlsx".
// The header is columns or, if that is nil, the dicts' keys in order of first
// occurrence. An error that the rows cause is a [DataError].
func WriteRows(ctx context.Context, out io.Writer, format string, rows value.List, columns []string, formulas FormulaPolicy) error {
	if format != "xlsx" {
		return WriteDelimited(ctx, out, map[string]byte{"csv": ',', "tsv": '\t'}[format], rows, columns, formulas)
	}
	book, err := newWorkbookWriter(out, excelize.NewFile())
	if err != nil {
		return err
	}
	return writeTable(ctx, rowWriter{book.writeRow, book.flush}, rows, columns)
}

// WriteDelimited is [WriteRows] for CSV whose delimiter is a comma, a semicolon, a tab or "|".
func WriteDelimited(ctx context.Context, out io.Writer, delimiter byte, rows value.List, columns []string, formulas FormulaPolicy) error {
	if err := formulas.Check(); err != nil {
		return DataError{err}
	}
	buffer := bufio.NewWriterSize(out, 64<<10)
	writeRow := func(cells []Cell) error {
		if i := slices.IndexFunc(cells, func(cell Cell) bool { return cell.Kind == Text && !utf8.Valid(cell.Text) }); i >= 0 {
			return DataError{fmt.Errorf("column %d: the text is not valid UTF-8", i+1)}
		}
		cells, err := formulas.apply(cells)
		if err == nil {
			_, err = buffer.Write(appendCSV(buffer.AvailableBuffer(), cells, delimiter))
		}
		return err
	}
	return writeTable(ctx, rowWriter{writeRow, buffer.Flush}, rows, columns)
}

func writeTable(ctx context.Context, w rowWriter, rows value.List, columns []string) error {
	table, err := newValueTable(rows, columns)
	if err != nil {
		return DataError{err}
	}
	if len(table.names) > 0 {
		if err := w.writeRow(newHeaderRecord(table.names).cells); err != nil {
			return fmt.Errorf("the header, %w", err)
		}
	}
	for i := 0; i < len(rows) && ctx.Err() == nil; i++ {
		cells, err := table.convertRow(rows[i])
		if err != nil {
			return DataError{fmt.Errorf("row %d: %w", i+1, err)}
		}
		if err := w.writeRow(cells); err != nil {
			return fmt.Errorf("row %d, %w", i+1, err)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return w.flush()
}

// valueTable maps rows to cells.
type valueTable struct {
	names   []string
	indexes map[string]int
	// hasListRows is true if the first row is a list.
	hasListRows bool
}

func newValueTable(rows value.List, columns []string) (valueTable, error) {
	t := valueTable{indexes: map[string]int{}}
	for _, name := range columns {
		if !t.addName(name) {
			return t, fmt.Errorf("columns has %q twice", name)
		}
	}
	if len(rows) > 0 {
		_, t.hasListRows = rows[0].(value.List)
	}
	for i := 0; i < len(rows) && columns == nil; i++ {
		dict, _ := value.AsDict(rows[i])
		for _, entry := range dict {
			t.addName(entry.Key)
		}
	}
	return t, nil
}

// addName adds a column and reports whether it is new.
func (t *valueTable) addName(name string) bool {
	_, exists := t.indexes[name]
	if !exists {
		t.indexes[name], t.names = len(t.names), append(t.names, name)
	}
	return !exists
}

func (t valueTable) convertRow(row value.Value) (cells []Cell, err error) {
	values, isList := row.(value.List)
	dict, isDict := value.AsDict(row)
	switch {
	case isList != t.hasListRows || !isList && !isDict:
		return nil, fmt.Errorf("the row is of type %s; rows must be all dicts or all lists", row.Type())
	case isList && len(t.names) > 0 && len(values) != len(t.names):
		return nil, fmt.Errorf("the row has %d values but columns has %d names", len(values), len(t.names))
	case isDict && len(t.names) == 0:
		return nil, errors.New("no row has a key, so there are no columns")
	case isDict:
		values = make(value.List, len(t.names))
	}
	for _, entry := range dict {
		index, exists := t.indexes[entry.Key]
		if !exists {
			return nil, fmt.Errorf("the key %q is not in columns", entry.Key)
		}
		values[index] = entry.Value
	}
	cells = make([]Cell, len(values))
	for i, value := range values {
		if cells[i], err = NewCell(value); err != nil {
			return nil, fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	return cells, nil
}
