package tabular

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// Load is a Source matched to a table.
type Load struct {
	// Columns are the target columns, in the order of a batch's cells.
	Columns []Column
	// Key contains the names of the table's key columns.
	Key []string

	source      *Source
	fields      []*field
	hasEvidence bool
	evidence    evidence
	// assumedPoint is true if a value such as 1.234 was read as having decimals, without evidence.
	assumedPoint bool
}

// field is a column with the index of its source cell.
type field struct {
	Column
	index    int
	isKey    bool
	evidence evidence
}

// Bind matches each name in s.Names and in key to a column of table.
func (s *Source) Bind(table []Column, key []string) (*Load, error) {
	l, names, sourceNames := &Load{source: s}, ColumnNames(table), map[int]string{}
	for index, name := range s.Names {
		i := FindColumn(table, name)
		if i < 0 {
			return nil, fmt.Errorf("the table has no column %q; its columns are %s; %s", name, strings.Join(names, ", "), s.hintUnknownColumn())
		}
		if earlier, isDuplicate := sourceNames[i]; isDuplicate {
			return nil, fmt.Errorf("both %q and %q name the column %s; rename or remove one", earlier, name, names[i])
		}
		if sourceNames[i] = name; table[i].Type != GeneratedType {
			l.Columns, l.fields = append(l.Columns, table[i]), append(l.fields, &field{Column: table[i], index: index})
		}
	}
	if len(l.fields) == 0 {
		return nil, errors.New("the rows have no column that can be inserted")
	}
	for _, name := range key {
		i := FindColumn(l.Columns, name)
		if i < 0 {
			return nil, fmt.Errorf("the rows have no column %q for the key; they have %s", name, strings.Join(s.Names, ", "))
		}
		l.fields[i].isKey, l.Key = true, append(l.Key, l.Columns[i].Name)
	}
	return l, nil
}

func (s *Source) hintUnknownColumn() string {
	if s.isGrid && s.options.Columns == nil {
		return "add it to the table, or set columns=[...] if the file has no header"
	}
	return "add it to the table or remove it from the rows"
}

// IsPartial reports whether the load is an upsert in which some rows omit
// columns, whose stored values must then be kept.
func (l *Load) IsPartial() bool { return len(l.Key) > 0 && l.source.isSparse }

// Batch contains converted rows. Its cells are Null, Text, Integer, Decimal, Float or Bytes.
type Batch struct {
	// Cells contains the cells in row-major order.
	Cells []Cell
	// OmittedMask has a byte for each cell if the load IsPartial: '1' if the row omits it, else '0'.
	OmittedMask []byte
	rows        int
	text        []byte
}

func (b *Batch) Len() int { return b.rows }

// The size limits of a batch.
const maxBatchCells, maxBatchBytes = 8192, 512 << 10

// RowError is a row that the database rejected. Row is its 0-based index in the load.
type RowError struct {
	Row int64
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// DataError is an error in the rows themselves, which a retry cannot fix.
type DataError struct{ error }

func NewDataError(err error) error { return DataError{err} }

// ForEachBatch converts the rows concurrently with the calls to store, and returns the row count. A batch is valid
// until store returns.
func (l *Load) ForEachBatch(ctx context.Context, store func(*Batch) error) (count int64, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	const inFlight = 3
	full, free := make(chan *Batch, inFlight), make(chan *Batch, inFlight)
	for range inFlight {
		free <- &Batch{}
	}
	var readErr error
	go func() {
		defer close(full)
		readErr = action.RecoverPanic(func() error { return l.fillBatches(ctx, free, full) })
	}()
	for batch := range full {
		if err == nil {
			if err = action.RecoverPanic(func() error { return store(batch) }); err != nil {
				stop()
			}
			count += int64(batch.Len())
		}
		free <- batch
	}
	if err == nil && readErr != nil {
		if err = ctx.Err(); err == nil {
			err = DataError{readErr}
		}
	}
	return count, err
}

func (l *Load) fillBatches(ctx context.Context, free <-chan *Batch, full chan<- *Batch) error {
	batch, rows := <-free, l.BatchRows()
	err := l.source.forEachRow(ctx, func(position int64, cells []Cell) error {
		if err := l.addRow(ctx, batch, position, cells); err != nil {
			return err
		}
		if batch.Len() < rows && len(batch.text) < maxBatchBytes {
			return nil
		}
		full <- batch
		batch = <-free
		*batch = Batch{Cells: batch.Cells[:0], OmittedMask: batch.OmittedMask[:0], text: batch.text[:0]}
		return ctx.Err()
	})
	if err == nil && batch.Len() > 0 {
		full <- batch
	}
	return err
}

// BatchRows returns the maximum number of rows in a batch, which is a power of two.
func (l *Load) BatchRows() int {
	rows := 1
	for 2*rows*len(l.fields) <= maxBatchCells {
		rows *= 2
	}
	return rows
}

func (l *Load) addRow(ctx context.Context, batch *Batch, position int64, cells []Cell) error {
	for _, f := range l.fields {
		start := len(batch.text)
		kind, text, err := l.convert(ctx, f, cells[f.index], batch.text)
		if err == nil && kind != Null && f.Encode != nil {
			var encoded Cell
			encoded, err = f.Encode(Cell{kind, text[start:]})
			kind, text = encoded.Kind, append(text[:start], encoded.Text...)
		}
		if err != nil {
			return fmt.Errorf("%s: %s %w", l.describePosition(position, f), quoteValue(cells[f.index].Text), err)
		}
		if kind == Null && f.isKey {
			return fmt.Errorf("%s: the key has no value; an upsert requires a non-null key", l.describePosition(position, f))
		}
		batch.text, batch.Cells = text, append(batch.Cells, Cell{kind, text[start:]})
	}
	if l.IsPartial() {
		for _, f := range l.fields {
			batch.OmittedMask = append(batch.OmittedMask, '0')
			if cells[f.index].Kind == Omitted {
				batch.OmittedMask[len(batch.OmittedMask)-1] = '1'
			}
		}
	}
	batch.rows++
	return nil
}

func (l *Load) describePosition(position int64, f *field) string {
	if !l.source.isGrid {
		return fmt.Sprintf("%s, column %q", l.source.describePosition(position), l.source.Names[f.index])
	}
	return fmt.Sprintf("%s, column %d (%s)", l.source.describePosition(position), f.index+1, l.source.Names[f.index])
}

// AddRowPosition adds the row's position in the source to err, if that is a RowError.
func (l *Load) AddRowPosition(ctx context.Context, err error) error {
	rowErr, ok := errors.AsType[*RowError](err)
	if !ok {
		return err
	}
	var row int64
	located := l.source.forEachRow(ctx, func(position int64, _ []Cell) error {
		if row++; row <= rowErr.Row {
			return nil
		}
		return fmt.Errorf("%s: %w", l.source.describePosition(position), err)
	})
	return DataError{cmp.Or(located, err)}
}

// ListUpdatedColumns returns the columns that an upsert assigns. omittedMask is one row's part of a batch's
// OmittedMask, or empty.
func (l *Load) ListUpdatedColumns(omittedMask string) (names []string) {
	for i, f := range l.fields {
		if !f.isKey && (omittedMask == "" || omittedMask[i] == '0') {
			names = append(names, f.Name)
		}
	}
	return names
}
