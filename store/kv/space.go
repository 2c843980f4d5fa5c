package kv

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	// minFreeBytes must remain free after a write.
	minFreeBytes = 256 << 10
	// reserveBytes is the size of a file that is deleted when the disk is full, so that the database can still be
	// closed, read and pruned.
	reserveBytes = 512 << 10
	reserveName  = "RESERVE"
)

// checkSpace returns ENOSPC unless bytes fit in dir. It precedes Badger's writes, which use memory maps and so
// crash on a full disk.
func checkSpace(dir string, bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if disk.Blocks > 0 && disk.Bavail < uint64(bytes+minFreeBytes)/uint64(disk.Bsize) {
		return syscall.ENOSPC
	}
	return nil
}

// checkSpaceToFlush is like checkSpace, but deletes the reserve file if necessary.
func checkSpaceToFlush(dir string, bytes int64) error {
	if checkSpace(dir, bytes) == nil {
		return nil
	}
	_ = os.Remove(filepath.Join(dir, reserveName)) // it may already be deleted
	return checkSpace(dir, bytes-minFreeBytes/2)
}

// createReserve creates the reserve file if it is missing and there is enough free space.
func createReserve(dir string) {
	if path := filepath.Join(dir, reserveName); !host.Exists(path) && checkSpace(dir, 4*reserveBytes) == nil {
		_ = os.WriteFile(path, make([]byte, reserveBytes), 0o600) // the reserve is optional
	}
}
