package artifact

import "golang.org/x/sys/unix"

const (
	// maxWatches limits a watcher's share of the user's inotify watches.
	maxWatches = 32 << 10
	// watchedEvents omits IN_ATTRIB, which a new hard link causes. IN_CLOSE_WRITE covers writes through a memory mapping.
	watchedEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
)

// watcher detects changes to trees. It uses inotify directly, because the kernel queues an event before the
// modifying system call returns, and fsnotify delivers it at an unknown later time. The zero value watches nothing.
type watcher struct {
	fd     int
	isOpen bool
}

// addTree reports whether every later change to tree causes an event. It also watches each file, because a write
// through a hard link in another directory causes no event in this one.
func (w *watcher) addTree(tree *Tree) bool {
	if len(tree.Directories)+len(tree.Files) > maxWatches {
		return false
	}
	if !w.isOpen {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return false
		}
		w.fd, w.isOpen = fd, true
	}
	for _, path := range tree.Directories {
		if !w.addPath(path) {
			return false
		}
	}
	for _, file := range tree.Files {
		if !w.addPath(file.Path) {
			return false
		}
	}
	return true
}

func (w *watcher) addPath(path string) bool {
	descriptor, err := unix.InotifyAddWatch(w.fd, path, watchedEvents)
	return err == nil && descriptor <= maxWatches // descriptors are consecutive
}

// consumeEvents reports whether a watched path may have changed since the previous call.
func (w *watcher) consumeEvents() (hasEvents bool) {
	var buffer [4096]byte
	for w.isOpen {
		if _, err := unix.Read(w.fd, buffer[:]); err != nil {
			return hasEvents || err != unix.EAGAIN
		}
		hasEvents = true
	}
	return false
}

// close does not wait for the kernel to remove the watches, which takes several milliseconds.
func (w *watcher) close() {
	if fd := w.fd; w.isOpen {
		go func() { _ = unix.Close(fd) }()
	}
	w.isOpen = false
}
