package tabular

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// convert appends cell to out, converted to the type of f. An error continues a sentence that starts with the
// value.
func (l *Load) convert(ctx context.Context, f *field, cell Cell, out []byte) (Kind, []byte, error) {
	switch {
	case cell.Kind == Null || cell.Kind == Omitted:
		return Null, out, nil
	case cell.Kind == Instant && f.Verbatim && f.Type != DateType: // so that it compares correctly with a time in args
		return Text, append(out, cell.InUTC().Text...), nil
	case cell.Kind == Text && f.Type != BytesType && !utf8.Valid(cell.Text):
		return Null, out, errors.New("is not valid UTF-8; decode it first, or load it into a binary column")
	case f.Type == BytesType || f.Type == AnyType:
		return convertOpaque(f.Column, cell, out)
	case cell.Kind == Bytes && !utf8.Valid(cell.Text):
		return Null, out, errors.New("is binary data, which this column cannot store")
	case f.MaxLength > 0 && len(cell.Text) > f.MaxLength && utf8.RuneCount(cell.Text) > f.MaxLength:
		return Null, out, fmt.Errorf("is longer than the column's %d characters; shorten it, or widen the column", f.MaxLength)
	case f.Type == TextType:
		return Text, append(out, cell.Text...), nil
	}
	if cell.Text = bytes.TrimSpace(cell.Text); len(cell.Text) == 0 {
		return Null, out, nil
	}
	switch f.Type {
	case DateType, TimestampType, InstantType:
		return l.convertTime(ctx, f, cell, out)
	case TimeOfDayType:
		return convertTimeOfDay(f.Column, cell, out)
	case BoolType:
		if digit, ok := scanBool(cell.Text); ok {
			return Integer, append(out, digit), nil
		} else if countDigits(bytes.TrimPrefix(cell.Text, []byte("-"))) == 0 {
			return Null, out, errors.New("is not true or false")
		}
	}
	return l.convertNumber(ctx, f, cell, out)
}

func scanBool(text []byte) (digit byte, ok bool) {
	words := []string{"false", "true", "f", "t", "no", "yes", "n", "y"}
	i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, string(text)) })
	return byte('0' + i%2), i >= 0
}

func (l *Load) convertNumber(ctx context.Context, f *field, cell Cell, out []byte) (_ Kind, _ []byte, err error) {
	if f.Currency != "" {
		cell.Text = bytes.TrimSpace(bytes.Replace(cell.Text, []byte(f.Currency), nil, 1))
	}
	n, ok := scanNumeral(cell.Text)
	if !ok {
		if special := parseNonFinite(cell.Text); special != "" && (f.Type == FloatType || f.Type == DecimalType) {
			if special == "NaN" && f.Binary {
				return Null, out, errors.New("cannot be stored in this database; a missing value is an empty cell or None")
			}
			return Float, append(out, special...), nil
		} else if digit, ok := scanBool(cell.Text); ok && f.Type == IntegerType && len(cell.Text) > 3 {
			return Integer, append(out, digit), nil
		}
		return Null, out, errors.New("is not a number; write it without a unit, or leave the cell empty for a missing value")
	}
	if !cell.isNumber() && (n.mark != 0 || n.group != 0) {
		if n, err = l.resolveDecimalMark(ctx, f, n); err != nil {
			return Null, out, err
		}
	}
	switch f.Type {
	case FloatType:
		return convertFloat(f.Column, n, out)
	case DecimalType:
		return convertDecimal(f.Column, n, out)
	}
	if n.exponent != nil && l.source.isGrid {
		return Null, out, errors.New("may have lost digits when a spreadsheet shortened it; write the integer in full, or as text")
	}
	if n = n.expandExponent(); n.scale() > 0 {
		return Null, out, errors.New("is not an integer, and the column has an integer type; " +
			"if create=True created it from integers, change it to a decimal type, or create the table yourself")
	}
	if n.fraction = nil; f.Binary && !n.fitsInt64() {
		return Null, out, errors.New("is too large for an integer column; use a text column")
	}
	return Integer, n.append(out), nil
}

// convertFloat rounds a fraction to the nearest float, but rejects an integer that would change.
func convertFloat(column Column, n numeral, out []byte) (Kind, []byte, error) {
	bits := 64
	if column.Single {
		bits = 32
	}
	if n.exponent != nil {
		if _, err := strconv.ParseFloat(string(n.append(nil)), bits); err != nil {
			return Null, out, errors.New("is too large for a floating-point column")
		}
	} else if len(n.fraction) == 0 && !n.fitsFloat(bits) {
		return Null, out, errors.New("would be rounded in a floating-point column; use an integer, decimal or text column")
	}
	return Float, n.append(out), nil
}

func convertDecimal(column Column, n numeral, out []byte) (Kind, []byte, error) {
	switch {
	case column.Binary && n.fitsInt64():
		return Integer, n.append(out), nil
	case column.Binary && n.fitsFloat(64):
		return Float, n.append(out), nil
	case column.Binary:
		return Null, out, errors.New("would be rounded, because this database stores about 15 digits of a number; use a text column")
	}
	if n = n.expandExponent(); column.Scale < 0 && !n.isMultipleOfPowerOfTen(-column.Scale) {
		return Null, out, fmt.Errorf("would be rounded to a multiple of 1%s; round it first, or widen the column", strings.Repeat("0", -column.Scale))
	} else if column.Scale >= 0 && n.scale() > column.Scale {
		return Null, out, fmt.Errorf("would be rounded to the column's %d decimals; round it first, or widen the column", column.Scale)
	}
	return Decimal, n.append(out), nil
}

func (l *Load) convertTime(ctx context.Context, f *field, cell Cell, out []byte) (_ Kind, _ []byte, err error) {
	m, ok := scanTime(cell.Text)
	if !ok {
		return convertSpecialTime(f.Column, cell, out)
	}
	if m.hasShortYear {
		return Null, out, errors.New("has a year of two digits, which is ambiguous; write it as 2024-12-31")
	}
	if m, err = l.resolveDateOrder(ctx, f, m); err != nil {
		return Null, out, err
	}
	switch {
	case m.isISO && m.year+m.month+m.day == 0: // MySQL's zero date is for the database to validate
		return Text, append(out, cell.Text...), nil
	case !m.isValidDate():
		return Null, out, errors.New("is not a valid calendar date")
	case f.Verbatim && m.isISO && cell.Kind != Instant:
		return Text, append(out, cell.Text...), nil
	case f.Type == DateType && m.isMidnight():
		return Text, m.appendDate(out), nil
	case f.Type == DateType && !f.Verbatim:
		return Null, out, errors.New("has a time of day, which a date column would drop")
	}
	if err := m.checkFraction(f.Column); err != nil {
		return Null, out, err
	}
	out = m.inUTC().appendTimestamp(out)
	if f.Type == InstantType && m.hasZone {
		out = append(out, "+00:00"...)
	}
	return Text, out, nil
}

// convertSpecialTime handles the unambiguous forms that scanTime does not parse.
func convertSpecialTime(column Column, cell Cell, out []byte) (Kind, []byte, error) {
	text := cell.Text
	if n, isNumber := scanNumeral(text); isNumber && len(n.integer) == 5 {
		return Null, out, errors.New("is not a date, but may be a spreadsheet's serial date; format the cells as dates before saving")
	} else if isNumber && column.Verbatim && n.group == 0 && n.mark != ',' {
		return convertDecimal(Column{Binary: true}, n, out)
	}
	if len(text) == 8 && countDigits(text) == 8 {
		isoDate := fmt.Appendf(nil, "%s-%s-%s", text[:4], text[4:6], text[6:])
		if m, _ := scanTime(isoDate); m.isValidDate() && m.year >= 1900 {
			return Text, append(out, isoDate...), nil
		}
	}
	if !column.Verbatim && (bytes.HasSuffix(text, []byte("infinity")) || bytes.HasSuffix(text, []byte(" BC")) && countDigits(text) == 4) {
		return Text, append(out, text...), nil
	}
	return Null, out, errors.New("is not a date; write it as 2024-12-31 or 2024-12-31 23:59:00")
}

// convertTimeOfDay passes other values with colons, such as durations, to the database unchanged.
func convertTimeOfDay(column Column, cell Cell, out []byte) (Kind, []byte, error) {
	var m parsedTime
	if c := cursor(cell.Text); !m.scanTimeOfDay(&c) || len(c) > 0 {
		if len(bytes.Trim(cell.Text, "-0123456789:.")) > 0 || !bytes.Contains(cell.Text, []byte(":")) {
			return Null, out, errors.New("is not a time of day; write it as 23:59:00")
		}
		_, fraction, _ := bytes.Cut(cell.Text, []byte("."))
		m.fraction = bytes.TrimRight(fraction, "0")
		return Text, append(out, cell.Text...), m.checkFraction(column)
	}
	return Text, m.appendTimeOfDay(out), m.checkFraction(column)
}

func (m parsedTime) checkFraction(column Column) error {
	if len(m.fraction) > column.Scale {
		return fmt.Errorf("would be rounded to the column's %d decimals of a second; round it first, or widen the column", column.Scale)
	}
	return nil
}

// bytesPrefix precedes hexadecimal binary data in a file.
const bytesPrefix = `\x`

// convertOpaque converts cell for a column of BytesType or AnyType.
func convertOpaque(column Column, cell Cell, out []byte) (Kind, []byte, error) {
	digits, isHex := bytes.CutPrefix(cell.Text, []byte(bytesPrefix))
	if isHex && cell.Kind != Bytes && (column.Type == BytesType || cell.Kind != Quoted) {
		if decoded, err := hex.AppendDecode(out, digits); err == nil {
			return Bytes, decoded, nil
		}
	}
	if column.Type == BytesType || cell.Kind == Bytes {
		return Bytes, append(out, cell.Text...), nil
	}
	if cell.Kind == Bool {
		return Integer, append(out, cell.AsDigit().Text...), nil
	}
	if n, ok := scanNumeral(cell.Text); ok && n.group == 0 && n.mark != ',' {
		exact := n.isCanonical() && (n.fitsInt64() || n.fitsFloat(64))
		if exact && (cell.Kind == Bare || cell.isNumber()) {
			return convertDecimal(Column{Binary: true}, n, out)
		} else if !exact && column.Binary {
			return Null, out, errors.New("would be changed, as the column's type makes the database store it as a number; declare it TEXT")
		}
	}
	return Text, append(out, cell.Text...), nil
}

// quoteValue quotes text for a message. It omits a long value instead of truncating it, because a partial secret
// cannot be masked.
func quoteValue(text []byte) string {
	if len(text) > 200 {
		return fmt.Sprintf("a value of %d bytes", len(text))
	}
	return strconv.Quote(string(text))
}
