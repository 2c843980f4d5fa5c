package tabular

import (
	"bufio"
	"errors"
	"io"
	"math"
	"strings"
)

// lineRange is the part of a file that remains after skip_rows and skip_footer.
type lineRange struct {
	// start and end are byte offsets in the decoded text.
	start, end int64
	// linesBefore is the number of lines before start.
	linesBefore int64
	// skipped lists the non-empty lines outside the range.
	skipped []int64
}

var entireFile = lineRange{end: math.MaxInt64}

type textLine struct {
	number, start, end int64
	isEmpty            bool
}

// findLineRange applies skip_rows and skip_footer. It counts physical lines,
// so that a title or a note does not have to be valid CSV. The footer is
// counted from the last non-empty line.
func (f file) findLineRange() (lineRange, error) {
	result, topCount, footerCount := entireFile, f.options.topLineCount(), f.options.footerLineCount()
	if topCount+footerCount == 0 {
		return result, nil
	}
	var footer []textLine
	err := f.read(func(text io.Reader) error {
		return scanLines(text, delimiters+f.options.Delimiter+" ", func(line textLine) bool {
			switch {
			case line.number <= topCount:
				if result.start, result.linesBefore = line.end, line.number; !line.isEmpty {
					result.skipped = append(result.skipped, line.number)
				}
			case !line.isEmpty:
				footer = append(footer, line)
				for len(footer) > 0 && footer[0].number <= line.number-footerCount {
					footer = footer[1:]
				}
			}
			return line.number < topCount || footerCount > 0
		})
	})
	for _, line := range footer {
		result.end, result.skipped = min(result.end, line.start), append(result.skipped, line.number)
	}
	return result, err
}

// scanLines calls visit for each line until it returns false. A line is empty
// if all its bytes are in spacing.
func scanLines(text io.Reader, spacing string, visit func(textLine) bool) error {
	reader, line := bufio.NewReaderSize(text, 64<<10), textLine{number: 1, isEmpty: true}
	for {
		c, err := reader.ReadByte()
		if errors.Is(err, io.EOF) {
			visit(line)
			return nil
		} else if err != nil {
			return err
		}
		line.end++
		if c != '\n' && c != '\r' {
			line.isEmpty = line.isEmpty && strings.IndexByte(spacing, c) >= 0
			continue
		}
		if c == '\r' {
			if next, _ := reader.Peek(1); string(next) == "\n" { // the next ReadByte reports a read error
				continue
			}
		}
		if !visit(line) {
			return nil
		}
		line = textLine{number: line.number + 1, start: line.end, end: line.end, isEmpty: true}
	}
}

// readRange calls use with the file's text in lines.
func (f file) readRange(lines lineRange, use func(text io.Reader) error) error {
	return f.read(func(text io.Reader) error {
		if _, err := io.CopyN(io.Discard, text, lines.start); err != nil {
			return err
		}
		return use(io.LimitReader(text, lines.end-lines.start))
	})
}
