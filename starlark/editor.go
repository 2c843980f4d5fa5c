package starlark

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// ReadModule returns the file that load(name) in request.File resolves to. Its path is absolute, except for a file of
// @std. It evaluates nothing.
func ReadModule(ctx context.Context, request engine.LoadRequest, name string) (path, text string, err error) {
	e := newEvaluation(nil, request)
	if path, err = e.resolveLoadPath(ctx, request.File, name); err != nil {
		return "", "", err
	}
	text, err = e.readText(path)
	if lib, file := splitLibraryPath(path); e.libraryDirs[lib] != "" {
		path = filepath.Join(e.libraryDirs[lib], file)
	}
	return path, text, err
}

// ListPredeclared returns the public predeclared names, including extraBuiltins, each with its members if it is a module.
func ListPredeclared(actions []*action.Definition, extraBuiltins []Builtin) map[string][]string {
	sandbox := NewSandbox(actions, engine.LoadRequest{}, nil, nil)
	sandbox.Declare(extraBuiltins)
	values := maps.Clone(starlark.Universe)
	maps.Copy(values, sandbox.e.predeclared)
	names := map[string][]string{}
	for name, v := range values {
		if strings.HasPrefix(name, lang.HiddenPrefix) || strings.HasPrefix(name, "_") {
			continue
		}
		names[name] = nil
		if module, hasMembers := v.(starlark.HasAttrs); hasMembers {
			names[name] = module.AttrNames()
		}
	}
	return names
}

// ListFieldHelp returns the fields of a step that runs any of definitions.
func ListFieldHelp(definitions ...*action.Definition) (fields []Term) {
	docs := map[string]string{
		"output": "The step's output as text.", "lines": "The lines of the step's output.", "json": "The step's output, parsed as JSON.",
		"output_file": "The path of a file with the exact bytes of the step's output.",
		"status":      "The step's final status.", "ok": "True if the step succeeded.", "error": "The step's error message.",
		"attempts": "The number of attempts.", "dir": "The step's own directory, for the files that it produces.",
	}
	for _, definition := range slices.Backward(definitions) {
		for _, field := range definition.Fields {
			docs[field.Name] = field.Doc
		}
	}
	for _, name := range listResultFields(definitions...) {
		fields = append(fields, Term{name, docs[name]})
	}
	return fields
}
