package starlark

import (
	"fmt"
	"slices"
	"strings"

	bigdecimal "github.com/shopspring/decimal"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// An environment variable, a CSV cell or a step's output is a string even if it contains a number. Starlark evaluates "1"
// == 1 to False, "3" * 2 to "33" and "10" < "9" to True, so these operations are errors for tainted text and for
// references. String literals keep Starlark's behavior.

// textFilter selects the strings to which the checks apply.
type textFilter func(text starlark.String) bool

const conversionHint = "convert the text with int(), float() or decimal(), or read a step's output with .json"

// containsDigit reports whether v is a selected string with a digit. Any other string can be repeated, as in "#" * count.json.
func (filter textFilter) containsDigit(v starlark.Value) bool {
	text, _ := v.(starlark.String)
	return strings.ContainsAny(string(text), "0123456789") && filter(text)
}

// checkOperands returns an error if x op y uses a selected string as a number or a bool.
func (filter textFilter) checkOperands(op syntax.Token, x, y starlark.Value) error {
	if isNumber(x) && isNumber(y) {
		return nil
	}
	switch op {
	case syntax.IN, syntax.NOT_IN:
		return filter.checkMembership(x, y)
	case syntax.EQL, syntax.NEQ:
		return filter.checkTypes(x, y)
	case syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		return filter.checkOrder(x, y)
	case syntax.STAR:
		if filter.containsDigit(x) || filter.containsDigit(y) {
			return lang.NewError(fmt.Sprintf("cannot multiply text: %s * %s", lang.Truncate(x.String()), lang.Truncate(y.String())),
				conversionHint, `to repeat the text, write "".join([text] * count)`)
		}
	}
	return nil
}

func isNumber(v starlark.Value) bool {
	switch v.(type) {
	case starlark.Int, starlark.Float, decimal:
		return true
	}
	return false
}

// checkTypes rejects "3" == 3 and "true" == True. A decimal is data too, so it
// cannot be compared with any string.
func (filter textFilter) checkTypes(x, y starlark.Value) error {
	if _, isString := x.(starlark.String); !isString {
		x, y = y, x
	}
	text, isString := x.(starlark.String)
	_, isBool := y.(starlark.Bool)
	switch _, isDecimal := y.(decimal); {
	case isString && (isDecimal || isNumber(y) && filter(text)):
		return lang.NewError(fmt.Sprintf("cannot compare text with a number (%s)", y), conversionHint)
	case isString && isBool && filter(text):
		return lang.NewError(fmt.Sprintf("cannot compare text with a bool (%s)", y), `compare it with text, as in == "true"`)
	}
	return nil
}

// checkMembership rejects "3" in [3, 4], unless container also has a member of item's type.
func (filter textFilter) checkMembership(item, container starlark.Value) (err error) {
	const maxInspected = 100 // keeps a set lookup constant-time
	members, isIterable := container.(starlark.Iterable)
	if !isIterable {
		return nil
	}
	iterator := members.Iterate()
	defer iterator.Done()
	var member starlark.Value
	for count := 0; count < maxInspected && iterator.Next(&member); count++ {
		if member.Type() == item.Type() || isNumber(member) && isNumber(item) {
			return nil
		}
		if err == nil {
			err = filter.checkTypes(item, member)
		}
	}
	return err
}

// checkOrder rejects ordering x and y if two numeric strings decide the result
// and their text order differs from their numeric order.
func (filter textFilter) checkOrder(x, y starlark.Value) error {
	x, y = findDecidingItems(x, y)
	xText, _ := x.(starlark.String)
	yText, _ := y.(starlark.String)
	if !isNumericText(string(xText)) || !isNumericText(string(yText)) {
		return filter.checkTypes(x, y)
	}
	if order := compareNumericText(string(xText), string(yText)); order != 0 && (order < 0) != (xText < yText) && (filter(xText) || filter(yText)) {
		return lang.NewError(fmt.Sprintf("cannot order the strings %s and %s: text order and numeric order disagree", xText, yText),
			conversionHint+"; sorted(), min() and max() accept key = float",
			"for text order, pass key = str, or compare strings of the same length")
	}
	return nil
}

// findDecidingItems returns the first unequal items of two sequences, at any
// depth. For other values it returns x and y.
func findDecidingItems(x, y starlark.Value) (_, _ starlark.Value) {
	switch x.(type) {
	case starlark.Tuple, *starlark.List:
		xs := x.(starlark.Indexable)
		ys, isIndexable := y.(starlark.Indexable)
		for i := 0; isIndexable && i < min(xs.Len(), ys.Len()); i++ {
			if equal, err := Compare(syntax.EQL, xs.Index(i), ys.Index(i)); err != nil {
				break // the comparison itself reports it
			} else if !equal {
				return findDecidingItems(xs.Index(i), ys.Index(i))
			}
		}
	}
	return x, y
}

// isNumericText reports whether text is digits with an optional minus sign and decimal point.
func isNumericText(text string) bool {
	digitCount, pointCount := 0, 0
	for _, c := range []byte(strings.TrimPrefix(text, "-")) {
		if c == '.' {
			pointCount++
		} else if digitCount++; c < '0' || c > '9' {
			return false
		}
	}
	return digitCount > 0 && pointCount <= 1
}

// compareNumericText returns the numeric order of x and y, or 0 if either is out of range.
func compareNumericText(x, y string) int {
	xNumber, xErr := bigdecimal.NewFromString(x)
	yNumber, yErr := bigdecimal.NewFromString(y)
	if xErr != nil || yErr != nil {
		return 0
	}
	return xNumber.Cmp(yNumber)
}

func isNumberOrBoolText(text string) bool {
	return isNumericText(text) || slices.ContainsFunc(boolWords, func(word string) bool { return strings.EqualFold(word, text) })
}
