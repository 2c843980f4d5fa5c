package starlark

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	bigdecimal "github.com/shopspring/decimal"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// decimal is the Starlark form of a value.Decimal. Its number is immutable.
type decimal struct {
	number bigdecimal.Decimal
	class  numberClass
}

// numberClass orders the non-finite numbers as Starlark does. Only toDecimal creates them.
type numberClass int8

const (
	classNegativeInfinity numberClass = iota - 1
	classFinite
	classPositiveInfinity
	classNaN
)

var (
	_ starlark.HasBinary      = decimal{}
	_ starlark.HasUnary       = decimal{}
	_ starlark.TotallyOrdered = decimal{}
)

func (d decimal) Type() string         { return "decimal" }
func (d decimal) String() string       { return value.NewDecimal(d.number).String() }
func (d decimal) Freeze()              {}
func (d decimal) Truth() starlark.Bool { return starlark.Bool(!d.number.IsZero()) }

// Hash rejects a decimal that normalizeKey would replace, because Starlark
// would treat it as a different key from the int or float that it equals.
func (d decimal) Hash() (uint32, error) {
	if _, isDecimal := normalizeKey(d).(decimal); !isDecimal {
		return 0, errors.New("convert this decimal with float() or str() to use it as a key")
	}
	return starlark.String(d.number.Normalize().String()).Hash()
}

func (d decimal) Cmp(other starlark.Value, _ int) (int, error) {
	y := other.(decimal)
	return cmp.Or(cmp.Compare(d.class, y.class), d.number.Cmp(y.number)), nil
}

// toDecimal converts a number. A float becomes the decimal that it prints as,
// so that the literal 19.99 equals the SQL value 19.99.
func toDecimal(v starlark.Value) (_ decimal, isNumber bool) {
	switch v := v.(type) {
	case decimal:
		return v, true
	case starlark.Int:
		return decimal{number: bigdecimal.NewFromBigInt(v.BigInt(), 0)}, true
	case starlark.Float:
		return convertFloat(float64(v)), true
	}
	return decimal{}, false
}

func convertFloat(x float64) decimal {
	switch {
	case math.IsNaN(x):
		return decimal{class: classNaN}
	case math.IsInf(x, 1):
		return decimal{class: classPositiveInfinity}
	case math.IsInf(x, -1):
		return decimal{class: classNegativeInfinity}
	}
	return decimal{number: bigdecimal.NewFromFloat(x)}
}

func newDecimal(number bigdecimal.Decimal) (starlark.Value, error) {
	if err := value.CheckDecimalRange(number); err != nil {
		return nil, err
	}
	return decimal{number: number}, nil
}

func (d decimal) toFloat() (starlark.Float, error) {
	nearest := value.NewDecimal(d.number).Float64()
	if math.IsInf(nearest, 0) {
		return 0, errors.New("the decimal is too large for a float")
	}
	return starlark.Float(nearest), nil
}

// toInt truncates d toward zero.
func (d decimal) toInt() starlark.Int { return starlark.MakeBigInt(d.number.BigInt()) }

// round returns d with exactly scale fraction digits. A tie goes to the even digit.
func (d decimal) round(scale int) decimal { return decimal{number: d.number.RoundBank(int32(scale))} }

func (d decimal) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.MINUS:
		return decimal{number: d.number.Neg()}, nil
	case syntax.PLUS:
		return d, nil
	}
	return nil, nil
}

// Binary returns a decimal for arithmetic with any finite number.
func (d decimal) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	operand, isNumber := toDecimal(other)
	if _, isDuration := other.(startime.Duration); isDuration || isNumber && operand.class != classFinite {
		nearest, err := d.toFloat()
		if err != nil {
			return nil, err
		} else if side == starlark.Left {
			return starlark.Binary(op, nearest, other)
		}
		return starlark.Binary(op, other, nearest)
	}
	switch {
	case !isNumber:
		return nil, nil
	case side == starlark.Left:
		return computeDecimal(op, d, operand)
	}
	return computeDecimal(op, operand, d)
}

func computeDecimal(op syntax.Token, x, y decimal) (starlark.Value, error) {
	if y.number.IsZero() && (op == syntax.SLASH || op == syntax.SLASHSLASH || op == syntax.PERCENT) {
		return nil, errors.New("decimal division by zero")
	}
	switch op {
	case syntax.PLUS:
		return newDecimal(x.number.Add(y.number))
	case syntax.MINUS:
		return newDecimal(x.number.Sub(y.number))
	case syntax.STAR:
		return newDecimal(x.number.Mul(y.number))
	case syntax.SLASH:
		return newDecimal(divideDecimals(x.number, y.number))
	case syntax.SLASHSLASH:
		return newDecimal(floorDivide(x.number, y.number))
	case syntax.PERCENT:
		return newDecimal(x.number.Sub(floorDivide(x.number, y.number).Mul(y.number)))
	}
	return nil, nil
}

func floorDivide(x, y bigdecimal.Decimal) bigdecimal.Decimal {
	quotient, remainder := x.QuoRem(y, 0)
	if remainder.Sign()*y.Sign() < 0 {
		return quotient.Sub(bigdecimal.NewFromInt(1))
	}
	return quotient
}

// minQuotientDigits is the precision of IEEE 754 decimal128.
const minQuotientDigits = 34

// divideDecimals returns x / y without the trailing zeros that exceed the scale of x.
func divideDecimals(x, y bigdecimal.Decimal) bigdecimal.Decimal {
	xDigits, yDigits := int32(x.NumDigits()), int32(y.NumDigits())
	integerDigits := xDigits + x.Exponent() - yDigits - y.Exponent()
	if x.Abs().Cmp(y.Abs().Shift(integerDigits)) >= 0 {
		integerDigits++
	}
	scale := max(minQuotientDigits, xDigits+yDigits) - integerDigits
	// With these guard digits, the first rounding cannot create a tie for the second.
	quotient := x.DivRound(y, scale+yDigits+1).RoundBank(scale).Normalize()
	if minScale := y.Exponent() - x.Exponent(); -quotient.Exponent() < minScale {
		return quotient.RoundBank(minScale)
	}
	return quotient
}

// format applies a floating-point conversion, such as verb "f" with flags "08.2".
func (d decimal) format(flags, verb string) string {
	const defaultPrecision, bitsPerDigit, guardBits = 6, 4, 64
	precision := defaultPrecision
	if _, digits, found := strings.Cut(flags, "."); found {
		precision, _ = strconv.Atoi(digits) // an empty precision means 0
	}
	if strings.EqualFold(verb, "f") {
		d = d.round(precision)
	}
	bits := bitsPerDigit*(uint(d.number.NumDigits())+uint(precision)) + guardBits
	return fmt.Sprintf("%"+flags+verb, new(big.Float).SetPrec(bits).SetRat(d.number.Rat()))
}

func builtinDecimal(c Call) (starlark.Value, error) {
	var v starlark.Value
	if err := c.Unpack("value", &v); err != nil {
		return nil, err
	}
	if findReference(v) != nil {
		return deferCall(c.name, c.args, c.kwargs)
	}
	if text, isString := v.(starlark.String); isString {
		parsed, err := value.ParseDecimal(strings.TrimSpace(string(text)))
		if err != nil {
			return nil, fmt.Errorf("decimal(%s): %w", lang.Truncate(text.String()), err)
		}
		return decimal{number: parsed.Number()}, nil
	}
	converted, isNumber := toDecimal(v)
	if !isNumber {
		return nil, fmt.Errorf("decimal() expects a string or a number, not a value of type %s", v.Type())
	} else if converted.class != classFinite {
		return nil, fmt.Errorf("decimal() expects a finite number, not %s", v)
	}
	return newDecimal(converted.number)
}

// convertDecimal implements int(), float() and abs() of a decimal. It returns nil for any other call.
func convertDecimal(builtin string, args starlark.Tuple) (starlark.Value, error) {
	if len(args) != 1 {
		return nil, nil
	}
	switch d, isDecimal := args[0].(decimal); {
	case !isDecimal:
	case builtin == "int":
		return d.toInt(), nil
	case builtin == "float":
		return d.toFloat()
	case builtin == "abs":
		return decimal{number: d.number.Abs()}, nil
	}
	return nil, nil
}
