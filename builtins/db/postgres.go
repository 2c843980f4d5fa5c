package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// The OIDs of PostgreSQL's built-in types.
const (
	oidBool        = 16
	oidBytea       = 17
	oidInt8        = 20
	oidInt2        = 21
	oidInt4        = 23
	oidText        = 25
	oidJSON        = 114
	oidFloat4      = 700
	oidFloat8      = 701
	oidMoney       = 790
	oidVarchar     = 1043
	oidDate        = 1082
	oidTime        = 1083
	oidTimestamp   = 1114
	oidTimestampTZ = 1184
	oidInterval    = 1186
	oidTimeTZ      = 1266
	oidNumeric     = 1700
	oidJSONB       = 3802
)

// postgresConnection uses the text format, which represents every value exactly.
type postgresConnection struct{ conn *pgconn.PgConn }

func (c postgresConnection) ping(ctx context.Context) error { return c.conn.Ping(ctx) }

func (c postgresConnection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = c.conn.Close(ctx) // the socket is closed in any case
	select {
	case <-c.conn.CleanupDone(): // the driver may still be sending a cancel request
	case <-ctx.Done():
	}
}

func (c postgresConnection) run(ctx context.Context, sql string) error {
	return addErrorDetail(c.conn.Exec(ctx, sql).Close())
}

func hasSQLState(err error, code string) bool {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && serverErr.Code == code
}

func addErrorDetail(err error) error {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case serverErr.Routine == "exec_parse_message" && serverErr.Code == "42601":
		return errSeveralStatements
	}
	// The detail truncates a failing row's values, and a truncated secret cannot be masked.
	for _, detail := range []string{serverErr.Detail, serverErr.Hint} {
		if detail != "" && serverErr.Code != "23502" && serverErr.Code != "23514" {
			err = fmt.Errorf("%w: %s", err, detail)
		}
	}
	return err
}

// addStatementContext adds to err the line at the server's error position, and a hint for a syntax error if s has
// values but no $1.
func addStatementContext(err error, s statement) error {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if serverErr.Code == "42601" && len(s.values) > 0 && !strings.Contains(s.sql, "$1") {
		err = fmt.Errorf("%w; PostgreSQL's placeholders are $1, $2 and so on", err)
	}
	characters := int32(0)
	for offset := range s.sql {
		if characters++; characters == serverErr.Position {
			return s.addLineNumber(err, offset)
		}
	}
	return err
}

// bindArguments returns the values of s as text, with their type OIDs. It fails only inside a transaction.
func (c postgresConnection) bindArguments(ctx context.Context, s statement) (values [][]byte, types []uint32, err error) {
	values, types = make([][]byte, len(s.cells)), make([]uint32, len(s.cells))
	for i, cell := range s.cells {
		values[i], types[i] = encodePostgresArgument(cell)
	}
	// The encoding of these depends on the parameter type that the server infers.
	if !slices.ContainsFunc(s.values, func(v value.Value) bool { return slices.Contains([]string{"float", "decimal", "list"}, v.Type()) }) {
		return values, types, nil
	}
	inferred := make([]uint32, len(types))
	if described, err := c.conn.Prepare(ctx, "", s.sql, types); err == nil {
		copy(inferred, described.ParamOIDs)
	} else if c.conn.TxStatus() != 'I' { // otherwise running the statement reports the cause
		return nil, nil, err
	}
	for i, val := range s.values {
		isJSON := inferred[i] == oidJSON || inferred[i] == oidJSONB
		switch list, isList := val.(value.List); {
		case isJSON:
		case isList && !slices.Contains([]uint32{0, oidText, oidVarchar}, inferred[i]):
			values[i] = appendArray(nil, list)
		case val.Type() == "float" && inferred[i] != oidNumeric && inferred[i] != oidFloat4:
			types[i] = oidFloat8
		case val.Type() == "decimal" && inferred[i] != oidFloat4 && inferred[i] != oidMoney:
			types[i] = oidNumeric
		}
	}
	return values, types, nil
}

// encodePostgresArgument returns the text of cell and the type OID that it has as a literal.
func encodePostgresArgument(cell tabular.Cell) (text []byte, oid uint32) {
	switch cell.Kind {
	case tabular.Null:
		return nil, 0
	case tabular.Bytes:
		return hex.AppendEncode([]byte(`\x`), cell.Text), oidBytea
	case tabular.Bool:
		oid = oidBool
	case tabular.Instant:
		oid = oidTimestampTZ
	case tabular.Integer:
		if n, fits := cell.Value().(value.Int); !fits {
			oid = oidNumeric
		} else if oid = oidInt8; n == value.Int(int32(n)) {
			oid = oidInt4
		}
	}
	return append([]byte{}, cell.Text...), oid
}

func appendArray(out []byte, list value.List) []byte {
	out = append(out, '{')
	for i, item := range list {
		if i > 0 {
			out = append(out, ',')
		}
		cell, _ := tabular.NewCell(item) // parseStatement has validated the list
		if inner, nested := item.(value.List); nested {
			out = appendArray(out, inner)
		} else if text, _ := encodePostgresArgument(cell); text == nil {
			out = append(out, "NULL"...)
		} else {
			out = fmt.Appendf(out, `"%s"`, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(string(text)))
		}
	}
	return append(out, '}')
}

// exactOutputSQL overrides the settings that round floats or escape bytes. It applies to one transaction, because a
// pooler such as PgBouncer assigns each to any server session.
const exactOutputSQL = "SELECT set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true)"

// returnsValues reports whether s can return a table's values. Other statements, such as VACUUM, must be alone in their transaction.
func (s statement) returnsValues() bool {
	return slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE", "(", "INSERT", "UPDATE", "DELETE", "MERGE", "CALL", "EXECUTE", "FETCH", "SHOW"}, getFirstWord(s.sql))
}

func (c postgresConnection) query(ctx context.Context, s statement, out *tabular.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.sql = c.localizeDates(ctx, s)
	values, types, err := c.bindArguments(ctx, s)
	if err != nil {
		return addErrorDetail(err)
	}
	var batch pgconn.Batch // one round trip and one implicit transaction
	if s.returnsValues() {
		batch.ExecParams(exactOutputSQL, nil, nil, nil, nil)
	}
	batch.ExecParams(s.sql, values, types, nil, nil)
	results := c.conn.ExecBatch(ctx, &batch)
	if s.returnsValues() && results.NextResult() {
		_, _ = results.ResultReader().Close() // results.Close returns the error
	}
	if results.NextResult() {
		if err = writeResult(results.ResultReader(), out); err != nil {
			stop()
		}
		_, _ = results.ResultReader().Close()
	}
	return cmp.Or(err, c.checkOutcome(results.Close()))
}

func writeResult(result *pgconn.ResultReader, out *tabular.Writer) error {
	fields := slices.Clone(result.FieldDescriptions())
	names, row := make([]string, len(fields)), make([]tabular.Cell, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	err := out.WriteHeader(names)
	for err == nil && result.NextRow() {
		for i, text := range result.Values() {
			row[i] = newPostgresCell(fields[i].DataTypeOID, text)
		}
		err = out.WriteRow(row)
	}
	return err
}

func newPostgresCell(oid uint32, text []byte) tabular.Cell {
	if text == nil {
		return tabular.Cell{}
	}
	kind := tabular.Text
	switch oid {
	case oidInt2, oidInt4, oidInt8:
		kind = tabular.Integer
	case oidNumeric:
		kind = tabular.Decimal
	case oidFloat4, oidFloat8:
		kind = tabular.Float
	case oidBool:
		if text[0] == 't' {
			return tabular.Cell{Kind: tabular.Bool, Text: []byte("true")}
		}
		return tabular.Cell{Kind: tabular.Bool, Text: []byte("false")}
	case oidBytea:
		if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex {
			kind = tabular.Bytes
			text, _ = hex.AppendDecode(nil, digits) // the server sends valid hexadecimal
		}
	case oidTimestampTZ:
		if n := len(text); n > 19 && text[10] == ' ' && text[n-1] != 'C' { // neither infinite nor BC
			kind, text = tabular.Instant, slices.Concat(text[:10], []byte("T"), text[11:])
			if text[n-3] != ':' {
				text = append(text, ":00"...)
			}
		}
	}
	return tabular.Cell{Kind: kind, Text: text}
}

func (c postgresConnection) checkOutcome(err error) error {
	if err == nil && c.conn.TxStatus() != 'I' {
		return errOpenTransaction
	}
	return addErrorDetail(err)
}

func (c postgresConnection) exec(ctx context.Context, s statement) (rowCount int64, err error) {
	if len(s.values) == 0 {
		results := c.conn.Exec(ctx, s.sql)
		for err == nil && results.NextResult() {
			var count int64
			count, err = countChangedRows(results.ResultReader())
			rowCount += count
		}
		return rowCount, c.checkOutcome(cmp.Or(err, results.Close()))
	}
	parts, placeholderCount := splitScript(s, postgresToken())
	if len(parts) < 2 {
		rowCount, err = c.execStatement(ctx, s)
		return rowCount, c.checkOutcome(err)
	}
	if err := s.checkPlaceholders(placeholderCount); err != nil {
		return 0, fmt.Errorf("%w; PostgreSQL's placeholders are $1, $2 and so on, numbered across all statements", err)
	}
	rowCount, err = c.execScript(ctx, s, parts)
	return rowCount, c.checkOutcome(err)
}

func (c postgresConnection) execStatement(ctx context.Context, s statement) (int64, error) {
	s.sql = c.localizeDates(ctx, s)
	values, types, err := c.bindArguments(ctx, s)
	if err != nil {
		return 0, err
	}
	return countChangedRows(c.conn.ExecParams(ctx, s.sql, values, types, nil, nil))
}

func countChangedRows(result *pgconn.ResultReader) (int64, error) {
	tag, err := result.Close()
	if tag.Select() {
		return 0, err
	}
	return tag.RowsAffected(), err
}

// execScript runs parts in one transaction, unless they begin and commit their own.
func (c postgresConnection) execScript(ctx context.Context, script statement, parts []scriptPart) (rowCount int64, err error) {
	isImplicit := false
	for _, part := range parts {
		if word := getFirstWord(part.sql); word == "BEGIN" || word == "START" {
			isImplicit = false
		} else if c.conn.TxStatus() == 'I' {
			isImplicit, err = true, c.conn.Exec(ctx, "BEGIN").Close()
		}
		if err != nil {
			return 0, err
		}
		count, err := c.execStatement(ctx, part.statement)
		if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
			serverErr.Position = 0 // it is relative to the part
		}
		if rowCount += count; err != nil {
			return 0, script.addLineNumber(err, part.offset)
		}
	}
	if isImplicit && c.conn.TxStatus() != 'I' {
		err = c.conn.Exec(ctx, "COMMIT").Close()
	}
	return rowCount, err
}
