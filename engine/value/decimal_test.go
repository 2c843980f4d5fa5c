package value_test

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestDecimalPreservesDigitsInEveryEncoding(t *testing.T) {
	for input, expected := range map[string]string{
		"12345678901234567.89": "12345678901234567.89", "1.50": "1.50", "-0.00": "0.00", "+.5": "0.5", "7": "7",
		"0.000000010": "0.000000010", "1.5e3": "1500", "1e400": "1e+400", "-2.5E-400": "-2.5e-400",
	} {
		decimal, err := value.ParseDecimal(input)
		if err != nil {
			t.Fatalf("ParseDecimal(%q): %v", input, err)
		}
		encoded, _ := value.AppendJSON(nil, decimal)
		text, _ := value.Text(decimal)
		if string(encoded) != expected || text != expected {
			t.Errorf("%q: JSON %s and text %s, expected %s", input, encoded, text, expected)
		}
		if restored, err := value.ParseStored(value.AppendStored(nil, decimal)); err != nil || restored != value.Value(decimal) {
			t.Errorf("%q: the stored form returned %#v, %v", input, restored, err)
		}
	}
}

func TestParseDecimalRejectsInvalidText(t *testing.T) {
	for input, expected := range map[string]string{
		"": "not a finite", "NaN": "not a finite", "-Infinity": "not a finite", "1,5": "not a finite", "1.2.3": "not a finite",
		".": "not a finite", "1e-20001": "limit", "1e99999999999": "limit", strings.Repeat("1", 300000): "limit",
	} {
		if _, err := value.ParseDecimal(input); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("ParseDecimal(%.20q) returned %v, expected %q", input, err, expected)
		}
	}
}

func TestJSONNumberIsDecimalOnlyIfFloatWouldChangeIt(t *testing.T) {
	for input, expected := range map[string]string{
		"0.1": "float 0.1", "1.50": "float 1.5", "1e3": "float 1000.0", "0.30000000000000004": "float 0.30000000000000004",
		"2.500000000000000000000": "float 2.5", "-0.0": "float -0.0", "5e-324": "float 5e-324", "9007199254740993": "int 9007199254740993",
		"12345678901234567.89": "decimal 12345678901234567.89", "9007199254740993.0": "decimal 9007199254740993.0",
		"1e999": "decimal 1e+999", "1e-999": "decimal 1e-999", "4e-324": "decimal 4e-324",
	} {
		val, err := value.ParseJSON([]byte(input))
		if err != nil {
			t.Fatalf("ParseJSON(%s): %v", input, err)
		}
		if text, _ := value.Text(val); val.Type()+" "+text != expected {
			t.Errorf("ParseJSON(%s) = %s %s, expected %s", input, val.Type(), text, expected)
		}
	}
}
