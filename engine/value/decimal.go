package value

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// Decimal is a finite, exact decimal number that preserves its scale: 1.50 is not normalized to 1.5. The == operator
// compares the digits, not the numeric value.
type Decimal struct{ text string }

func (Decimal) Type() string { return "decimal" }

// maxPaddingZeros limits the zeros that plain notation adds to a decimal's
// coefficient. A decimal that needs more is written with an exponent.
const maxPaddingZeros = 100

// maxDecimalDigits limits the digits on each side of a decimal's point and in
// its coefficient, which bounds the time and memory of arithmetic.
const maxDecimalDigits = 20_000

var ErrDecimalRange = fmt.Errorf("the number's exponent or digit count exceeds %d, the limit for a decimal", maxDecimalDigits)

func init() { decimal.MaxDecodeExponent = maxDecimalDigits }

// CheckDecimalRange returns ErrDecimalRange if a Decimal cannot represent number.
func CheckDecimalRange(number decimal.Decimal) error {
	if exponent := int(number.Exponent()); -exponent > maxDecimalDigits || number.NumDigits()+max(exponent, 0) > maxDecimalDigits {
		return ErrDecimalRange
	}
	return nil
}

var errNotDecimal = errors.New("not a finite decimal number")

// ParseDecimal parses a number in plain or exponent notation, such as "-12.50"
// or "1e400". NaN and infinities are errors.
func ParseDecimal(text string) (Decimal, error) {
	if len(text) > 2*maxDecimalDigits {
		return Decimal{}, ErrDecimalRange
	}
	if strings.Trim(text, "+-.0123456789eE") != "" {
		return Decimal{}, errNotDecimal
	}
	if number, err := decimal.NewFromString(text); err == nil {
		return NewDecimal(number), CheckDecimalRange(number)
	}
	if _, err := strconv.ParseFloat(text, 64); errors.Is(err, strconv.ErrSyntax) {
		return Decimal{}, errNotDecimal
	}
	return Decimal{}, ErrDecimalRange
}

// NewDecimal returns the Decimal for number.
func NewDecimal(number decimal.Decimal) Decimal {
	exponent, digitCount := int(number.Exponent()), number.NumDigits()
	if number.IsZero() {
		exponent = min(exponent, 0)
	}
	if exponent > maxPaddingZeros || -exponent-digitCount > maxPaddingZeros {
		significand := decimal.NewFromBigInt(number.Coefficient(), int32(1-digitCount))
		return Decimal{fmt.Sprintf("%se%+d", significand.StringFixed(int32(digitCount-1)), exponent+digitCount-1)}
	}
	return Decimal{number.StringFixed(int32(max(-exponent, 0)))}
}

// String returns the number's digits, which are a valid JSON number.
func (d Decimal) String() string {
	if d.text == "" {
		return "0"
	}
	return d.text
}

// Number returns the value of d for arithmetic.
func (d Decimal) Number() decimal.Decimal {
	number, _ := decimal.NewFromString(d.String()) // NewDecimal produced the text, so it is valid
	return number
}

// Float64 returns the nearest float, which is infinite if d is out of range.
func (d Decimal) Float64() float64 {
	nearest, _ := strconv.ParseFloat(d.String(), 64)
	return nearest
}

// ParseNumber parses a base-10 number without changing its value. An integer
// literal returns an Int or a BigInt. Any other literal returns a Float if the
// nearest float prints as the same number, and a Decimal otherwise.
func ParseNumber(text string) (Value, error) {
	if !strings.ContainsAny(text, ".eE") {
		return parseInteger(text)
	}
	// A float64 preserves 15 significant digits throughout its normal range.
	const maxExactLength = len(".") + 15
	nearest, err := strconv.ParseFloat(text, 64)
	if err == nil && (len(text) <= maxExactLength && !strings.ContainsAny(text, "eE") || Float(nearest).format() == text) {
		return Float(nearest), nil
	}
	exact, err := ParseDecimal(text)
	if err != nil {
		return nil, err
	}
	if Float(nearest).isFinite() && decimal.NewFromFloat(nearest).Equal(exact.Number()) {
		return Float(nearest), nil
	}
	return exact, nil
}

func parseInteger(text string) (Value, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n), nil
	}
	if n, ok := new(big.Int).SetString(text, 10); ok {
		return BigInt{n}, nil
	}
	return nil, errors.New("not a base-10 integer")
}

// RoundDecimals returns v with each Decimal replaced by the nearest Float.
func RoundDecimals(v Value) Value {
	switch v := v.(type) {
	case Decimal:
		if nearest := Float(v.Float64()); nearest.isFinite() {
			return nearest
		}
	case List:
		return MapList(v, RoundDecimals)
	case Dict:
		return v.MapValues(RoundDecimals)
	}
	return v
}
