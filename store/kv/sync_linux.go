package kv

import "syscall"

// syncLog relies on Linux syncing a file's mapped pages through any descriptor.
func syncLog(db *database) error {
	for {
		if err := syscall.Fdatasync(int(db.log.Fd())); err != syscall.EINTR {
			return err
		}
	}
}

func syncAllLogs(db *database) error { return classifyError(db.Sync()) }
