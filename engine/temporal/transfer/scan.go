package transfer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// fileVersion changes whenever a file is written. It is zero for a path that does not exist.
type fileVersion struct {
	mode           fs.FileMode
	size, modified int64
}

// statVersion follows a symbolic link to a regular file, and with followDirectory, also one to a directory.
func statVersion(path string, followDirectory bool) (fileVersion, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fileVersion{}, nil
	} else if err != nil {
		return fileVersion{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err := os.Stat(path); err == nil && (target.Mode().IsRegular() || followDirectory) {
			info = target
		}
	}
	if info.IsDir() {
		return fileVersion{mode: info.Mode()}, nil
	}
	return fileVersion{info.Mode(), info.Size(), info.ModTime().UnixNano()}, nil
}

func (v fileVersion) exists() bool { return v != fileVersion{} }

// walkVersions calls visit for root and each file, directory and symbolic link
// below it, parents first. visit returns fs.SkipDir to omit a directory's content.
func walkVersions(root string, visit func(path string, version fileVersion) error) error {
	var walk func(path string) error
	walk = func(path string) error {
		version, err := statVersion(path, path == root)
		if err != nil || !version.exists() || version.mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		if err := visit(path, version); errors.Is(err, fs.SkipDir) {
			return nil
		} else if err != nil || !version.mode.IsDir() {
			return err
		}
		children, err := os.ReadDir(path)
		for i := 0; i < len(children) && err == nil; i++ {
			if children[i].Name() != host.WorkspaceName {
				err = walk(filepath.Join(path, children[i].Name()))
			}
		}
		return err
	}
	return walk(root)
}

// readContent identifies what is at path, hashing it if it is a regular file.
func readContent(path string, version fileVersion) (content cluster.Content, err error) {
	switch {
	case !version.exists():
	case version.mode.IsDir():
		content.Directory = true
	case version.mode.IsRegular():
		content.Executable = version.mode&0o100 != 0
		file, err := artifact.HashFile(context.Background(), path)
		content.SHA256 = file.SHA256
		return content, err
	default:
		content.LinkTarget, err = os.Readlink(path)
	}
	return content, err
}

// VisitChunks overlaps its chunks, so that a search finds a path or secret at a chunk boundary.
const chunkBytes, overlapBytes = 1 << 20, 64 << 10

func VisitChunks(path string, size int64, yield func([]byte) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return true // the upload reports it
	}
	defer func() { _ = file.Close() }()
	chunk := make([]byte, min(size, chunkBytes+overlapBytes))
	for offset := int64(0); offset < size; offset += chunkBytes {
		if n, _ := file.ReadAt(chunk, offset); !yield(chunk[:n]) {
			return false
		}
	}
	return true
}

func IsFileNameChar(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '.' || c == '_' || c == '-'
}
