package tabular

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"slices"
)

// columnStats summarizes the values of one column.
type columnStats struct {
	// typeMask has a bit for the Type of each value.
	typeMask             uint
	integerDigits, scale int
	// scaleMask has a bit for each number of fractional digits, up to 63, among the numbers of a CSV file.
	scaleMask uint64
	// hasPaddedFraction is true if such a number is like 1.10, and hasZeroFraction if it is like 1.0.
	hasPaddedFraction, hasZeroFraction bool
	// isInexact is true if converting some number to a float would change it.
	isInexact bool
	// numberCount counts the unambiguous numbers, which excludes 10.100.200.250 and 555 123 456.
	numberCount int
	// impliedMarks contains the decimal marks that values imply, and ambiguousMarks those of values such as 1,234.
	impliedMarks, ambiguousMarks evidence
}

// Infer returns a column for each name, with the type that represents all its values losslessly, or else TextType.
// It returns nil if there are no rows.
func (s *Source) Infer(ctx context.Context) ([]Column, error) {
	stats := make([]columnStats, len(s.Names))
	observe := func(cells []Cell) {
		for i, cell := range cells[:len(stats)] {
			p := &stats[i]
			isEmpty := cell.Kind == Null || cell.Kind == Omitted || isBlank(cell) && (cell.Kind == Bare || cell.Kind == Quoted && s.quotesAll)
			if !isEmpty && p.typeMask&(1<<TextType) == 0 {
				p.typeMask |= 1 << p.inferType(cell)
			}
		}
	}
	var first []Cell
	var firstPosition int64
	err := s.forEachRow(ctx, func(position int64, cells []Cell) error {
		if first == nil {
			first, firstPosition = cloneCells(cells), position
		} else {
			observe(cells)
		}
		return nil
	})
	if err != nil || first == nil {
		return nil, err
	}
	if s.isGrid && isUnitsRow(first, stats) {
		return nil, DataError{fmt.Errorf("%s: the row has only words above numeric columns, so it may contain units and not data; "+
			"remove it, or create the table first with text columns", s.describePosition(firstPosition))}
	}
	observe(first)
	var marks evidence
	for _, p := range stats {
		if p.typeMask&^numericTypeMask == 0 {
			marks |= p.impliedMarks
		}
	}
	if option := s.options.Decimal; option != "" {
		marks = 0
		marks.add(option[0])
	}
	columns := make([]Column, len(stats))
	for i, p := range stats {
		if p.ambiguousMarks != 0 && (marks == 0 || p.ambiguousMarks&marks != 0) { // they may have decimals
			p.typeMask, p.scale = p.typeMask|1<<DecimalType, max(p.scale, 3)
		}
		columns[i] = Column{Name: s.Names[i], Type: p.commonType(), IntegerDigits: p.integerDigits, Scale: p.scale, Binary: !p.isInexact, HasNoValues: p.typeMask == 0}
		columns[i].HasSignificantZeros = p.hasPaddedFraction && bits.OnesCount64(p.scaleMask) > 1 || p.hasZeroFraction && p.scaleMask&1 != 0
		if columns[i].Type == TimestampType || columns[i].Type == InstantType {
			columns[i].Scale = 6
		}
	}
	return columns, nil
}

// isUnitsRow reports whether first contains only text such as "kg", above columns that otherwise contain numbers
// or dates.
func isUnitsRow(first []Cell, below []columnStats) bool {
	for i, cell := range first {
		if !isBlank(cell) && (below[i].commonType() == TextType || isDigit(cell.Text[0]) || new(columnStats).inferType(cell) != TextType) {
			return false
		}
	}
	return len(first) > 1 && slices.ContainsFunc(first, func(cell Cell) bool { return !isBlank(cell) })
}

func (p *columnStats) inferType(cell Cell) Type {
	text := cell.Text
	if cell.isCSV() {
		text = bytes.TrimSpace(text)
	}
	switch {
	case cell.Kind == Bytes:
		return BytesType
	case cell.Kind == Bool, cell.isCSV() && isBoolLiteral(text):
		return BoolType
	case cell.isCSV() || cell.isNumber():
		if n, ok := scanNumeral(text); ok {
			return p.inferNumberType(cell, n)
		} else if cell.Kind == Float {
			p.numberCount++
			return FloatType
		}
	}
	m, ok := scanTime(text)
	switch {
	case !ok, !m.isISO && !cell.isCSV(), len(m.fraction) > 6:
		return TextType
	case m.hasShortYear && bytes.IndexByte(text, '/') < 0 && len(text) < 8: // 1.2.10 is a version
		return TextType
	case !m.withOrder(m.impliedOrder()).isValidDate():
		return TextType
	case m.hasZone:
		return InstantType
	case m.hasTime:
		return TimestampType
	}
	return DateType
}

func isBoolLiteral(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

func (p *columnStats) inferNumberType(cell Cell, n numeral) Type {
	isCode := n.exponent != nil && n.mark == 0 && isDigit(n.exponent[1]) || n.mark != 0 && len(n.fraction) == 0 // 12E3, 12.
	if cell.isCSV() && (isCode || !n.isCanonical()) {
		return TextType
	}
	if n.mark != 0 || n.group == 0 || n.group == ',' {
		p.numberCount++
	}
	if cell.isCSV() && n.isAmbiguous() {
		p.ambiguousMarks.add(n.mark)
		n = n.asThousands()
	} else {
		p.impliedMarks.add(n.impliedMark())
	}
	if cell.isCSV() {
		p.scaleMask |= 1 << min(len(n.fraction), 63)
		p.hasPaddedFraction = p.hasPaddedFraction || len(n.fraction) > max(1, n.scale())
		p.hasZeroFraction = p.hasZeroFraction || string(n.fraction) == "0"
	}
	p.isInexact = p.isInexact || !n.fitsFloat(64)
	full := n.expandExponent()
	p.integerDigits, p.scale = max(p.integerDigits, len(full.integer)), max(p.scale, len(full.fraction))
	switch {
	case cell.Kind == Float || n.exponent != nil:
		return FloatType
	case n.fitsInt64():
		return IntegerType
	}
	return DecimalType
}

const numericTypeMask = 1<<IntegerType | 1<<DecimalType | 1<<FloatType

func (p *columnStats) commonType() Type {
	switch {
	case p.typeMask&^numericTypeMask == 0 && p.numberCount == 0:
		return TextType
	case p.typeMask&^numericTypeMask == 0 && p.typeMask != 1<<IntegerType:
		if p.typeMask&(1<<FloatType) != 0 && !p.isInexact {
			return FloatType
		}
		return DecimalType
	case p.typeMask == 1<<DateType|1<<TimestampType:
		return TimestampType
	}
	for t := range AnyType {
		if p.typeMask == 1<<t {
			return t
		}
	}
	return TextType
}
