package starlark

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/library"
	"github.com/ruflo-engine/ruflo/starlark/std"
)

// A library file has the path "@name/file" on every machine. Every other search result is recorded in
// Inputs.ResolvedPaths, so that a pinned evaluation needs no file system, RUFLO_PATH or cache.

// splitLibraryPath splits "@name/file". name is empty for a file system path.
func splitLibraryPath(path string) (name, file string) {
	if rest, inLibrary := strings.CutPrefix(path, "@"); inLibrary {
		name, file, _ = strings.Cut(rest, "/")
	}
	return name, file
}

// resolveLoadPath returns the path of load(name) in the file at path from.
func (e *evaluation) resolveLoadPath(ctx context.Context, from, name string) (string, error) {
	lib, file := splitLibraryPath(name)
	if currentLibrary, _ := splitLibraryPath(from); lib == "" && currentLibrary != "" {
		return resolveLibraryPath(from, name)
	} else if lib == "" {
		return e.searchModule(filepath.Dir(from), name)
	}
	path, err := resolveLibraryPath("@"+lib+"/", file)
	if err != nil || lib == library.Standard {
		return path, err
	}
	return path, e.openLibrary(ctx, lib, path)
}

func resolveLibraryPath(from, name string) (string, error) {
	lib, file := splitLibraryPath(from)
	inside := host.Resolve(filepath.Dir(file), name)
	if !filepath.IsLocal(inside) {
		return "", lang.NewError(fmt.Sprintf("%s is outside the library @%s", name, lib),
			"a library loads its own files by relative paths, and another library's as @name/file.star")
	}
	return "@" + lib + "/" + inside, nil
}

// searchModule looks for name in dir, then in each directory of RUFLO_PATH.
func (e *evaluation) searchModule(dir, name string) (string, error) {
	localPath := host.Resolve(dir, name)
	if _, pinned := e.recorded.sources[localPath]; pinned || filepath.IsAbs(name) {
		return localPath, nil
	}
	key := "load " + name
	if _, recorded := e.recorded.resolvedPaths.Lookup(key); !recorded && !isMissing(localPath) {
		return localPath, nil
	}
	return e.resolveRecordedPath(key, func() (string, error) {
		// e.environment is not used, because tests replace it.
		environment, err := secret.ReadEnvironment(filepath.Dir(e.request.File))
		if err != nil {
			return "", err
		}
		return searchDirectories(listSearchDirectories(environment), localPath, name)
	})
}

func listSearchDirectories(environment secret.Environment) (directories []string) {
	list, _ := environment.Lookup("RUFLO_PATH")
	for _, directory := range filepath.SplitList(list) {
		if directory != "" {
			directories = append(directories, environment.ResolvePath("RUFLO_PATH", directory))
		}
	}
	return directories
}

func searchDirectories(directories []string, localPath, name string) (string, error) {
	for _, directory := range directories {
		if path := filepath.Join(directory, name); !isMissing(path) {
			return path, nil
		}
	}
	if len(directories) == 0 {
		return localPath, nil // reading the path reports the error
	}
	_, err := readSource("", localPath)
	return "", lang.NewError(fmt.Sprint(err), "it is not in the directories of RUFLO_PATH either: "+strings.Join(directories, ", "))
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// resolveRecordedPath records the result of resolve under key. A pinned evaluation reuses the recorded path.
func (e *evaluation) resolveRecordedPath(key string, resolve func() (string, error)) (string, error) {
	found, err := readRecordedInput(&e.flow.Inputs.ResolvedPaths, e.recorded.resolvedPaths, key, func() (value.Value, error) {
		path, err := resolve()
		return value.String(path), err
	})
	path, _ := found.(value.String)
	return string(path), err
}

// openLibrary fetches the git library name if reading path requires it. A pinned evaluation
// keeps the recorded directory, which is part of its fingerprints.
func (e *evaluation) openLibrary(ctx context.Context, name, path string) error {
	if e.libraryDirs[name] != "" {
		return nil
	}
	lock, pin, err := e.findPin(name)
	if err != nil {
		return err
	}
	dir, err := e.resolveRecordedPath("@"+name, pin.Dir)
	if err != nil {
		return err
	}
	putLazily(&e.libraryDirs, name, dir)
	_, pinned := e.recorded.sources[path]
	if pinned && !e.runsScriptsFromCache(pin, dir) {
		return nil
	}
	err = lock.Fetch(ctx, pin, func() {
		if e.request.Print != nil {
			e.request.Print(fmt.Sprintf("fetching @%s from %s", name, pin.URL))
		}
	})
	// A pinned run continues without the cached copy; only a step that needs its files fails.
	if err != nil && (!pinned || errors.Is(err, library.ErrMismatch)) {
		return fmt.Errorf("@%s: %w", name, err)
	}
	return nil
}

// runsScriptsFromCache reports whether a pinned run's steps use files in dir, and dir is the
// local cache. A cluster worker receives uploaded scripts instead.
func (e *evaluation) runsScriptsFromCache(pin library.Pin, dir string) bool {
	local, err := pin.Dir()
	return err == nil && dir == local && e.request.Scripts == nil && slices.Contains(e.request.Recorded.Scripts, dir)
}

// addLibraryScripts adds the directory of m's git library to the flow's scripts if m may
// call here(), which a function step does only at run time.
func (e *evaluation) addLibraryScripts(m *module) {
	if name, _ := splitLibraryPath(m.path); e.libraryDirs[name] != "" && strings.Contains(m.Text, "here(") {
		e.top.appendUnique(&e.flow.Inputs.Scripts, "script", e.libraryDirs[name])
	}
}

func (e *evaluation) findPin(name string) (*library.Lock, library.Pin, error) {
	path, err := e.resolveRecordedPath(library.LockName, func() (string, error) { return host.FindLockFile(filepath.Dir(e.request.File)), nil })
	hint := fmt.Sprintf("add it with: ruflo lib add %s URL[@REF]", name)
	if err == nil && path == "" {
		err = lang.NewError(fmt.Sprintf("there is no library @%s, as there is no %s in the flow's directory or its ancestors%s",
			name, library.LockName, lang.FormatSuggestion(name, []string{library.Standard})), hint)
	}
	if err != nil {
		return nil, library.Pin{}, err
	}
	text, err := e.readText(path)
	if err != nil {
		return nil, library.Pin{}, err
	}
	lock, err := library.ParseLock(path, []byte(text))
	if err != nil {
		return nil, library.Pin{}, err
	}
	pin, known := lock.Libraries[name]
	if !known {
		names := append(slices.Sorted(maps.Keys(lock.Libraries)), library.Standard)
		err = lang.NewError(fmt.Sprintf("there is no library @%s in %s%s", name, formatPath(e.request.DisplayDir, path), lang.FormatSuggestion(name, names)), hint)
	}
	return lock, pin, err
}

// withLibrary calls use with the files of the library name. Symbolic links cannot escape its root.
func (e *evaluation) withLibrary(name string, use func(fs.FS) error) error {
	if name == library.Standard {
		return use(std.Files)
	}
	root, err := os.OpenRoot(e.libraryDirs[name])
	if err != nil {
		return err
	}
	return errors.Join(use(root.FS()), root.Close())
}

// resolveRelativePath returns the file system path of name, which is relative to the source file from.
func (e *evaluation) resolveRelativePath(from, name string) (string, error) {
	lib, _ := splitLibraryPath(from)
	if lib == "" {
		return host.Resolve(filepath.Dir(from), name), nil
	}
	path, err := resolveLibraryPath(from, name)
	_, file := splitLibraryPath(path)
	return filepath.Join(e.libraryDirs[lib], file), err
}

// findUserPosition returns the position of the innermost call outside any library, or else that of c.
func (c Call) findUserPosition() lang.Position {
	for depth := 1; depth < c.thread.CallStackDepth(); depth++ {
		position := lang.PositionOf(c.thread.CallFrame(depth).Pos)
		if m := c.modulesByName[position.File]; m != nil && !strings.HasPrefix(m.path, "@") {
			return position
		}
	}
	return c.position()
}
