package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// parseOptions returns the file options in args, except those that contain a reference.
func parseOptions(args action.Args) (tabular.Options, error) {
	getCount := func(name string) *int64 {
		if count, ok := args.Get(name).(value.Int); ok {
			return new(int64(count))
		}
		return nil
	}
	options := tabular.Options{
		Format: getResolvedString(args, "format"), Delimiter: getResolvedString(args, "delimiter"), Encoding: getResolvedString(args, "encoding"),
		Decimal: getResolvedString(args, "decimal"), DateOrder: getResolvedString(args, "date_order"), TotalRow: getResolvedString(args, "total_row"),
		Sheet: getResolvedString(args, "sheet"), SkipRows: getCount("skip_rows"), SkipFooter: getCount("skip_footer"),
	}
	if !value.HasReference(args.Get("columns")) {
		var err error
		if options.Columns, err = args.Texts("columns"); err != nil {
			return options, err
		}
	}
	return options, options.Check()
}

func checkInsert(args action.Args) error {
	if args.Has("rows") == args.Has("file") {
		return errors.New("pass either rows= (a list of dicts) or file= (a path, or a step's .output_file)")
	}
	if _, err := parseOptions(args); err != nil {
		return err
	}
	return checkURL(args)
}

// insertion is one attempt of db.insert.
type insertion struct {
	*action.Attempt
	table  table
	key    []string
	source *tabular.Source
}

func runInsert(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	if err := checkInsert(attempt.Args); err != nil {
		return nil, action.Permanent(err)
	}
	key, err := attempt.Args.Texts("key")
	if err != nil {
		return nil, err
	}
	job := &insertion{Attempt: attempt, table: parseTableName(attempt.Args.String("table")), key: key}
	var count int64
	err = withConnection(ctx, attempt, connectOptions{isReusable: true, mayCreate: attempt.Args.Bool("create")}, func(c connection) (err error) {
		count, err = job.run(ctx, c)
		return err
	})
	if _, isDataError := errors.AsType[tabular.DataError](err); isDataError {
		return nil, action.Permanent(err)
	} else if err != nil && !errors.Is(err, errNoRows) {
		return nil, err
	}
	skippedLines, err := job.reportSkippedLines()
	return append(newCountFields(count), value.Entry{Key: "skipped_lines", Value: skippedLines}), err
}

// errNoRows aborts a load that has no rows, and closes its connection.
var errNoRows = errors.New("there are no rows")

func (job *insertion) run(ctx context.Context, c connection) (int64, error) {
	columns, err := c.begin(ctx, &job.table, job.Args.Bool("create"))
	if err != nil {
		return 0, err
	}
	if len(columns) == 0 && !job.Args.Bool("create") {
		return 0, fmt.Errorf("there is no table %q; create it first, or set create=True", job.Args.String("table"))
	}
	source, err := job.openSource(ctx, columns)
	if err != nil {
		return 0, err
	}
	job.source = source
	if len(source.Names) == 0 {
		return 0, errNoRows
	}
	if len(columns) == 0 {
		if columns, err = job.create(ctx, c, source); err != nil {
			return 0, err
		}
	} else if err := inferUntypedColumns(ctx, columns, source); err != nil {
		return 0, err
	}
	load, err := source.Bind(columns, job.key)
	if err != nil {
		return 0, action.Permanent(err)
	}
	count, err := c.storeAndCommit(ctx, job.table, load)
	return count, load.AddRowPosition(ctx, err)
}

func (job *insertion) openSource(ctx context.Context, columns []tabular.Column) (*tabular.Source, error) {
	options, err := parseOptions(job.Args)
	if err != nil {
		return nil, err
	}
	if !job.Args.Has("rows") {
		name := job.Args.String("file")
		path, err := job.ResolvePath("file", name)
		if err != nil {
			return nil, err
		}
		return tabular.Open(ctx, path, name, options, columns)
	}
	source, err := tabular.FromDicts(job.Args.List("rows"), options)
	if err != nil {
		return nil, action.Permanent(err)
	}
	return source, nil
}

// reportSkippedLines logs and returns the numbers of the lines that were not loaded.
func (job *insertion) reportSkippedLines() (value.List, error) {
	lines := value.List{}
	for _, line := range job.source.SkippedLines() {
		lines = append(lines, value.Int(line))
	}
	if len(lines) == 0 {
		return lines, nil
	}
	_, err := fmt.Fprintf(job.Stderr(), "%s: skipped %d line(s) of title or footer, %v; the columns are %q\n",
		job.Args.String("file"), len(lines), lines[:min(len(lines), 20)], job.source.Names)
	return lines, err
}

func (job *insertion) create(ctx context.Context, c connection, source *tabular.Source) ([]tabular.Column, error) {
	proposed, err := source.Infer(ctx)
	if err != nil {
		return nil, err
	}
	if proposed == nil { // text columns would convert the numbers of every later load to text
		_, err := fmt.Fprintf(job.Stderr(), "the table %q is not created yet, because there is no row to infer its column types from\n", job.table.name)
		return nil, cmp.Or(err, errNoRows)
	}
	for _, name := range job.key {
		if i := tabular.FindColumn(proposed, name); i >= 0 && proposed[i].HasSignificantZeros {
			proposed[i].Type = tabular.TextType
		}
	}
	proposedLoad, err := source.Bind(proposed, job.key)
	if err != nil {
		return nil, action.Permanent(err)
	}
	created, err := c.create(ctx, job.table, proposed, proposedLoad.Key)
	for i := 0; err == nil && i < len(created); i++ {
		if created[i].Name != proposed[i].Name {
			_, err = fmt.Fprintf(job.Stderr(), "the database truncated the column name %q to %q\n", proposed[i].Name, created[i].Name)
		} else if proposed[i].HasNoValues && created[i].Type == tabular.TextType {
			_, err = fmt.Fprintf(job.Stderr(), "the column %q has no value to infer its type from, so it is a text column; alter it if later loads contain numbers or dates\n", created[i].Name)
		}
	}
	return created, err
}

func newUniqueIndexError(t table, key []string) error {
	return action.Permanent(fmt.Errorf("key= needs a primary key or unique index on exactly (%s), and the table %q has none; add one with CREATE UNIQUE INDEX",
		strings.Join(key, ", "), t.name))
}
