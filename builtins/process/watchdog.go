package process

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// A watchdog is a process that kills the tracked processes if ruflo dies, which it detects as EOF on livenessPipe.
type watchdog struct {
	tracker      *tracker
	pid          int
	livenessPipe *os.File
	devNull      int
}

// StartWatchdog implements action.Definition.WarmUp. After an error, [Command.Run] tries again and reports it.
func StartWatchdog(backendResources *action.Resources, processLock *os.File) {
	_, _ = backendResources.GetOrCreate(func() (*watchdog, error) { return newWatchdog(processLock) })
}

// newWatchdog starts a watchdog that keeps lock open. lock may be nil.
func newWatchdog(lock *os.File) (g *watchdog, err error) {
	g = &watchdog{}
	if g.devNull, err = syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", os.DevNull, err)
	}
	if err := g.start(lock); err != nil {
		closeAll(g.devNull)
		return nil, fmt.Errorf("cannot start the watchdog process: %w", err)
	}
	return g, nil
}

func (g *watchdog) start(lock *os.File) error {
	line, err := newPipe()
	if err != nil {
		return err
	}
	defer closeAll(line.read)
	g.livenessPipe = os.NewFile(uintptr(line.write), "liveness pipe")
	// A separate session protects the watchdog from a signal to ruflo's process group.
	attributes := &syscall.ProcAttr{
		Dir:   "/",
		Files: []uintptr{uintptr(line.read), uintptr(g.devNull), uintptr(g.devNull), uintptr(g.devNull)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if lock != nil {
		attributes.Files[3] = lock.Fd()
	}
	g.tracker = newTracker(g.livenessPipe)
	if g.pid, err = g.tracker.startWatchdog(attributes); err != nil {
		return errors.Join(err, g.livenessPipe.Close())
	}
	return nil
}

// Close kills the watchdog. Every tracked process must have exited.
func (g *watchdog) Close() error {
	_ = syscall.Kill(g.pid, syscall.SIGKILL) // the PID is valid until it is reaped
	_, err := reap(g.pid)
	closeAll(g.devNull)
	return errors.Join(err, g.livenessPipe.Close())
}
