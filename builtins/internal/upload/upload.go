// Package upload resolves the local files that an action sends to a server.
package upload

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"os"
	"path/filepath"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type File struct {
	// Name is the file name that the recipient sees.
	Name string
	// Path is absolute after Stat.
	Path string
	// Size is set by Stat.
	Size int64
}

func (f File) ContentType() string {
	return cmp.Or(mime.TypeByExtension(filepath.Ext(f.Name)), "application/octet-stream")
}

// Parse reads a path, a list of paths, or a dict from file name to path. It skips references, so it also validates
// arguments at evaluation. Errors refer to val as argument.
func Parse(argument string, val value.Value) (files []File, err error) {
	entries, isDict := val.(value.Dict)
	if !isDict {
		for _, item := range value.WrapInList(val) {
			entries = append(entries, value.Entry{Value: item})
		}
	}
	for _, entry := range entries {
		if !action.String.Accepts(entry.Value) {
			return nil, action.Permanent(fmt.Errorf(
				"%s must be a path, a list of paths or a dict from file name to path, but contains a value of type %s", argument, entry.Value.Type()))
		}
		if path, isString := entry.Value.(value.String); isString {
			files = append(files, File{Name: cmp.Or(entry.Key, filepath.Base(string(path))), Path: string(path)})
		}
	}
	return files, nil
}

// Stat is Parse for a resolved value. It also verifies that each path is a regular file.
func Stat(attempt *action.Attempt, argument string, value value.Value) ([]File, error) {
	files, err := Parse(argument, value)
	if err != nil {
		return nil, err
	}
	for i := range files {
		path, err := staged.ResolvePath(attempt, argument, files[i].Path)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s %s: %w", argument, path, errors.Unwrap(err))
		}
		if !info.Mode().IsRegular() {
			return nil, action.Permanent(fmt.Errorf("%s %s is not a regular file", argument, path))
		}
		files[i].Path, files[i].Size = path, info.Size()
	}
	return files, nil
}
