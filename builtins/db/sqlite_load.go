package db

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/db/sqlite"
	"github.com/ruflo-engine/ruflo/engine/tabular"
)

func (c sqliteConnection) begin(_ context.Context, t *table, _ bool) ([]tabular.Column, error) {
	if err := c.Run("BEGIN IMMEDIATE"); err != nil {
		return nil, err
	}
	return c.describe(*t)
}

func (c sqliteConnection) describe(t table) (columns []tabular.Column, err error) {
	prepared, _, err := c.Prepare("SELECT name, type, hidden > 1 FROM pragma_table_xinfo(?, coalesce(nullif(?, ''), 'main'))")
	if err != nil {
		return nil, err
	}
	defer prepared.Close()
	names := []tabular.Cell{{Kind: tabular.Text, Text: []byte(t.name)}, {Kind: tabular.Text, Text: []byte(t.schema)}}
	err = prepared.Run(names, func(row []tabular.Cell) error {
		column := newSQLiteColumn(string(row[0].Text), string(row[1].Text))
		if string(row[2].Text) == "1" {
			column.Type = tabular.GeneratedType
		}
		columns = append(columns, column)
		return nil
	})
	return columns, err
}

const (
	// exactDecimal declares a column of numbers too long for a float. SQLite stores them as text.
	exactDecimal = "DECIMAL TEXT"
	// untypedColumn declares a column that was created without any value. SQLite does not convert its values.
	untypedColumn = "ANY BLOB"
)

// newSQLiteColumn applies SQLite's type affinity rules, in order, to the declared type.
func newSQLiteColumn(name, declared string) tabular.Column {
	column := tabular.Column{Name: name, Type: tabular.AnyType, Scale: tabular.Unlimited, Binary: true, Verbatim: true}
	declared = strings.ToUpper(declared)
	containsAny := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(declared, word) })
	}
	switch {
	case declared == exactDecimal:
		column.Type, column.Binary = tabular.DecimalType, false
	case containsAny("INT"):
		column.Type = tabular.IntegerType
	case containsAny("CHAR", "CLOB", "TEXT"):
		column.Type = tabular.TextType
	case containsAny("BLOB") || declared == "":
		column.Binary, column.HasNoValues = false, declared == untypedColumn
	case containsAny("REAL", "FLOA", "DOUB"):
		column.Type = tabular.FloatType
	case containsAny("NUM", "DEC"):
		column.Type = tabular.DecimalType
	case containsAny("BOOL"):
		column.Type = tabular.BoolType
	case containsAny("DATETIME", "TIMESTAMP"):
		column.Type = tabular.TimestampType
	case containsAny("DATE"):
		column.Type = tabular.DateType
	}
	return column
}

// inferUntypedColumns sets the type of each untyped column to the type that is inferred from source.
func inferUntypedColumns(ctx context.Context, columns []tabular.Column, source *tabular.Source) error {
	if !slices.ContainsFunc(columns, func(column tabular.Column) bool { return column.HasNoValues }) {
		return nil
	}
	proposed, err := source.Infer(ctx)
	for _, inferredColumn := range proposed {
		if i := tabular.FindColumn(columns, inferredColumn.Name); i >= 0 && columns[i].HasNoValues {
			columns[i] = newSQLiteColumn(columns[i].Name, getSQLiteType(inferredColumn, true))
		}
	}
	return err
}

func getSQLiteType(column tabular.Column, isKey bool) string {
	switch exact := column.Type == tabular.DecimalType && !column.Binary; {
	case column.HasNoValues:
		return untypedColumn
	case exact && isKey: // a program without the collation could not read the index
		return exactDecimal
	case exact:
		return exactDecimal + " COLLATE " + sqlite.DecimalOrder
	}
	return map[tabular.Type]string{
		tabular.TextType: "TEXT", tabular.IntegerType: "INTEGER", tabular.DecimalType: "REAL", tabular.FloatType: "REAL",
		tabular.BoolType: "BOOLEAN", tabular.DateType: "DATE", tabular.TimestampType: "DATETIME", tabular.InstantType: "TIMESTAMP",
		tabular.BytesType: "BLOB",
	}[column.Type]
}

func (c sqliteConnection) create(_ context.Context, t table, proposed []tabular.Column, key []string) ([]tabular.Column, error) {
	getTypeName := func(column tabular.Column) string { return getSQLiteType(column, slices.Contains(key, column.Name)) }
	if err := c.Run(doubleQuote.buildCreateTable(t, proposed, key, getTypeName)); err != nil {
		return nil, err
	}
	return c.describe(t)
}

func (c sqliteConnection) storeAndCommit(ctx context.Context, t table, load *tabular.Load) (int64, error) {
	inserter := rowInserter{
		quote: doubleQuote, table: t, load: load, maxRows: 64, conflictClause: buildOnConflict,
		prepare: func(sql string) (preparedStatement, error) {
			prepared, _, err := c.Prepare(sql)
			if err != nil && strings.HasPrefix(err.Error(), "ON CONFLICT clause does not match") {
				return nil, newUniqueIndexError(t, load.Key)
			}
			return sqliteStatement{prepared}, err
		},
		isRowError: func(err error) bool {
			sqliteErr, ok := errors.AsType[*sqlite.Error](err)
			return ok && sqliteErr.IsRowError() && c.InTransaction()
		},
	}
	rowCount, err := inserter.insertAll(ctx)
	if err != nil {
		return 0, err
	}
	return rowCount, c.Run("COMMIT")
}

type sqliteStatement struct{ *sqlite.Statement }

func (s sqliteStatement) execute(cells []tabular.Cell) (int64, error) {
	return s.CountChanges(func() error { return s.Run(cells, nil) })
}

func (s sqliteStatement) close() { s.Close() }
