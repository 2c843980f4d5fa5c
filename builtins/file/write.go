package file

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/format"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var (
	tableFormats = []string{"csv", "tsv", "xlsx"}
	// formatByExtension selects the format of a list or dict. Any other extension selects JSON.
	formatByExtension = map[string]string{
		".csv": "csv", ".tsv": "tsv", ".xlsx": "xlsx", ".jsonl": "jsonl", ".ndjson": "jsonl", ".yaml": "yaml", ".yml": "yaml",
	}
	// unsupportedExtensions name formats that JSON would be mistaken for.
	unsupportedExtensions = strings.Fields(".xls .xlsm .xlsb .ods .parquet .avro .orc .arrow .feather .sqlite .sqlite3 " +
		".toml .ini .xml .html .htm .pdf .doc .docx .zip .tar .tgz .bz2 .xz .zst .7z")
)

func getExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// getFormatExtension returns the extension of path, or the one before ".gz".
func getFormatExtension(path string) string {
	return getExtension(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

func isStructured(content value.Value) bool {
	switch content.(type) {
	case value.List, value.Dict, value.Struct:
		return true
	}
	return false
}

// selectFormat returns the format in which content is encoded, or "" if it is written as text.
func selectFormat(args action.Args) string {
	if args.Has("format") {
		return args.String("format")
	} else if isStructured(args.Get("content")) {
		return formatByExtension[getFormatExtension(args.String("path"))]
	}
	return ""
}

// checkWrite validates the arguments that contain no reference.
func checkWrite(args action.Args) error {
	if value.HasReference(args.Get("format")) {
		return nil
	}
	name, content := selectFormat(args), args.Get("content")
	isTable := slices.Contains(tableFormats, name)
	if args.Has("format") && !isTable && !slices.Contains([]string{"json", "jsonl", "yaml"}, name) {
		return fmt.Errorf(`format is %q; expected "csv", "tsv", "xlsx", "json", "jsonl" or "yaml"`, name)
	}
	if value.HasReference(args.Get("path")) || value.HasReference(content) {
		return nil
	}
	switch kind := content.Type(); {
	case args.Has("format") && (kind == "string" || kind == "bytes"):
		return fmt.Errorf("content is of type %s, which is written exactly; omit format, or pass a list or dict", kind)
	case isTable && kind != "list":
		return fmt.Errorf(`content is of type %s, but %s expects a list of rows; pass one, or set format="json"`, kind, name)
	case !isTable && args.Has("columns"):
		return errors.New("columns applies only to rows that are written as csv, tsv or xlsx")
	case !isTable && args.Has("formulas"):
		return errors.New("formulas applies only to rows that are written as csv or tsv; for a query's output, set it in db.query")
	}
	return nil
}

func runWrite(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	if err := checkWrite(attempt.Args); err != nil {
		return nil, action.Permanent(err)
	}
	path, err := staged.ResolveFilePath(attempt, "path")
	if err != nil {
		return nil, err
	}
	isEncoded := isStructured(attempt.Args.Get("content"))
	if extension := getFormatExtension(path); isEncoded && !attempt.Args.Has("format") && slices.Contains(unsupportedExtensions, extension) {
		return nil, action.Permanent(fmt.Errorf("a list or dict cannot be written as %s; "+
			"use .csv, .tsv, .xlsx, .json, .jsonl or .yaml, or set format to write one of those under this name", extension))
	}
	err = replaceFile(attempt, path, func(out io.Writer) error {
		if !isEncoded || getExtension(path) != ".gz" {
			return writeContent(ctx, out, attempt.Args)
		}
		compressed := gzip.NewWriter(out)
		return cmp.Or(writeContent(ctx, compressed, attempt.Args), compressed.Close())
	})
	if err != nil {
		return nil, err
	}
	return newPathsField(path), nil
}

func writeContent(ctx context.Context, out io.Writer, args action.Args) error {
	name := selectFormat(args)
	if slices.Contains(tableFormats, name) {
		columns, err := args.Texts("columns")
		if err == nil {
			err = tabular.WriteRows(ctx, out, name, args.List("content"), columns, tabular.FormulaPolicy(args.String("formulas")))
		}
		if _, isDataErr := errors.AsType[tabular.DataError](err); isDataErr {
			return action.Permanent(fmt.Errorf("content cannot be written as %s: %w", name, err))
		}
		return err
	}
	encoded, err := encodeContent(args.Get("content"), name)
	if err != nil {
		return action.Permanent(fmt.Errorf("content cannot be written: %w", err))
	}
	_, err = out.Write(encoded)
	return err
}

func encodeContent(content value.Value, formatName string) (encoded []byte, err error) {
	switch formatName {
	case "yaml":
		return format.EncodeYAML(content)
	case "json":
		return value.AppendJSON(nil, content)
	case "jsonl":
		for i, item := range value.WrapInList(content) {
			if encoded, err = value.AppendJSON(encoded, item); err != nil {
				return nil, fmt.Errorf("row %d: %w", i+1, err)
			}
			encoded = append(encoded, '\n')
		}
		return encoded, nil
	}
	text, err := value.Text(content)
	return []byte(text), err
}

// replaceFile atomically and durably replaces the file at path with the output of write.
func replaceFile(attempt *action.Attempt, path string, write func(io.Writer) error) error {
	file, err := staged.Create(attempt, path, 0o666)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := write(file.File); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	return host.SyncDir(file.Dir())
}
