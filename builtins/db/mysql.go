package db

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// mysqlSession is the driver's connection. It bypasses database/sql, which can retry a statement on another
// connection.
type mysqlSession interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.Validator
}

type mysqlConnection struct {
	session   mysqlSession
	connector driver.Connector
	// id is the session's CONNECTION_ID().
	id        string
	isMariaDB bool
	// interrupted is true if a statement may still be running on the server.
	interrupted bool
	// staging, if its name is not empty, is a new table that has not been renamed yet.
	staging table
}

func (c *mysqlConnection) ping(ctx context.Context) error { return c.session.Ping(ctx) }

// close also kills a running statement and drops the staging table, which closing the socket does not.
func (c *mysqlConnection) close() {
	_ = c.session.Close() // the socket is closed in any case
	if !c.interrupted && c.staging.name == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	other, err := connectMySQL(ctx, c.connector)
	if err != nil {
		return
	}
	defer func() { _ = other.session.Close() }()
	if c.interrupted {
		_ = other.run(ctx, "KILL "+c.id) // it may have ended already
	}
	if c.staging.name != "" && other.lock(ctx, c.staging) == nil {
		_ = other.run(ctx, "DROP TABLE IF EXISTS "+backtick.quoteTable(c.staging)) // on an error, the next load drops it
	}
}

// recordInterruption sets c.interrupted if ctx cancelled a running statement.
func (c *mysqlConnection) recordInterruption(ctx context.Context) {
	c.interrupted = ctx.Err() != nil && !c.session.IsValid()
}

func (c *mysqlConnection) run(ctx context.Context, sql string) error {
	defer c.recordInterruption(ctx)
	_, err := c.session.ExecContext(ctx, sql, nil)
	return err
}

func appendMySQLArguments(out []driver.NamedValue, cells []tabular.Cell) []driver.NamedValue {
	for i, cell := range cells {
		var val driver.Value = cell.Text
		switch cell.Kind {
		case tabular.Null:
			val = nil
		case tabular.Instant:
			val = cell.InUTC().Text
		case tabular.Integer, tabular.Float, tabular.Bool:
			switch v := cell.Value().(type) {
			case value.Int:
				val = int64(v)
			case value.Float:
				val = float64(v)
			case value.Bool:
				val = bool(v)
			}
		default:
			if len(cell.Text) == 0 {
				val = "" // the driver sends an empty byte slice as NULL
			}
		}
		out = append(out, driver.NamedValue{Ordinal: i + 1, Value: val})
	}
	return out
}

// The numbers of MySQL's errors.
const (
	mysqlSyntaxError   = 1064
	mysqlRowTooLarge   = 1118
	mysqlNotRolledBack = 1196
	mysqlSubqueryRows  = 1242
	mysqlNotPreparable = 1295
	mysqlInTransaction = 1568
)

func hasMySQLError(err error, number uint16) bool {
	serverErr, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && serverErr.Number == number
}

// prepareError is an error from before the statement ran.
type prepareError struct{ error }

func (e prepareError) Unwrap() error { return e.error }

func isPrepareError(err error, number uint16) bool {
	_, ok := errors.AsType[prepareError](err)
	return ok && hasMySQLError(err, number)
}

func (c *mysqlConnection) withPrepared(ctx context.Context, s statement, use func(driver.Stmt, []driver.NamedValue) error) error {
	defer c.recordInterruption(ctx)
	cells, err := c.localizeDates(ctx, s)
	if err != nil {
		return err
	}
	prepared, err := c.session.PrepareContext(ctx, s.sql)
	if err != nil {
		return prepareError{err}
	}
	defer func() { _ = prepared.Close() }() // the statement has already completed
	if err := s.checkPlaceholders(prepared.NumInput()); err != nil {
		return err
	}
	return use(prepared, appendMySQLArguments(nil, cells))
}

// readRows uses a prepared statement if possible, because only the binary protocol preserves every digit of a float.
func (c *mysqlConnection) readRows(ctx context.Context, s statement, header func([]string) error, visit func([]tabular.Cell) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	consume := func(rows driver.Rows, err error) error {
		if err != nil {
			return err
		}
		if err = header(rows.Columns()); err == nil {
			err = readMySQL(rows, visit)
		}
		if err == nil {
			err = rejectMoreResults(rows.(driver.RowsNextResultSet))
		}
		if _, isServerErr := errors.AsType[*mysql.MySQLError](err); err != nil && !isServerErr {
			stop() // so that Close does not read the remaining rows
		}
		return cmp.Or(err, rows.Close())
	}
	// SHOW WARNINGS cannot be prepared, and would then list that failure.
	if len(s.values) > 0 || getFirstWord(s.sql) != "SHOW" || s.mayBeScript() {
		err := c.withPrepared(ctx, s, func(prepared driver.Stmt, arguments []driver.NamedValue) error {
			return consume(prepared.(driver.StmtQueryContext).QueryContext(ctx, arguments))
		})
		if isPrepareError(err, mysqlSyntaxError) && s.mayBeScript() {
			return fmt.Errorf("%w; only db.exec can run several statements", err)
		} else if !isPrepareError(err, mysqlNotPreparable) || len(s.values) > 0 || s.mayBeScript() {
			return err
		}
	}
	defer c.recordInterruption(ctx)
	return consume(c.session.QueryContext(ctx, s.sql, nil))
}

// rejectMoreResults returns an error if rows has another result set, which would otherwise be discarded.
func rejectMoreResults(rows driver.RowsNextResultSet) error {
	if !rows.HasNextResultSet() {
		return nil
	}
	if err := rows.NextResultSet(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, action.Permanent(errors.New("the statement returns several sets of rows, but db.query stores only one; query each in its own step")))
	}
	return nil
}

func readMySQL(rows driver.Rows, visit func([]tabular.Cell) error) error {
	width := len(rows.Columns())
	values, cells, kinds := make([]driver.Value, width), make([]tabular.Cell, width), make([]tabular.Kind, width)
	for i := range kinds {
		kinds[i] = getMySQLKind(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
	}
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range values {
			cells[i] = newMySQLCell(kinds[i], value)
		}
		if err := visit(cells); err != nil {
			return err
		}
	}
}

func getMySQLKind(typeName string) tabular.Kind {
	switch {
	case typeName == "DECIMAL" || strings.HasSuffix(typeName, "BIGINT"):
		return tabular.Decimal
	case typeName == "TIMESTAMP":
		return tabular.Instant
	case strings.HasSuffix(typeName, "BLOB") || strings.HasSuffix(typeName, "BINARY") || typeName == "BIT" || typeName == "GEOMETRY":
		return tabular.Bytes
	}
	return tabular.Text
}

func newMySQLCell(kind tabular.Kind, value driver.Value) tabular.Cell {
	switch v := value.(type) {
	case nil:
		return tabular.Cell{}
	case int64:
		return tabular.Cell{Kind: tabular.Integer, Text: strconv.AppendInt(nil, v, 10)}
	case uint64:
		return tabular.Cell{Kind: tabular.Integer, Text: strconv.AppendUint(nil, v, 10)}
	case float32:
		return tabular.Cell{Kind: tabular.Float, Text: strconv.AppendFloat(nil, float64(v), 'f', -1, 32)}
	case float64:
		return tabular.Cell{Kind: tabular.Float, Text: tabular.AppendFloat(nil, v)}
	case []byte:
		if kind == tabular.Instant && len(v) > 10 {
			v = slices.Concat(v[:10], []byte("T"), v[11:], []byte("Z"))
		}
		return tabular.Cell{Kind: kind, Text: v}
	}
	return tabular.Cell{Kind: kind, Text: fmt.Append(nil, value)}
}

// queryCatalog runs sql, an internal query, and returns its rows as text.
func (c *mysqlConnection) queryCatalog(ctx context.Context, sql string, arguments ...string) (rows [][]string, err error) {
	s := statement{sql: sql, values: value.Strings(arguments)}
	for _, argument := range arguments {
		s.cells = append(s.cells, tabular.Cell{Kind: tabular.Text, Text: []byte(argument)})
	}
	err = c.readRows(ctx, s, func([]string) error { return nil }, func(cells []tabular.Cell) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell.Text)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func (c *mysqlConnection) query(ctx context.Context, s statement, out *tabular.Writer) error {
	return c.runInTransaction(ctx, s, func() error { return c.readRows(ctx, s, out.WriteHeader, out.WriteRow) })
}

func (c *mysqlConnection) exec(ctx context.Context, s statement) (rowCount int64, err error) {
	parts, placeholderCount := splitCompoundScript(s, mysqlToken())
	if err := checkImplicitCommits(s, parts, func(p scriptPart, _ bool) bool { return p.commitsInMySQL() }); err != nil {
		return 0, err
	}
	err = c.runInTransaction(ctx, s, func() (err error) {
		// Without values or commits, the whole script needs only one round trip.
		if len(parts) < 2 || len(s.values) == 0 && s.needsTransaction() && !slices.ContainsFunc(parts, scriptPart.mayEndTransaction) {
			rowCount, err = c.execStatement(ctx, s)
		} else if err = s.checkPlaceholders(placeholderCount); err == nil {
			rowCount, err = c.execScript(ctx, s, parts)
		}
		return err
	})
	if err != nil && len(parts) > 1 && c.isRollbackIncomplete(ctx) {
		err = action.WithWarning(err, "the changes to tables without transactions, such as MyISAM tables, could not be rolled back")
	}
	return rowCount, err
}

func (p scriptPart) mayEndTransaction() bool {
	return p.commitsInMySQL() || getFirstWord(p.sql) == "COMMIT"
}

// isRollbackIncomplete rolls back the open transaction, and reports whether the server kept some of its changes.
func (c *mysqlConnection) isRollbackIncomplete(ctx context.Context) bool {
	if ctx.Err() != nil || c.run(ctx, "ROLLBACK") != nil {
		return false // closing the connection rolls back
	}
	warnings, _ := c.queryCatalog(ctx, "SHOW WARNINGS")
	return slices.ContainsFunc(warnings, func(row []string) bool { return row[1] == strconv.Itoa(mysqlNotRolledBack) })
}

func (c *mysqlConnection) execScript(ctx context.Context, script statement, parts []scriptPart) (rowCount int64, err error) {
	committedCount, isAutocommit, hasBegun := 0, !script.needsTransaction(), false
	for i, part := range parts {
		count, err := c.execStatement(ctx, part.statement)
		if rowCount += count; err != nil {
			if part.commitsInMySQL() && !hasMySQLError(err, mysqlSyntaxError) { // the commit precedes the statement
				committedCount = i
			}
			return 0, addCommitWarning(script.addLineNumber(err, part.offset), committedCount)
		}
		if beginsTransaction().MatchString(part.sql) {
			committedCount, hasBegun = i, true
		} else if part.mayEndTransaction() || isAutocommit && !hasBegun {
			committedCount, hasBegun = i+1, false
		}
	}
	return rowCount, nil
}

func (c *mysqlConnection) execStatement(ctx context.Context, s statement) (rowCount int64, err error) {
	if len(s.values) == 0 {
		defer c.recordInterruption(ctx)
		return sumAffectedRows(c.session.ExecContext(ctx, s.sql, nil))
	}
	err = c.withPrepared(ctx, s, func(prepared driver.Stmt, arguments []driver.NamedValue) (err error) {
		rowCount, err = sumAffectedRows(prepared.(driver.StmtExecContext).ExecContext(ctx, arguments))
		return err
	})
	return rowCount, err
}

func sumAffectedRows(result driver.Result, err error) (rowCount int64, _ error) {
	if err != nil {
		return 0, err
	}
	for _, count := range result.(mysql.Result).AllRowsAffected() {
		rowCount += count
	}
	return rowCount, nil
}

// beginsTransaction matches the whole statement, since the semicolon before it may be inside quotes.
var beginsTransaction = compileLazily(`(?i)(^|;)` + spacing + `(BEGIN(\s+WORK)?` + spacing + `(;|$)|START\s+TRANSACTION\b)`)

// needsTransaction reports whether s has several statements and none begins a transaction.
func (s statement) needsTransaction() bool {
	return s.mayBeScript() && !beginsTransaction().MatchString(s.sql)
}

// runInTransaction runs work in one transaction if s needs one.
func (c *mysqlConnection) runInTransaction(ctx context.Context, s statement, work func() error) error {
	wrap := s.needsTransaction()
	if wrap {
		if err := c.run(ctx, "SET autocommit = 0"); err != nil {
			return err
		}
	}
	if err := work(); err != nil || s.isStateless() {
		return err
	} else if wrap {
		return c.run(ctx, "COMMIT")
	}
	// This statement fails inside a transaction, and otherwise has no effect.
	err := c.run(ctx, "SET TRANSACTION READ WRITE")
	if hasMySQLError(err, mysqlInTransaction) {
		return errOpenTransaction
	}
	return err
}
