package artifact

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// Tree lists the files at or below a path, in a fixed order.
type Tree struct {
	// FollowLinks is true if symbolic links to directories are traversed. Skip lists the paths to exclude.
	FollowLinks bool
	Skip        []string

	Files       []engine.Artifact
	Directories []string
	// Irregular is true if the tree contains a link, a special file or an empty directory.
	Irregular bool
	// Executables and EmptyDirectories are the metadata that content hashes do not cover.
	Executables, EmptyDirectories []string

	// versions has an element for each of Files that Add listed.
	versions []Version
	hasLinks bool
}

func (t *Tree) Add(path string) error {
	info, err := statPath(path)
	if err != nil {
		return err
	}
	return t.visit(path, &info, nil)
}

func isDirectory(info *unix.Stat_t) bool { return info.Mode&unix.S_IFMT == unix.S_IFDIR }

func (t *Tree) visit(path string, info *unix.Stat_t, ancestors []Version) error {
	version := newVersion(info)
	if info.Mode&unix.S_IFMT == unix.S_IFREG {
		t.Files, t.versions = append(t.Files, engine.Artifact{Path: path, Size: version.size, Modified: version.modified}), append(t.versions, version)
		if info.Mode&0o100 != 0 {
			t.Executables = append(t.Executables, path)
		}
		return nil
	}
	if !isDirectory(info) || slices.ContainsFunc(ancestors, func(ancestor Version) bool {
		return ancestor.device == version.device && ancestor.inode == version.inode
	}) {
		t.Irregular = true
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	t.Directories = append(t.Directories, path)
	if len(entries) == 0 {
		t.Irregular, t.EmptyDirectories = true, append(t.EmptyDirectories, path)
	}
	ancestors = append(ancestors, version)
	for _, entry := range entries {
		child, link := filepath.Join(path, entry.Name()), entry.Type()&fs.ModeSymlink != 0
		t.Irregular, t.hasLinks = t.Irregular || link, t.hasLinks || link
		childInfo, err := statPath(child)
		switch {
		case err != nil && (link || errors.Is(err, fs.ErrNotExist)):
		case err != nil:
			return err
		case entry.Name() == host.WorkspaceName || slices.Contains(t.Skip, child): // each run modifies the workspace
		case link && isDirectory(&childInfo) && !t.FollowLinks:
		default:
			if err := t.visit(child, &childInfo, ancestors); err != nil {
				return err
			}
		}
	}
	return nil
}

// HasSameVersions reports whether t and other list the same versions of the same files.
func (t *Tree) HasSameVersions(other *Tree) bool {
	return slices.Equal(t.Files, other.Files) && slices.Equal(t.versions, other.versions)
}

// HasRacyFile reports whether a write after listTime might leave the version of one of Files unchanged.
func (t *Tree) HasRacyFile(listTime time.Time) bool {
	return slices.ContainsFunc(t.versions, func(version Version) bool { return version.isRacy(listTime) })
}

// HashAndSync sets the SHA256 of Files, and syncs Files and Directories. It adds the hashes to hashes, which may be nil.
func (t *Tree) HashAndSync(hashes *HashCache) (err error) {
	for i, file := range t.Files {
		if t.Files[i], err = hashes.recordFile(context.Background(), file.Path, true); err != nil {
			return err
		}
	}
	return host.Sync(t.Directories...)
}

// Describe returns one line for each file, with its quoted path relative to root and its hash.
func (t *Tree) Describe(ctx context.Context, root string, hashes *HashCache) (description []byte, err error) {
	for i, file := range t.Files {
		sum, err := hashes.getHash(ctx, file.Path, t.versions[i])
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(file.Path, root)
		description = strconv.AppendQuote(slices.Grow(description, len(name)+2*len(sum)+4), name)
		description = append(hex.AppendEncode(append(description, ' '), sum[:]), '\n')
	}
	return description, nil
}

// IsEmptyDir runs after every process, so it makes fewer system calls than os.ReadDir.
func IsEmptyDir(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer func() { _ = syscall.Close(fd) }()
	var buffer [1024]byte
	for {
		n, err := syscall.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return err == nil
		}
		if _, count, _ := syscall.ParseDirent(buffer[:n], 1, nil); count > 0 {
			return false
		}
	}
}
