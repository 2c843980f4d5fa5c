// Package tabular converts rows between files and table columns
// losslessly. It does not depend on any database.
//
//   - A [Source] provides the rows to load: a CSV file (csv.go, lines.go), a worksheet
//     (workbook.go), a JSON or JSON Lines file (json.go), or a list of dicts
//     (values.go). The first two share header.go, layout.go and footer.go.
//   - [Source.Infer] infers the columns of a new table (infer.go).
//   - [Source.Bind] matches a source to a table. Its [Load] (load.go) converts
//     each cell for its column (convert.go, number.go, date.go), resolves
//     ambiguous values (convention.go) and produces batches.
//   - A [Writer] writes a query's rows in a form that a Source reads back (write.go).
//     [WriteRows] does the same for a flow's values (export.go, workbook_write.go).
//     Both apply a [FormulaPolicy] to CSV (formula.go).
package tabular

import (
	"bytes"
	"math"
)

// Kind determines how a Cell's Text is interpreted.
type Kind uint8

const (
	Null Kind = iota
	// Bare and Quoted are CSV cells, whose interpretation depends on the column's type.
	Bare
	Quoted
	Text
	// Integer, Decimal and Float are numbers with a point for a decimal mark.
	Integer
	Decimal
	Float
	// Bool is "true" or "false".
	Bool
	// Bytes is raw binary data.
	Bytes
	// Instant is a time in RFC 3339.
	Instant
	// Omitted is a key that is missing from a dict or JSON object. A [Batch] stores it as Null.
	Omitted
)

// Cell is one value. Its Text is valid only until the next row is read.
type Cell struct {
	Kind Kind
	Text []byte
}

func (c Cell) isCSV() bool    { return c.Kind == Bare || c.Kind == Quoted }
func (c Cell) isNumber() bool { return c.Kind == Integer || c.Kind == Decimal || c.Kind == Float }

// cloneCells returns a deep copy of row, which stays valid after the next read.
func cloneCells(row []Cell) []Cell {
	clone := make([]Cell, len(row))
	for i, cell := range row {
		clone[i] = Cell{cell.Kind, bytes.Clone(cell.Text)}
	}
	return clone
}

type Type uint8

const (
	// TextType also represents the types that the database parses without loss.
	TextType Type = iota
	IntegerType
	DecimalType
	FloatType
	BoolType
	DateType
	// TimestampType has no zone; InstantType has one.
	TimestampType
	InstantType
	TimeOfDayType
	BytesType
	// AnyType preserves the kind of each value.
	AnyType
	// GeneratedType is computed by the database and cannot be inserted.
	GeneratedType
)

// Unlimited is the Scale of a column that keeps every digit.
const Unlimited = math.MaxInt32

type Column struct {
	Name string
	Type Type
	// Scale is the number of fractional digits of a decimal or a time. A decimal with scale -2 is a multiple of
	// 100.
	Scale int
	// IntegerDigits is the maximum number of digits before the point in an inferred decimal column.
	IntegerDigits int
	// HasNoValues is true if all cells of an inferred column are empty. Its Type is then TextType.
	HasNoValues bool
	// HasSignificantZeros is true if an inferred column's trailing zeros follow no single format, so that they may
	// distinguish its values, as in 1.1 and 1.10.
	HasSignificantZeros bool
	// MaxLength is the maximum number of characters in a text column, or 0 if unknown.
	MaxLength int
	// MaxNameBytes is the length to which the database truncates names, or 0 if it does not.
	MaxNameBytes int
	// Currency is the symbol that a number in this column may have.
	Currency string
	// WideType, if set, is a SQL type that keeps what the column's type would
	// round. The database must parse each value as both, with equal results.
	WideType string
	// Encode, if set, validates or rewrites a converted cell that is not Null. Its
	// error continues a sentence that starts with the value.
	Encode func(Cell) (Cell, error)
	// Single is true if a float has 32 bits.
	Single bool
	// Binary is true if numbers are stored as 64-bit integers or floats. For an inferred decimal, it is true if
	// that would be lossless.
	Binary bool
	// Verbatim is true if the database stores a date unparsed, so that an ISO date or a number must not be
	// reformatted.
	Verbatim bool
}

func ColumnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
