package db

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
)

// getStagingTable returns the name under which t is created and filled. MySQL cannot
// roll back CREATE TABLE, so the table is renamed only when it is complete.
func getStagingTable(t table) table {
	sum := sha256.Sum256([]byte(t.name))
	return table{t.schema, fmt.Sprintf("ruflo_new_%x", sum[:8])}
}

// lock acquires the advisory lock of staging, waiting for any other session that loads it.
func (c *mysqlConnection) lock(ctx context.Context, staging table) error {
	rows, err := c.queryCatalog(ctx, "SELECT GET_LOCK(?, 31536000)", staging.name)
	if err == nil && rows[0][0] != "1" {
		return errors.New("another load is still creating the table")
	}
	return err
}

func (c *mysqlConnection) unlock(ctx context.Context, staging table) error {
	_, err := c.queryCatalog(ctx, "SELECT RELEASE_LOCK(?)", staging.name)
	return err
}

func (c *mysqlConnection) begin(ctx context.Context, name *table, mayCreate bool) ([]tabular.Column, error) {
	t := *name
	columns, err := c.describe(ctx, t)
	if err != nil || len(columns) > 0 || !mayCreate {
		return columns, err
	}
	if err := c.lock(ctx, getStagingTable(t)); err != nil {
		return nil, err
	}
	if columns, err = c.describe(ctx, t); err == nil && len(columns) > 0 {
		err = c.unlock(ctx, getStagingTable(t))
	}
	return columns, err
}

func (c *mysqlConnection) create(ctx context.Context, t table, proposed []tabular.Column, key []string) ([]tabular.Column, error) {
	c.staging = getStagingTable(t)
	createSQL := backtick.buildCreateTable(c.staging, proposed, key, func(column tabular.Column) string { return c.getTypeName(column, key) }) +
		" ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4"
	err := c.run(ctx, "DROP TABLE IF EXISTS "+backtick.quoteTable(c.staging)+"; "+createSQL)
	if hasMySQLError(err, mysqlRowTooLarge) {
		// InnoDB's strict mode rejects a table whose maximum row size exceeds a page, at about 200 text columns. Without it,
		// only an oversized row fails.
		if modeErr := c.run(ctx, "SET innodb_strict_mode = OFF"); modeErr != nil {
			return nil, action.Permanent(fmt.Errorf("a table of %d columns needs innodb_strict_mode = OFF, which this user cannot set; "+
				"grant the privilege, or create the table with shorter column types: %w", len(proposed), modeErr))
		}
		err = c.run(ctx, createSQL+"; SET innodb_strict_mode = DEFAULT")
	}
	if err != nil {
		return nil, err
	}
	return c.describe(ctx, c.staging)
}

func (c *mysqlConnection) storeAndCommit(ctx context.Context, t table, load *tabular.Load) (int64, error) {
	if c.staging.name == "" {
		return c.store(ctx, t, load)
	}
	count, err := c.store(ctx, c.staging, load)
	if err == nil {
		err = c.run(ctx, "RENAME TABLE "+backtick.quoteTable(c.staging)+" TO "+backtick.quoteTable(t))
	}
	if err != nil {
		return 0, err
	}
	c.staging = table{}
	return count, c.unlock(ctx, getStagingTable(t))
}

func (c *mysqlConnection) checkTarget(ctx context.Context, t table, key []string) error {
	rows, err := c.queryCatalog(ctx, "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)"+
		tableFilter+" AND transactions = 'NO'", t.schema, t.name)
	if err == nil && len(rows) > 0 {
		return action.Permanent(fmt.Errorf("the table %q uses the engine %s, which cannot roll back a failed load; change it with ALTER TABLE ... ENGINE = InnoDB",
			t.name, rows[0][0]))
	}
	if err != nil || len(key) == 0 {
		return err
	}
	rows, err = c.queryCatalog(ctx, "SELECT index_name, column_name FROM information_schema.statistics"+tableFilter+" AND non_unique = 0", t.schema, t.name)
	indexes := map[string][]string{}
	for _, row := range rows {
		indexes[row[0]] = append(indexes[row[0]], row[1])
	}
	for _, columns := range indexes {
		if slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(key))) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return newUniqueIndexError(t, key)
}

// buildOnDuplicateKey returns the clause that updates the row with the same key. MySQL applies it to a conflict in any
// unique index, so a two-row subquery raises an error if the key differs.
func buildOnDuplicateKey(load *tabular.Load, updated []string) string {
	if len(load.Key) == 0 {
		return ""
	}
	first := backtick.quoteName(load.Key[0])
	clause := fmt.Sprintf(" ON DUPLICATE KEY UPDATE %s = IF((%s) <=> (%s), %[1]s, (SELECT %[1]s UNION ALL SELECT %[1]s))",
		first, backtick.formatList("@", load.Key), backtick.formatList("VALUES(@)", load.Key))
	if len(updated) > 0 {
		clause += ", " + backtick.formatList("@ = VALUES(@)", updated)
	}
	return clause
}

// store uses INSERT rather than LOAD DATA LOCAL, which turns errors into warnings.
func (c *mysqlConnection) store(ctx context.Context, t table, load *tabular.Load) (int64, error) {
	if err := c.checkTarget(ctx, t, load.Key); err != nil {
		return 0, err
	}
	err := c.run(ctx, "SET @ruflo_mode = @@sql_mode, sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO'); START TRANSACTION")
	if err != nil {
		return 0, err
	}
	inserter := rowInserter{
		quote: backtick, table: t, load: load, maxRows: load.BatchRows(), conflictClause: buildOnDuplicateKey, isRowError: isMySQLRowError,
		prepare: func(sql string) (preparedStatement, error) {
			defer c.recordInterruption(ctx)
			prepared, err := c.session.PrepareContext(ctx, sql)
			return &mysqlStatement{ctx: ctx, connection: c, prepared: prepared, isUpsert: len(load.Key) > 0}, err
		},
	}
	rowCount, err := inserter.insertAll(ctx)
	if err != nil {
		return 0, err
	}
	return rowCount, c.run(ctx, "SET sql_mode = @ruflo_mode; COMMIT")
}

type mysqlStatement struct {
	ctx        context.Context
	connection *mysqlConnection
	prepared   driver.Stmt
	isUpsert   bool
	arguments  []driver.NamedValue
}

func (s *mysqlStatement) execute(cells []tabular.Cell) (int64, error) {
	defer s.connection.recordInterruption(s.ctx)
	s.arguments = appendMySQLArguments(s.arguments[:0], cells)
	rowCount, err := sumAffectedRows(s.prepared.(driver.StmtExecContext).ExecContext(s.ctx, s.arguments))
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok && serverErr.Number == mysqlSubqueryRows && s.isUpsert {
		serverErr.Message = "the row conflicts, in another unique index, with a row that has a different key"
	} else if ok {
		serverErr.Message = strings.TrimSuffix(serverErr.Message, " at row 1")
	}
	return rowCount, err
}

func (s *mysqlStatement) close() { _ = s.prepared.Close() } // the outcome is already known

// isMySQLRowError reports whether err rolled back only its statement, unlike a deadlock.
func isMySQLRowError(err error) bool {
	const noDefault, incorrectValue, checkViolated = 1364, 1366, 3819
	serverErr, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (slices.Contains([]string{"01", "21", "22", "23"}, string(serverErr.SQLState[:2])) ||
		slices.Contains([]uint16{noDefault, incorrectValue, checkViolated, mysqlRowTooLarge}, serverErr.Number))
}
