package store

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/engine/host"
)

func makePrivateDir(path string) error { return host.MakeDir(path, 0o700) }

// writeFile replaces the private file path atomically and durably, and creates its directory.
func writeFile(path string, content []byte) error {
	if err := makePrivateDir(filepath.Dir(path)); err != nil {
		return err
	}
	return host.WriteFile(path, content, 0o600)
}

// linkFile hard-links from to to. If the file system has no hard links, it copies the file with its mode and
// modification time.
func linkFile(from, to string) error {
	if err := makePrivateDir(filepath.Dir(to)); err != nil {
		return err
	}
	if err := host.IgnoreNotExist(os.Remove(to)); err != nil {
		return err
	}
	if os.Link(from, to) == nil {
		return nil
	}
	return copyFile(from, to)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	file, err := host.CreatePending(filepath.Join(filepath.Dir(to), ".new-"+rand.Text()), to, 0o600)
	if err != nil {
		return err
	}
	defer file.Discard()
	_, err = io.Copy(file, source)
	if err := errors.Join(err, file.Chmod(info.Mode()), os.Chtimes(file.Name(), time.Time{}, info.ModTime())); err != nil {
		return err
	}
	return file.Commit()
}

// removeTree removes path recursively, including directories without write permission.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// measureTree returns the total size of the readable regular files at or below path.
func measureTree(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
