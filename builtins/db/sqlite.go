package db

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/db/sqlite"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
)

// sqliteConnection is not reused, because a later step may move or replace the file.
type sqliteConnection struct{ *sqlite.Conn }

// resolveSQLitePath returns the absolute form of path, the text after "sqlite:" in a URL.
func resolveSQLitePath(attempt *action.Attempt, path string) (string, error) {
	switch path = strings.TrimPrefix(path, "//"); {
	case path == "" || strings.Contains(path, "?"):
		return "", action.Permanent(errors.New("a SQLite URL is sqlite: and a file's path, with no options, as in sqlite:data.db"))
	case path == inMemory:
		return path, nil
	}
	return attempt.ResolvePath(action.DatabaseArgument, path)
}

const inMemory = ":memory:"

func openSQLite(ctx context.Context, path string, create bool) (connection, error) {
	if _, err := os.Stat(path); path != inMemory && errors.Is(err, os.ErrNotExist) {
		if !create {
			return nil, fmt.Errorf("there is no database file %s; db.exec, or db.insert with create=True, creates it", path)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
	}
	c, err := sqlite.Open(ctx, path, create)
	if err == nil {
		// EXTRA also syncs the journal's removal, without which a power failure can roll back a commit.
		if err = errors.Join(c.Run("PRAGMA foreign_keys = ON"), c.Run("PRAGMA synchronous = EXTRA")); err != nil {
			c.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return sqliteConnection{c}, nil
}

func (c sqliteConnection) close() { c.Close() }

// sqliteBinder distributes the values of a script over its statements.
type sqliteBinder struct {
	script statement
	// usedCount is the highest 1-based index of a value that a placeholder has used.
	usedCount int
}

// bind returns the values for prepared. $N and ?N use the script's Nth value, and any other placeholder uses the value
// after usedCount.
func (b *sqliteBinder) bind(prepared *sqlite.Statement, isLast bool) ([]tabular.Cell, error) {
	names := prepared.PlaceholderNames()
	isPositional := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "?") })
	numbers := make([]int, len(names))
	for i, name := range names {
		if number, err := strconv.Atoi(strings.TrimLeft(name, "$?")); err == nil && number > 0 {
			numbers[i] = number
		} else if numbers[i] = b.usedCount + 1; isPositional { // ?3 also declares the unnamed ?1 and ?2
			numbers[i] = i + 1
		}
		b.usedCount = max(b.usedCount, numbers[i])
	}
	if isLast || b.usedCount > len(b.script.cells) {
		if err := b.script.checkPlaceholders(b.usedCount); err != nil {
			return nil, err
		}
	}
	cells := make([]tabular.Cell, len(numbers))
	for i, number := range numbers {
		var ok bool
		if cells[i], ok = toSQLiteArgument(b.script.cells[number-1]); !ok {
			return nil, action.Permanent(fmt.Errorf("args[%d] has more digits than SQLite's numbers; pass it as text with str(), or round it with float()", number-1))
		}
	}
	return cells, nil
}

// toSQLiteArgument converts cell to the form that a load stores. ok is false if that would round it.
func toSQLiteArgument(cell tabular.Cell) (_ tabular.Cell, ok bool) {
	switch cell.Kind {
	case tabular.Bool:
		cell = cell.AsDigit()
	case tabular.Instant:
		cell = cell.InUTC()
	case tabular.Decimal: // as text it would compare greater than every number
		return cell.AsBinaryNumber()
	}
	return cell, true
}

func (c sqliteConnection) query(_ context.Context, s statement, out *tabular.Writer) error {
	s.sql = localizeSQLiteDates(s)
	prepared, rest, err := c.Prepare(s.sql)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if getFirstWord(rest) != "" {
		return errSeveralStatements
	}
	names, types := prepared.Columns()
	arguments, err := (&sqliteBinder{script: s}).bind(prepared, true)
	if err := errors.Join(err, c.convertComparedText(s.sql, prepared.PlaceholderNames(), arguments), out.WriteHeader(names)); err != nil {
		return err
	}
	var untyped, decimals []int
	for i, declared := range types {
		if newSQLiteColumn("", declared).Type == tabular.AnyType {
			untyped = append(untyped, i)
		} else if strings.EqualFold(declared, exactDecimal) {
			decimals = append(decimals, i)
		}
	}
	err = prepared.Run(arguments, func(row []tabular.Cell) error {
		for _, i := range untyped { // only quotes distinguish the string "12" from the number
			if row[i].Kind == tabular.Text && len(bytes.Trim(row[i].Text, "+-.0123456789eE")) == 0 {
				row[i].Kind = tabular.Quoted
			}
		}
		for _, i := range decimals {
			if row[i].Kind == tabular.Text && jsontext.Value(row[i].Text).Kind() == '0' && jsontext.Value(row[i].Text).IsValid() {
				row[i].Kind = tabular.Decimal
			}
		}
		return out.WriteRow(row)
	})
	if err == nil && c.InTransaction() {
		return errOpenTransaction
	}
	return err
}

// exec runs the statements of s in one transaction, except transaction control and statements that cannot run in one.
func (c sqliteConnection) exec(_ context.Context, s statement) (total int64, err error) {
	s.sql = localizeSQLiteDates(s)
	if err := checkSQLiteCommits(s); err != nil {
		return 0, err
	}
	script, err := c.NewScript(s.sql)
	if err != nil {
		return 0, err
	}
	defer script.Close()
	binder := sqliteBinder{script: s}
	committedCount := 0
	for i, implicit := 0, false; ; i++ {
		word := getFirstWord(script.Rest())
		isStandalone := slices.Contains([]string{"", "BEGIN", "COMMIT", "END", "ROLLBACK", "VACUUM", "PRAGMA", "ATTACH", "DETACH"}, word)
		switch {
		case isStandalone && implicit && !slices.Contains([]string{"COMMIT", "END", "ROLLBACK"}, word):
			if err = c.Run("COMMIT"); err == nil {
				committedCount = i
			}
		case !isStandalone && !c.InTransaction():
			implicit, err = true, c.Run("BEGIN IMMEDIATE")
		}
		if implicit = implicit && !isStandalone; err != nil {
			return 0, addCommitWarning(err, committedCount)
		} else if word == "" {
			break
		}
		rest := script.Rest()
		count, err := c.CountChanges(func() error { return c.execNext(script, &binder) })
		if total += count; err != nil {
			return 0, addCommitWarning(s.addLineNumber(err, len(s.sql)-len(rest)+len(leadingWord().FindString(rest))), committedCount)
		} else if word == "COMMIT" || word == "END" {
			committedCount = i + 1
		}
	}
	if c.InTransaction() {
		return 0, errOpenTransaction
	}
	return total, nil
}

func (c sqliteConnection) execNext(script *sqlite.Script, binder *sqliteBinder) error {
	sql := script.Rest()
	prepared, err := script.Next()
	if err != nil {
		return err
	}
	defer prepared.Close()
	arguments, err := binder.bind(prepared, getFirstWord(script.Rest()) == "")
	if err == nil {
		err = c.convertComparedText(strings.TrimSuffix(sql, script.Rest()), prepared.PlaceholderNames(), arguments)
	}
	if err != nil {
		return err
	}
	return prepared.Run(arguments, nil)
}
