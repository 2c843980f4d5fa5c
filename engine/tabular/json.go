package tabular

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// jsonFile reads a JSON array of objects, or a stream of objects.
type jsonFile struct {
	file
	names []string
	index map[string]int
	// listKey is the first key under which a list of objects was seen outside any list.
	listKey string
	// memberCount is the number of members in all objects read so far.
	memberCount int
	cells       []Cell
	text        []byte
}

// openJSON reads the entire file once, because any row may add a key.
func openJSON(ctx context.Context, f file, table []Column) (*Source, error) {
	if err := f.options.rejectGridOptions(); err != nil {
		return nil, err
	}
	j := &jsonFile{file: f, index: map[string]int{}}
	source := &Source{options: f.options, readRows: j.readRows, describePosition: j.describePosition}
	rowCount := 0
	if err := source.forEachRow(ctx, func(int64, []Cell) error { rowCount++; return nil }); err != nil {
		return nil, err
	}
	if rowCount == 1 && j.listKey != "" && f.options.Format != "jsonl" && FindColumn(table, j.listKey) < 0 {
		return nil, fmt.Errorf(`%s is one object with a list under %q; load that list with rows=STEP.json[%[2]q], or set format="jsonl" if the object is the row`,
			f.label, j.listKey)
	}
	source.Names, source.isSparse = j.names, j.memberCount < rowCount*len(j.names)
	// Each iteration has its own reader, because two may be active at once.
	source.readRows = func(visit visitor) error {
		reader := &jsonFile{file: f, names: j.names, index: j.index}
		return reader.readRows(visit)
	}
	return source, nil
}

func (j *jsonFile) readRows(visit visitor) error {
	return j.read(func(text io.Reader) error {
		decoder := jsontext.NewDecoder(text)
		for {
			depth := decoder.StackDepth()
			token, err := decoder.ReadToken()
			position := decoder.InputOffset()
			switch {
			case err != nil && depth == 0 && errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return j.wrapSyntaxError(err, position)
			case token.Kind() == '[' && depth == 0, token.Kind() == ']':
				continue
			case token.Kind() != '{':
				return fmt.Errorf(`%s: a row must be an object, such as {"id": 1}`, j.describePosition(position))
			}
			if err := j.readObject(decoder); err != nil {
				return j.wrapSyntaxError(err, decoder.InputOffset())
			}
			if err := visit(position, j.cells); err != nil {
				return err
			}
		}
	})
}

// readObject reads the members of an object whose opening brace has been consumed.
func (j *jsonFile) readObject(decoder *jsontext.Decoder) error {
	j.cells, j.text = appendOmitted(j.cells[:0], len(j.names)), j.text[:0]
	for decoder.PeekKind() != '}' {
		raw, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		name := j.copyCell(raw).Text
		i, known := j.index[string(name)]
		if !known {
			i, j.index[string(name)] = len(j.names), len(j.names)
			j.names, j.cells = append(j.names, string(name)), append(j.cells, Cell{})
		}
		if raw, err = decoder.ReadValue(); err != nil {
			return err
		}
		j.cells[i] = j.copyCell(raw)
		j.memberCount++
		if j.listKey == "" && decoder.StackDepth() == 1 && bytes.HasPrefix(j.cells[i].Text, []byte("[{")) && raw.Kind() == '[' {
			j.listKey = j.names[i]
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// copyCell converts raw, which the decoder has validated. A number keeps its digits.
func (j *jsonFile) copyCell(raw jsontext.Value) Cell {
	start, kind := len(j.text), Text
	switch raw.Kind() {
	case 'n':
		return Cell{}
	case '"':
		j.text, _ = jsontext.AppendUnquote(j.text, raw)
		return Cell{Text, j.text[start:]}
	case 't', 'f':
		kind = Bool
	case '0':
		if kind = Integer; bytes.ContainsAny(raw, ".eE") {
			kind = Float
		}
	default:
		raw = raw.Clone()
		_ = raw.Compact()
	}
	j.text = append(j.text, raw...)
	return Cell{kind, j.text[start:]}
}

func (j *jsonFile) wrapSyntaxError(err error, offset int64) error {
	// jsontext does not export its error for invalid UTF-8, so obtain it from a failing call.
	_, quoteErr := jsontext.AppendQuote(nil, "\xff")
	isInvalidUTF8 := errors.Is(err, errors.Unwrap(quoteErr))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, value.DescribeJSONError(syntax)
	}
	line, column := j.findPosition(offset)
	if isInvalidUTF8 {
		return fmt.Errorf("%s, column %d: %s", j.describeLine(line), column, encodingHint)
	}
	return fmt.Errorf("%s, column %d: not valid JSON: %w", j.describeLine(line), column, err)
}

func (j *jsonFile) describePosition(offset int64) string {
	line, _ := j.findPosition(offset)
	return j.describeLine(line)
}

// findPosition returns the line and column of offset. It rereads the file, so that readRows need not count lines.
func (j *jsonFile) findPosition(offset int64) (line, column int64) {
	line, column = 1, 1
	_ = j.read(func(text io.Reader) error { // the caller is already reporting an error
		for before := bufio.NewReader(io.LimitReader(text, offset)); ; column++ {
			if c, _, err := before.ReadRune(); err != nil {
				return err
			} else if c == '\n' {
				line, column = line+1, 0
			}
		}
	})
	return line, column
}
