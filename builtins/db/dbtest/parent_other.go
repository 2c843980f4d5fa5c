//go:build !linux

package dbtest

import "syscall"

// setParentDeathSignal does nothing, because only Linux has a parent-death signal.
func setParentDeathSignal(*syscall.SysProcAttr, syscall.Signal) {}
