// Package sqlite wraps SQLite's C API. Unlike the database/sql driver, it does not convert text to times, and it loads
// rows without allocating.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/ruflo-engine/ruflo/engine/tabular"
)

// Conn is an open database, for one goroutine.
type Conn struct {
	tls *libc.TLS
	db  uintptr
	// shared is C memory for two output parameters and the stop flag.
	shared           uintptr
	unregisterCancel func()
}

const (
	wordSize = 8
	stopFlag = 2 * wordSize
)

var initOnce sync.Once

// Open opens the database at path, creating it if create is true. Statements wait for another writer's lock until ctx
// is done, and then fail.
func Open(ctx context.Context, path string, create bool) (*Conn, error) {
	c := &Conn{tls: libc.NewTLS()}
	initOnce.Do(func() {
		lib.PatchIssue199()
		lib.Xsqlite3_initialize(c.tls)
	})
	name, err := libc.CString(path)
	if err != nil {
		return nil, err
	}
	defer libc.Xfree(c.tls, name)
	c.shared = libc.Xcalloc(c.tls, 3, wordSize)
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		libc.AtomicStorePInt32(c.shared+stopFlag, 1)
		close(stopped)
	})
	c.unregisterCancel = func() {
		if !stop() {
			<-stopped
		}
	}
	flags := int32(lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_NOMUTEX)
	if create {
		flags |= lib.SQLITE_OPEN_CREATE
	}
	code := lib.Xsqlite3_open_v2(c.tls, name, c.shared, flags, 0)
	c.db = libc.AtomicLoadPUintptr(c.shared)
	if err = c.check(code); err == nil {
		err = c.addDecimalOrder()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	lib.Xsqlite3_progress_handler(c.tls, c.db, 10_000, toFunctionPointer(readStopFlag), c.shared)
	lib.Xsqlite3_busy_handler(c.tls, c.db, toFunctionPointer(waitForLock), c.shared)
	return c, nil
}

// toFunctionPointer converts f, a top-level Go function, to a function pointer for the translated C code.
func toFunctionPointer[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

func readStopFlag(_ *libc.TLS, shared uintptr) int32 { return libc.AtomicLoadPInt32(shared + stopFlag) }

func waitForLock(tls *libc.TLS, shared uintptr, retryCount int32) int32 {
	time.Sleep(time.Duration(min(retryCount+1, 20)) * time.Millisecond)
	return 1 - readStopFlag(tls, shared)
}

// Close rolls back any open transaction. All statements of c must be closed first.
func (c *Conn) Close() {
	c.unregisterCancel()
	lib.Xsqlite3_close_v2(c.tls, c.db)
	libc.Xfree(c.tls, c.shared)
	c.tls.Close()
}

// Error is a failure that SQLite reported.
type Error struct {
	code    int32
	message string
}

func (e *Error) Error() string { return e.message }

// IsRowError reports whether a value violated a constraint or a column type.
func (e *Error) IsRowError() bool {
	return e.code == lib.SQLITE_CONSTRAINT || e.code == lib.SQLITE_MISMATCH
}

func (c *Conn) check(code int32) error {
	if code == lib.SQLITE_OK || code == lib.SQLITE_ROW || code == lib.SQLITE_DONE {
		return nil
	}
	return &Error{code & 0xff, libc.GoString(lib.Xsqlite3_errmsg(c.tls, c.db))}
}

func (c *Conn) InTransaction() bool { return lib.Xsqlite3_get_autocommit(c.tls, c.db) == 0 }

// CountChanges calls work and returns the number of rows that its last statement changed, excluding triggers.
func (c *Conn) CountChanges(work func() error) (int64, error) {
	before := lib.Xsqlite3_total_changes64(c.tls, c.db)
	if err := work(); err != nil || lib.Xsqlite3_total_changes64(c.tls, c.db) == before {
		return 0, err
	}
	return lib.Xsqlite3_changes64(c.tls, c.db), nil
}

// Run executes sql, one statement without placeholders.
func (c *Conn) Run(sql string) error {
	statement, _, err := c.Prepare(sql)
	if err != nil {
		return err
	}
	defer statement.Close()
	return statement.Run(nil, nil)
}

type Statement struct {
	*Conn
	handle uintptr
	// values is the C buffer for bound text.
	values   uintptr
	capacity int
}

// Script is a sequence of SQL statements, copied once to C memory.
type Script struct {
	conn       *Conn
	sql        string
	text, next uintptr
}

// NewScript returns a script that must be closed.
func (c *Conn) NewScript(sql string) (*Script, error) {
	if strings.ContainsRune(sql, 0) {
		return nil, errors.New("the SQL contains a NUL character")
	}
	text, err := libc.CString(sql)
	return &Script{c, sql, text, text}, err
}

// Rest returns the SQL that Next has not yet compiled.
func (s *Script) Rest() string { return s.sql[s.next-s.text:] }

func (s *Script) Next() (*Statement, error) {
	c := s.conn
	if err := c.check(lib.Xsqlite3_prepare_v2(c.tls, c.db, s.next, -1, c.shared, c.shared+wordSize)); err != nil {
		return nil, err
	}
	s.next = libc.AtomicLoadPUintptr(c.shared + wordSize)
	return &Statement{Conn: c, handle: libc.AtomicLoadPUintptr(c.shared)}, nil
}

// Close frees the script. Its statements stay valid.
func (s *Script) Close() { libc.Xfree(s.conn.tls, s.text) }

// Prepare compiles the first statement of sql and returns the rest.
func (c *Conn) Prepare(sql string) (_ *Statement, rest string, _ error) {
	script, err := c.NewScript(sql)
	if err != nil {
		return nil, "", err
	}
	defer script.Close()
	statement, err := script.Next()
	return statement, script.Rest(), err
}

func (s *Statement) Close() {
	lib.Xsqlite3_finalize(s.tls, s.handle)
	libc.Xfree(s.tls, s.values)
}

// PlaceholderNames returns the name of each placeholder, such as "$1". That of "?" is empty.
func (s *Statement) PlaceholderNames() (names []string) {
	for i := range lib.Xsqlite3_bind_parameter_count(s.tls, s.handle) {
		names = append(names, libc.GoString(lib.Xsqlite3_bind_parameter_name(s.tls, s.handle, i+1)))
	}
	return names
}

// Columns returns the names and declared types of the result columns.
func (s *Statement) Columns() (names, types []string) {
	for i := range lib.Xsqlite3_column_count(s.tls, s.handle) {
		names = append(names, libc.GoString(lib.Xsqlite3_column_name(s.tls, s.handle, i)))
		types = append(types, libc.GoString(lib.Xsqlite3_column_decltype(s.tls, s.handle, i)))
	}
	return names, types
}

// Run executes the statement with values bound to its placeholders, and calls visit, if not nil, for each row.
func (s *Statement) Run(values []tabular.Cell, visit func([]tabular.Cell) error) error {
	defer lib.Xsqlite3_reset(s.tls, s.handle)
	if err := s.bind(values); err != nil {
		return err
	}
	var row []tabular.Cell
	var numbers []byte
	for {
		if code := lib.Xsqlite3_step(s.tls, s.handle); code != lib.SQLITE_ROW {
			return s.check(code)
		}
		if visit != nil {
			row, numbers = s.read(row[:0], numbers[:0])
			if err := visit(row); err != nil {
				return err
			}
		}
	}
}

func (s *Statement) bind(values []tabular.Cell) error {
	size := 1
	for _, value := range values {
		size += len(value.Text)
	}
	if size > s.capacity {
		libc.Xfree(s.tls, s.values)
		if s.values, s.capacity = libc.Xmalloc(s.tls, libc.Tsize_t(2*size)), 2*size; s.values == 0 {
			return errors.New("out of memory")
		}
	}
	memory, used := libc.GoBytes(s.values, size), 0
	for i, value := range values {
		var code int32
		switch index, address, length := int32(i+1), s.values+uintptr(used), int32(len(value.Text)); value.Kind {
		case tabular.Null:
			code = lib.Xsqlite3_bind_null(s.tls, s.handle, index)
		case tabular.Integer:
			n, err := strconv.ParseInt(string(value.Text), 10, 64)
			if err != nil {
				return fmt.Errorf("%s is too large for SQLite's integers; pass it as text", value.Text)
			}
			code = lib.Xsqlite3_bind_int64(s.tls, s.handle, index, n)
		case tabular.Float:
			f, err := strconv.ParseFloat(string(value.Text), 64)
			if err != nil || f != f {
				return fmt.Errorf("SQLite cannot store the number %s", value.Text)
			}
			code = lib.Xsqlite3_bind_double(s.tls, s.handle, index, f)
		case tabular.Bytes:
			used += copy(memory[used:], value.Text)
			code = lib.Xsqlite3_bind_blob(s.tls, s.handle, index, address, length, lib.SQLITE_STATIC)
		default:
			used += copy(memory[used:], value.Text)
			code = lib.Xsqlite3_bind_text(s.tls, s.handle, index, address, length, lib.SQLITE_STATIC)
		}
		if code != lib.SQLITE_OK {
			return s.check(code)
		}
	}
	return nil
}

func (s *Statement) read(row []tabular.Cell, numbers []byte) ([]tabular.Cell, []byte) {
	for i := range lib.Xsqlite3_column_count(s.tls, s.handle) {
		var cell tabular.Cell
		switch start := len(numbers); lib.Xsqlite3_column_type(s.tls, s.handle, i) {
		case lib.SQLITE_INTEGER:
			numbers = strconv.AppendInt(numbers, lib.Xsqlite3_column_int64(s.tls, s.handle, i), 10)
			cell = tabular.Cell{Kind: tabular.Integer, Text: numbers[start:]}
		case lib.SQLITE_FLOAT:
			numbers = tabular.AppendFloat(numbers, lib.Xsqlite3_column_double(s.tls, s.handle, i))
			cell = tabular.Cell{Kind: tabular.Float, Text: numbers[start:]}
		case lib.SQLITE_TEXT:
			cell = tabular.Cell{Kind: tabular.Text, Text: s.readBytes(lib.Xsqlite3_column_text(s.tls, s.handle, i), i)}
		case lib.SQLITE_BLOB:
			cell = tabular.Cell{Kind: tabular.Bytes, Text: s.readBytes(lib.Xsqlite3_column_blob(s.tls, s.handle, i), i)}
		}
		row = append(row, cell)
	}
	return row, numbers
}

func (s *Statement) readBytes(address uintptr, column int32) []byte {
	return libc.GoBytes(address, int(lib.Xsqlite3_column_bytes(s.tls, s.handle, column)))
}
