package tabular

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// numeral contains the textual parts of a number.
type numeral struct {
	// sign is '-', '+' or 0.
	sign byte
	// integer may contain group separators. exponent starts with its "e".
	integer, fraction, exponent []byte
	// mark is the decimal mark and group the separator of thousands, or 0.
	mark, group byte
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}

// scanNumeral parses forms such as 1234.5, 1,234.5, 1.234,5 and 1 234,5. It treats the only separator of 1,234 as
// a decimal mark; see isAmbiguous.
func scanNumeral(text []byte) (n numeral, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.sign, text = text[0], text[1:]
	}
	first, last := -1, -1
	for i, c := range text {
		if isDigit(c) {
			continue
		} else if c == 'e' || c == 'E' {
			text, n.exponent = text[:i], text[i:]
			break
		} else if c >= 0x80 {
			return scanTypographic(n.sign, text)
		} else if c != '.' && c != ',' && c != ' ' && c != '\'' {
			return n, false
		}
		if last = i; first < 0 {
			first = i
		}
	}
	n.integer = text
	if last >= 0 && (text[last] == '.' || text[last] == ',') && (first == last || text[first] != text[last]) {
		n.integer, n.mark, n.fraction = text[:last], text[last], text[last+1:]
	}
	if first >= 0 && first < len(n.integer) {
		if n.group = text[first]; !isValidGrouping(n.integer, n.group) {
			return n, false
		}
	}
	if n.exponent != nil {
		if power, err := strconv.Atoi(string(n.exponent[1:])); err != nil || power < -9999 || power > 9999 {
			return n, false
		}
	}
	return n, len(n.integer)+len(n.fraction) > 0
}

// scanTypographic reads a number with a typographic minus, space or apostrophe.
func scanTypographic(sign byte, text []byte) (numeral, bool) {
	plain := bytes.Map(func(r rune) rune {
		switch r {
		case '\u2212':
			return '-'
		case '\u00a0', '\u202f', '\u2009', '\u2019':
			return ' '
		}
		return min(r, '~')
	}, text)
	n, ok := scanNumeral(plain)
	if sign != 0 {
		n.sign, ok = sign, ok && n.sign == 0
	}
	return n, ok
}

// isValidGrouping accepts thousands, and India's 12,34,567.
func isValidGrouping(integer []byte, separator byte) bool {
	size := countDigits(integer)
	if size < 1 || size > 3 || integer[0] == '0' {
		return false
	}
	for integer = integer[size:]; len(integer) > 0; integer = integer[1+size:] {
		size = countDigits(integer[1:])
		if integer[0] != separator || size != 3 && (size != 2 || separator != ',') {
			return false
		}
	}
	return size == 3
}

// isAmbiguous reports whether n.mark could also be a thousands separator.
func (n numeral) isAmbiguous() bool {
	return len(n.fraction) == 3 && n.group == 0 && n.exponent == nil &&
		len(n.integer) >= 1 && len(n.integer) <= 3 && n.integer[0] != '0'
}

// impliedMark returns the decimal mark that n unambiguously implies, or 0.
func (n numeral) impliedMark() byte {
	switch {
	case n.isAmbiguous():
		return 0
	case n.group == '.':
		return ','
	case n.group == ',':
		return '.'
	}
	return n.mark
}

// asThousands returns an ambiguous n with its mark interpreted as a thousands separator.
func (n numeral) asThousands() numeral {
	return numeral{sign: n.sign, integer: append(bytes.Clone(n.integer), n.fraction...)}
}

// expandExponent returns n without an exponent.
func (n numeral) expandExponent() numeral {
	if n.exponent == nil {
		return n
	}
	power, _ := strconv.Atoi(string(n.exponent[1:]))
	exact, _ := new(big.Rat).SetString(string(n.append(nil))) // scanNumeral has checked both
	n, _ = scanNumeral([]byte(exact.FloatString(max(0, len(n.fraction)-power))))
	return n
}

// scale returns the number of fractional digits, excluding trailing zeros.
func (n numeral) scale() int { return len(bytes.TrimRight(n.fraction, "0")) }

// isMultipleOfPowerOfTen reports whether n, which has no exponent, is a multiple of 10^power.
func (n numeral) isMultipleOfPowerOfTen(power int) bool {
	digits := bytes.ReplaceAll(n.integer, []byte{n.group}, nil)
	return n.scale() == 0 && len(bytes.Trim(digits[max(0, len(digits)-power):], "0")) == 0
}

// append writes n with a decimal point and no group separators.
func (n numeral) append(out []byte) []byte {
	if n.sign == '-' {
		out = append(out, '-')
	}
	switch {
	case len(n.integer) == 0:
		out = append(out, '0')
	case n.group == 0:
		out = append(out, n.integer...)
	default:
		out = append(out, bytes.ReplaceAll(n.integer, []byte{n.group}, nil)...)
	}
	if len(n.fraction) > 0 {
		out = append(append(out, '.'), n.fraction...)
	}
	return append(out, n.exponent...)
}

// isCanonical reports whether n has no plus sign or leading zero, which a numeric column would drop.
func (n numeral) isCanonical() bool {
	return n.sign != '+' && (len(n.integer) <= 1 || n.integer[0] != '0')
}

func (n numeral) fitsInt64() bool {
	if len(n.fraction) > 0 || n.exponent != nil {
		return false
	}
	if len(n.integer) <= 18 {
		return true
	}
	_, err := strconv.ParseInt(string(n.append(nil)), 10, 64)
	return err == nil
}

// fitsFloat reports whether n round-trips through a float of the given size in bits.
func (n numeral) fitsFloat(bits int) bool {
	safeDigits := 15
	if bits == 32 {
		safeDigits = 6
	}
	if n.exponent == nil && len(n.integer)+len(n.fraction) <= safeDigits {
		return true
	}
	text := string(n.append(nil))
	f, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return false
	}
	exact, _ := new(big.Rat).SetString(text)
	shortest, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, bits))
	return exact.Cmp(shortest) == 0 || exact.Cmp(new(big.Rat).SetFloat64(f)) == 0
}

// parseNonFinite returns "NaN", "Infinity" or "-Infinity" if text is such a value, and otherwise "".
func parseNonFinite(text []byte) string {
	switch f, err := strconv.ParseFloat(string(text), 64); {
	case err != nil:
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return ""
}
