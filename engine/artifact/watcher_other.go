//go:build !linux

package artifact

// watcher has an implementation only on Linux, because kqueue needs a file descriptor for each file.
type watcher struct{}

func (*watcher) addTree(*Tree) bool  { return false }
func (*watcher) consumeEvents() bool { return false }
func (*watcher) close()              {}
