package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// errStopped is returned if the context was cancelled before the process exited.

var errStopped = errors.New("the process was stopped")

type program struct {
	step             string
	path, dir, stdin string
	argv, env        []string
}

// A child is started and awaited with system calls in the caller's goroutine, because os/exec doubles the cost of a step.
type child struct {
	supervisor *supervisor
	step       string
	tree       *stepTree
	pid        int
	// exitFD becomes readable when the process exits; status then returns its wait status.
	exitFD int
	status func() (syscall.WaitStatus, error)
	// output is stdout and stderr. The parent keeps the write ends open, so an exit causes one poll event instead of
	// three.
	output [2]pipe
	input  *os.File
	// hasOrphans is true after wait if processes of the tree may still be running.
	hasOrphans bool
}

func (s *supervisor) start(p program) (_ *child, err error) {
	c := &child{supervisor: s, step: p.step, output: [2]pipe{{-1, -1}, {-1, -1}}}
	defer func() {
		if err != nil {
			closeAll(c.output[0].read, c.output[0].write, c.output[1].read, c.output[1].write)
		}
	}()
	for i := range c.output {
		if c.output[i], err = newPipe(); err != nil {
			return nil, err
		}
	}
	stdin := s.watchdog.devNull
	if p.stdin != "" {
		if stdin, err = c.pipeInput(p.stdin); err != nil {
			return nil, err
		}
		defer closeAll(stdin)
	}
	attributes := &syscall.ProcAttr{
		Dir: p.dir, Env: p.env,
		Files: []uintptr{uintptr(stdin), uintptr(c.output[0].write), uintptr(c.output[1].write)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	// Executing a new file fails with ETXTBSY while another step's fork has it open for writing.
	for delay := time.Millisecond; ; delay *= 2 {
		if err = s.watchdog.tracker.fork(c, p, attributes); !errors.Is(err, syscall.ETXTBSY) || delay > time.Second {
			return c, err
		}
		time.Sleep(delay)
	}
}

// pipeInput returns a descriptor from which text can be read.
func (c *child) pipeInput(text string) (int, error) {
	ends, err := newPipe()
	if err != nil {
		return -1, err
	}
	c.input = newPollableFile(ends.write)
	go func() {
		_, _ = c.input.WriteString(text) // a program need not read its input
		_ = c.input.Close()
	}()
	return ends.read, nil
}

// newPollableFile wraps the pipe descriptor fd in a non-blocking file, so that waiting on it uses no thread.
func newPollableFile(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true) // cannot fail on an open pipe
	return os.NewFile(uintptr(fd), "pipe")
}

// awaitInBackground sets c.exitFD and c.status on a system without pidfd. On an error it kills the child.
func (c *child) awaitInBackground() error {
	exitPipe, err := newPipe()
	c.exitFD = exitPipe.read
	c.status = sync.OnceValues(func() (syscall.WaitStatus, error) {
		defer closeAll(exitPipe.write)
		return reap(c.pid)
	})
	go func() { _, _ = c.status() }()
	if err != nil {
		killTree(c.tree)
	}
	return err
}

// wait copies the child's output until it exits. If ctx is done first, it stops the process tree and returns
// errStopped after every process has exited.
func (c *child) wait(ctx context.Context, stdout, stderr io.Writer) (syscall.WaitStatus, error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	stopped := make(chan struct{})
	release := context.AfterFunc(ctx, func() {
		c.supervisor.stopTree(c.tree)
		close(stopped)
	})
	copier := newCopier(c, stdout, stderr, abort)
	for !copier.copyReady(noTimeout) {
	}
	status, err := c.status()
	copier.ignoreExit()
	if !release() {
		// Other processes of the tree may still write output during their cleanup.
		copier.copyUntil(stopped)
		err = errStopped
	}
	closeAll(c.exitFD, c.output[0].write, c.output[1].write)
	if c.input != nil {
		_ = c.input.Close() // unblocks a pending write
	}
	copier.drain()
	if c.hasOrphans = c.tree.handleLeaderExit(); c.hasOrphans {
		c.supervisor.recordOrphans(c.tree, c.step)
	}
	if copier.err != nil {
		return status, fmt.Errorf("cannot record the step's output: %w", copier.err)
	}
	return status, err
}
