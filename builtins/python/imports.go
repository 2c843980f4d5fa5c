package python

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/builtins/process"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
)

//go:embed sitecustomize.py
var importHook []byte

// traceImports makes command report the local modules that it imports. Call
// finish after the command has ended, to add them to the attempt's dependencies.
func traceImports(attempt *action.Attempt, command *process.Command) (finish func() error, err error) {
	dir, err := attempt.MakeTempDir()
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "sitecustomize.py"), importHook, 0o600)
	}
	if err != nil {
		return nil, err
	}
	command.Setenv("PYTHONPATH", strings.TrimSuffix(dir+":"+command.Getenv("PYTHONPATH"), ":"))
	return func() error {
		list, err := os.ReadFile(filepath.Join(dir, "imports"))
		paths := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
		slices.Sort(paths)
		attempt.AddImports(slices.Compact(paths))
		return errors.Join(host.IgnoreNotExist(err), os.RemoveAll(dir))
	}, nil
}
