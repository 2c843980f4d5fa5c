package artifact

import (
	"os"

	"golang.org/x/sys/unix"
)

// awaitWriters excludes the two kinds of write that modify file without updating its timestamps again. Writeback
// write-protects the pages that another process has mapped and modified, so its next store updates them. SEEK_DATA
// takes the inode's lock, so it waits for a write that has updated them and is still copying data.
// A file system may support neither call.
func awaitWriters(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
	_, _ = file.Seek(0, unix.SEEK_DATA)
}
