// Package file implements the file.* actions. They replace files atomically, sync them before the
// step ends, and can be retried after a crash.
//
//   - file.go declares them and implements read and glob; write.go implements write.
//   - transfer.go pairs sources with targets and implements move; copy.go implements copy.
//   - delete.go implements delete and the checks for protected directories.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/tabular"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func Actions() []*action.Definition {
	const pathsDoc = "A file, a directory or a list of them."
	pathsType := action.String | action.List
	paths := func(doc string) []action.Field {
		return []action.Field{{Name: "paths", IsPathList: true, Type: action.List, Default: value.List{}, Doc: doc}}
	}
	dst := action.Param{Name: "dst", Type: action.String, Required: true, Path: true, Target: true,
		Doc: `The target path, or the target directory if it ends in "/" or src is a list.`}
	return []*action.Definition{{
		Name: "file.copy", Uncached: true, Doc: "Copies files and directories, with their modes and times.",
		Params: []action.Param{{Name: "src", Type: pathsType, Required: true, Path: true, Read: true, Exported: true, Doc: pathsDoc}, dst},
		Fields: paths("The copies."), Run: runCopy,
	}, {
		Name: "file.move", Uncached: true, Doc: "Moves files and directories, also to another file system.",
		Params: []action.Param{{Name: "src", Type: pathsType, Required: true, Path: true, Removed: true, Doc: pathsDoc}, dst},
		Fields: paths("The new paths."), Run: runMove,
	}, {
		Name: "file.delete", Uncached: true, Doc: "Deletes files and directories. A missing path is not an error.",
		Params: []action.Param{{Name: "path", Type: pathsType, Required: true, Path: true, Removed: true, Doc: pathsDoc}},
		Fields: paths("The paths that existed and were deleted."), Run: runDelete,
	}, {
		Name: "file.write", Uncached: true, Doc: "Writes a file, replacing it atomically.",
		Params: []action.Param{{Name: "path", Type: action.String, Required: true, Path: true, Target: true, Doc: "The file."}, {
			Name: "content", Type: action.Any &^ action.Nullable, Required: true, Exported: true,
			Doc: "Text or bytes, written exactly. A list or dict is written in the format that the extension names, or else as JSON.",
		},
			{Name: "format", Type: action.String, Doc: `"csv", "tsv", "xlsx", "json", "jsonl" or "yaml", to override the extension.`},
			{Name: "columns", Type: action.List, Doc: "The header of a CSV, TSV or .xlsx file. By default it is the keys of the rows."},
			tabular.FormulasParam},
		Fields: paths("The file, in a list."), Check: checkWrite, Run: runWrite,
	}, {
		Name: "file.read", Uncached: true, Doc: "Reads a file. The output is its content when the step runs.",
		Params: []action.Param{{Name: "path", Type: pathsType, Required: true, Path: true, Read: true, Doc: "A file, or a list of files to concatenate."}},
		Fields: paths("The files."), Output: true, Run: runRead,
	}, {
		Name: "file.glob", Uncached: true, Doc: "Lists the paths that match a pattern when the step runs.",
		Params: []action.Param{{
			Name: "pattern", Type: action.String, Required: true, Pattern: true, Doc: "A pattern with *, ?, [a-z], {a,b} or **, as in bash.",
		}},
		Fields: paths("The matches, sorted."), Run: runGlob,
	}}
}

func newPathsField(paths ...string) value.Dict {
	return value.Dict{{Key: "paths", Value: value.Strings(paths)}}
}

func resolvePaths(attempt *action.Attempt, argument string) ([]string, error) {
	paths, err := attempt.Args.Texts(argument)
	for i := 0; err == nil && i < len(paths); i++ {
		paths[i], err = staged.ResolvePath(attempt, argument, paths[i])
	}
	return paths, err
}

func hasWildcard(attempt *action.Attempt, path string) bool {
	return strings.ContainsAny(strings.TrimPrefix(path, attempt.Workdir), "*?[")
}

// wrapStatError replaces a not-exist err for path with a message that has a hint for glob patterns.
func wrapStatError(attempt *action.Attempt, path string, err error) error {
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case hasWildcard(attempt, path):
		return fmt.Errorf("%s does not exist; paths are literal, so expand a pattern with file.glob() and pass its .paths", path)
	}
	return fmt.Errorf("%s does not exist", path)
}

// streamFile copies path to destination in chunks, checking ctx and recording a heartbeat before each.
func streamFile(ctx context.Context, attempt *action.Attempt, destination io.Writer, path string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	for ctx.Err() == nil {
		attempt.RecordHeartbeat()
		if _, err := io.CopyN(destination, source, 8<<20); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// runRead copies the content, because a later step may change or delete the file.
func runRead(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	paths, err := resolvePaths(attempt, "path")
	if err != nil {
		return nil, err
	}
	output := &lastByteWriter{Writer: attempt.Output()}
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, wrapStatError(attempt, path, err)
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a file; list a directory with file.glob()", path)
		}
		if err := streamFile(ctx, attempt, output, path); err != nil {
			return nil, err
		}
		// The last byte is 0 for an empty output, and in UTF-16.
		if i < len(paths)-1 && hasRowPerLine(path) && !strings.ContainsRune("\n\r\x00", rune(output.last)) {
			if _, err := io.WriteString(output, "\n"); err != nil {
				return nil, err
			}
		}
	}
	return newPathsField(paths...), nil
}

func hasRowPerLine(path string) bool {
	return slices.Contains([]string{"csv", "tsv", "jsonl"}, formatByExtension[getExtension(path)])
}

// lastByteWriter records the last byte that it has written.
type lastByteWriter struct {
	io.Writer
	last byte
}

func (w *lastByteWriter) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.last = data[len(data)-1]
	}
	return w.Writer.Write(data)
}

func runGlob(_ context.Context, attempt *action.Attempt) (value.Dict, error) {
	pattern := attempt.Args.String("pattern")
	if _, err := staged.ResolvePath(attempt, "pattern", pattern); err != nil {
		return nil, err
	}
	matches, err := artifact.Glob(attempt.Workdir, attempt.Args.Get("pattern"))
	if err != nil {
		return nil, fmt.Errorf("cannot expand %q: %w", pattern, err)
	}
	return value.Dict{{Key: "paths", Value: matches}}, nil
}
