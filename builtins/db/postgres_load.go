package db

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ruflo-engine/ruflo/engine/tabular"
)

func (c postgresConnection) begin(ctx context.Context, t *table, mayCreate bool) ([]tabular.Column, error) {
	columns, err := c.describe(ctx, *t)
	// CREATE TABLE Sales creates the table sales.
	if lower := (table{strings.ToLower(t.schema), strings.ToLower(t.name)}); err == nil && len(columns) == 0 && lower != *t {
		if columns, err = c.describe(ctx, lower); len(columns) > 0 {
			*t = lower
		}
	}
	if err == nil {
		err = c.run(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	if err != nil || len(columns) > 0 || !mayCreate {
		return columns, err
	}
	if _, err := c.queryCatalog(ctx, "SELECT pg_advisory_xact_lock(hashtext($1))", "ruflo "+t.name); err != nil {
		return nil, err
	}
	return c.describe(ctx, *t)
}

// queryCatalog runs sql, an internal query, and returns its rows as text.
func (c postgresConnection) queryCatalog(ctx context.Context, sql string, arguments ...string) ([][][]byte, error) {
	values := make([][]byte, len(arguments))
	for i, argument := range arguments {
		values[i] = []byte(argument)
	}
	result := c.conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	return result.Rows, addErrorDetail(result.Err)
}

func (c postgresConnection) create(ctx context.Context, t table, proposed []tabular.Column, key []string) ([]tabular.Column, error) {
	err := c.run(ctx, doubleQuote.buildCreateTable(t, proposed, key, getPostgresTypeName))
	if hasSQLState(err, "42701") {
		return nil, tabular.NewDataError(errors.New(err.Error() + "; PostgreSQL truncates a name to 63 bytes, so the column names must differ within that length"))
	} else if err != nil {
		return nil, err
	}
	return c.describe(ctx, t)
}

func (c postgresConnection) storeAndCommit(ctx context.Context, t table, load *tabular.Load) (int64, error) {
	store := c.loadThroughStaging
	if len(load.Key) == 0 && !slices.ContainsFunc(load.Columns, func(column tabular.Column) bool { return column.WideType != "" }) {
		// COPY fails on a view and under row-level security, and ignores rules.
		rows, err := c.queryCatalog(ctx, "SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND NOT relhasrules AND NOT row_security_active(oid)", doubleQuote.quoteTable(t))
		if err != nil {
			return 0, err
		} else if len(rows) > 0 {
			store = c.copyRows
		}
	}
	rowCount, err := store(ctx, t, load)
	if err != nil {
		return 0, err
	}
	return rowCount, c.run(ctx, "COMMIT")
}

var copyLine = compileLazily(`(?m)^COPY .*?, line (\d+)`)

// errCopyAborted is sent to the server's log instead of the cause, which may quote a value.
var errCopyAborted = errors.New("the load was aborted")

func (c postgresConnection) copyRows(ctx context.Context, t table, load *tabular.Load) (rowCount int64, err error) {
	format := newCopyFormat(load, t == stagingTable)
	reader, writer := io.Pipe()
	sent := make(chan error)
	go func() {
		var text []byte
		var err, pipeErr error
		rowCount, err = load.ForEachBatch(ctx, func(batch *tabular.Batch) error {
			text = format.appendBatch(text[:0], batch)
			_, err := writer.Write(text)
			return err
		})
		if err != nil {
			pipeErr = errCopyAborted
		}
		writer.CloseWithError(pipeErr)
		sent <- err
	}()
	_, err = c.conn.CopyFrom(ctx, reader, "COPY "+doubleQuote.quoteTable(t)+" ("+doubleQuote.formatList("@", format.names)+") FROM STDIN")
	reader.CloseWithError(io.ErrClosedPipe)
	if sendErr := <-sent; sendErr != nil && (err == nil || !errors.Is(sendErr, io.ErrClosedPipe)) {
		return 0, sendErr
	}
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok && (serverErr.Code[:2] == "22" || serverErr.Code[:2] == "23") {
		if match := copyLine().FindStringSubmatch(serverErr.Where); match != nil {
			line, _ := strconv.ParseInt(match[1], 10, 64)
			return 0, &tabular.RowError{Row: line - 1, Err: addErrorDetail(err)}
		}
	}
	return rowCount, addErrorDetail(err)
}

// copyFormat writes rows in COPY's text format.
type copyFormat struct {
	width int
	// names are the target columns, and cellIndexes the cell that each receives. ruflo_omitted is last and has no cell.
	names       []string
	cellIndexes []int
}

func newCopyFormat(load *tabular.Load, isStaging bool) copyFormat {
	f := copyFormat{width: len(load.Columns)}
	for i, column := range load.Columns {
		f.names, f.cellIndexes = append(f.names, column.Name), append(f.cellIndexes, i)
		if isStaging && column.WideType != "" {
			f.names, f.cellIndexes = append(f.names, wideColumnName(i)), append(f.cellIndexes, i)
		}
	}
	if load.IsPartial() {
		f.names = append(f.names, "ruflo_omitted")
	}
	return f
}

func (f copyFormat) appendBatch(out []byte, batch *tabular.Batch) []byte {
	for start := 0; start < len(batch.Cells); start += f.width {
		for _, i := range f.cellIndexes {
			switch cell := batch.Cells[start+i]; cell.Kind {
			case tabular.Null:
				out = append(out, `\N`...)
			case tabular.Bytes:
				out = hex.AppendEncode(append(out, `\\x`...), cell.Text)
			case tabular.Text:
				out = appendEscaped(out, cell.Text)
			default:
				out = append(out, cell.Text...)
			}
			out = append(out, '\t')
		}
		if len(batch.OmittedMask) > 0 {
			out = append(append(out, batch.OmittedMask[start:][:f.width]...), '\t')
		}
		out[len(out)-1] = '\n'
	}
	return out
}

func appendEscaped(out, text []byte) []byte {
	start := 0
	for i, c := range text {
		if c == '\\' || c <= '\r' {
			out = append(append(out, text[start:i]...), '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
			start = i + 1
		}
	}
	return append(out, text[start:]...)
}
