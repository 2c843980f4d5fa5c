package tabular

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Writer streams a query's result twice: as a file, and as a list of dicts in
// the engine's stored form.
type Writer struct {
	// Count is the number of rows written.
	Count int64
	// Formulas applies to the CSV file. The first cell that it rejects sets FormulaErr, and is written unchanged.
	Formulas   FormulaPolicy
	FormulaErr error

	file, list *bufio.Writer
	jsonLines  bool
	names      []string
	// frame is a dict's stored form, split at its values.
	frame     [][]byte
	listBytes int
}

// NewWriter writes CSV, or JSON Lines if format is "jsonl".
func NewWriter(file, list io.Writer, format string) *Writer {
	const buffer = 64 << 10
	return &Writer{file: bufio.NewWriterSize(file, buffer), list: bufio.NewWriterSize(list, buffer), jsonLines: format == "jsonl"}
}

// WriteHeader sets the column names. Call it before WriteRow.
func (w *Writer) WriteHeader(names []string) error {
	const placeholder = value.Bytes("") // no name has this stored form
	dict := make(value.Dict, len(names))
	for i, name := range names {
		if slices.Index(names, name) < i {
			return fmt.Errorf("the result has two columns named %q; rename one with AS", name)
		}
		dict[i] = value.Entry{Key: name, Value: placeholder}
	}
	w.names, w.frame = names, bytes.Split(value.AppendStored(nil, dict), value.AppendStored(nil, placeholder))
	if w.jsonLines || len(names) == 0 {
		return nil
	}
	_, err := w.file.Write(w.appendCSV(nil, newHeaderRecord(names).cells, 0))
	return err
}

// appendCSV appends the row with this 1-based number, or the header for 0.
func (w *Writer) appendCSV(out []byte, cells []Cell, number int64) []byte {
	if w.FormulaErr == nil {
		var err error
		if cells, err = w.Formulas.apply(cells); err != nil && number == 0 {
			w.FormulaErr = fmt.Errorf("the header, %w", err)
		} else if err != nil {
			w.FormulaErr = fmt.Errorf("row %d, %w", number, err)
		}
	}
	return appendCSV(out, cells, ',')
}

// WriteRow writes one row. A Quoted cell is text that must be quoted to preserve its type.
func (w *Writer) WriteRow(cells []Cell) (err error) {
	line := w.file.AvailableBuffer()
	if !w.jsonLines {
		line = w.appendCSV(line, cells, w.Count+1)
	} else if line, err = w.appendJSON(line, cells); err != nil {
		return err
	}
	if _, err = w.file.Write(line); err != nil {
		return err
	}
	w.Count++
	if w.listBytes > value.MaxValueBytes {
		return nil // the list is already too large to be used
	}
	separator := byte(',')
	if w.Count == 1 {
		separator = '['
	}
	item := append(w.list.AvailableBuffer(), separator)
	for i, cell := range cells {
		item = appendStored(append(item, w.frame[i]...), cell)
	}
	n, err := w.list.Write(append(item, w.frame[len(cells)]...))
	w.listBytes += n
	return err
}

// appendStored writes the stored form of the most common cells without allocating a Value.
func appendStored(out []byte, cell Cell) []byte {
	hasPoint := cell.isNumber() && bytes.IndexByte(cell.Text, '.') >= 0
	switch {
	case cell.Kind == Integer, cell.Kind == Float && hasPoint:
		return append(out, cell.Text...)
	case cell.Kind == Decimal && hasPoint:
		return append(append(append(out, `{"$decimal":["`...), cell.Text...), `"]}`...)
	case cell.Kind == Text:
		if quoted, err := jsontext.AppendQuote(out, cell.Text); err == nil {
			return quoted
		}
	}
	return value.AppendStored(out, cell.Value())
}

// Close ends the list and flushes both streams.
func (w *Writer) Close() error {
	end := "]"
	if w.Count == 0 {
		end = "[]"
	}
	_, err := w.list.WriteString(end)
	return errors.Join(err, w.list.Flush(), w.file.Flush())
}

func appendCSV(out []byte, cells []Cell, delimiter byte) []byte {
	specialBytes := &csvSpecialBytes
	if delimiter == '\t' {
		specialBytes = &tsvSpecialBytes
	}
	if !slices.ContainsFunc(cells, func(cell Cell) bool { return cell.Kind != Null }) {
		out = append(out, nullRowMarker...)
	}
	for i, cell := range cells {
		if i > 0 {
			out = append(out, delimiter)
		}
		switch {
		case cell.Kind == Bytes:
			out = hex.AppendEncode(append(out, bytesPrefix...), cell.Text)
		case cell.Kind == Quoted || cell.Kind == Text && needsQuotes(cell.Text, specialBytes):
			out = append(out, '"')
			for part := range bytes.SplitAfterSeq(cell.Text, []byte(`"`)) {
				out = append(append(out, part...), '"')
			}
		default:
			out = append(out, cell.Text...)
		}
	}
	return append(out, '\n')
}

// needsQuotes reports whether a reader could misinterpret text if it were unquoted.
func needsQuotes(text []byte, specialBytes *[256]bool) bool {
	for _, c := range text {
		if specialBytes[c] {
			return true
		}
	}
	return len(text) == 0 || text[0] == '\\' || len(bytes.TrimSpace(text)) < len(text)
}

// tsvSpecialBytes are the tab, the quote and the line terminators.
var tsvSpecialBytes = [256]bool{'\t': true, '"': true, '\r': true, '\n': true}

// csvSpecialBytes adds the other delimiters that a reader detects.
var csvSpecialBytes = [256]bool{',': true, ';': true, '\t': true, '|': true, '"': true, '\r': true, '\n': true}

func (w *Writer) appendJSON(out []byte, cells []Cell) (_ []byte, err error) {
	out = append(out, '{')
	for i, cell := range cells {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, w.names[i]) // a name that is not UTF-8 is only a label
		out = append(out, ':')
		switch {
		case cell.Kind == Null:
			out = append(out, "null"...)
		case cell.Kind == Bytes:
			out = append(hex.AppendEncode(append(out, `"\`+bytesPrefix...), cell.Text), '"')
		case cell.Kind == Bool, cell.isNumber() && jsontext.Value(cell.Text).IsValid():
			out = append(out, cell.Text...)
		default:
			if out, err = jsontext.AppendQuote(out, cell.Text); err != nil {
				return nil, fmt.Errorf("row %d, column %q: JSON cannot represent text that is not UTF-8", w.Count+1, w.names[i])
			}
		}
	}
	return append(out, '}', '\n'), nil
}
