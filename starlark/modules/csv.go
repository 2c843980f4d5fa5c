package modules

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newCSVModule() Module {
	return Module{Name: "csv", Functions: []*Function{{
		Name: "csv.decode", Doc: "Parses CSV and returns a list with a dict for each row. Every cell is a string.",
		Params: []action.Param{
			newTextParam("The header and the rows."),
			{Name: "delimiter", Type: action.String, Doc: "One ASCII character. By default a comma, semicolon, tab or | is detected."},
			{Name: "columns", Type: action.List, Doc: "The column names, for text without a header."},
			{Name: "skip_rows", Type: action.Int, Doc: "The number of lines above the header. By default a title is detected."},
			{Name: "skip_footer", Type: action.Int, Doc: "The number of lines below the rows."},
			{Name: "total_row", Type: action.String, Doc: `"skip" or "keep", for a last row that looks like a total.`},
			{Name: "encoding", Type: action.String, Doc: `The encoding of text that is not UTF-8, such as "windows-1252".`},
		},
		run: decodeCSV,
	}, {
		Name: "csv.encode", Doc: "Returns rows as CSV, as file.write writes them.",
		Params: []action.Param{
			newRequiredParam("rows", action.List, "A list of dicts, or a list of lists."),
			{Name: "columns", Type: action.List, Doc: "The header. By default it is the dicts' keys, in order of first occurrence."},
			{Name: "delimiter", Type: action.String, Default: value.String(","), Doc: `",", ";", "\t" or "|".`},
			tabular.FormulasParam,
		},
		run: encodeCSV,
	}}}
}

func decodeCSV(args action.Args) (value.Value, error) {
	columns, columnsErr := args.Texts("columns")
	skipRows, rowsErr := getOptionalCount(args, "skip_rows")
	skipFooter, footerErr := getOptionalCount(args, "skip_footer")
	if err := errors.Join(columnsErr, rowsErr, footerErr); err != nil {
		return nil, err
	}
	return tabular.DecodeCSV(args.String("text"), tabular.Options{
		Delimiter: args.String("delimiter"), Encoding: args.String("encoding"), TotalRow: args.String("total_row"),
		Columns: columns, SkipRows: skipRows, SkipFooter: skipFooter,
	})
}

func getOptionalCount(args action.Args, name string) (*int64, error) {
	if !args.Has(name) {
		return nil, nil
	}
	count, err := getInt(args, name)
	return new(int64(count)), err
}

func encodeCSV(args action.Args) (value.Value, error) {
	columns, err := args.Texts("columns")
	if err != nil {
		return nil, err
	}
	delimiter := args.String("delimiter")
	if len(delimiter) != 1 || !strings.Contains(",;\t|", delimiter) {
		return nil, fmt.Errorf(`delimiter is %q; expected ",", ";", "\t" or "|"`, delimiter)
	}
	var encoded strings.Builder
	err = tabular.WriteDelimited(context.Background(), &encoded, delimiter[0], args.List("rows"), columns, tabular.FormulaPolicy(args.String("formulas")))
	return value.String(encoded.String()), err
}
