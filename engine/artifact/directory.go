package artifact

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// PrivateDir contains the files of sensitive steps until Directory.Close.
const PrivateDir = ".private"

type Directory struct {
	Root string
	// Private is this instance's subdirectory of PrivateDir, relative to Root.
	Private       string
	syncAncestors func() error

	mu sync.Mutex
	// empty contains the empty, unreferenced attempt directories. They exist until Close, for background processes.
	empty map[string]bool
	// reusable lists those in empty that no background process can write to.
	reusable []string
}

func NewDirectory(root string) *Directory {
	d := &Directory{Root: root, Private: filepath.Join(PrivateDir, GenerateName()), empty: map[string]bool{}}
	d.syncAncestors = sync.OnceValue(func() error {
		parent := filepath.Dir(root)
		return host.Sync(parent, filepath.Dir(parent))
	})
	return d
}

func GenerateName() string { return strconv.FormatUint(rand.Uint64()>>13, 36) }

// GenerateStem returns a prefix for an attempt's file names. It is unique even for similar step names and across runs.
func GenerateStem(step string, attempt int) string {
	return SanitizeName(step) + "-" + strconv.Itoa(attempt) + "-" + GenerateName()
}

// SanitizeName returns the end of step, with each non-alphanumeric character replaced by an underscore.
func SanitizeName(step string) string {
	const maxLength = 40
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, step[max(len(step)-maxLength, 0):])
}

func (d *Directory) Resolve(name string) string { return host.Resolve(d.Root, name) }

// MakeDir creates a private directory and its parents, with one system call if they exist.
func MakeDir(path string) error {
	if err := syscall.Mkdir(path, 0o700); err == nil {
		return nil
	}
	return os.MkdirAll(path, 0o700)
}

// Create opens name for writing, and creates its parent directory if necessary.
func (d *Directory) Create(name string) (*os.File, error) {
	path := d.Resolve(name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, selectFileMode(name))
	if errors.Is(err, fs.ErrNotExist) {
		if err = MakeDir(filepath.Dir(path)); err == nil {
			file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, selectFileMode(name))
		}
	}
	return file, err
}

// Sync syncs paths, Root and the parent directories of Root.
func (d *Directory) Sync(paths ...string) error {
	return errors.Join(host.Sync(paths...), host.Sync(d.Root), d.syncAncestors())
}

// MarkEmpty schedules the empty directory name for removal. reusable is true if no process can write to it.
func (d *Directory) MarkEmpty(name string, reusable bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.empty[name] = true; reusable {
		d.reusable = append(d.reusable, name)
	}
}

// Retain prevents the removal or reuse of the directory name.
func (d *Directory) Retain(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.empty, name)
}

// MakeOrReuseDir renames a reusable directory if there is one, because mkdir and rmdir cost a fifth of a process start.
func (d *Directory) MakeOrReuseDir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.reusable) > 0 {
		name := d.reusable[len(d.reusable)-1]
		d.reusable = d.reusable[:len(d.reusable)-1]
		if d.empty[name] && syscall.Rename(d.Resolve(name), path) == nil {
			delete(d.empty, name)
			return nil
		}
	}
	if os.Mkdir(path, 0o777) == nil {
		return nil
	}
	return errors.Join(MakeDir(filepath.Dir(path)), os.MkdirAll(path, 0o777))
}

// Close removes the private files and the empty directories.
func (d *Directory) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	const maxGoroutines = 32
	var removals sync.WaitGroup
	for names := range slices.Chunk(slices.Collect(maps.Keys(d.empty)), len(d.empty)/maxGoroutines+8) {
		removals.Add(len(names))
		go func() {
			for _, name := range names {
				removeIfEmpty(d.Resolve(name), removals.Done)
			}
		}()
	}
	removals.Wait()
	clear(d.empty)
	if syscall.Access(d.Resolve(d.Private), 0) != nil {
		return nil
	}
	err := os.RemoveAll(d.Resolve(d.Private))
	_ = syscall.Rmdir(d.Resolve(PrivateDir)) // fails if another worker uses it
	return err
}

// removeIfEmpty keeps path open during rmdir, so that its block is freed outside the parent's lock and removals run in parallel.
// It calls onRemoved before that block is freed, which may wait for the disk.
func removeIfEmpty(path string, onRemoved func()) {
	if fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0); err == nil {
		defer func() { _ = syscall.Close(fd) }()
		_ = syscall.Rmdir(path) // fails if a background process has written to it
	}
	onRemoved()
}

// selectFileMode returns the mode for the artifact file name. Root is private, so the mode affects only copies of the file.
func selectFileMode(name string) fs.FileMode {
	if strings.Contains("/"+name, "/"+PrivateDir+"/") {
		return 0o600
	}
	return 0o666
}
