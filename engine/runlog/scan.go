package runlog

import (
	"bytes"
	"context"
	"io"
)

// blockBytes is the size of one read. It fits in a processor's second-level cache.
const blockBytes = 128 << 10

// lineScanner visits the lines in a byte range of source.
type lineScanner struct {
	source   io.ReaderAt
	backward bool
	// splitsLongLines is true if a line above blockBytes is visited in parts, to bound the memory.
	splitsLongLines bool
	// mayMatch, unless nil, returns false for text none of whose lines needs a visit.
	mayMatch func(text []byte) bool
}

// scan calls visit with each line in [from, to), including its newline, until visit returns false.
func (s lineScanner) scan(ctx context.Context, from, to int64, visit func(offset int64, line []byte) bool) error {
	buffer := make([]byte, min(blockBytes, max(to-from, 0)))
	for from < to && ctx.Err() == nil {
		offset, block, err := s.readBlock(buffer, from, to)
		switch {
		case err != nil:
			return err
		case len(block) == 0:
			buffer = make([]byte, 2*len(buffer))
		case (s.mayMatch == nil || s.mayMatch(block)) && !s.visitLines(offset, block, visit):
			return nil
		case s.backward:
			to = offset
		default:
			from += int64(len(block))
		}
	}
	return ctx.Err()
}

// readBlock reads whole lines at the start or the end of [from, to). block is empty if buffer is too small for one.
func (s lineScanner) readBlock(buffer []byte, from, to int64) (offset int64, block []byte, err error) {
	offset, block = from, buffer[:min(int64(len(buffer)), to-from)]
	if s.backward {
		offset = to - int64(len(block))
	}
	if count, err := s.source.ReadAt(block, offset); count < len(block) {
		return 0, nil, err
	}
	if int64(len(block)) == to-from {
		return offset, block, nil
	}
	boundary := bytes.LastIndexByte(block, '\n') + 1
	if s.backward {
		boundary = bytes.IndexByte(block[:len(block)-1], '\n') + 1
	}
	switch {
	case boundary == 0 && s.splitsLongLines:
		return offset, block, nil
	case boundary > 0 && s.backward:
		return offset + int64(boundary), block[boundary:], nil
	}
	return offset, block[:boundary], nil
}

func (s lineScanner) visitLines(offset int64, block []byte, visit func(offset int64, line []byte) bool) bool {
	for from, to := 0, len(block); from < to; {
		start, end := from, to
		if s.backward {
			start = bytes.LastIndexByte(block[:to-1], '\n') + 1
			to = start
		} else {
			if length := bytes.IndexByte(block[from:], '\n'); length >= 0 {
				end = from + length + 1
			}
			from = end
		}
		if !visit(offset+int64(start), block[start:end]) {
			return false
		}
	}
	return true
}
