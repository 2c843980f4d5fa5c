package tabular

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// FromDicts returns a Source of rows, which are dicts. A missing key is Omitted.
func FromDicts(rows value.List, options Options) (*Source, error) {
	if err := options.rejectGridOptions(); err != nil {
		return nil, err
	}
	source := &Source{options: options, describePosition: func(i int64) string { return fmt.Sprintf("rows[%d]", i) }}
	dicts := make([]value.Dict, len(rows))
	for i, row := range rows {
		var isDict bool
		if dicts[i], isDict = value.AsDict(row); !isDict {
			return nil, fmt.Errorf(`rows[%d] is of type %s; a row must be a dict, such as {"id": 1}`, i, row.Type())
		}
	}
	table, _ := newValueTable(rows, nil) // only columns can cause an error
	source.Names = table.names
	source.isSparse = slices.ContainsFunc(dicts, func(dict value.Dict) bool { return len(dict) < len(source.Names) })
	source.readRows = func(visit visitor) (err error) {
		var cells []Cell
		for i, dict := range dicts {
			cells = appendOmitted(cells[:0], len(source.Names))
			for _, entry := range dict {
				if cells[table.indexes[entry.Key]], err = NewCell(entry.Value); err != nil {
					return fmt.Errorf("rows[%d][%q]: %w", i, entry.Key, err)
				}
			}
			if err := visit(int64(i), cells); err != nil {
				return err
			}
		}
		return nil
	}
	return source, nil
}

func appendOmitted(cells []Cell, count int) []Cell {
	for range count {
		cells = append(cells, Cell{Kind: Omitted})
	}
	return cells
}

// NewCell converts val. A list or dict becomes JSON text, and a time is truncated to microseconds, the maximum
// precision of the databases.
func NewCell(val value.Value) (Cell, error) {
	kind := Text
	switch v := val.(type) {
	case nil, value.None:
		return Cell{}, nil
	case value.Bool:
		return Cell{Bool, strconv.AppendBool(nil, bool(v))}, nil
	case value.Float:
		return Cell{Float, AppendFloat(nil, float64(v))}, nil
	case value.Time:
		return Cell{Instant, v.Truncate(time.Microsecond).AppendFormat(nil, time.RFC3339Nano)}, nil
	case value.Int, value.BigInt:
		kind = Integer
	case value.Decimal:
		kind = Decimal
	case value.Bytes:
		kind = Bytes
	}
	text, err := value.Text(val)
	return Cell{kind, []byte(text)}, err
}

// AppendFloat appends the shortest text that parses back to f.
func AppendFloat(out []byte, f float64) []byte {
	if text, err := value.AppendJSON(out, value.Float(f)); err == nil {
		return text
	}
	return strconv.AppendFloat(out, f, 'g', -1, 64) // infinite, or not a number
}

// Value converts a query's cell for a flow. A decimal with no fraction is an
// integer, and one that is NaN or infinite is a float.
func (c Cell) Value() value.Value {
	switch c.Kind {
	case Null:
		return value.None{}
	case Bool:
		return value.Bool(c.Text[0] == 't')
	case Bytes:
		return value.Bytes(c.Text)
	case Integer, Decimal:
		if n, err := strconv.ParseInt(string(c.Text), 10, 64); err == nil {
			return value.Int(n)
		} else if n, ok := new(big.Int).SetString(string(c.Text), 10); ok {
			return value.Integer(n)
		} else if d, err := value.ParseDecimal(string(c.Text)); err == nil {
			return d
		} else if parseNonFinite(c.Text) != "" {
			return Cell{Float, c.Text}.Value()
		}
	case Float:
		if f, err := strconv.ParseFloat(string(c.Text), 64); err == nil {
			return value.Float(f)
		}
	case Instant:
		if t, err := time.Parse(time.RFC3339Nano, string(c.Text)); err == nil {
			return value.Time{Time: t}
		}
	}
	return value.String(c.Text)
}

// AsDigit returns a Bool as 1 or 0, for databases without a Boolean type.
func (c Cell) AsDigit() Cell {
	digit, _ := scanBool(c.Text)
	return Cell{Integer, []byte{digit}}
}

// AsBinaryNumber returns a Decimal as an Integer or a Float. ok is false if that would round it.
func (c Cell) AsBinaryNumber() (_ Cell, ok bool) {
	n, ok := scanNumeral(c.Text)
	if !ok {
		return c, false
	}
	kind, text, err := convertDecimal(Column{Binary: true}, n, nil)
	return Cell{kind, text}, err == nil
}

// InUTC returns an Instant as a UTC timestamp without a zone.
func (c Cell) InUTC() Cell {
	m, _ := scanTime(c.Text)
	return Cell{Text, m.inUTC().appendTimestamp(nil)}
}
