package db

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/action"
)

var (
	compoundStart = compileLazily(`(?i)\b(BEGIN\b\s*[^\s;]|THEN\b|LOOP\b|REPEAT\b|DO\b)`)
	removesRows   = compileLazily(`(?is)^(DELETE|UPDATE|TRUNCATE|WITH\b.*\)\s*(DELETE|UPDATE))\b`)
	writesRows    = compileLazily(`(?is)^(WITH\b.*\)\s*)?(INSERT|REPLACE|UPDATE|DELETE|LOAD|CALL|EXECUTE)\b`)
	// mysqlCommits and sqliteCommits match the statements that commit the open transaction implicitly.
	mysqlCommits = compileLazily(`(?i)^(CREATE|ALTER|DROP|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|ANALYZE|CHECK|OPTIMIZE|REPAIR|FLUSH|RESET|INSTALL|UNINSTALL)\b`)
	// mysqlTemporary matches the exceptions to mysqlCommits.
	mysqlTemporary = compileLazily(`(?i)^(CREATE|DROP)\s+((OR\s+REPLACE\s+)?TEMPORARY|PREPARE)\b`)
	sqliteCommits  = compileLazily(`(?i)^(VACUUM|PRAGMA|ATTACH|DETACH)\b`)
)

func (p scriptPart) commitsInMySQL() bool {
	return mysqlCommits().MatchString(p.sql) && !mysqlTemporary().MatchString(p.sql)
}

// checkSQLiteCommits is checkImplicitCommits for SQLite, where no statement commits a transaction that BEGIN opened.
func checkSQLiteCommits(script statement) error {
	parts, _ := splitCompoundScript(script, sqliteToken())
	return checkImplicitCommits(script, parts, func(p scriptPart, hasBegun bool) bool { return !hasBegun && sqliteCommits().MatchString(p.sql) })
}

// splitCompoundScript is splitScript for a database whose triggers and routines contain unquoted semicolons. The
// statements from the first such body to the last are one part. It returns nil for a single statement.
func splitCompoundScript(script statement, token *regexp.Regexp) (parts []scriptPart, placeholderCount int) {
	if !script.mayBeScript() {
		return nil, 0
	}
	parts, placeholderCount = splitScript(script, token)
	first := slices.IndexFunc(parts, func(p scriptPart) bool { return compoundStart().MatchString(p.sql) })
	last := len(parts) - 1
	for last > first && !slices.Contains([]string{"END", "UNTIL"}, getFirstWord(parts[last].sql)) {
		last--
	}
	if first < 0 {
		return parts, placeholderCount
	}
	merged := &parts[first]
	for _, part := range parts[first+1 : last+1] {
		merged.sql += ";" + part.sql
		merged.values, merged.cells = append(merged.values, part.values...), append(merged.cells, part.cells...)
	}
	return slices.Delete(parts, first+1, last+1), placeholderCount
}

// checkImplicitCommits rejects a script in which an implicit commit separates a removal or change of rows from a later
// write, because a failure of that write could not restore the rows.
func checkImplicitCommits(script statement, parts []scriptPart, commits func(p scriptPart, hasBegun bool) bool) error {
	hasBegun := false
	var removal, commit *scriptPart
	for _, part := range parts {
		if commit != nil && writesRows().MatchString(part.sql) {
			cause := fmt.Sprintf("%s commits the earlier %s", getFirstWord(commit.sql), getFirstWord(removal.sql))
			remedy := "reorder the statements"
			if getFirstWord(removal.sql) == "TRUNCATE" {
				cause, remedy = "TRUNCATE commits at once", "use DELETE"
			}
			return action.Permanent(script.addLineNumber(fmt.Errorf("%s, so a failure of the later %s would not restore the rows; no statement was run; "+
				"%s, use separate steps, or write COMMIT after the %s to accept that", cause, getFirstWord(part.sql), remedy, getFirstWord(removal.sql)), commit.offset))
		}
		if word := getFirstWord(part.sql); slices.Contains([]string{"BEGIN", "START", "COMMIT", "END", "ROLLBACK"}, word) {
			removal, commit, hasBegun = nil, nil, word == "BEGIN" || word == "START"
		} else if commit == nil && removesRows().MatchString(part.sql) {
			removal = &part
		}
		if commit == nil && removal != nil && commits(part, hasBegun) {
			commit = &part
		}
	}
	return nil
}

// addCommitWarning adds to err, if it is not nil, that the first committedCount statements of a script remain in effect.
func addCommitWarning(err error, committedCount int) error {
	switch {
	case err == nil || committedCount == 0:
		return err
	case committedCount == 1:
		return action.WithWarning(err, "the first statement was already committed")
	}
	return action.WithWarning(err, fmt.Sprintf("the first %d statements were already committed", committedCount))
}
