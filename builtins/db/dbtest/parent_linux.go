package dbtest

import "syscall"

// setParentDeathSignal makes the kernel send signal to the server if the test process crashes.
func setParentDeathSignal(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}
