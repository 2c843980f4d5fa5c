package db

import (
	"regexp"
	"strconv"
	"strings"
)

// postgresToken, mysqlToken and sqliteToken match the tokens that splitting depends on:
// comments, quoted text, names (which may contain "$"), placeholders, parentheses and semicolons.
var (
	postgresToken = compileLazily(`(?s)--[^\r\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|[\pL_][\pL\pN_$]*|\$\d+|\$(?:[\pL_][\pL\pN_]*)?\$|[();]`)
	mysqlToken    = compileLazily(`(?s)(?:#|--[ \t\r])[^\n]*|--\n|/\*(?:[^!M].*?)??\*/|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|[?();]`)
	sqliteToken   = compileLazily(`(?s)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\[[^\]]*\]|` + "`[^`]*`" + `|\?\d*|\$\d+|[();]`)
	commentMarker = compileLazily(`/\*|\*/`)
)

// scriptPart is one statement of a script, with the values that it uses.
type scriptPart struct {
	statement
	// offset is the byte offset in the script of the statement's first word.
	offset int
}

// splitter divides a script into statements. A server prepares one statement at a time, so each has its own
// placeholders and values.
type splitter struct {
	script statement
	parts  []scriptPart
	// current is the statement being read, and sql its text so far.
	current scriptPart
	sql     strings.Builder
	// numbers maps the script's $N to that of the current statement.
	numbers map[int]int
	// placeholderCount is the number of "?", or the highest N of any $N.
	placeholderCount int
}

// splitScript returns the statements of script and the number of values that they need.
func splitScript(script statement, token *regexp.Regexp) (parts []scriptPart, placeholderCount int) {
	s := splitter{script: script, numbers: map[int]int{}}
	for rest, depth := script.sql, 0; ; {
		if s.sql.Len() == 0 {
			rest = trimLeadingComments(rest, token)
			s.current.offset = len(script.sql) - len(rest)
		}
		start, end := findToken(rest, token)
		s.sql.WriteString(rest[:start])
		text := rest[start:end]
		rest = rest[end:]
		switch {
		case text == "":
			s.endStatement()
			return s.parts, s.placeholderCount
		case text == ";" && depth <= 0:
			s.endStatement()
			continue
		case text == "(":
			depth++
		case text == ")":
			depth--
		case text == "?":
			s.addValue(s.placeholderCount + 1)
		case text[0] == '$':
			text = s.renumber(text)
		}
		s.sql.WriteString(text)
	}
}

func trimLeadingComments(sql string, token *regexp.Regexp) string {
	for {
		sql = strings.TrimLeft(sql, " \t\r\n\ufeff")
		start, end := findToken(sql, token)
		if start > 0 || end == 0 || !strings.ContainsAny(sql[:1], "-/#") {
			return sql
		}
		sql = sql[end:]
	}
}

// findToken returns the bounds of the next token, or len(sql) twice. It extends
// an opening delimiter to its closing one, which a regular expression cannot find.
func findToken(sql string, token *regexp.Regexp) (start, end int) {
	match := token.FindStringIndex(sql)
	if match == nil {
		return len(sql), len(sql)
	}
	start, end = match[0], match[1]
	switch text := sql[start:end]; {
	case text == "/*":
		for depth := 1; depth > 0; {
			marker := commentMarker().FindStringIndex(sql[end:])
			if marker == nil {
				return start, len(sql)
			}
			if depth--; sql[end+marker[0]] == '/' {
				depth += 2
			}
			end += marker[1]
		}
	case text[0] == '$' && strings.HasSuffix(text, "$"):
		_, after, _ := strings.Cut(sql[end:], text)
		end = len(sql) - len(after)
	}
	return start, end
}

// renumber returns a placeholder's number within the current statement. Other tokens are unchanged.
func (s *splitter) renumber(token string) string {
	number, err := strconv.Atoi(token[1:])
	if err != nil || number < 1 {
		return token
	}
	if s.numbers[number] == 0 {
		s.numbers[number] = len(s.numbers) + 1
		s.addValue(number)
	}
	return "$" + strconv.Itoa(s.numbers[number])
}

// addValue appends the script's value with this 1-based number to the current statement.
func (s *splitter) addValue(number int) {
	if s.placeholderCount = max(s.placeholderCount, number); number <= len(s.script.values) {
		s.current.values = append(s.current.values, s.script.values[number-1])
		s.current.cells = append(s.current.cells, s.script.cells[number-1])
	}
}

func (s *splitter) endStatement() {
	if s.current.sql = s.sql.String(); s.current.sql != "" {
		s.parts = append(s.parts, s.current)
	}
	s.current = scriptPart{}
	s.sql.Reset()
	clear(s.numbers)
}
