package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options override what is otherwise detected from a file. Each may be unset.
type Options struct {
	// Format is "csv", "tsv", "json", "jsonl" or "xlsx".
	Format    string
	Delimiter string
	Encoding  string
	// Decimal is "." or ",".
	Decimal string
	// DateOrder is "dmy" or "mdy".
	DateOrder string
	// TotalRow is "skip" or "keep".
	TotalRow string
	// Sheet is the name of a worksheet.
	Sheet string
	// SkipRows is the number of lines above the header. If set, the header is not searched for.
	SkipRows *int64
	// SkipFooter is the number of lines below the rows, not counting trailing empty lines.
	SkipFooter *int64
	// Columns names the cells of a file that has no header.
	Columns []string
}

func (o Options) Check() error {
	switch {
	case !slices.Contains([]string{"", "csv", "tsv", "json", "jsonl", "xlsx"}, o.Format):
		return fmt.Errorf(`format is %q; expected "csv", "tsv", "json", "jsonl" or "xlsx"`, o.Format)
	case len(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n"):
		return fmt.Errorf(`delimiter is %q; expected one ASCII character, such as ";" or "\t"`, o.Delimiter)
	case !slices.Contains([]string{"", ".", ","}, o.Decimal):
		return fmt.Errorf(`decimal is %q; expected "." or ","`, o.Decimal)
	case !slices.Contains([]string{"", "dmy", "mdy"}, o.DateOrder):
		return fmt.Errorf(`date_order is %q; expected "dmy" or "mdy"`, o.DateOrder)
	case !slices.Contains([]string{"", "skip", "keep"}, o.TotalRow):
		return fmt.Errorf(`total_row is %q; expected "skip" or "keep"`, o.TotalRow)
	case o.topLineCount() < 0 || o.footerLineCount() < 0:
		return errors.New("skip_rows and skip_footer are line counts and cannot be negative")
	case o.Columns != nil && strings.TrimSpace(strings.Join(o.Columns, "")) == "":
		return errors.New("columns has no name; expected one for each cell of a row")
	}
	_, err := o.newDecoder()
	return err
}

func (o Options) topLineCount() int64    { return *cmp.Or(o.SkipRows, new(int64)) }
func (o Options) footerLineCount() int64 { return *cmp.Or(o.SkipFooter, new(int64)) }

// rejectGridOptions returns an error if an option for CSV and workbooks is set for rows that are dicts.
func (o Options) rejectGridOptions() error {
	if o.SkipRows != nil || o.SkipFooter != nil || o.Columns != nil || o.Sheet != "" {
		return errors.New("skip_rows, skip_footer, columns and sheet apply to CSV files and workbooks, not to JSON or rows=")
	}
	return nil
}

func (o Options) newDecoder() (transform.Transformer, error) {
	encoding, err := htmlindex.Get(o.Encoding)
	if o.Encoding == "" || encoding == unicode.UTF8 {
		// The UTF-8 decoder would replace the invalid bytes that must be reported.
		return unicode.BOMOverride(transform.Nop), nil
	}
	if err != nil {
		return nil, fmt.Errorf(`encoding is %q; expected a name such as "utf-8", "windows-1252", "latin1" or "shift_jis"`, o.Encoding)
	}
	return unicode.BOMOverride(encoding.NewDecoder()), nil
}
