package process

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ruflo-engine/ruflo/engine/action"
)

// defaultGracePeriod is the time between SIGTERM and SIGKILL.
const defaultGracePeriod = 5 * time.Second

// A tree is a set of processes that are stopped together.
type tree interface {
	// listGroups returns the process groups that currently contain a process of the tree.
	listGroups() []int
}

// stopTree sends SIGTERM to t, then SIGKILL after s.gracePeriod or when s.forceKill is closed. It returns when every
// process has exited.
func (s *supervisor) stopTree(t tree) {
	groups := t.listGroups()
	if len(groups) == 0 {
		return
	}
	// Signalling by group also reaches a process forked since the listing.
	signalGroups(groups, syscall.SIGTERM)
	signalGroups(groups, syscall.SIGCONT) // a suspended process cannot handle SIGTERM
	deadline := time.After(s.gracePeriod)
	for delay := time.Millisecond; len(t.listGroups()) > 0; delay = min(2*delay, 50*time.Millisecond) {
		select {
		case <-time.After(delay):
			continue
		case <-deadline:
		case <-s.forceKill:
		}
		killTree(t)
		return
	}
}

// killTree sends SIGKILL until t has no process that this user can signal.
func killTree(t tree) {
	for delay := time.Millisecond; signalGroups(t.listGroups(), syscall.SIGKILL); delay = min(2*delay, 50*time.Millisecond) {
		time.Sleep(delay)
	}
}

func signalGroups(groups []int, sig syscall.Signal) (delivered bool) {
	for _, group := range groups {
		if group > 1 && syscall.Kill(-group, sig) == nil {
			delivered = true
		}
	}
	return delivered
}

// A supervisor starts the processes of one run, and stops those that remain when the run ends.
type supervisor struct {
	gracePeriod time.Duration
	watchdog    *watchdog
	forceKill   <-chan struct{}
	warn        action.WarnFunc

	mu sync.Mutex
	// orphans maps each tree that may have background processes to the name of its step.
	orphans map[*stepTree]string
}

func reap(pid int) (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

type pipe struct{ read, write int }

// closeAll closes descriptors, skips -1 and ignores errors.
func closeAll(descriptors ...int) {
	for _, fd := range descriptors {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
}

// recordOrphans records that t, the process tree of step, may still have processes.
func (s *supervisor) recordOrphans(t *stepTree, step string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.orphans == nil {
		s.orphans = map[*stepTree]string{}
	}
	s.orphans[t] = step
}

// IsLive reports whether a step has left a process in the background.
func (s *supervisor) IsLive() bool {
	s.mu.Lock()
	trees := slices.Collect(maps.Keys(s.orphans))
	s.mu.Unlock()
	return len(trees) > 0 && len(s.watchdog.tracker.listPrograms(trees)) > 0
}

// Close stops the processes that steps left in the background, with one warning for each such step.
func (s *supervisor) Close() error {
	if len(s.orphans) == 0 {
		return nil
	}
	tracker, trees := s.watchdog.tracker, slices.Collect(maps.Keys(s.orphans))
	programsByTree := tracker.listPrograms(trees)
	if len(programsByTree) == 0 {
		return nil
	}
	s.stopTree(tracker.mergeTrees(trees))
	programsByStep := map[string][]string{}
	for t, programs := range programsByTree {
		programsByStep[s.orphans[t]] = append(programsByStep[s.orphans[t]], programs...)
	}
	delete(programsByStep, "") // unmarked descendants of processes that are listed
	for _, step := range slices.Sorted(maps.Keys(programsByStep)) {
		programs := slices.Compact(slices.Sorted(slices.Values(programsByStep[step])))
		s.warn(step, fmt.Sprintf("stopped the background processes that this step left running (%s); "+
			"end its command with `wait` to let them finish", strings.Join(programs, ", ")))
	}
	return nil
}
