package db

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/tabular"
)

const tableFilter = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"

func (c *mysqlConnection) describe(ctx context.Context, t table) ([]tabular.Column, error) {
	rows, err := c.queryCatalog(ctx, `SELECT column_name, data_type, column_type, COALESCE(numeric_scale, datetime_precision), generation_expression
		FROM information_schema.columns`+tableFilter+" ORDER BY ordinal_position", t.schema, t.name)
	columns := make([]tabular.Column, len(rows))
	for i, row := range rows {
		if columns[i] = newMySQLColumn(row[0], row[1], row[2], row[3]); row[4] != "" {
			columns[i].Type = tabular.GeneratedType
		}
	}
	return columns, err
}

func newMySQLColumn(name, dataType, fullType, scale string) tabular.Column {
	column := tabular.Column{Name: name, Single: dataType == "float"}
	column.Scale, _ = strconv.Atoi(scale)
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		if column.Type = tabular.IntegerType; fullType == "tinyint(1)" {
			column.Type = tabular.BoolType
		}
	case "decimal", "float", "double":
		if column.Type = tabular.DecimalType; scale == "" {
			column.Type = tabular.FloatType
		}
	case "date":
		column.Type = tabular.DateType
	case "datetime", "timestamp":
		column.Type = tabular.TimestampType
	case "time":
		column.Type = tabular.TimeOfDayType
	case "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		column.Type = tabular.BytesType
	case "bit":
		column.Type, column.Encode = tabular.AnyType, requireBits
	case "year":
		column.Type, column.Encode = tabular.IntegerType, requireFullYear
	case "enum", "set":
		column.Encode = rejectMemberIndex(fullType)
	case "varchar":
		_, _ = fmt.Sscanf(fullType, "varchar(%d)", &column.MaxLength) // 0 leaves the check to the server
	default:
		if getMySQLKind(strings.ToUpper(dataType)) == tabular.Bytes {
			column.Type = tabular.BytesType
		}
	}
	return column
}

func (c *mysqlConnection) getTypeName(column tabular.Column, key []string) string {
	const maxDigits, maxDecimals, indexCharacters = 65, 30, 760
	isKey := slices.Contains(key, column.Name)
	switch column.Type {
	case tabular.DecimalType:
		if scale := column.Scale; scale <= maxDecimals && column.IntegerDigits+scale <= maxDigits {
			return fmt.Sprintf("DECIMAL(%d, %d)", maxDigits, scale)
		}
	case tabular.BytesType:
		if isKey {
			return fmt.Sprintf("VARBINARY(%d)", indexCharacters/len(key))
		}
		return "LONGBLOB"
	case tabular.TextType:
	default:
		return map[tabular.Type]string{
			tabular.IntegerType: "BIGINT", tabular.FloatType: "DOUBLE", tabular.BoolType: "BOOLEAN",
			tabular.DateType: "DATE", tabular.TimestampType: "DATETIME(6)", tabular.InstantType: "DATETIME(6)",
		}[column.Type]
	}
	if !isKey {
		return "LONGTEXT"
	}
	// Keys that differ in case, accents or trailing spaces are different keys.
	collation := "utf8mb4_0900_bin"
	if c.isMariaDB {
		collation = "utf8mb4_nopad_bin"
	}
	return fmt.Sprintf("VARCHAR(%d) COLLATE %s", indexCharacters/len(key), collation)
}

// rejectMemberIndex returns a check for an ENUM or SET column of fullType. MySQL
// reads a number that is not a member as the index or bit mask of other members.
func rejectMemberIndex(fullType string) func(tabular.Cell) (tabular.Cell, error) {
	members := "," + strings.TrimSuffix(fullType[strings.IndexByte(fullType, '(')+1:], ")") + ","
	return func(cell tabular.Cell) (tabular.Cell, error) {
		_, err := strconv.ParseFloat(string(bytes.TrimSpace(cell.Text)), 64)
		if err == nil && bytes.ContainsAny(cell.Text, "0123456789") && !strings.Contains(members, ",'"+string(cell.Text)+"',") {
			return cell, fmt.Errorf("is not one of the column's values, %s", fullType)
		}
		return cell, nil
	}
}

// requireFullYear rejects what MySQL would expand or round to a YEAR, such as 24.
func requireFullYear(cell tabular.Cell) (tabular.Cell, error) {
	if len(cell.Text) != 4 && string(cell.Text) != "0" {
		return cell, errors.New("is not a year of four digits")
	}
	return cell, nil
}

// requireBits rejects what MySQL would round, or store as character codes, in a BIT column.
func requireBits(cell tabular.Cell) (tabular.Cell, error) {
	if cell.Kind != tabular.Integer && cell.Kind != tabular.Bytes {
		return cell, errors.New("is not an integer or binary data, as a BIT column requires")
	}
	return cell, nil
}
