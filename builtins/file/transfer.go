package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// A pair is a source path and its target path.
type pair struct {
	source, target string
	// info is nil for a source that an earlier attempt has moved.
	info fs.FileInfo
}

// A transfer is one attempt at a copy or a move.
type transfer struct {
	ctx     context.Context
	attempt *action.Attempt
	// dirtyDirs contains the directories whose entries are not yet synced.
	dirtyDirs map[string]bool
}

// planTransfer pairs each source with its target, and changes no file. It examines each source with stat. If
// allowMissing is true, a missing source is treated as already moved.
func planTransfer(attempt *action.Attempt, sources []string, stat func(string) (fs.FileInfo, error), allowMissing bool) ([]pair, error) {
	dst, err := staged.ResolvePath(attempt, "dst", attempt.Args.String("dst"))
	if err != nil {
		return nil, err
	}
	_, isList := attempt.Args.Get("src").(value.List)
	isDirTarget := isList || strings.HasSuffix(attempt.Args.String("dst"), "/")
	pairs, sourceByTarget := make([]pair, len(sources)), map[string]string{}
	for i, source := range sources {
		info, err := stat(source)
		if err != nil && (!allowMissing || !errors.Is(err, fs.ErrNotExist)) {
			return nil, wrapStatError(attempt, source, err)
		}
		p := pair{source, dst, info}
		// A directory is not nested in an existing dst by default, so that a second run has the same result.
		if isDirTarget || isDir(dst) && info != nil && !info.IsDir() {
			p.target = filepath.Join(dst, filepath.Base(source))
		}
		if other, isDuplicate := sourceByTarget[p.target]; isDuplicate {
			return nil, action.Permanent(fmt.Errorf("%s and %s would both become %s", other, source, p.target))
		}
		if err := p.check(); err != nil {
			return nil, action.Permanent(err)
		}
		pairs[i], sourceByTarget[p.target] = p, source
	}
	return pairs, nil
}

func (p pair) check() error {
	if p.info == nil {
		return nil
	}
	source, sourceErr := os.Stat(p.source)
	if target, err := os.Stat(p.target); err == nil && sourceErr == nil && os.SameFile(source, target) {
		return fmt.Errorf("%s and %s are the same file", p.source, p.target)
	}
	if p.info.IsDir() && isAncestor(p.info, p.target) {
		return fmt.Errorf("%s cannot be copied or moved inside itself, to %s", p.source, p.target)
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isAncestor reports whether entry is path or one of its ancestors, before or after resolving symbolic links.
func isAncestor(entry fs.FileInfo, path string) bool {
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && os.SameFile(entry, info) {
			return true
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved != path && isAncestor(entry, resolved) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// runTransfer processes each pair and syncs the directories that changed.
func runTransfer(ctx context.Context, attempt *action.Attempt, pairs []pair, process func(*transfer, pair) error) (value.Dict, error) {
	t := &transfer{ctx, attempt, map[string]bool{}}
	targets := make([]string, len(pairs))
	for i, p := range pairs {
		if err := staged.MakeDir(filepath.Dir(p.target)); err != nil {
			return nil, err
		}
		if err := process(t, p); err != nil {
			return nil, err
		}
		targets[i] = p.target
	}
	return newPathsField(targets...), t.sync()
}

func (t *transfer) sync() error {
	for dir := range t.dirtyDirs {
		if err := host.SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	clear(t.dirtyDirs)
	return nil
}

// forEachEntry calls process for each entry of dir.source.
func (t *transfer) forEachEntry(dir pair, process func(*transfer, pair) error) error {
	entries, err := os.ReadDir(dir.source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil {
			err = context.Cause(t.ctx)
		}
		if err == nil {
			err = process(t, pair{filepath.Join(dir.source, entry.Name()), filepath.Join(dir.target, entry.Name()), info})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func runMove(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	sources, err := resolveRemovablePaths(attempt, "src")
	if err != nil {
		return nil, err
	}
	// A missing source is treated as moved only if an earlier attempt of this step wrote the marker file. The marker
	// contains the first target, and is stored next to the attempt directories.
	dir, err := attempt.Dir()
	if err != nil {
		return nil, err
	}
	markerPath := filepath.Join(filepath.Dir(dir), "move-"+engine.Digest(value.AppendStored([]byte(attempt.Key), value.Dict(attempt.Args))))
	recordedTarget, err := os.ReadFile(markerPath)
	hasStarted := err == nil
	pairs, err := planTransfer(attempt, sources, os.Lstat, hasStarted)
	if err != nil {
		return nil, err
	}
	if len(pairs) == 1 && pairs[0].info == nil {
		pairs[0].target = string(recordedTarget)
	} else if len(pairs) > 0 && !hasStarted {
		err := replaceFile(attempt, markerPath, func(out io.Writer) error {
			_, err := io.WriteString(out, pairs[0].target)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return runTransfer(ctx, attempt, pairs, (*transfer).move)
}

func (t *transfer) move(p pair) error {
	existing, err := os.Stat(p.target)
	switch {
	case p.info == nil && err != nil:
		return wrapStatError(t.attempt, p.source, err)
	case p.info == nil:
		return nil
	case err != nil:
	case existing.IsDir() && p.info.IsDir():
		if err := t.forEachEntry(p, (*transfer).move); err != nil {
			return err
		}
		t.dirtyDirs[filepath.Dir(p.source)] = true
		return os.Remove(p.source)
	case !existing.Mode().IsRegular() || p.info.IsDir():
		return action.Permanent(fmt.Errorf("%s cannot replace %s, which has a different file type", p.source, p.target))
	case os.SameFile(existing, p.info): // a rename would do nothing, or create a self-referential link
		return action.Permanent(fmt.Errorf("%s and %s are the same file", p.source, p.target))
	}
	if err = os.Rename(p.source, p.target); errors.Is(err, syscall.EXDEV) {
		err = t.moveByCopy(p)
	}
	t.dirtyDirs[filepath.Dir(p.source)], t.dirtyDirs[filepath.Dir(p.target)] = true, true
	return err
}

// moveByCopy removes p.source only after its copy is synced.
func (t *transfer) moveByCopy(p pair) error {
	if err := t.copy(p); err != nil {
		return err
	}
	if err := t.sync(); err != nil {
		return err
	}
	return os.RemoveAll(p.source)
}
