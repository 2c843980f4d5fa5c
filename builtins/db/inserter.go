package db

import (
	"bytes"
	"context"
	"math/bits"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/tabular"
)

// preparedStatement is an INSERT or UPDATE of a load.
type preparedStatement interface {
	// execute returns the number of rows that the statement inserted or matched.
	execute(cells []tabular.Cell) (rowCount int64, err error)
	close()
}

// maxPreparedStatements bounds a load's statement cache. MySQL limits the total for all sessions.
const maxPreparedStatements = 128

// rowInserter loads by multi-row INSERT statements.
type rowInserter struct {
	quote quoter
	table table
	load  *tabular.Load
	// maxRows is the row limit of one statement, a power of two.
	maxRows int
	prepare func(sql string) (preparedStatement, error)
	// conflictClause returns the clause that updates these columns of a row whose key exists.
	conflictClause func(load *tabular.Load, updated []string) string
	// isRowError reports whether a value caused err and the transaction is still open.
	isRowError func(err error) bool

	statements map[statementKey]preparedStatement
}

// statementKey identifies a cached statement. rowCount is 0 for an UPDATE.
type statementKey struct {
	rowCount    int
	omittedMask string
}

// insertAll stores the rows in order and returns their count.
func (r *rowInserter) insertAll(ctx context.Context) (int64, error) {
	r.statements = map[statementKey]preparedStatement{}
	defer r.closeStatements()
	width, rowIndex := len(r.load.Columns), int64(0)
	return r.load.ForEachBatch(ctx, func(batch *tabular.Batch) error {
		for cells, masks := batch.Cells, batch.OmittedMask; len(cells) > 0; {
			rowCount, mask := min(r.maxRows, len(cells)/width), masks[:min(width, len(masks))]
			for i := 1; i < rowCount && len(mask) > 0; i++ {
				if !bytes.Equal(mask, masks[i*width:][:width]) {
					rowCount = i
				}
			}
			rowCount = 1 << (bits.Len(uint(rowCount)) - 1) // a power of two, so that few statements are prepared
			if err := r.insertChunk(rowIndex, cells[:rowCount*width], string(mask)); err != nil {
				return err
			}
			cells, masks, rowIndex = cells[rowCount*width:], masks[rowCount*len(mask):], rowIndex+int64(rowCount)
		}
		return nil
	})
}

// insertChunk stores rows that omit the same columns. If a row is rejected it
// stores them one by one, which either succeeds or identifies that row.
func (r *rowInserter) insertChunk(firstIndex int64, cells []tabular.Cell, mask string) error {
	err := r.insert(cells, mask)
	if err == nil || !r.isRowError(err) {
		return err
	}
	index := firstIndex
	for row := range slices.Chunk(cells, len(r.load.Columns)) {
		if err := r.updateOrInsert(row, mask); r.isRowError(err) {
			return &tabular.RowError{Row: index, Err: err}
		} else if err != nil {
			return err
		}
		index++
	}
	if len(r.load.Key) == 0 {
		return err // the rejected statement may have stored some rows, which are now duplicated
	}
	return nil
}

func (r *rowInserter) insert(cells []tabular.Cell, mask string) error {
	rowCount := len(cells) / len(r.load.Columns)
	_, err := r.execute(statementKey{rowCount, mask}, cells, func() string {
		return r.quote.buildInsert(r.table, r.load, rowCount) + r.conflictClause(r.load, r.load.ListUpdatedColumns(mask))
	})
	return err
}

// updateOrInsert tries an UPDATE first, because an upsert checks constraints
// against the new row alone: it fails if that omits a NOT NULL column.
func (r *rowInserter) updateOrInsert(row []tabular.Cell, mask string) error {
	if len(r.load.Key) == 0 {
		return r.insert(row, mask)
	}
	assigned := r.load.ListUpdatedColumns(mask)
	if len(assigned) == 0 {
		assigned = r.load.Key
	}
	var values []tabular.Cell
	for _, name := range slices.Concat(assigned, r.load.Key) {
		values = append(values, row[tabular.FindColumn(r.load.Columns, name)])
	}
	matchCount, err := r.execute(statementKey{0, mask}, values, func() string {
		return "UPDATE " + r.quote.quoteTable(r.table) + " SET " + r.quote.formatList("@ = ?", assigned) + " WHERE " + r.quote.formatConjunction("@ = ?", r.load.Key)
	})
	if err != nil || matchCount > 0 {
		return err
	}
	return r.insert(row, mask)
}

func (r *rowInserter) execute(key statementKey, cells []tabular.Cell, buildSQL func() string) (int64, error) {
	if r.statements[key] == nil {
		if len(r.statements) == maxPreparedStatements {
			r.closeStatements()
		}
		prepared, err := r.prepare(buildSQL())
		if err != nil {
			return 0, err
		}
		r.statements[key] = prepared
	}
	return r.statements[key].execute(cells)
}

func (r *rowInserter) closeStatements() {
	for _, prepared := range r.statements {
		prepared.close()
	}
	clear(r.statements)
}
