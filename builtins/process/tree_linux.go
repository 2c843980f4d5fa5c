package process

import (
	"bytes"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A stepTree is the processes that descend from one step. A session is only inherited, so if one process is in the
// tree, its whole session is.
type stepTree struct {
	tracker *tracker
	// mark is 0 for a union of trees: those in marks or, if marks is nil, all trees of the tracker.
	mark      uint64
	marks     map[uint64]bool
	leader    int
	startTime time.Time
	// sessions contains the sessions that the last scan found.
	sessions []int
}

func (t *stepTree) setMark(pid int) {
	// This fails for a set-user-ID program, which is still identified by its session and parent.
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: t.mark, Max: unix.RLIM_INFINITY}, nil)
}

// handleLeaderExit marks the processes that remain in the leader's group, which may have forked before the leader was
// marked. It reports whether any process may remain.
func (t *stepTree) handleLeaderExit() (hasOrphans bool) {
	if t.hasNoDescendants() {
		return false
	}
	if syscall.Kill(-t.leader, 0) == nil {
		for _, member := range t.listMembers() {
			t.setMark(member.pid)
		}
	}
	return true
}

func (t *stepTree) listGroups() []int {
	var groups []int
	for _, member := range t.listMembers() {
		groups = append(groups, member.group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (t *stepTree) listMembers() []procStat {
	watchdog, _ := readStat(t.tracker.watchdog)
	candidates := listProcessesSince(watchdog.started)
	isTreeSession := map[int]bool{}
	for _, session := range t.sessions {
		isTreeSession[session] = true
	}
	for _, p := range candidates {
		if !isTreeSession[p.session] && t.isMarked(p.pid) {
			isTreeSession[p.session] = true
		}
	}
	var members []procStat
	isMember := map[int]bool{}
	t.sessions = nil
	for previousCount := -1; previousCount < len(members); {
		previousCount = len(members)
		for _, p := range candidates {
			if !isMember[p.pid] && (isTreeSession[p.session] || isMember[p.parent]) {
				isMember[p.pid], isTreeSession[p.session] = true, true
				members, t.sessions = append(members, p), append(t.sessions, p.session)
			}
		}
	}
	return members
}

func (t *stepTree) isMarked(pid int) bool {
	for mark := range t.tracker.readMarks(pid) {
		if mark>>32 == uint64(t.tracker.id) && (mark == t.mark || t.marks[mark] || t.mark == 0 && t.marks == nil) {
			return true
		}
	}
	return false
}

// readMarks yields the two values of a process that may be a mark, the cheaper one first.
func (tr *tracker) readMarks(pid int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var limit unix.Rlimit
		if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && !yield(limit.Cur) {
			return
		}
		environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // an unreadable process is unmarked
		_, value, _ := bytes.Cut(environment, []byte(tr.getVariablePrefix()))
		value, _, _ = bytes.Cut(value, []byte{0})
		mark, _ := strconv.ParseUint(string(value), 10, 64)
		yield(mark)
	}
}

// procStat is part of /proc/PID/stat.
type procStat struct {
	pid, parent, group, session int
	// started is in clock ticks since boot.
	started int
}

// listProcessesSince returns the running processes that started at or after started, outside the caller's session.
func listProcessesSince(started int) []procStat {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	names, _ := dir.Readdirnames(-1)
	_ = dir.Close()
	var list []procStat
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		// Kernel threads are in session 0, and getsid is faster than reading the stat file.
		if session, err := unix.Getsid(pid); err != nil || session <= 1 || session == callerSession() {
			continue
		}
		if p, alive := readStat(pid); alive && p.started >= started {
			list = append(list, p)
		}
	}
	return list
}

func readStat(pid int) (p procStat, alive bool) {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return p, false
	}
	defer closeAll(fd)
	var buffer [1024]byte
	n, _ := syscall.Read(fd, buffer[:])
	line := buffer[:max(n, 0)]
	// The second field is the program name in parentheses, and may contain any character.
	_, afterName, _ := bytes.CutLast(line, []byte(")"))
	fields := strings.Fields(string(afterName))
	const state, parent, group, session, threads, started = 0, 1, 2, 3, 17, 19
	if len(fields) <= started {
		return p, false
	}
	parseField := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	dead := (fields[state] == "Z" || fields[state] == "X") && parseField(threads) <= 1
	return procStat{pid, parseField(parent), parseField(group), parseField(session), parseField(started)}, !dead
}
