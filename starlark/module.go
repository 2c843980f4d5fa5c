package starlark

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

type module struct {
	lang.File
	path string
	// globals is nil until the file has been evaluated.
	globals starlark.StringDict
}

// executeLoad implements the load statement.
func executeLoad(thread *starlark.Thread, name string) (_ starlark.StringDict, err error) {
	defer func() { err = lang.WrapLoadError(err) }()
	e := getScope(thread).evaluation
	if lib, file := splitLibraryPath(name); lib != "" && file == "" {
		return nil, lang.NewError("a load names one file of a library, as in @"+lib+"/FILE.star", "to list them: ruflo doc @"+lib)
	}
	path, err := e.resolveLoadPath(getLimitedThread(thread).ctx, e.loadStack[len(e.loadStack)-1].path, name)
	if err != nil {
		return nil, err
	}
	m, err := e.importModule(thread, path)
	if err != nil {
		return nil, err
	}
	return m.globals, nil
}

func (e *evaluation) importModule(thread *starlark.Thread, path string) (*module, error) {
	if m := e.modules[path]; m != nil {
		if index := slices.Index(e.loadStack, m); index >= 0 {
			return nil, newLoadCycleError(e.loadStack[index:])
		}
		return m, nil
	}
	content, err := e.readText(path)
	if err != nil {
		return nil, err
	}
	m := e.reusableModules[path]
	if m == nil || m.Text != content {
		m = &module{path: path, Name: formatPath(e.request.DisplayDir, path), Text: content}
	}
	m.globals = nil
	e.modules[path], e.modulesByName[m.Name] = m, m
	e.addLibraryScripts(m)
	if m.Program == nil {
		if err := m.Compile(e.predeclared); err != nil {
			return nil, err
		}
	}
	e.loadStack = append(e.loadStack, m)
	globals, err := m.Program.Init(thread, e.predeclared)
	e.loadStack = e.loadStack[:len(e.loadStack)-1]
	if err != nil {
		return nil, err
	}
	m.globals = globals
	if len(e.loadStack) > 0 {
		for name, v := range globals {
			if _, err := e.top.summarizeValue(v, 0); err != nil {
				return nil, fmt.Errorf("%s in %s: %w", name, m.Name, err)
			}
		}
	}
	return m, nil
}

func newLoadCycleError(cycle []*module) error {
	var path strings.Builder
	for _, m := range cycle {
		path.WriteString(m.Name + " -> ")
	}
	return lang.NewError("these files load each other: "+path.String()+cycle[0].Name, "move the shared definitions to a separate file")
}

// formatPath returns path relative to dir, by default the working directory, if that is shorter.
func formatPath(dir, path string) string {
	if dir == "" {
		dir, _ = os.Getwd() // on error, Rel fails and path is returned
	}
	if relative, err := filepath.Rel(dir, path); err == nil && len(relative) < len(path) {
		return relative
	}
	return path
}

// readText returns the source at path, decoded by its byte order mark and with LF line endings.
func (e *evaluation) readText(path string) (string, error) {
	content, known := e.sources[path]
	if !known {
		var err error
		if content, err = e.fetchSource(path); err != nil {
			return "", err
		}
		e.sources[path] = content
		e.flow.Inputs.Sources = append(e.flow.Inputs.Sources, engine.Source{Path: path, Content: content})
	}
	return lang.DecodeSource(content)
}

// fetchSource returns the recorded content of path if there is one, and otherwise reads it from its library or the file system.
func (e *evaluation) fetchSource(path string) (content []byte, err error) {
	if content, pinned := e.recorded.sources[path]; pinned {
		return content, nil
	}
	if text, isOpen := e.request.UnsavedFiles[path]; isOpen {
		return []byte(text), nil
	}
	name, file := splitLibraryPath(path)
	if name == "" {
		return readSource(e.request.DisplayDir, path)
	}
	err = e.withLibrary(name, func(files fs.FS) (err error) {
		content, err = readSourceIn(files, file, path)
		return err
	})
	return content, err
}

func readSource(baseDir, path string) ([]byte, error) {
	return readSourceIn(os.DirFS(filepath.Dir(path)), filepath.Base(path), formatPath(baseDir, path))
}

// readSourceIn reads name from files. displayName is its name in error messages.
func readSourceIn(files fs.FS, name, displayName string) ([]byte, error) {
	content, err := readUpToLimit(files.Open(name))
	if err == nil && len(content) > maxSourceBytes {
		return nil, lang.NewError(displayName+" is larger than the limit of 16 MB for a source file", "read large data in a step")
	}
	var failure *fs.PathError
	if !errors.As(err, &failure) {
		return content, err
	}
	message := fmt.Sprintf("cannot read %s: %v", displayName, failure.Err)
	if strings.ContainsAny(filepath.Base(name), "*?[") {
		return nil, lang.NewError(message, "paths are literal; glob() expands a pattern")
	}
	var siblings []string
	entries, _ := fs.ReadDir(files, filepath.Dir(name)) // an error only omits the suggestion
	for _, entry := range entries {
		siblings = append(siblings, entry.Name())
	}
	if slices.Contains(siblings, filepath.Base(name)+".star") {
		message += "; did you mean " + displayName + ".star?"
	} else if errors.Is(err, fs.ErrNotExist) {
		message += lang.FormatSuggestion(filepath.Base(name), siblings)
	}
	return nil, errors.New(message)
}

// readUpToLimit accepts the results of an Open call and reads at most maxSourceBytes+1 bytes.
func readUpToLimit(file fs.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxSourceBytes+1))
	return content, errors.Join(err, file.Close())
}
