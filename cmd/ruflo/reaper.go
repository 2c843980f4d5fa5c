package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// runAsInit makes ruflo a minimal init when it is PID 1, as in a container, and
// so inherits every orphaned process. It runs the command line in a child, whose
// exit status it returns. Reaping in the same process as the command would consume
// the exit statuses of steps. isInit is false if the caller must run the command.
func runAsInit() (status int, isInit bool) {
	if os.Getpid() != 1 {
		return 0, false
	}
	executable, err := os.Executable()
	if err != nil {
		return 0, false
	}
	signals := make(chan os.Signal, 16)
	for _, forwarded := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGCONT} {
		if !signal.Ignored(forwarded) {
			signal.Notify(signals, forwarded)
		}
	}
	defer signal.Stop(signals)
	child, err := syscall.ForkExec(executable, os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: newProcessGroup()})
	if err != nil {
		return 0, false
	}
	go func() {
		for received := range signals {
			_ = syscall.Kill(child, received.(syscall.Signal)) // the child may have just exited
		}
	}()
	return reapUntilExit(child), true
}

// newProcessGroup gives the child its own process group, in the terminal's
// foreground if this process is. Otherwise one Ctrl-C would reach it twice.
func newProcessGroup() *syscall.SysProcAttr {
	for descriptor := range 3 {
		if group, err := unix.IoctlGetInt(descriptor, unix.TIOCGPGRP); err == nil && group == syscall.Getpgrp() {
			return &syscall.SysProcAttr{Foreground: true, Ctty: descriptor}
		}
	}
	return &syscall.SysProcAttr{Setpgid: true}
}

// reapUntilExit reaps every process until child exits, and returns its status as a shell would.
func reapUntilExit(child int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 1
		case pid == child && status.Signaled():
			return 128 + int(status.Signal())
		case pid == child:
			return status.ExitStatus()
		}
	}
}
