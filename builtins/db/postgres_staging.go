package db

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/tabular"
)

// stagingTable receives the rows of a load that COPY cannot store directly. It has
// the load's columns, ruflo_wide_N for each with a WideType, ruflo_omitted and ruflo_row.
var stagingTable = table{"pg_temp", "ruflo_load"}

func wideColumnName(index int) string { return "ruflo_wide_" + strconv.Itoa(index) }

// loadThroughStaging copies the rows to stagingTable, checks them and inserts them into t.
func (c postgresConnection) loadThroughStaging(ctx context.Context, t table, load *tabular.Load) (int64, error) {
	insertSQL := buildStagedInsert(t, load)
	// EXPLAIN detects a missing index or privilege before the rows are sent.
	err := c.run(ctx, buildStagingTable(t, load)+"; EXPLAIN "+insertSQL)
	if hasSQLState(err, "42P10") {
		return 0, newUniqueIndexError(t, load.Key)
	} else if err != nil {
		return 0, err
	}
	rowCount, err := c.copyRows(ctx, stagingTable, load)
	if err == nil {
		err = c.checkWideColumns(ctx, load)
	}
	switch {
	case err != nil:
		return 0, err
	case len(load.Key) == 0:
		return rowCount, c.run(ctx, insertSQL)
	case !load.IsPartial():
		// ON CONFLICT checks NOT NULL against the new row alone, which may lack such a column.
		if err := c.run(ctx, "SAVEPOINT upsert; "+insertSQL); !hasSQLState(err, "23502") {
			return rowCount, err
		}
		if err := c.run(ctx, "ROLLBACK TO upsert"); err != nil {
			return 0, err
		}
	}
	return rowCount, c.run(ctx, buildPartialUpsert(t, load))
}

func buildStagingTable(t table, load *tabular.Load) string {
	var added strings.Builder
	for i, column := range load.Columns {
		if column.WideType != "" {
			fmt.Fprintf(&added, "ADD %s %s, ", wideColumnName(i), column.WideType)
		}
	}
	return fmt.Sprintf(`CREATE TEMPORARY TABLE ruflo_load ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA;
		ALTER TABLE pg_temp.ruflo_load %s ADD ruflo_omitted varbit, ADD ruflo_row bigint GENERATED ALWAYS AS IDENTITY`,
		doubleQuote.formatList("@", tabular.ColumnNames(load.Columns)), doubleQuote.quoteTable(t), &added)
}

// buildStagedInsert returns the statement that inserts the staged rows. For a duplicate key it uses the last row.
func buildStagedInsert(t table, load *tabular.Load) string {
	columns, key := doubleQuote.formatList("@", tabular.ColumnNames(load.Columns)), doubleQuote.formatList("@", load.Key)
	insert := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE", doubleQuote.quoteTable(t), columns)
	if len(load.Key) == 0 {
		return fmt.Sprintf("%s SELECT %s FROM pg_temp.ruflo_load ORDER BY ruflo_row", insert, columns)
	}
	return fmt.Sprintf("%s SELECT DISTINCT ON (%s) %s FROM pg_temp.ruflo_load ORDER BY %[2]s, ruflo_row DESC%[4]s",
		insert, key, columns, buildOnConflict(load, load.ListUpdatedColumns("")))
}

// checkWideColumns returns a RowError for the first value that its column's type has changed.
func (c postgresConnection) checkWideColumns(ctx context.Context, load *tabular.Load) error {
	for i, column := range load.Columns {
		if column.WideType == "" {
			continue
		}
		rows, err := c.queryCatalog(ctx, fmt.Sprintf("SELECT ruflo_row, %s, %s FROM pg_temp.ruflo_load WHERE %[1]s <> %[2]s::%s ORDER BY ruflo_row LIMIT 1",
			wideColumnName(i), doubleQuote.quoteName(column.Name), column.WideType))
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			number, _ := strconv.ParseInt(string(rows[0][0]), 10, 64)
			return &tabular.RowError{Row: number - 1, Err: fmt.Errorf(
				"the value in column %q would be rounded or truncated by the column's type; round it first, or widen the column", column.Name)}
		}
	}
	return nil
}

// buildPartialUpsert returns an upsert that keeps the stored value of each omitted column.
// It merges the rows of each key, updates the existing keys and inserts the rest. These are
// one statement, so that foreign keys among the rows are checked only at its end.
func buildPartialUpsert(t table, load *tabular.Load) string {
	var mergedValues, assignments []string
	for i, name := range tabular.ColumnNames(load.Columns) {
		// ruflo_kept has the bits of the columns that every row of the key omits.
		mergedValues = append(mergedValues, fmt.Sprintf(`CASE WHEN get_bit(ruflo_omitted, %d) > get_bit(ruflo_kept, %[1]d) THEN
			(SELECT %s FROM pg_temp.ruflo_load earlier WHERE %s AND get_bit(earlier.ruflo_omitted, %[1]d) = 0 ORDER BY earlier.ruflo_row DESC LIMIT 1)
			ELSE %[2]s END AS %[2]s`, i, doubleQuote.quoteName(name), doubleQuote.formatConjunction("earlier.@ = latest.@", load.Key)))
		if !slices.Contains(load.Key, name) {
			assignments = append(assignments, fmt.Sprintf("%s = CASE get_bit(ruflo_kept, %d) WHEN 1 THEN stored.%[1]s ELSE merged.%[1]s END", doubleQuote.quoteName(name), i))
		}
	}
	target, keyMatches := doubleQuote.quoteTable(t)+" AS stored", doubleQuote.formatConjunction("stored.@ = merged.@", load.Key)
	// ON CONFLICT applies only to a row that another transaction has inserted since this statement began.
	matched, conflictAction := fmt.Sprintf("SELECT merged.ruflo_row FROM merged, %s WHERE %s", target, keyMatches), "NOTHING"
	if len(assignments) > 0 {
		matched = fmt.Sprintf("UPDATE %s SET %s FROM merged WHERE %s RETURNING merged.ruflo_row", target, strings.Join(assignments, ", "), keyMatches)
		conflictAction = "UPDATE SET " + doubleQuote.formatList("@ = coalesce(excluded.@, stored.@)", load.ListUpdatedColumns(""))
	}
	return fmt.Sprintf(`CREATE INDEX ON pg_temp.ruflo_load (%[1]s); ANALYZE pg_temp.ruflo_load; SET LOCAL jit = off;
		WITH latest AS (SELECT DISTINCT ON (%[1]s) *, bit_and(ruflo_omitted) OVER (PARTITION BY %[1]s) AS ruflo_kept
				FROM pg_temp.ruflo_load ORDER BY %[1]s, ruflo_row DESC),
			merged AS (SELECT ruflo_row, ruflo_kept, %[2]s FROM latest),
			matched AS (%[3]s)
		INSERT INTO %[4]s (%[5]s) OVERRIDING SYSTEM VALUE
		SELECT %[5]s FROM merged WHERE NOT EXISTS (SELECT FROM matched WHERE matched.ruflo_row = merged.ruflo_row)
		ON CONFLICT (%[1]s) DO %[6]s`,
		doubleQuote.formatList("@", load.Key), strings.Join(mergedValues, ", "), matched, target, doubleQuote.formatList("@", tabular.ColumnNames(load.Columns)), conflictAction)
}
