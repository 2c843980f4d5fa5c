package tabular

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/text/transform"
)

const encodingHint = `this is not UTF-8 text; save the file as UTF-8 or set its encoding, such as encoding="windows-1252"`

// Source is a sequence of rows that can be read any number of times.
type Source struct {
	// Names are the names of the cells. It is empty if there is neither a header nor a row.
	Names []string

	options Options
	// readRows calls visit for each row. Only describePosition interprets a position.
	readRows         func(visit visitor) error
	describePosition func(position int64) string
	// isGrid is true for a CSV file or a worksheet, whose cells have column numbers.
	isGrid bool
	// isSparse is true if some rows have Omitted cells.
	isSparse bool
	// delimiter is 0 unless the source is CSV.
	delimiter byte
	// quotesAll is true if every cell is quoted, so that "" does not imply text.
	quotesAll bool
	// skippedLines are the title and footer lines. totalLine is a skipped total row, or 0.
	skippedLines []int64
	totalLine    atomic.Int64
}

type visitor func(position int64, cells []Cell) error

// SkippedLines returns the sorted numbers of the non-empty lines that are
// neither the header nor a row. It is complete once the rows have been read.
func (s *Source) SkippedLines() []int64 {
	lines := slices.Clone(s.skippedLines)
	if line := s.totalLine.Load(); line > 0 {
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// forEachRow reads the rows until ctx is done.
func (s *Source) forEachRow(ctx context.Context, visit visitor) error {
	rowCount := 0
	return s.readRows(func(position int64, cells []Cell) error {
		if rowCount++; rowCount%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		return visit(position, cells)
	})
}

// file is an input file. label is its name in error messages.
type file struct {
	path, label string
	options     Options
	// open returns the content from its start.
	open func() (io.ReadCloser, error)
}

// read calls use with the file's decoded text.
func (f file) read(use func(text io.Reader) error) error {
	decoder, err := f.options.newDecoder()
	if err != nil {
		return err
	}
	raw, err := f.open()
	if err != nil {
		return err
	}
	return errors.Join(use(transform.NewReader(raw, decoder)), raw.Close())
}

func (f file) describeLine(number int64) string { return fmt.Sprintf("%s, line %d", f.label, number) }

// sampleBytes is the length of the prefix from which the format, delimiter and header are detected.
const sampleBytes = 256 << 10

func (f file) readPrefix(lines lineRange) (prefix []byte, err error) {
	err = f.readRange(lines, func(text io.Reader) (err error) {
		prefix, err = io.ReadAll(io.LimitReader(text, sampleBytes))
		return err
	})
	return prefix, err
}

// Open detects the layout of the file at path, which error messages call label.
// table is the columns of the target table, if it exists; they identify the header.
func Open(ctx context.Context, path, label string, options Options, table []Column) (*Source, error) {
	if err := checkRegularFile(path, label); err != nil {
		return nil, err
	}
	f := file{path, label, options, func() (io.ReadCloser, error) { return os.Open(path) }}
	prefix, err := f.readPrefix(entireFile)
	if err != nil {
		return nil, err
	}
	if f.options.Format = cmp.Or(options.Format, detectFormat(path, prefix)); f.options.Format == "xlsx" {
		return openWorkbook(ctx, f, table)
	}
	switch {
	case options.Sheet != "":
		return nil, fmt.Errorf("sheet is set, but %s is not a workbook", label)
	case bytes.IndexByte(prefix[:min(len(prefix), 16)], 0) >= 0 && options.Format != "csv":
		return nil, fmt.Errorf(`%s is not CSV, JSON or .xlsx; unpack an archive, save an .xls or encrypted workbook as .xlsx, `+
			`or set encoding="utf-16le" for UTF-16 with no byte order mark`, label)
	case options.Format == "" && regexp.MustCompile(`(?i)^\s*<(!doctype|html|\?xml)`).Match(prefix):
		return nil, fmt.Errorf("%s is a web page or XML, not CSV or JSON; if it was downloaded, the server may have sent a login or error page", label)
	case f.options.Format == "csv" || f.options.Format == "tsv":
		return openCSV(f, table)
	case f.options.Format == "json" && len(bytes.TrimSpace(prefix)) == 0:
		return nil, fmt.Errorf("%s is empty; JSON with no rows is []", label)
	}
	return openJSON(ctx, f, table)
}

func checkRegularFile(path, label string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist) && strings.ContainsAny(label, "*?["):
		return fmt.Errorf("there is no file %s; a path is not a pattern: list the files with glob() and load each", path)
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no file %s", path)
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	return err
}

func detectFormat(path string, prefix []byte) string {
	if bytes.HasPrefix(prefix, []byte("PK\x03\x04")) {
		return "xlsx"
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv", ".tsv":
		return "csv"
	case ".jsonl", ".ndjson":
		return "jsonl"
	case ".json":
		return "json"
	}
	if len(bytes.TrimSpace(prefix)) == 0 {
		return "jsonl" // the only format in which an empty file is valid
	}
	if regexp.MustCompile(`^\s*(\{|\[\s*[]["{\d])`).Match(prefix) {
		return "json"
	}
	return "csv"
}
