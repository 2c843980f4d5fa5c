// Package db implements db.query, db.exec and db.insert.
//
//   - db.go declares them; insert.go has the steps of a load that every database shares,
//     and inserter.go the multi-row INSERTs of SQLite and MySQL.
//   - connect.go parses a URL and pools a run's connections; sql.go validates and builds SQL;
//     split.go divides a script into statements, and commits.go checks its implicit commits;
//     dates.go binds a time that is used as a date.
//   - sqlite*.go, postgres*.go and mysql*.go each implement [connection].
//   - Package engine/tabular reads and writes the files; package dbtest starts servers for tests.
package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Actions returns the database actions.
func Actions() []*action.Definition {
	url := action.Param{Name: "url", Type: action.String, Required: true, Spliced: true,
		Doc: "sqlite:PATH, postgres://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME."}
	sql := action.Param{Name: "sql", Type: action.String, Required: true, Spliced: true,
		Doc: "The SQL, with the database's own placeholders: $1 for PostgreSQL, ? for MySQL, either for SQLite."}
	args := action.Param{Name: "args", Type: action.List, Doc: "A value for each placeholder."}
	return []*action.Definition{{
		Name: "db.query", Doc: "Runs one statement and stores the rows that it returns.",
		Params: []action.Param{url, sql, args,
			{Name: "format", Type: action.String, Default: value.String("csv"), Doc: `The output format: "csv" or "jsonl".`},
			tabular.FormulasParam},
		Fields: []action.Field{{Name: "count", Type: action.Int, Default: value.Int(0), LengthOf: "rows", Doc: "The number of rows."},
			{Name: "rows", Type: action.List, Default: value.List{}, Doc: "The rows, as dicts."},
			{Name: action.ExportErrorField, Doc: "Why the CSV output cannot be saved or mailed: the position of its first formula, or None."}},
		Output: true, Check: checkQuery, Describe: describeStatement, Run: runQuery,
	}, {
		Name: "db.exec", Doc: "Runs one or more statements in one transaction.",
		Params: []action.Param{url, sql, args},
		Fields: []action.Field{{Name: "count", Type: action.Int, Default: value.Int(0), Doc: "The number of rows inserted, updated or deleted."}},
		Check:  checkStatement, Describe: describeStatement, Run: runExec,
	}, {
		Name: "db.insert", Doc: "Loads dicts or a file into a table, in one transaction.",
		Params: []action.Param{url,
			{Name: "table", Type: action.String, Required: true, Doc: "NAME or SCHEMA.NAME."},
			{Name: "rows", Type: action.List, Doc: "The rows, as dicts."},
			{Name: "file", Type: action.String, Read: true, Doc: "A CSV, TSV, JSON, JSON Lines or .xlsx file, instead of rows."},
			{Name: "format", Type: action.String, Doc: `"csv", "tsv", "json", "jsonl" or "xlsx", to override the detected format.`},
			{Name: "key", Type: action.String | action.List, Doc: "The columns that identify a row. An existing row with the same key is updated."},
			{Name: "create", Type: action.Bool, Doc: "Create the table if it does not exist."},
			{Name: "delimiter", Type: action.String, Doc: "The field delimiter, if it is not a comma, semicolon, tab or pipe."},
			{Name: "encoding", Type: action.String, Doc: `The file's encoding, such as "windows-1252", if it is not UTF-8 and has no byte order mark.`},
			{Name: "decimal", Type: action.String, Doc: `The decimal mark, "." or ",", if the numbers are ambiguous.`},
			{Name: "date_order", Type: action.String, Doc: `"dmy" or "mdy", if the dates are ambiguous.`},
			{Name: "total_row", Type: action.String, Doc: `"skip" or "keep", where a CSV file ends in a row such as Total,1200.`},
			{Name: "skip_rows", Type: action.Int, Doc: "The number of lines above the header. 0 means that the first line is the header."},
			{Name: "skip_footer", Type: action.Int, Doc: "The number of lines below the rows, not counting trailing empty lines."},
			{Name: "columns", Type: action.List, Doc: "The column names, for a file that has no header."},
			{Name: "sheet", Type: action.String, Doc: "The worksheet's name, if the workbook has several."}},
		Fields: []action.Field{{Name: "count", Type: action.Int, Default: value.Int(0), Doc: "The number of rows loaded."},
			{Name: "skipped_lines", Doc: "The numbers of the non-empty lines that were skipped as a title, footer or total."}},
		Check: checkInsert, Describe: describeInsert, Run: runInsert,
	}}
}

// getResolvedString returns the string argument name, or "" if it contains a reference.
func getResolvedString(args action.Args, name string) string {
	if value.HasReference(args.Get(name)) {
		return ""
	}
	return args.String(name)
}

func checkStatement(args action.Args) error {
	if err := checkURL(args); err != nil {
		return err
	}
	return checkSQL(args.Get("sql"))
}

func checkQuery(args action.Args) error {
	if format := getResolvedString(args, "format"); format != "" && format != "csv" && format != "jsonl" {
		return fmt.Errorf(`format is %q; expected "csv" or "jsonl"`, format)
	}
	return cmp.Or(tabular.FormulaPolicy(getResolvedString(args, "formulas")).Check(), checkStatement(args))
}

func newCountFields(count int64) value.Dict {
	return value.Dict{{Key: "count", Value: value.Int(count)}}
}

func runQuery(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	statement, err := parseStatement(attempt.Args, checkQuery)
	if err != nil {
		return nil, err
	}
	var out *tabular.Writer
	err = withConnection(ctx, attempt, connectOptions{isReusable: statement.isStateless()}, func(c connection) error {
		out = tabular.NewWriter(attempt.Output(), attempt.Field("rows"), attempt.Args.String("format"))
		out.Formulas = tabular.FormulaPolicy(attempt.Args.String("formulas"))
		return errors.Join(c.query(ctx, statement, out), out.Close())
	})
	if err != nil {
		return nil, addStatementContext(err, statement)
	}
	fields := newCountFields(out.Count)
	if out.FormulaErr != nil {
		fields = append(fields, value.Entry{Key: action.ExportErrorField, Value: value.String(out.FormulaErr.Error())})
	}
	return fields, nil
}

func runExec(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	statement, err := parseStatement(attempt.Args, checkStatement)
	if err != nil {
		return nil, err
	}
	var count int64
	err = withConnection(ctx, attempt, connectOptions{isReusable: statement.isStateless(), mayCreate: true}, func(c connection) (err error) {
		count, err = c.exec(ctx, statement)
		return err
	})
	if err != nil {
		return nil, addStatementContext(err, statement)
	}
	return newCountFields(count), nil
}
