//go:build !linux

package artifact

import "os"

// awaitWriters has an implementation only on Linux.
func awaitWriters(*os.File) {}
