package process

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Scanning /proc takes longer than a short step. PIDs are allocated sequentially, so the descendants of a short step
// have the PIDs just after its own.
const (
	// maxProbeAge is too short for PIDs to wrap around.
	maxProbeAge   = 50 * time.Millisecond
	maxProbedPIDs = 256
)

var (
	callerSession = sync.OnceValue(func() int {
		session, _ := unix.Getsid(0) // cannot fail for the caller
		return session
	})
	lastPIDFile = sync.OnceValue(func() int {
		fd, _ := syscall.Open("/proc/sys/kernel/ns_last_pid", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		return fd
	})
)

// readLastPID returns the most recently allocated PID, or 0 if it is unavailable.
func readLastPID() int {
	var buffer [16]byte
	n, _ := syscall.Pread(lastPIDFile(), buffer[:], 0)
	id, _ := strconv.Atoi(string(bytes.TrimSpace(buffer[:max(n, 0)])))
	return id
}

// A pidHistory tracks the most recently allocated PID. While steps end less than maxProbeAge apart, as in a busy
// server, it shows that PIDs have not wrapped around during a longer step.
type pidHistory struct {
	mu                      sync.Mutex
	last                    int
	readAt, increasingSince time.Time
}

var lastPIDs pidHistory

// read returns the result of readLastPID, and a time since which PIDs have not wrapped around.
func (h *pidHistory) read() (last int, increasingSince time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := time.Now()
	last = readLastPID()
	h.record(last, before, time.Now())
	return last, h.increasingSince
}

// record adds the PID last, which was read between the times before and after.
func (h *pidHistory) record(last int, before, after time.Time) {
	if last < h.last || after.Sub(h.readAt) > maxProbeAge {
		h.increasingSince = after
	}
	h.last, h.readAt = last, before
}

// hasNoDescendants reports whether it is certain that no descendant of the reaped leader is running.
func (t *stepTree) hasNoDescendants() bool {
	// A process may fork and exit before it is checked, so repeat until no new PID is allocated.
	for pid := t.leader; ; {
		last, increasingSince := lastPIDs.read()
		mayHaveWrapped := time.Since(t.startTime) > maxProbeAge && t.startTime.Before(increasingSince)
		if last < pid || last > t.leader+maxProbedPIDs || mayHaveWrapped {
			return false
		}
		if last == pid {
			return true
		}
		for pid < last {
			pid++
			if session, err := unix.Getsid(pid); err == nil && session != callerSession() && !isOtherStep(session) {
				return false
			}
		}
	}
}

// isOtherStep reports whether this process is the parent of the leader of session. A process cannot join another
// step's session.
func isOtherStep(session int) bool {
	var info unix.Siginfo
	// PID 1 of a container is also the parent of every orphan.
	return unix.Waitid(unix.P_PID, session, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && syscall.Getpid() != 1
}

// listPrograms returns the names of the live processes of each tree that has
// any. A process without a mark is listed for the tree of its session, or else for nil.
func (tr *tracker) listPrograms(trees []*stepTree) map[*stepTree][]string {
	members := tr.mergeTrees(trees).(*stepTree).listMembers()
	treesByMark, treesBySession := map[uint64]*stepTree{}, map[int]*stepTree{}
	for _, t := range trees {
		treesByMark[t.mark] = t
	}
	for _, member := range members {
		for mark := range tr.readMarks(member.pid) {
			treesBySession[member.session] = cmp.Or(treesBySession[member.session], treesByMark[mark])
		}
	}
	programs := map[*stepTree][]string{}
	for _, member := range members {
		name, _ := os.ReadFile("/proc/" + strconv.Itoa(member.pid) + "/comm") // it may have exited
		t := treesBySession[member.session]
		programs[t] = append(programs[t], cmp.Or(string(bytes.TrimSpace(name)), "process "+strconv.Itoa(member.pid)))
	}
	return programs
}
