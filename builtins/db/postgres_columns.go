package db

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// maxPostgresNameBytes is the length to which PostgreSQL truncates an identifier.
const maxPostgresNameBytes = 63

// describeColumnsSQL resolves domains and arrays to each column's base type.
const describeColumnsSQL = `
	WITH RECURSIVE resolved AS (
		SELECT attnum, attname, atttypid AS type_id, atttypmod AS modifier, attgenerated, false AS is_array, 0 AS depth
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
		UNION ALL
		SELECT attnum, attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
			attgenerated, is_array OR typtype <> 'd', depth + 1
		FROM resolved JOIN pg_type ON pg_type.oid = type_id WHERE typtype = 'd' OR typcategory = 'A' AND typelem <> 0)
	SELECT DISTINCT ON (attnum) attname, type_id, modifier, attgenerated, is_array, scale(0::money::numeric), 0::money
	FROM resolved ORDER BY attnum, depth DESC`

func (c postgresConnection) describe(ctx context.Context, t table) ([]tabular.Column, error) {
	rows, err := c.queryCatalog(ctx, describeColumnsSQL, doubleQuote.quoteTable(t))
	columns := make([]tabular.Column, len(rows))
	for i, row := range rows {
		oid, _ := strconv.Atoi(string(row[1]))
		modifier, _ := strconv.Atoi(string(row[2]))
		moneyScale, _ := strconv.Atoi(string(row[5]))
		isArray := string(row[4]) == "t"
		switch {
		case len(row[3]) > 0:
			columns[i].Type = tabular.GeneratedType
		case oid == oidMoney:
			columns[i] = newMoneyColumn(string(row[6]), moneyScale, isArray)
		case isArray:
			columns[i] = tabular.Column{Encode: encodeArray}
			if wideType := findWideType(oid, modifier); wideType != "" {
				columns[i].WideType = wideType + "[]"
			}
		default:
			columns[i] = newPostgresColumn(oid, modifier)
		}
		columns[i].Name, columns[i].MaxNameBytes = string(row[0]), maxPostgresNameBytes
	}
	return columns, err
}

// newPostgresColumn describes a scalar column. modifier is its typmod, or -1.
func newPostgresColumn(oid, modifier int) tabular.Column {
	types := map[int]tabular.Type{
		oidInt2: tabular.IntegerType, oidInt4: tabular.IntegerType, oidInt8: tabular.IntegerType, oidNumeric: tabular.DecimalType,
		oidFloat4: tabular.FloatType, oidFloat8: tabular.FloatType, oidBool: tabular.BoolType, oidBytea: tabular.BytesType,
		oidDate: tabular.DateType, oidTime: tabular.TimeOfDayType, oidTimestamp: tabular.TimestampType, oidTimestampTZ: tabular.InstantType,
	}
	const headerBytes = 4 // included in the typmod of variable-length types
	column := tabular.Column{Type: types[oid], Scale: modifier, Single: oid == oidFloat4}
	switch {
	case oid == oidNumeric && modifier >= 0:
		column.Scale = ((modifier-headerBytes)&0x7ff ^ 0x400) - 0x400 // an 11-bit signed integer
	case oid == oidNumeric:
		column.Scale = tabular.Unlimited
	case modifier < 0:
		column.Scale = 6
	case oid == oidVarchar:
		column.MaxLength = modifier - headerBytes
	case column.Type == tabular.TextType:
		column.WideType = findWideType(oid, modifier)
	}
	return column
}

// findWideType returns a type that preserves what the type oid with modifier rounds or truncates, or "". It is used
// for values that only the server parses, such as intervals and array elements.
func findWideType(oid, modifier int) string {
	switch {
	case oid == oidDate || oid == oidTimestamp:
		return "timestamptz"
	case modifier < 0:
		return ""
	}
	return map[int]string{
		oidNumeric: "numeric", oidInterval: "interval", oidTime: "time", oidTimeTZ: "timetz", oidTimestampTZ: "timestamptz", oidVarchar: "text",
	}[oid]
}

// encodeArray rewrites a JSON list as an array literal. The server parses anything else.
func encodeArray(cell tabular.Cell) (tabular.Cell, error) {
	val, _ := value.ParseJSON(cell.Text)
	if list, ok := val.(value.List); ok {
		cell.Text = appendArray(nil, list)
	}
	return cell, nil
}

// newMoneyColumn describes a money column, whose syntax follows the server's
// lc_monetary. zero is how the server prints 0, such as "$0.00" or "0,00 €".
func newMoneyColumn(zero string, scale int, isArray bool) tabular.Column {
	mark := "."
	if strings.Contains(zero, "0,0") {
		mark = ","
	}
	if isArray {
		extraDigits := regexp.MustCompile(fmt.Sprintf(`[.%s]\d{%d}0*[1-9]`, mark, scale))
		return tabular.Column{Encode: func(cell tabular.Cell) (tabular.Cell, error) {
			if extraDigits.Match(cell.Text) {
				return cell, fmt.Errorf("would be rounded to the column's %d decimals; round it first", scale)
			}
			return encodeArray(cell)
		}}
	}
	currency := strings.TrimSpace(strings.Replace(zero, strings.TrimSuffix("0"+mark+strings.Repeat("0", scale), mark), "", 1))
	return tabular.Column{Type: tabular.DecimalType, Scale: scale, Currency: currency, Encode: func(cell tabular.Cell) (tabular.Cell, error) {
		cell.Text = bytes.Replace(cell.Text, []byte("."), []byte(mark), 1)
		return cell, nil
	}}
}

func getPostgresTypeName(column tabular.Column) string {
	return map[tabular.Type]string{
		tabular.TextType: "text", tabular.IntegerType: "bigint", tabular.DecimalType: "numeric", tabular.FloatType: "double precision",
		tabular.BoolType: "boolean", tabular.DateType: "date", tabular.TimestampType: "timestamp", tabular.InstantType: "timestamptz",
		tabular.BytesType: "bytea",
	}[column.Type]
}
