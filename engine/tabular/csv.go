package tabular

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// scanner splits CSV text into records. Unlike encoding/csv, it distinguishes an empty cell from "", preserves
// line terminators inside quotes, and does not allocate per record.
type scanner struct {
	text      io.Reader
	delimiter byte
	// isPadded is true if spaces after a delimiter are not part of the cell.
	isPadded bool

	buffer, unread []byte
	atEnd          bool
	// line is where the last record starts, and lineCount is the number of lines that it spans.
	line, lineCount int64
	cells           []Cell
	unescaped       []byte
}

var errNeedMore = errors.New("the record continues past the buffer")

func newScanner(text io.Reader, delimiter byte) *scanner {
	return &scanner{text: text, delimiter: delimiter, line: 1, buffer: make([]byte, 64<<10)}
}

func (s *scanner) lineNumber() int64 { return s.line }

// next returns the next record, or io.EOF.
func (s *scanner) next() ([]Cell, error) {
	s.line += s.lineCount
	for {
		if s.atEnd && len(s.unread) == 0 {
			return nil, io.EOF
		}
		size, err := s.splitRecord(s.unread)
		if err == nil {
			if !utf8.Valid(s.unread[:size]) {
				column := slices.IndexFunc(s.cells, func(c Cell) bool { return !utf8.Valid(c.Text) })
				return nil, fmt.Errorf("column %d: %s", column+1, encodingHint)
			}
			s.unread = s.unread[size:]
			return s.cells, nil
		}
		if errors.Is(err, errNeedMore) {
			err = s.fill()
		}
		if err != nil {
			return nil, fmt.Errorf("column %d: %w", len(s.cells)+1, err)
		}
	}
}

func (s *scanner) fill() error {
	if len(s.unread) == len(s.buffer) {
		if len(s.buffer) >= value.MaxValueBytes {
			return errors.New("the row is longer than the limit of 64 MB; is a closing quote missing?")
		}
		s.buffer = make([]byte, 2*len(s.buffer))
	}
	kept := copy(s.buffer, s.unread)
	n, err := io.ReadFull(s.text, s.buffer[kept:])
	s.unread = s.buffer[:kept+n]
	if s.atEnd = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); s.atEnd {
		return nil
	}
	return err
}

// splitRecord splits the record that data starts with and returns its size.
func (s *scanner) splitRecord(data []byte) (at int, err error) {
	s.cells, s.unescaped, s.lineCount = s.cells[:0], s.unescaped[:0], 1
	for ; ; at++ {
		var cell Cell
		for s.isPadded && at < len(data) && data[at] == ' ' {
			at++
		}
		if at < len(data) && data[at] == '"' {
			if cell, at, err = s.readQuoted(data, at+1); err != nil {
				return 0, err
			}
		} else if end := s.findCellEnd(data, at); end > at {
			cell, at = Cell{Bare, data[at:end]}, end
		}
		if at+1 >= len(data) && !s.atEnd {
			return 0, errNeedMore
		}
		s.cells = append(s.cells, cell)
		switch {
		case at == len(data):
			return at, nil
		case data[at] == s.delimiter:
		case data[at] == '\r' && at+1 < len(data) && data[at+1] == '\n':
			return at + 2, nil
		default:
			return at + 1, nil
		}
	}
}

func (s *scanner) findCellEnd(data []byte, at int) int {
	delimiter := s.delimiter
	for i, c := range data[at:] {
		if c == delimiter || c == '\n' || c == '\r' {
			return at + i
		}
	}
	return len(data)
}

// readQuoted reads the cell whose opening quote precedes data[start].
func (s *scanner) readQuoted(data []byte, start int) (Cell, int, error) {
	at, mark := start, len(s.unescaped)
	for {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 && s.atEnd {
			return Cell{}, 0, errors.New("the quote that opens this cell is never closed")
		} else if n < 0 {
			return Cell{}, 0, errNeedMore
		}
		s.unescaped = append(s.unescaped, data[at:at+n]...)
		if at += n + 1; at == len(data) || data[at] != '"' {
			break
		}
		s.unescaped = append(s.unescaped, '"')
		at++
	}
	end := s.findCellEnd(data, at)
	if len(bytes.Trim(data[at:end], " ")) > 0 {
		return Cell{}, 0, errors.New(`text follows the closing quote; inside quotes, a quote is written twice ("")`)
	}
	s.lineCount += int64(bytes.Count(data[start:at], []byte("\n")))
	return Cell{Quoted, s.unescaped[mark:]}, end, nil
}

// nullRowMarker is the first cell of a row that contains only NULLs, which would otherwise be read as an empty
// row.
const nullRowMarker = `\N`

func isBlank(cell Cell) bool { return len(bytes.TrimSpace(cell.Text)) == 0 }

// isEmptyRow reports whether a record is only spacing. A row that contains ""
// is data, unless quotesAll is true.
func isEmptyRow(cells []Cell, quotesAll bool) bool {
	for _, cell := range cells {
		if cell.Kind == Quoted && (!quotesAll || len(cell.Text) > 0) || !isBlank(cell) {
			return false
		}
	}
	return true
}

// delimiters are detected without the delimiter option.
const delimiters = ",;\t|"

func openCSV(f file, table []Column) (*Source, error) {
	lines, err := f.findLineRange()
	if err != nil {
		return nil, err
	}
	columns := newColumnSet(table)
	l, err := f.detectLayout(lines, columns)
	if err != nil {
		return nil, err
	}
	return f.newSource(l, columns, lines.skipped, func(use func(recordReader) error) error {
		return f.readRange(lines, func(text io.Reader) error {
			reader := newScanner(text, l.delimiter)
			reader.line, reader.isPadded = 1+lines.linesBefore, l.isPadded()
			return use(reader)
		})
	})
}

// detectLayout returns the delimiter and header that fit the start of the file best.
func (f file) detectLayout(lines lineRange, table columnSet) (layout, error) {
	prefix, err := f.readPrefix(lines)
	if err != nil {
		return layout{}, err
	}
	candidates := cmp.Or(f.options.Delimiter, map[string]string{"csv": delimiters, "tsv": "\t"}[f.options.Format])
	var best layout
	var firstErr error
	for _, delimiter := range []byte(candidates) {
		reader := newScanner(bytes.NewReader(prefix), delimiter)
		reader.line += lines.linesBefore
		records, err := f.readSample(reader)
		if firstErr = cmp.Or(firstErr, err); len(records) == 0 && f.options.Columns == nil {
			continue
		}
		next := findHeader(records, f.options, table)
		next.delimiter = delimiter
		if best.width == 0 || slices.Compare(next.rank(), best.rank()) > 0 {
			best = next
		}
	}
	if best.width == 0 {
		return best, cmp.Or(firstErr, f.errNoHeader(lines.skipped))
	}
	return best, nil
}

func (f file) errNoHeader(skipped []int64) error {
	if len(skipped) > 0 {
		return fmt.Errorf("%s has no header in the lines that skip_rows and skip_footer leave", f.label)
	}
	return fmt.Errorf("%s is empty; a file with no rows still needs a header, or columns=", f.label)
}

// rank orders layouts. The comma loses a tie, because it is the most likely to occur inside a value.
func (l layout) rank() []int {
	if l.width == 1 {
		return []int{l.matchCount}
	}
	first := l.header
	if first.line == 0 && len(l.rows) > 0 {
		first = l.rows[0]
	}
	return []int{l.matchCount, -l.raggedCount, first.filledCount, min(1, strings.IndexByte(delimiters, l.delimiter))}
}
