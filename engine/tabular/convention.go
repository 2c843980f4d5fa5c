package tabular

import (
	"bytes"
	"context"
	"errors"
	"strings"
)

// evidence is the set of conventions that some values imply: decimal marks
// ('.' and ',') and the part of a date that comes first ('d' and 'm').
type evidence uint8

const conventions = ".,dm"

func (p *evidence) add(convention byte) {
	if convention != 0 {
		*p |= 1 << strings.IndexByte(conventions, convention)
	}
}

func (p evidence) has(convention byte) bool {
	return p&(1<<strings.IndexByte(conventions, convention)) != 0
}

// collectEvidence reads the source again to find its unambiguous values. Most loads do not call it.
func (l *Load) collectEvidence(ctx context.Context) error {
	if l.hasEvidence {
		return nil
	}
	l.hasEvidence = true
	return l.source.forEachRow(ctx, func(_ int64, cells []Cell) error {
		for _, f := range l.fields {
			cell := cells[f.index]
			if cell.isNumber() {
				continue
			}
			switch text := bytes.TrimSpace(cell.Text); f.Type {
			case IntegerType, DecimalType, FloatType:
				if n, ok := scanNumeral(text); ok {
					f.evidence.add(n.impliedMark())
				}
			case DateType, TimestampType, InstantType:
				if m, ok := scanTime(text); ok {
					f.evidence.add(m.impliedOrder())
				}
			}
			l.evidence |= f.evidence
		}
		return nil
	})
}

// chooseConvention returns first or second, whichever the values of f imply, or 0. If f has no evidence, the other
// columns decide.
func (l *Load) chooseConvention(ctx context.Context, f *field, first, second byte) (byte, error) {
	if err := l.collectEvidence(ctx); err != nil {
		return 0, err
	}
	for _, p := range []evidence{f.evidence, l.evidence} {
		switch {
		case p.has(first) && p.has(second):
			return 0, nil
		case p.has(first):
			return first, nil
		case p.has(second):
			return second, nil
		}
	}
	return 0, nil
}

// resolveDecimalMark decides whether the separator of 1,234 or 1.234 is a decimal mark.
func (l *Load) resolveDecimalMark(ctx context.Context, f *field, n numeral) (_ numeral, err error) {
	var mark byte
	if option := l.source.options.Decimal; option != "" {
		if mark = option[0]; n.impliedMark() != 0 && n.impliedMark() != mark {
			return n, errors.New(`conflicts with decimal="` + option + `"`)
		}
	}
	if !n.isAmbiguous() {
		if n.impliedMark() == ',' && l.assumedPoint {
			return n, errors.New(`has a decimal comma, but an earlier number such as 1.234 was read with a decimal point; set decimal="," or decimal="."`)
		}
		f.evidence.add(n.impliedMark())
		l.evidence |= f.evidence
		return n, nil
	}
	// In comma-separated files, JSON and dicts, a point is a decimal mark.
	isMachineWritten := l.source.delimiter == ',' || l.source.delimiter == 0
	if mark == 0 && n.mark == '.' && isMachineWritten && f.Type != IntegerType && !l.evidence.has(',') {
		l.assumedPoint = l.assumedPoint || !f.evidence.has('.')
		return n, nil
	}
	if mark == 0 {
		if mark, err = l.chooseConvention(ctx, f, '.', ','); err != nil {
			return n, err
		}
	}
	switch mark {
	case 0:
		return n, errors.New(`could have decimals or thousands; set the decimal mark with decimal="." or decimal=","`)
	case n.mark:
		return n, nil
	}
	return n.asThousands(), nil
}

// resolveDateOrder decides whether 01/02/2024 starts with the day or the month.
// Only the column's own dates count, since columns may come from different systems.
func (l *Load) resolveDateOrder(ctx context.Context, f *field, m parsedTime) (parsedTime, error) {
	first := m.impliedOrder()
	if option := l.source.options.DateOrder; option != "" {
		first = option[0]
	} else if m.isAmbiguous() {
		if err := l.collectEvidence(ctx); err != nil {
			return m, err
		}
		if f.evidence.has('d') == f.evidence.has('m') {
			return m, errors.New(`could start with the day or the month; set date_order="dmy" or date_order="mdy"`)
		}
		if f.evidence.has('m') {
			first = 'm'
		}
	}
	return m.withOrder(first), nil
}
