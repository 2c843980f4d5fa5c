package db

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// timePlaceholder is one occurrence of a placeholder whose value is a time with a UTC offset. Sessions use UTC, so
// where the SQL uses it as a date, it must be replaced by its local time.
type timePlaceholder struct {
	time.Time
	// start and end are its bounds in the SQL, and index is that of its value.
	start, end, index int
	// depth is the number of enclosing parentheses, and commaCount the number of earlier commas in the innermost.
	depth, commaCount int
	// before and after are the adjacent SQL.
	before, after string
}

func hasUTCOffset(v value.Value) bool {
	t, _ := v.(value.Time)
	_, offset := t.Zone()
	return offset != 0
}

func findTimePlaceholders(s statement, token *regexp.Regexp) (found []timePlaceholder) {
	if !slices.ContainsFunc(s.values, hasUTCOffset) {
		return nil
	}
	const contextBytes = 200
	commaCounts, maxNumber := []int{0}, 0
	for offset := 0; offset < len(s.sql); {
		start, end := findToken(s.sql[offset:], token)
		start, end = start+offset, end+offset
		depth := len(commaCounts) - 1
		commaCounts[depth] += strings.Count(s.sql[offset:start], ",")
		offset = end
		number := 0
		switch text := s.sql[start:end]; {
		case text == "(":
			commaCounts = append(commaCounts, 0)
		case text == ")" && depth > 0:
			commaCounts = commaCounts[:depth]
		case text == "?":
			number = maxNumber + 1
		case strings.IndexAny(text, "?$") == 0:
			number, _ = strconv.Atoi(text[1:]) // 0 for a dollar-quoted string
		}
		if maxNumber = max(maxNumber, number); number > 0 && number <= len(s.values) && hasUTCOffset(s.values[number-1]) {
			found = append(found, timePlaceholder{s.values[number-1].(value.Time).Time, start, end, number - 1, depth, commaCounts[depth],
				s.sql[max(0, start-contextBytes):start], s.sql[end:min(len(s.sql), end+contextBytes)]})
		}
	}
	return found
}

func (p timePlaceholder) formatLocal() string { return p.Format("2006-01-02 15:04:05.999999") }

var (
	dateCallStart = compileLazily(`(?i)\bDATE\s*\(\s*$`)
	// dateCallEnd allows those of SQLite's modifiers that do not depend on the time of day.
	dateCallEnd = compileLazily(`(?i)^(\s*,\s*'[^']*(day|month|year)[^']*')*\s*\)`)
	dateCast    = compileLazily(`(?i)^\s*((::\s*timestamp(tz)?\s*)?::\s*DATE\b|AS\s+DATE\s*\))`)
)

func (p timePlaceholder) isCastToDate() bool {
	return dateCast().MatchString(p.after) || dateCallEnd().MatchString(p.after) && dateCallStart().MatchString(p.before)
}

// replacePlaceholders returns sql with the result of format for each of placeholders, which are in order.
func replacePlaceholders(sql string, placeholders []timePlaceholder, format func(i int, p timePlaceholder) string) string {
	var out strings.Builder
	offset := 0
	for i, p := range placeholders {
		out.WriteString(sql[offset:p.start] + format(i, p))
		offset = p.end
	}
	return out.String() + sql[offset:]
}

// localizeSQLiteDates returns the SQL of s with the local time in each call of date() on a time.
func localizeSQLiteDates(s statement) string {
	return replacePlaceholders(s.sql, findTimePlaceholders(s, sqliteToken()), func(_ int, p timePlaceholder) string {
		if _, offset := p.Zone(); p.isCastToDate() {
			return fmt.Sprintf("datetime(%s, '%+d seconds')", s.sql[p.start:p.end], offset)
		}
		return s.sql[p.start:p.end]
	})
}

// localizeDates returns the SQL of s with the local time for each time that the server expects to be a date.
func (c postgresConnection) localizeDates(ctx context.Context, s statement) string {
	placeholders := findTimePlaceholders(s, postgresToken())
	if len(placeholders) == 0 {
		return s.sql
	}
	types := c.inferTypes(ctx, s, placeholders)
	return replacePlaceholders(s.sql, placeholders, func(i int, p timePlaceholder) string {
		if p.isCastToDate() || types[i] == oidDate {
			return "('" + p.formatLocal() + "'::timestamp)"
		}
		return s.sql[p.start:p.end]
	})
}

// inferTypes returns the type OID that the server infers for each of placeholders if it is untyped, or 0 if it infers none.
func (c postgresConnection) inferTypes(ctx context.Context, s statement, placeholders []timePlaceholder) []uint32 {
	types := make([]uint32, len(s.cells))
	for i, cell := range s.cells {
		_, types[i] = encodePostgresArgument(cell)
	}
	sql := replacePlaceholders(s.sql, placeholders, func(i int, _ timePlaceholder) string { return "$" + strconv.Itoa(len(types)+i+1) })
	// An error would abort an open transaction. If the connection fails, running the statement reports that.
	isInTransaction := c.conn.TxStatus() != 'I'
	if isInTransaction {
		_ = c.run(ctx, "SAVEPOINT ruflo_infer")
	}
	described, err := c.conn.Prepare(ctx, "", sql, types)
	if isInTransaction {
		_ = c.run(ctx, "ROLLBACK TO ruflo_infer; RELEASE ruflo_infer")
	}
	switch half := len(placeholders) / 2; {
	case err == nil && len(described.ParamOIDs) == len(types)+len(placeholders):
		return described.ParamOIDs[len(types):]
	case half == 0:
		return []uint32{0}
	default:
		return append(c.inferTypes(ctx, s, placeholders[:half]), c.inferTypes(ctx, s, placeholders[half:])...)
	}
}

var (
	comparedColumn = compileLazily("(?i)([\\pL\\pN_]+)`?\\s*([<>=!]+|\\s(NOT\\s+)?(BETWEEN(\\s+\\S+\\s+AND)?|IN\\s*\\(([^()]*,)?))\\s*$")
	insertHead     = compileLazily("(?is)^" + spacing + "(?:INSERT|REPLACE)\\b[^(]*?([\\pL\\pN_]+)`?(?:\\s*\\(([^()]*)\\)\\s*|\\s+)(VALUES?|SELECT)\\b")
	listItemStart  = compileLazily(`(?i)([(,]|\bSELECT)\s*$`)
)

// localizeDates returns the cells of s with the local time for each time that is cast to a date, or is compared with
// or stored in a DATE column. MariaDB does not report the types of placeholders, so this reads the SQL.
func (c *mysqlConnection) localizeDates(ctx context.Context, s statement) ([]tabular.Cell, error) {
	placeholders := findTimePlaceholders(s, mysqlToken())
	if len(placeholders) == 0 {
		return s.cells, nil
	}
	words := strings.FieldsFunc(strings.ToLower(s.sql), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	rows, err := c.queryCatalog(ctx, "SELECT LOWER(table_name), LOWER(column_name), data_type FROM information_schema.columns "+
		"WHERE table_schema = DATABASE() ORDER BY ordinal_position")
	isDate, columnsByTable := map[string]bool{}, map[string][]string{}
	for _, row := range rows {
		if table, column := row[0], row[1]; slices.Contains(words, table) {
			wasDate, isKnown := isDate[column]
			isDate[column], isDate[table+"."+column] = row[2] == "date" && (wasDate || !isKnown), row[2] == "date"
			columnsByTable[table] = append(columnsByTable[table], column)
		}
	}
	cells, head := slices.Clone(s.cells), insertHead().FindStringSubmatch(strings.ToLower(s.sql))
	for _, p := range placeholders {
		if p.isCastToDate() || isDate[p.findColumn(head, columnsByTable)] {
			cells[p.index] = tabular.Cell{Kind: tabular.Text, Text: []byte(p.formatLocal())}
		}
	}
	return cells, err
}

// findColumn returns the column that p is compared with or assigned to, TABLE.COLUMN if p is inserted into it, or "".
// head is the statement's match of insertHead, or nil.
func (p timePlaceholder) findColumn(head []string, columnsByTable map[string][]string) string {
	if match := comparedColumn().FindStringSubmatch(p.before); match != nil {
		return strings.ToLower(match[1])
	}
	if head == nil || !listItemStart().MatchString(p.before) || p.depth > 1 || (p.depth == 0) != (head[3] == "select") {
		return ""
	}
	columns := columnsByTable[head[1]]
	if head[2] != "" {
		columns = strings.Split(head[2], ",")
	}
	if p.commaCount >= len(columns) {
		return ""
	}
	return head[1] + "." + strings.Trim(columns[p.commaCount], "` \t\r\n")
}
