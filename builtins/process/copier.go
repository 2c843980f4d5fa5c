package process

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine/host"
)

const (
	noTimeout  = -1
	bufferSize = 64 << 10
	// maxPipeBytes is the maximum pipe capacity for an unprivileged process.
	maxPipeBytes = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A copier copies a child's stdout and stderr to writers.
type copier struct {
	// pollFDs contains stdout, stderr and the exit descriptor. poll skips an Fd of -1.
	pollFDs [3]unix.PollFd
	writers [2]io.Writer
	abort   func()
	err     error
}

func newCopier(c *child, stdout, stderr io.Writer, abort func()) *copier {
	copier := &copier{writers: [2]io.Writer{stdout, stderr}, abort: abort}
	for i, fd := range [...]int{c.output[0].read, c.output[1].read, c.exitFD} {
		copier.pollFDs[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	return copier
}

func (c *copier) ignoreExit() { c.pollFDs[2].Fd = -1 }

// copyReady polls for output or the exit, copies one buffer from each readable stream, and reports whether the child
// has exited.
func (c *copier) copyReady(milliseconds int) (exited bool) {
	for {
		if _, err := unix.Poll(c.pollFDs[:], milliseconds); err == nil {
			break // EINTR and ENOMEM are transient
		}
	}
	for stream := range c.writers {
		switch events := c.pollFDs[stream].Revents; {
		case events == unix.POLLHUP: // no data remains
			c.close(stream)
		case events != 0:
			c.copyOnce(stream)
		}
	}
	return c.pollFDs[2].Revents != 0
}

func (c *copier) copyOnce(stream int) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(c.pollFDs[stream].Fd), buffer[:])
	switch {
	case errors.Is(err, syscall.EINTR):
	case n <= 0:
		c.close(stream)
	case c.err == nil:
		if _, c.err = c.writers[stream].Write(buffer[:n]); c.err != nil {
			c.abort()
		}
	}
}

func (c *copier) close(stream int) {
	closeAll(int(c.pollFDs[stream].Fd))
	c.pollFDs[stream] = unix.PollFd{Fd: -1}
}

func (c *copier) copyUntil(done <-chan struct{}) {
	for !host.IsClosed(done) {
		c.copyReady(5)
	}
}

// drain copies the data that is buffered in the pipes. Later output of a background process is discarded, so that the
// process neither blocks nor receives SIGPIPE.
func (c *copier) drain() {
	for range maxPipeBytes/bufferSize + 1 {
		if c.copyReady(0); c.pollFDs[0].Revents|c.pollFDs[1].Revents == 0 {
			break
		}
	}
	for _, pollFD := range c.pollFDs[:2] {
		if pollFD.Fd >= 0 {
			go discardStream(newPollableFile(int(pollFD.Fd)))
		}
	}
}

func discardStream(stream *os.File) {
	_, _ = io.Copy(io.Discard, stream)
	_ = stream.Close()
}
