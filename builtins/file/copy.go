package file

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/staged"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func runCopy(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	sources, err := resolvePaths(attempt, "src")
	if err != nil {
		return nil, err
	}
	// A symbolic link in src is followed; one inside a directory is copied as a link.
	pairs, err := planTransfer(attempt, sources, os.Stat, false)
	if err != nil {
		return nil, err
	}
	return runTransfer(ctx, attempt, pairs, (*transfer).copy)
}

func (t *transfer) copy(p pair) error {
	t.dirtyDirs[filepath.Dir(p.target)] = true
	switch mode := p.info.Mode(); {
	case mode.IsRegular():
		return t.copyFile(p)
	case mode.IsDir():
		return t.copyDir(p)
	case mode&fs.ModeSymlink != 0:
		return t.copyLink(p)
	}
	return action.Permanent(fmt.Errorf("%s is a device, pipe or socket, and cannot be copied", p.source))
}

func (t *transfer) copyFile(p pair) error {
	mode, isArtifact := p.info.Mode(), t.attempt.IsEngineArtifact(p.source)
	if isArtifact {
		mode = 0o666
	}
	file, err := staged.Create(t.attempt, p.target, mode)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := streamFile(t.ctx, t.attempt, file.File, p.source); err != nil {
		return err
	}
	if !isArtifact {
		copyAttributes(file.Name(), p.info)
	}
	t.dirtyDirs[file.Dir()] = true
	return file.Commit()
}

func (t *transfer) copyDir(p pair) error {
	existed, mode, isArtifact := isDir(p.target), p.info.Mode().Perm(), t.attempt.IsEngineArtifact(p.source)
	if isArtifact {
		mode = 0o777
	}
	if !existed {
		// The copy has the source's permissions, plus the owner's while its entries are copied.
		if err := os.Mkdir(p.target, mode|0o700); err != nil && !isDir(p.target) {
			return err
		}
	}
	if err := t.forEachEntry(p, (*transfer).copy); err != nil {
		return err
	}
	if !existed && !isArtifact {
		copyAttributes(p.target, p.info)
	}
	return nil
}

func (t *transfer) copyLink(p pair) error {
	destination, err := os.Readlink(p.source)
	if err != nil {
		return err
	}
	temporary := staged.PrepareTemporaryPath(t.attempt, p.target)
	if err := os.Symlink(destination, temporary); err != nil {
		return err
	}
	if err = os.Rename(temporary, p.target); err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

// copyAttributes copies the mode and modification time of original to path, without set-user-ID because the owner
// differs. It ignores errors, because some file systems support neither.
func copyAttributes(path string, original fs.FileInfo) {
	mode := original.Mode()
	if !mode.IsDir() {
		mode = mode.Perm()
	}
	_ = os.Chmod(path, mode)
	_ = os.Chtimes(path, time.Time{}, original.ModTime())
}
