package db

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// statement is SQL with the values for its placeholders.
type statement struct {
	sql    string
	values value.List
	cells  []tabular.Cell
}

var (
	errOpenTransaction = action.Permanent(errors.New(
		"the SQL leaves a transaction open, so it was rolled back; a transaction begins and commits within one db.exec"))
	errSeveralStatements = action.Permanent(errors.New(
		"the SQL contains several statements, which only db.exec can run; use one step for each query"))
)

// parseStatement validates the resolved args with check and returns their statement.
func parseStatement(args action.Args, check func(action.Args) error) (statement, error) {
	s := statement{sql: args.String("sql"), values: args.List("args")}
	if err := check(args); err != nil {
		return s, action.Permanent(err)
	}
	if getFirstWord(s.sql) == "" {
		return s, action.Permanent(errors.New("sql contains no statement"))
	}
	if clientCopy().MatchString(s.sql) {
		return s, action.Permanent(errors.New("COPY FROM STDIN and COPY TO STDOUT need a client such as psql; " +
			"load a file with db.insert, and export one with a SELECT in db.query"))
	}
	if err := s.checkLists(); err != nil {
		return s, action.Permanent(err)
	}
	for i, value := range s.values {
		cell, err := tabular.NewCell(value)
		if err != nil {
			return s, action.Permanent(fmt.Errorf("args[%d] cannot be used: %w", i, err))
		}
		s.cells = append(s.cells, cell)
	}
	return s, nil
}

var (
	clientCopy    = compileLazily(`(?i)(^|;)` + spacing + `COPY\b[^;]*\b(FROM\s+STDIN|TO\s+STDOUT)\b`)
	inPlaceholder = compileLazily(`(?i)\bIN\s*\(\s*[?$](\d*)\s*\)`)
)

// checkLists rejects a list value for IN (?). A list is bound as one value, so IN would match no row and NOT IN every
// row.
func (s statement) checkLists() error {
	if len(s.values) == 0 {
		return nil
	}
	for _, match := range inPlaceholder().FindAllStringSubmatchIndex(s.sql, -1) {
		number, err := strconv.Atoi(s.sql[match[2]:match[3]])
		if err != nil {
			number = strings.Count(s.sql[:match[2]], "?")
		}
		if i := number - 1; i >= 0 && i < len(s.values) && s.values[i].Type() == "list" {
			return fmt.Errorf("args[%d] is a list, which %s would bind as one value; write id = ANY($1) for PostgreSQL, "+
				"id IN (SELECT value FROM json_each(?)) for SQLite, or JSON_CONTAINS(?, JSON_ARRAY(id)) for MySQL", i, s.sql[match[0]:match[1]])
		}
	}
	return nil
}

// addLineNumber prefixes err with the line of the byte at offset, if s.sql has several lines.
func (s statement) addLineNumber(err error, offset int) error {
	if !strings.Contains(strings.TrimSpace(s.sql), "\n") {
		return err
	}
	return fmt.Errorf("line %d of the SQL: %w", 1+strings.Count(s.sql[:offset], "\n"), err)
}

func (s statement) checkPlaceholders(count int) error {
	if count != len(s.values) {
		return action.Permanent(fmt.Errorf("the SQL has %d placeholders but args has %d values", count, len(s.values)))
	}
	return nil
}

func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// spacing matches the whitespace, semicolons and comments before a statement.
const spacing = `(?:[\s;\x{feff}]|--[^\n]*(?:\n|$)|/\*(?:[^*]|\*+[^*/])*\*+/)*`

var leadingWord = compileLazily(`^` + spacing + `(\w+|\S?)`)

// getFirstWord returns the first token of sql after whitespace and comments, in upper case.
func getFirstWord(sql string) string {
	return strings.ToUpper(leadingWord().FindStringSubmatch(sql)[1])
}

// mayBeScript reports whether s may contain several statements. A quoted semicolon is a false positive.
func (s statement) mayBeScript() bool {
	return strings.Contains(strings.TrimRight(s.sql, "; \t\r\n"), ";")
}

// isStateless reports whether s creates no session state (a setting, lock or temporary table), so that its connection
// can be reused.
func (s statement) isStateless() bool {
	return !s.mayBeScript() && !stateful().MatchString(s.sql) &&
		slices.Contains([]string{"SELECT", "WITH", "INSERT", "UPDATE", "DELETE"}, getFirstWord(s.sql))
}

var stateful = compileLazily(`(?i)set_config|_lock|@|\btemp(orary)?\b`)

const bindHint = `write a placeholder ($1 for PostgreSQL, ? for SQLite and MySQL) and pass the value in args=[...]`

// checkSQL rejects a reference in sql, and tainted text that would be parsed as more than one name or value.
func checkSQL(sql value.Value) error {
	template, _ := sql.(value.Template)
	if value.HasReference(sql) || slices.ContainsFunc(template, func(p value.Part) bool { return p.Origin == value.OriginReference }) {
		return errors.New("a step's result or a secret cannot be part of SQL; " + bindHint)
	}
	var before strings.Builder
	for _, part := range template {
		// Tainted text at the start is the statement itself. If that is a .sql file, so is its text after a substitution.
		isStatement := before.Len() == 0 || part.FromSQLFile && template[0].FromSQLFile
		mayInject := part.Origin == value.OriginTainted && (!part.Trusted || strings.Contains(part.Text, "--"))
		if mayInject && !isStatement && !isInert(part.Text, before.String()) {
			return fmt.Errorf("%q comes from outside the flow and would change the SQL that it is inserted into; %s, or mark SQL code with raw()",
				part.Text, bindHint)
		}
		before.WriteString(part.Text)
	}
	return nil
}

var (
	nameOrNumber = compileLazily(`^(-\d)?[\pL\pN_.]*$`)
	// openQuote matches SQL that ends inside quotes and has no syntax that the databases parse differently.
	openQuote = compileLazily("^(?:[^-'\"`\\\\#$/[]|-[^-'\"`\\\\#$/[]|/[^-*'\"`\\\\#$/[]|\\$\\d|-- [^\\r\\n]*\\r?\\n|'[^'\\\\]*'|\"[^\"\\\\]*\"|`[^`'\"]*`)*" +
		"(?:(')[^'\\\\]*|(\")[^\"\\\\]*)$")
)

// isInert reports whether text, appended to before, is one name, one number or part of a quoted string.
func isInert(text, before string) bool {
	if nameOrNumber().MatchString(text) {
		return !strings.HasPrefix(text, "-") || !strings.HasSuffix(before, "-")
	}
	match := openQuote().FindStringSubmatch(before)
	return match != nil && !strings.ContainsAny(text, match[1]+match[2]+"\\\x00")
}

// quoter is a database's identifier quote character.
type quoter string

const (
	doubleQuote quoter = `"`
	backtick    quoter = "`"
)

func (q quoter) quoteName(name string) string {
	return string(q) + strings.ReplaceAll(name, string(q), string(q+q)) + string(q)
}

// formatList quotes each name, substitutes it for "@" in pattern, and joins the results with commas.
func (q quoter) formatList(pattern string, names []string) string {
	return q.join(pattern, names, ", ")
}

// formatConjunction is like list, but joins with AND.
func (q quoter) formatConjunction(pattern string, names []string) string {
	return q.join(pattern, names, " AND ")
}

func (q quoter) join(pattern string, names []string, separator string) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = strings.ReplaceAll(pattern, "@", q.quoteName(name))
	}
	return strings.Join(items, separator)
}

// table is a table's name; schema may be empty.
type table struct{ schema, name string }

func parseTableName(name string) table {
	if schema, name, found := strings.Cut(name, "."); found {
		return table{schema, name}
	}
	return table{name: name}
}

func (q quoter) quoteTable(t table) string {
	if t.schema == "" {
		return q.quoteName(t.name)
	}
	return q.quoteName(t.schema) + "." + q.quoteName(t.name)
}

func (q quoter) buildCreateTable(t table, columns []tabular.Column, key []string, getTypeName func(tabular.Column) string) string {
	var items []string
	for _, column := range columns {
		items = append(items, q.quoteName(column.Name)+" "+getTypeName(column))
	}
	if len(key) > 0 {
		items = append(items, "PRIMARY KEY ("+q.formatList("@", key)+")")
	}
	return "CREATE TABLE " + q.quoteTable(t) + " (" + strings.Join(items, ", ") + ")"
}

// buildOnConflict returns the SQLite and PostgreSQL clause that sets the updated columns of an existing row.
func buildOnConflict(load *tabular.Load, updated []string) string {
	if len(load.Key) == 0 {
		return ""
	}
	clause := " ON CONFLICT (" + doubleQuote.formatList("@", load.Key) + ") DO "
	if len(updated) > 0 {
		return clause + "UPDATE SET " + doubleQuote.formatList("@ = excluded.@", updated)
	}
	return clause + "NOTHING"
}

func (q quoter) buildInsert(t table, load *tabular.Load, rowCount int) string {
	row := ",(?" + strings.Repeat(",?", len(load.Columns)-1) + ")"
	return "INSERT INTO " + q.quoteTable(t) + " (" + q.formatList("@", tabular.ColumnNames(load.Columns)) + ") VALUES " + strings.Repeat(row, rowCount)[1:]
}
