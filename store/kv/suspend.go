package kv

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// A process that is stopped while it holds a lease blocks all other processes. So the SIGTSTP handler releases all
// leases before it stops the process. This state is global because signal handling is process-wide.
var (
	// suspension is read-locked while a goroutine uses or waits for a lease.
	suspension     sync.RWMutex
	openLeases     sync.Map
	installHandler sync.Once
)

func registerForSuspension(l *lease) {
	openLeases.Store(l, nil)
	installHandler.Do(func() {
		if signal.Ignored(syscall.SIGTSTP) {
			return
		}
		requests := make(chan os.Signal, 1)
		signal.Notify(requests, syscall.SIGTSTP)
		go func() {
			for range requests {
				suspendProcess()
			}
		}()
	})
}

func suspendProcess() {
	suspension.Lock()
	defer suspension.Unlock()
	for key := range openLeases.Range {
		l := key.(*lease)
		l.mu.Lock()
		_ = l.release(false) // a persistent error fails the next open
		l.mu.Unlock()
	}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) != nil {
		return
	}
	// SIGSTOP is delivered asynchronously. The timeout covers a SIGCONT that the kernel discards because another
	// SIGTSTP follows immediately.
	select {
	case <-continued:
	case <-time.After(250 * time.Millisecond):
	}
}
